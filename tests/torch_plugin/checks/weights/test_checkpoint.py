"""A checkpoint gives one model, whichever way it is saved and loaded."""

import weakref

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


class Assigning(nn.Sequential):
    def __init__(self):
        super().__init__(nn.Linear(5, 5), nn.Linear(5, 5))
        self[1].weight = self[0].weight

    def load_state_dict(self, state, strict=True):
        return super().load_state_dict(state, strict, assign=True)


class Doubling(nn.Linear):
    def load_state_dict(self, state, strict=True):
        state["bias"].mul_(2)
        return super().load_state_dict(state, strict)


class WithExtraState(nn.Linear):
    extra = range(3)

    def get_extra_state(self):
        return self.extra

    def set_extra_state(self, state):
        self.extra = state


def test_the_loader_gets_what_a_file_would_give():
    x = torch.randn(4, 5)

    pt.assert_checkpoint_roundtrip(Assigning, x)
    with pytest.raises(pt.CheckFailure, match="after a reload, output differs"):
        pt.assert_checkpoint_roundtrip(lambda: Doubling(5, 5), x)
    with pytest.raises(pt.CheckFailure, match="saving and loading raised Unpickling"):
        pt.assert_checkpoint_roundtrip(lambda: WithExtraState(5, 5), x)


@pytest.mark.filterwarnings("ignore:Sparse")
def test_a_compressed_sparse_buffer_comes_back(ran):
    def make():
        model = nn.Linear(5, 5)
        model.register_buffer("graph", torch.eye(5).to_sparse_csr())
        return model

    pt.assert_checkpoint_roundtrip(make, torch.randn(4, 5))

    assert "fresh" in ran()


def test_extra_state_that_is_kept_as_it_was_read_stays_on_the_cpu(make_tensor):
    if (x := make_tensor(4, 5)).is_cpu:
        pytest.skip("this needs another device than the CPU")

    class Scaled(WithExtraState):
        def forward(self, x):
            return super().forward(x) * self.extra

    def make():
        model = Scaled(5, 5, device=x.device)
        model.extra = torch.ones(5, device=x.device)
        return model

    with pytest.raises(pt.CheckFailure, match="after a reload, the model raised"):
        pt.assert_checkpoint_roundtrip(make, x)


def test_no_more_than_two_large_models_are_alive(ran):
    alive, counts = weakref.WeakSet(), []

    def make():
        alive.add(model := nn.Sequential(Merging(saves_its_flag=True), nn.Linear(5, 2**16)))
        counts.append(len(alive))
        return model.eval()

    pt.assert_checkpoint_roundtrip(make, torch.randn(4, 5))

    assert "modes" in ran()
    assert max(counts) == 2
