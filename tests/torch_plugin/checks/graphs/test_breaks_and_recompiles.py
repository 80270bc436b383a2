"""Graph breaks and recompiles, each with the user's line."""

import pytest
import torch
from torch import nn
from training_subjects import fails, outcomes, regressor

from pytest_torch import assert_no_graph_breaks, assert_no_recompiles

X = torch.linspace(-1, 1, 48).view(8, 6)


class Guarded(nn.Module):
    def forward(self, x):
        if x.isnan().any():
            x = x.nan_to_num()
        return x


class Masked(nn.Module):
    def forward(self, x):
        return torch.where(x.isnan(), 0, x) * x.max().item()


class Chatty(nn.Module):
    def __init__(self):
        super().__init__()
        self.body = regressor(Guarded())

    def forward(self, x):
        y = self.body(x)
        print("done")
        return y + 1


def test_every_break_is_listed_with_its_line():
    with fails(
        "*the graph breaks in 2 places",
        "    *test_breaks_and_recompiles.py:*: if x.isnan().any():",
        "      Data-dependent branching*",
        '    *test_breaks_and_recompiles.py:*: print("done")',
        "  module: body.1 (Guarded, *",
    ):
        assert_no_graph_breaks(Chatty(), X)


def test_the_repaired_twin_is_one_graph():
    assert_no_graph_breaks(regressor(Masked()), X)

    assert outcomes() == {"no_graph_breaks": "passed"}


@pytest.mark.parametrize("check", [assert_no_graph_breaks, assert_no_recompiles])
def test_with_dynamo_off_nothing_passes(check, monkeypatch):
    monkeypatch.setenv("TORCHDYNAMO_DISABLE", "1")

    with fails("*nothing was compiled*"):
        check(regressor(), X)


class Counting(nn.Module):
    def __init__(self, as_tensor):
        super().__init__()
        self.steps = torch.zeros(()) if as_tensor else 0

    def forward(self, x):
        self.steps += 1
        return x / self.steps


def test_a_python_counter_recompiles_and_a_tensor_does_not():
    assert assert_no_recompiles(regressor(Counting(True)), X, X + 1, X + 2) == 0

    with fails(
        "*2 of 2 later calls compiled again, and 0 may",
        "    call 1: *steps == 0*",
        "      *test_breaks_and_recompiles.py:*: self.steps += 1",
        "  module: 1 (Counting, *",
    ):
        assert_no_recompiles(regressor(Counting(False)), X, X + 1, X + 2)
    with fails("*1 of 1 later calls*"):
        assert_no_recompiles(regressor(Counting(False)), X)


def test_sizes_recompile_once_unless_they_are_dynamic():
    inputs = (X, X[:4], X[:3])

    with fails("*1 of 2 later calls*", "    call 1: *size mismatch at index 0*"):
        assert_no_recompiles(regressor(), *inputs)
    assert assert_no_recompiles(regressor(), *inputs, max_recompiles=1) == 1
    assert assert_no_recompiles(regressor(), *inputs, dynamic=True) == 0
