"""Models that are correct, though their design limits what they learn or what their slope is."""

import pytest
import torch
from torch import nn
from torch.nn import functional as F
from torch.nn.utils.parametrizations import spectral_norm
from verdicts import layer, verdict

import pytest_torch as pt

pytestmark = pytest.mark.usefixtures("torch_seed")


def loss(output):
    return F.cross_entropy(output, torch.arange(len(output)) % 4)


def adapted():
    def forward(self, x):
        return self.head(self.base(x).add(self.up(self.down(x))).tanh())

    model = layer(forward, base=nn.Linear(6, 16), head=nn.Linear(16, 4)).requires_grad_(False)
    model.down, model.up = nn.Linear(6, 1, bias=False), nn.Linear(1, 16, bias=False)
    return model


def lipschitz(*last):
    first, second = spectral_norm(nn.Linear(6, 16)), spectral_norm(nn.Linear(16, 4))
    return nn.Sequential(first, nn.ReLU(), second, *last)


@pytest.mark.parametrize("make", [adapted, lipschitz])
def test_a_model_is_judged_by_what_its_frozen_or_normalised_weights_allow(make):
    run = pt.assert_overfits_one_batch(make(), torch.randn(16, 6) / 2, loss)

    assert 0.05 * run.initial < min(run.losses) < run.initial


def test_that_excuses_no_bound_on_the_outputs():
    with pytest.raises(pt.CheckFailure, match=r"module: 3 \(Softmax"):
        pt.assert_overfits_one_batch(lipschitz(nn.Softmax(-1)), torch.randn(16, 6), loss)


def test_nor_a_stated_target():
    with pytest.raises(pt.CheckFailure, match="did not fall far enough"):
        pt.assert_overfits_one_batch(adapted(), torch.randn(16, 6), loss, target_loss=0.01)


def test_a_quantiser_may_take_its_zero_point_from_the_data():
    def quantise(self, h):
        scale = (h.detach().max() - h.detach().min()) / 255
        zero = (-h.detach().min() / scale).round()
        return h + (((h / scale).round().add(zero).clamp(0, 255) - zero) * scale - h).detach()

    model = nn.Sequential(nn.Linear(6, 8), layer(quantise), nn.Linear(8, 4))

    assert verdict("finite_differences", model, torch.randn(8, 6), loss)[0] == "passed"
