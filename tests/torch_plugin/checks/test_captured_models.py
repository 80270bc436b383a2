"""A model that is, or holds, the work of TorchScript or torch.fx is checked like any other."""

import pytest
import torch
from torch import nn

from pytest_torch import CheckFailure, assert_gradients_finite, check_inference_contract

pytestmark = pytest.mark.filterwarnings("ignore:.*torch.jit")

SUITE = """
    def layers():
        return nn.Sequential(nn.Linear(6, 16), nn.Dropout(0.1), nn.Tanh(), nn.Linear(16, 3))

    class TestIt(ModelSuite):
        checks = ["contract", "checkpoint", "training", "accumulation", "golden", "trace"]

        def make_model(self):
            return {model}

        def make_inputs(self, make_tensor):
            return make_tensor(8, 6)

        def loss(self, output, inputs):
            return (output - inputs[:, :3]).square().mean()
"""


@pytest.mark.parametrize(
    "model",
    [
        "torch.jit.script(layers())",
        "torch.jit.trace(layers().eval(), torch.ones(8, 6))",
        "nn.Sequential(nn.Linear(6, 6), torch.jit.script(layers()))",
        "torch.fx.symbolic_trace(layers())",
    ],
)
def test_a_correct_one_passes(write, run, real_device, model):
    write(SUITE.format(model=model))

    run("--torch-update-golden", "-W", "ignore::DeprecationWarning").assert_outcomes(passed=9)


class Centred(nn.Module):
    def forward(self, x):
        return (x - x.mean(0)).sqrt()


def test_a_fault_is_located_at_the_scripted_module():
    model = nn.Sequential(nn.Linear(6, 6), torch.jit.script(Centred())).eval()

    with pytest.raises(CheckFailure, match=r"module: 1 \(RecursiveScriptModule"):
        check_inference_contract(model, torch.randn(8, 6))
    with pytest.raises(CheckFailure, match="the loss is nan"):
        assert_gradients_finite(torch.jit.script(model), torch.randn(8, 6), torch.sum)


def test_a_scripted_model_in_training_mode_is_told_so():
    with pytest.raises(CheckFailure, match="the model is in training mode"):
        check_inference_contract(torch.jit.script(nn.Linear(6, 2)), torch.randn(8, 6))
