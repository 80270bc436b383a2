"""Parameters that are held, named or made in other ways than a plain layer's."""

import pytest
import torch
from torch import nn
from torch.nn.utils.parametrizations import weight_norm
from verdicts import layer

from pytest_torch import CheckFailure, assert_all_params_receive_grad, assert_frozen

pytestmark = pytest.mark.usefixtures("torch_seed")


def sines(output):
    return output.sin().sum()


class Affine(nn.Module):
    def __init__(self):
        super().__init__()
        self.weight, self.bias = nn.Parameter(torch.randn(4, 4)), nn.Parameter(torch.ones(4))

    def forward(self, h):
        return h @ self.weight + 0 * self.bias


def in_a_container():
    box = nn.Module()
    box.bias, box.project = nn.Parameter(torch.ones(4)), nn.Linear(4, 4)
    return layer(lambda m, h: m.box.project(h) + 0 * m.box.bias, box=box)


@pytest.mark.parametrize("make_model", [in_a_container, lambda: weight_norm(Affine())])
def test_a_dead_bias_is_found_in_a_class_that_torch_only_lends(make_model):
    with pytest.raises(CheckFailure, match=r"a zero gradient .* for (box\.)?bias"):
        assert_all_params_receive_grad(make_model(), torch.randn(5, 4), sines)


def test_a_bias_before_a_norm_passes_under_a_name_of_the_models_choosing():
    class Prefixed(nn.Sequential):
        def named_parameters(self, *args, **kwargs):
            return ((f"net.{n}", p) for n, p in super().named_parameters(*args, **kwargs))

    model = Prefixed(nn.Linear(4, 4), nn.BatchNorm1d(4))

    assert_all_params_receive_grad(model, torch.randn(5, 4), sines)


def test_a_parameter_that_the_first_call_makes_must_be_frozen_too():
    def scaled(module, h):
        if not hasattr(module, "scale"):
            module.scale = nn.Parameter(torch.ones(4))
        return module.project(h) * module.scale

    stem = layer(scaled, project=nn.Linear(4, 4)).requires_grad_(False)

    with pytest.raises(CheckFailure, match=r"a gradient reached the frozen 0\.scale"):
        assert_frozen(nn.Sequential(stem, nn.Linear(4, 2)), torch.randn(3, 4), sines, "0.*")
