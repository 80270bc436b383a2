"""Which uses of a CPU tensor an accelerator would refuse, judged without one."""

import pytest
import torch
from torch import nn
from torch.nn import functional as F

from pytest_torch import CheckFailure, check_inference_contract

REFUSED = {
    "index_select": lambda x, on: x.index_select(1, torch.arange(2, device=on)),
    "gather": lambda x, on: x.gather(1, torch.zeros(4, 1, dtype=torch.long, device=on)),
    "index_add": lambda x, on: x.index_add(1, torch.arange(4, device=on), x),
    "scatter": lambda x, on: torch.zeros(4, 4, device=on).scatter(1, x.argsort(), x),
    "lookup": lambda x, on: torch.eye(4, device=on)[x.argmax(-1)],
    "einsum": lambda x, on: torch.einsum("bi,ij->bj", x, torch.eye(4, device=on)),
    "linear": lambda x, on: F.linear(x, torch.eye(4, device=on)),
    "conv": lambda x, on: F.conv1d(x[:, None], torch.ones(1, 1, 3, device=on)),
    "layer_norm": lambda x, on: F.layer_norm(x, (4,), torch.ones(4, device=on)),
    "where": lambda x, on: torch.where(x > 0, x, torch.zeros(4, device=on)),
    "maximum": lambda x, on: torch.max(x, torch.tensor([0.0], device=on)),
    "in place": lambda x, on: torch.zeros(4, 4, device=on).add_(x),
    "compare": lambda x, on: torch.arange(4, device=on)[None] < x,
    "bucketize": lambda x, on: torch.bucketize(x, torch.linspace(-1, 1, 5, device=on)),
    "stack": lambda x, on: torch.stack([x, torch.ones(4, 4, device=on)]),
    "attention": lambda x, on: F.scaled_dot_product_attention(
        x[None], x[None], x[None], torch.ones(4, 4, dtype=torch.bool, device=on)
    ),
    "loss": lambda x, on: F.cross_entropy(x, torch.arange(4, device=on)),
    "stft": lambda x, on: x.stft(4, window=torch.hann_window(4, device=on), return_complex=True),
    "a CPU tensor's device": lambda x, on: x + torch.ones(4, device=on or x.cpu().device),
    "returned": lambda x, on: torch.zeros(4, 4, device=on).copy_(x),
}
ACCEPTED = {
    "scalar": lambda x: x * torch.tensor(2.0),
    "index": lambda x: x[torch.arange(4), torch.arange(4)],
    "mask": lambda x: x[torch.ones(4, dtype=torch.bool)],
    "moved": lambda x: x + torch.ones(4).cumsum(0).to(x),
    "assigned": lambda x: x.clone().copy_(torch.ones(4, 4)),
    "round trip": lambda x: torch.from_numpy(x.cpu().numpy() * 2).to(x.device) + x,
    "result on the CPU": lambda x: x.cpu() + torch.ones(4),
    "like": lambda x: x + torch.ones_like(x) + x.new_tensor([1.0]) + x.new(4).zero_(),
    "beside a CPU tensor": lambda x: torch.cat(
        [(y := x.cpu()), torch.zeros(1, 4, device=y.device)]
    ),
    "sizes": lambda x: x.split(torch.tensor([1, 3]).tolist())[0],
}


class Function(nn.Module):
    def __init__(self, function):
        super().__init__()
        self.forward = function


def status(function):
    x = torch.arange(16.0).view(4, 4).sin()
    options = {"checks": ["default_device"], "raise_on_failure": False}
    return check_inference_contract(Function(function), x, **options).results[0].status


@pytest.mark.parametrize("use", REFUSED)
def test_a_tensor_left_on_the_cpu_fails(use):
    assert status(lambda x: REFUSED[use](x, x.device)) == "pass"
    assert status(lambda x: REFUSED[use](x, None)) == "fail"


@pytest.mark.parametrize("use", ACCEPTED)
def test_a_harmless_cpu_tensor_passes(use):
    assert status(ACCEPTED[use]) == "pass"


def test_a_device_that_generated_code_spells_out_is_found():
    def shifted(x):
        return x + torch.arange(x.shape[1], device="cpu")

    model = torch.fx.symbolic_trace(shifted).eval()

    with pytest.raises(CheckFailure, match=r"torch\.arange at <.* stays on the CPU"):
        check_inference_contract(model, torch.randn(4, 4), checks=["default_device"])
