"""A checkpoint gives one model, whichever mode the saver and the loader were in."""

import pytest
import torch
from torch import nn

import pytest_torch as pt


class Merging(nn.Linear):
    """eval() adds the adapter to the weight, and train() takes it out again."""

    def __init__(self, *, saves_its_flag):
        super().__init__(5, 5)
        self.adapter = nn.Parameter(torch.zeros(5, 5))
        self.register_buffer("merged", torch.zeros(()), persistent=saves_its_flag)

    @torch.no_grad()
    def train(self, mode=True):
        self.weight += (float(not mode) - self.merged) * self.adapter
        self.merged.fill_(not mode)
        return super().train(mode)

    def forward(self, x):
        return super().forward(x) + (1 - self.merged) * (x @ self.adapter.T)


def roundtrip(saves_its_flag):
    def make():
        return nn.Sequential(nn.Tanh(), Merging(saves_its_flag=saves_its_flag)).eval()

    pt.assert_checkpoint_roundtrip(make, torch.randn(4, 5))


def test_an_adapter_that_is_merged_twice_is_found(ran):
    roundtrip(saves_its_flag=True)
    assert "modes" in ran()

    with pytest.raises(pt.CheckFailure, match=r"\(modes\): saved in eval mode .*\n  module: 1 "):
        roundtrip(saves_its_flag=False)
