"""The future does not reach the past: for each input, mask and attention implementation."""

import pytest
import torch
from torch import nn
from torch.nn import functional as F
from verdicts import attend, layer, steps, verdict

pytestmark = pytest.mark.usefixtures("torch_seed")


def causality(model, inputs, **options):
    return verdict("causality", model, inputs, **options)


def past(h, ahead=0):
    return steps(h) <= steps(h)[:, None] + ahead


@pytest.mark.parametrize("bug", [False, True])
@pytest.mark.parametrize("sources", [6, 8])
def test_a_decoder_is_judged_and_its_encoder_is_not(bug, sources):
    def forward(self, src, tgt):
        memory = self.encoder(self.stem(src))
        h = self.decoder(self.stem(tgt))
        return h + F.scaled_dot_product_attention(h, memory, memory), memory

    parts = {
        "encoder": layer(lambda _, h: attend(h)),
        "decoder": layer(lambda _, h: attend(h, past(h, bug))),
    }
    inputs = torch.randn(3, sources, 4), torch.randn(3, 6, 4)

    status, message = causality(layer(forward, stem=nn.Linear(4, 5), **parts), inputs, causal=True)

    assert status == ("failed" if bug else "passed")
    assert "module: decoder" in message if bug else "of tgt on axis 1" in message


@pytest.mark.parametrize("bug", [False, True])
def test_each_input_that_shares_the_steps_is_moved(bug):
    def forward(self, states, actions):
        return (states + (actions.roll(-1, 1) if bug else actions)).cumsum(1)

    status, message = causality(
        layer(forward), (torch.randn(3, 7, 4), torch.randn(3, 7, 4)), causal=True
    )

    assert (status, "actions" in message) == ("failed" if bug else "passed", True)


def test_inputs_that_share_their_steps_are_changed_in_one_run():
    example, changed = (torch.randn(4, 7, 4), torch.randn(4, 7, 4)), []

    def forward(self, *inputs):
        if inputs[0].shape == inputs[1].shape == example[0].shape:
            changed.append({not a.equal(b) for a, b in zip(inputs, example, strict=True)})
        return (inputs[0] + inputs[1]).cumsum(1).mean(2)

    assert causality(layer(forward), example)[0] == "passed"
    assert {True} in changed
    assert {True, False} not in changed


@pytest.mark.parametrize("leaks", ["never", "without a mask", "with padding"])
def test_a_model_that_is_causal_one_way_must_be_so_every_way(leaks):
    def forward(self, x, attention_mask=None):
        if attention_mask is None:
            return attend(x, None if leaks == "without a mask" else past(x))
        keep = attention_mask.bool()[:, None]
        return attend(x, keep if leaks == "with padding" and not keep.all() else keep & past(x))

    status, message = causality(layer(forward), (torch.randn(3, 7, 4), torch.ones(3, 7)))

    assert status == ("passed" if leaks == "never" else "failed")
    assert leaks == "never" or "the model is causal with the example" in message


@pytest.mark.parametrize("bug", [False, True])
def test_each_attention_implementation_is_run_and_the_first_put_back(bug):
    def forward(self, h):
        return attend(h, None if bug and not self.fused_attn else past(h))

    model = layer(forward, fused_attn=True)
    status, message = causality(model, torch.randn(3, 7, 4))

    assert (status, "fused_attn=False" in message) == ("failed" if bug else "passed", True)
    assert model.fused_attn is True


def test_an_encoder_is_not_judged_and_is_told_how_to_be():
    status, message = causality(layer(lambda _, h: attend(h)), torch.randn(3, 7, 4))

    assert (status, "causal=True" in message) == ("not applicable", True)


@pytest.mark.parametrize("as_float", [False, True])
def test_a_triangular_mask_declares_the_layer_that_gets_it(as_float):
    def forward(self, x):
        later = ~past(x)
        return self.attention(x, x, x, attn_mask=later.float() if as_float else later)[0].mean(1)

    model = layer(forward, attention=nn.MultiheadAttention(4, 2, batch_first=True))

    assert causality(model, torch.randn(3, 7, 4))[0] == ("failed" if as_float else "passed")


@pytest.mark.parametrize("bug", [False, True])
def test_a_model_of_fixed_length_with_channels_first(bug):
    def forward(self, x):
        return self.conv(F.pad(x + self.places, (1, 1) if bug else (2, 0)))

    model = layer(forward, conv=nn.Conv1d(4, 4, 3), places=nn.Parameter(torch.randn(4, 8)))

    assert causality(model, torch.randn(3, 4, 8), causal=True)[0] == ("failed" if bug else "passed")


def test_a_declared_model_without_steps_in_its_output_fails_as_not_checked():
    status, message = causality(
        layer(lambda m, h: m.head(h.mean(1)), head=nn.Linear(4, 2)),
        torch.randn(3, 7, 4),
        causal=True,
    )

    assert (status, "not checked: no output has an entry" in message) == ("failed", True)


def triangular(merge):
    def forward(self, h):
        heads = h.unflatten(-1, (2, -1)).transpose(1, 2)
        attend = nn.functional.scaled_dot_product_attention
        return merge(attend(heads, heads, heads, is_causal=True)).reshape(h.shape)

    return layer(forward)


@pytest.mark.parametrize(
    ("merge", "expected"),
    [(lambda t: t, "failed"), (lambda t: t.transpose(1, 2), "passed")],
)
def test_a_bug_beside_a_triangular_attention_does_not_switch_the_check_off(merge, expected):
    model = nn.Sequential(nn.Linear(8, 8), triangular(merge)).eval()

    status, message = verdict("causality", model, torch.randn(3, 10, 8))

    assert status == expected
    assert expected == "passed" or "  module: 1 (" in message


@pytest.mark.parametrize("tokens", [False, True])
def test_equal_inputs_do_not_hide_a_leak_through_their_difference(tokens):
    def forward(self, a, b):
        return ((a + b).cumsum(1) + (a - b).abs().sum(1, keepdim=True)).float()

    x = torch.randint(9, (3, 8)) if tokens else torch.randn(3, 8)

    assert causality(layer(forward), (x, x.clone()), causal=True)[0] == "failed"


def test_a_leak_in_a_module_says_whose_input_and_axis_are_meant():
    block = layer(lambda m, x: m.conv(x), conv=nn.Conv1d(5, 5, 3, padding=1), causal=True)
    model = layer(lambda m, x: m.block(x.mT).mean(2), block=block)

    _, message = causality(model, torch.randn(3, 8, 5))

    assert "with block by itself, when x changed from step 4 on (axis 2)" in message
