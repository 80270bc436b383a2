"""What the reports share: the form of a report, and a few layers and inputs."""

import torch
from torch import nn
from torch.nn import functional as F

import pytest_torch

WIDTH, WORDS = 12, 40
REPORTS = []


class Report(nn.Module):
    """The faulty layer of one report. With `bug=False` it is the repaired twin."""

    link = ""
    found_by = None
    """The test or sub-check that fails. None where no invariant can see the bug."""
    blamed = "layer"
    options = {}
    trains = False

    def __init_subclass__(cls):
        if "link" in vars(cls):
            REPORTS.append(cls)

    def __init__(self, bug):
        super().__init__()
        self.bug = bug
        self.build()

    def build(self):
        self.qkv = nn.Linear(WIDTH, 3 * WIDTH, bias=False)

    def attend(self, h, mask=None, **options):
        return h + F.scaled_dot_product_attention(*self.qkv(h).chunk(3, -1), mask, **options)

    @staticmethod
    def loss(output):
        first = output[0] if isinstance(output, tuple) else output
        return F.mse_loss(first, torch.linspace(-1, 1, first.numel()).view_as(first).to(first))

    @classmethod
    def failure(cls, *, bug):
        """What the plugin says about the model, or None if all its checks pass."""
        torch.manual_seed(0)
        model, inputs = cls.Host(cls(bug)), cls.inputs()
        try:
            pytest_torch.check_inference_contract(model.eval(), inputs, **cls.options)
            if cls.trains:
                pytest_torch.assert_gradients_finite(model.train(), inputs, cls.loss)
                pytest_torch.assert_all_params_receive_grad(model, inputs, cls.loss)
                pytest_torch.assert_loss_decreases(model, inputs, cls.loss)
        except pytest_torch.CheckFailure as failure:
            return str(failure)
        return None


class Frames(nn.Module):
    def __init__(self, layer):
        super().__init__()
        self.front, self.layer, self.back = nn.Linear(5, WIDTH), layer, nn.Linear(WIDTH, 3)

    def forward(self, x):
        return self.back(self.layer(self.front(x)))


class Words(Frames):
    def __init__(self, layer):
        super().__init__(layer)
        self.front = nn.Embedding(WORDS, WIDTH)

    def forward(self, tokens):
        return super().forward(tokens)


class MaskedWords(Words):
    def forward(self, input_ids, attention_mask):
        return self.back(self.layer(self.front(input_ids), attention_mask.bool()))


class Raw(Frames):
    """The faulty layer sees the input itself."""

    def forward(self, x):
        return self.back(self.front(self.layer(x)).tanh())


def frames():
    return torch.randn(3, 9, 5)


def words(length=9):
    return torch.randint(1, WORDS, (3, length))


def ragged(length=9):
    return torch.arange(length) < torch.tensor([[length], [length - 4], [length - 2]])


def masked_words():
    return {"input_ids": words() * ragged(), "attention_mask": ragged().long()}


def unpadded_words():
    return {"input_ids": words(), "attention_mask": torch.ones(3, 9, dtype=torch.long)}


def counter(h, start=0):
    return start + torch.arange(h.shape[1], device=h.device)


def visible(queries, keys):
    """A causal mask for queries that are the last of the keys."""
    return counter(keys) <= counter(queries, keys.shape[1] - queries.shape[1])[:, None]
