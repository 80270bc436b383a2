"""Each planted fault is found and located, at several depths, and its repaired twin passes."""

import re
from collections import OrderedDict
from functools import partial

import pytest
import torch
from planted_faults import BATCH, FAULTS, TIME, WIDTH
from torch import nn
from torch.nn import functional as F

import pytest_torch as pt

PATHS = ("mixer", "encoder.stage2.unit", "a.b.c.d.e")


class Pool(nn.Module):
    def forward(self, h):
        return h.mean(1)


def host(fault, bug, path):
    """A classifier with the layer at `path`, between healthy neighbours at every level."""
    model = fault(bug)
    for name in reversed(path.split(".")):
        before = {} if fault.first else {"before": nn.Linear(WIDTH, WIDTH)}
        after = {} if fault.last else {"after": nn.Linear(WIDTH, WIDTH)}
        for layer in (before | after).values():
            nn.init.orthogonal_(layer.weight)
        model = nn.Sequential(OrderedDict(before | {name: model} | after))
    if fault.check not in ("overfits", "decreases"):
        model.pool = Pool()
    return model.eval()


def loss(output):
    labels = torch.arange(len(output), device=output.device)
    return F.cross_entropy(output if output.ndim == 2 else output[:, 0], labels)


def run(fault, bug, path, x):
    def make():
        return host(fault, bug, path).to(x.device)

    checks = {
        "contract": partial(pt.check_inference_contract, devices=[]),
        "bfloat16": partial(pt.check_inference_contract, dtypes=[torch.bfloat16]),
        "float16": partial(pt.check_inference_contract, dtypes=[torch.float16]),
        "autocast": pt.assert_autocast_parity,
        "layouts": pt.assert_layout_invariant,
        "checkpoint": lambda model, x: pt.assert_checkpoint_roundtrip(make, x),
        "torchscript": pt.assert_torchscript_parity,
        "onnx": pt.assert_onnx_parity,
        "export": pt.assert_export_parity,
        "dynamic export": partial(pt.assert_export_parity, dynamic_batch=True),
        "compile": partial(pt.assert_compile_parity, backend="eager"),
        "gradients": lambda model, x: pt.assert_gradients_finite(model.train(), x, loss),
        "dead": lambda model, x: pt.assert_all_params_receive_grad(model.train(), x, loss),
        "overfits": partial(pt.assert_overfits_one_batch, loss_fn=loss),
        "decreases": partial(pt.assert_loss_decreases, loss_fn=loss),
        "frozen": partial(pt.assert_frozen, loss_fn=loss, params=f"{path}.*"),
    }
    checks[fault.check](make(), x)


def cases():
    for number, fault in enumerate(FAULTS):
        slow = fault.check in ("onnx", "export", "dynamic export", "compile")
        for path in PATHS[1:2] if slow else (PATHS[number % 3], PATHS[(number + 1) % 3]):
            yield pytest.param(fault, path, id=f"{fault.__name__}-{path}")


@pytest.mark.parametrize(("fault", "path"), list(cases()))
def test_a_fault_is_located_and_its_twin_passes(fault, path, make_tensor):
    x = make_tensor(BATCH, TIME, WIDTH)
    if fault.says in ("(default_device)", "(registration)"):
        x = x.cpu()  # On an accelerator these make the first call fail.
    run(fault, False, path, x)

    with pytest.raises(pt.CheckFailure) as failure:
        run(fault, True, path, x)

    message = str(failure.value)
    assert fault.says in message
    assert re.match(rf"  module: {path}[ .].*\(\w+, .+\.py:\d+\)$", message.splitlines()[1])
    assert len(message.splitlines()) < 15
