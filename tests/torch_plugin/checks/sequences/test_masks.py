"""Padding masks and causality: how they are recognised, stated and turned off."""

import pytest
import torch
from torch import nn

from pytest_torch import CheckFailure, OptionError, check_inference_contract


def masked_mean(h, keep):
    return (h * keep[..., None]).sum(1) / keep.sum(1, keepdim=True)


def attend(h, scores):
    return scores.softmax(-1) @ h


POOLS = {
    "right": masked_mean,
    "mean ignores the mask": lambda h, keep: h.mean(1),
    "max sees padding": lambda h, keep: h.amax(1),
    "max sees zeroed padding": lambda h, keep: (h * keep[..., None] - keep[..., None]).amax(1),
    "divides by the padded length": lambda h, keep: (h * keep[..., None]).mean(1),
    "takes the last position": lambda h, keep: h[:, -1],
    "masks queries, not keys": lambda h, keep: masked_mean(
        attend(h, (h @ h.mT).masked_fill(~keep[:, :, None], -1e9)), keep
    ),
    "multiplies scores by the mask": lambda h, keep: attend(h, h @ h.mT * keep[:, None])[:, 0],
    "inverts the mask": lambda h, keep: attend(h, h @ h.mT - 1e4 * keep[:, None])[:, 0],
}
SPELLINGS = {
    "attention_mask": lambda keep: keep.long(),
    "src_key_padding_mask": lambda keep: ~keep,
    "padding_mask": lambda keep: ~keep,
    "mask": lambda keep: keep.float(),
}


class Pool(nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, h, keep):
        return self.function(h, keep)


class Classifier(nn.Module):
    def __init__(self, pool, marks_padding=False):
        super().__init__()
        self.embed, self.reduce, self.head = nn.Embedding(40, 8), Pool(pool), nn.Linear(8, 3)
        self.marks_padding = marks_padding
        self.eval()

    def forward(self, tokens, **masks):
        (mask,) = masks.values()
        return self.head(self.reduce(self.embed(tokens), mask.bool() != self.marks_padding))


def statuses(report):
    return {result.name: result.status for result in report.results}


@pytest.fixture
def example(make_tensor):
    tokens = make_tensor(4, 7, dtype=torch.long, high=40)
    return tokens, torch.ones_like(tokens, dtype=torch.bool)


@pytest.mark.parametrize("padded", [False, True])
@pytest.mark.parametrize("name", SPELLINGS)
@pytest.mark.parametrize("pool", POOLS)
def test_padding_that_leaks_is_found_under_any_usual_name(example, pool, name, padded):
    tokens, keep = example
    keep[1:, 5:] = not padded
    model = Classifier(POOLS[pool], "padding" in name).to(tokens.device)
    inputs = {"tokens": tokens, name: SPELLINGS[name](keep)}

    (result,) = check_inference_contract(
        model, inputs, checks=["padding_invariance"], raise_on_failure=False
    ).results

    assert result.status == ("pass" if pool == "right" else "fail")
    assert pool == "right" or "module: reduce (Pool" in result.message


def test_a_mask_with_another_name_can_be_stated_and_a_known_one_turned_off(example):
    tokens, keep = example
    model = Classifier(POOLS["max sees padding"], marks_padding=True).to(tokens.device)
    odd, usual = {"tokens": tokens, "holes": ~keep}, {"tokens": tokens, "padding_mask": ~keep}

    assert statuses(check_inference_contract(model, odd))["padding_invariance"] == "skip"
    assert check_inference_contract(model, usual, padding_mask=False).ok
    with pytest.raises(CheckFailure, match="holes marks as padding"):
        check_inference_contract(model, odd, padding_mask="~holes")
    with pytest.raises(OptionError, match="Did you mean 'holes'"):
        check_inference_contract(model, odd, padding_mask="hole")


def test_causality_can_be_stated_and_turned_off(make_tensor):
    x = make_tensor(3, 6, 4)
    forward, both = (nn.GRU(4, 4, batch_first=True, bidirectional=b) for b in (False, True))
    forward, both = forward.to(x.device).eval(), both.to(x.device).eval()

    assert statuses(check_inference_contract(forward, x, causal=True))["causality"] == "pass"
    assert statuses(check_inference_contract(both, x))["causality"] == "skip"
    with pytest.raises(CheckFailure, match="causality"):
        check_inference_contract(both, x, causal=True)
    both.is_causal = True
    assert check_inference_contract(both, x, causal=False).ok
