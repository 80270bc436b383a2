"""The table that wires each check to its tests, and each test to the function behind it."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from typing import Any

from pytest_torch._checks.contract import contract as _contract
from pytest_torch._checks.graphs import capturing as _graphs
from pytest_torch._checks.graphs.aoti import assert_aoti_parity
from pytest_torch._checks.graphs.compile import assert_compile_parity
from pytest_torch._checks.graphs.export import assert_export_parity
from pytest_torch._checks.graphs.onnx import assert_onnx_parity
from pytest_torch._checks.graphs.torchscript import MODES, assert_torchscript_parity
from pytest_torch._checks.outputs import checkpoint as _checkpoint
from pytest_torch._checks.outputs.autocast import assert_autocast_parity
from pytest_torch._checks.outputs.golden import assert_golden
from pytest_torch._checks.outputs.layouts import LAYOUTS, assert_layout_invariant
from pytest_torch._checks.outputs.output_spec import assert_model_meets_spec
from pytest_torch._checks.training import dead_gradients as _dead_gradients
from pytest_torch._checks.training import gradients as _gradients
from pytest_torch._checks.training.frozen import assert_frozen
from pytest_torch._checks.training.learning import assert_loss_decreases, assert_overfits_one_batch


@dataclass(frozen=True)
class Wiring:
    check: str
    function: Callable[..., Any]
    choices: Mapping[str, Collection[str]] = field(default_factory=dict)
    """The options that take names, with the names that they know."""


_GRAPH = {"skip": _graphs.SUB_CHECKS}

TESTS = {
    "inference_contract": Wiring(
        "contract",
        _contract.check_inference_contract,
        {"checks": _contract.SUB_CHECKS, "skip": _contract.SUB_CHECKS},
    ),
    "compile_parity": Wiring("compile", assert_compile_parity, _GRAPH),
    "export_parity": Wiring("export", assert_export_parity, _GRAPH),
    "torchscript_parity": Wiring(
        "torchscript", assert_torchscript_parity, _GRAPH | {"mode": MODES}
    ),
    "onnx_parity": Wiring("onnx", assert_onnx_parity, _GRAPH),
    "aoti_parity": Wiring("aoti", assert_aoti_parity, _GRAPH),
    "autocast_parity": Wiring("autocast", assert_autocast_parity),
    "golden": Wiring("golden", assert_golden),
    "output_spec": Wiring("output_spec", assert_model_meets_spec),
    "checkpoint_roundtrip": Wiring(
        "checkpoint",
        _checkpoint.assert_checkpoint_roundtrip,
        {"skip": _checkpoint.SUB_CHECKS, "format": _checkpoint.FORMATS},
    ),
    "layout_invariance": Wiring("layouts", assert_layout_invariant, {"layouts": LAYOUTS}),
    "frozen": Wiring("frozen", assert_frozen),
    "gradients_finite": Wiring(
        "training", _gradients.assert_gradients_finite, {"skip": _gradients.SUB_CHECKS}
    ),
    "all_params_receive_grad": Wiring(
        "training",
        _dead_gradients.assert_all_params_receive_grad,
        {"skip": _dead_gradients.SUB_CHECKS},
    ),
    "loss_decreases": Wiring("training", assert_loss_decreases),
    "overfits_one_batch": Wiring("training", assert_overfits_one_batch),
}
CHECKS = tuple(dict.fromkeys(wiring.check for wiring in TESTS.values()))
