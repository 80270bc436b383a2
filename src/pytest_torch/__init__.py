"""Turn one ModelSuite class into a PyTorch model's test suite, on every device.

pytest imports this package in every run, so a name is only loaded, and torch with it, on first use.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from pytest_torch._errors import (
    CheckFailure,
    ConfigError,
    OptionError,
    PytestTorchError,
    SuiteError,
)
from pytest_torch._errors import require_torch as _require_torch

if TYPE_CHECKING:
    from pytest_torch._checks.contract.contract import (
        CheckResult,
        ContractReport,
        check_inference_contract,
    )
    from pytest_torch._checks.graphs.aoti import assert_aoti_parity
    from pytest_torch._checks.graphs.compile import assert_compile_parity
    from pytest_torch._checks.graphs.export import assert_export_parity
    from pytest_torch._checks.graphs.onnx import assert_onnx_parity
    from pytest_torch._checks.graphs.torchscript import assert_torchscript_parity
    from pytest_torch._checks.outputs.autocast import assert_autocast_parity
    from pytest_torch._checks.outputs.checkpoint import assert_checkpoint_roundtrip
    from pytest_torch._checks.outputs.golden import assert_golden
    from pytest_torch._checks.outputs.layouts import assert_layout_invariant
    from pytest_torch._checks.outputs.output_spec import (
        Probabilities,
        TensorSpec,
        assert_output_spec,
    )
    from pytest_torch._checks.training.dead_gradients import assert_all_params_receive_grad
    from pytest_torch._checks.training.frozen import assert_frozen
    from pytest_torch._checks.training.gradients import assert_gradients_finite
    from pytest_torch._checks.training.learning import (
        TrainingRun,
        assert_loss_decreases,
        assert_overfits_one_batch,
    )
    from pytest_torch._suite.model_suite import ModelSuite

__all__ = [
    "CheckFailure",
    "CheckResult",
    "ConfigError",
    "ContractReport",
    "ModelSuite",
    "OptionError",
    "Probabilities",
    "PytestTorchError",
    "SuiteError",
    "TensorSpec",
    "TrainingRun",
    "assert_all_params_receive_grad",
    "assert_aoti_parity",
    "assert_autocast_parity",
    "assert_checkpoint_roundtrip",
    "assert_compile_parity",
    "assert_export_parity",
    "assert_frozen",
    "assert_golden",
    "assert_gradients_finite",
    "assert_layout_invariant",
    "assert_loss_decreases",
    "assert_onnx_parity",
    "assert_output_spec",
    "assert_overfits_one_batch",
    "assert_torchscript_parity",
    "check_inference_contract",
]

_MODULES = {
    "CheckResult": "_checks.contract.contract",
    "ContractReport": "_checks.contract.contract",
    "ModelSuite": "_suite.model_suite",
    "Probabilities": "_checks.outputs.output_spec",
    "TensorSpec": "_checks.outputs.output_spec",
    "TrainingRun": "_checks.training.learning",
    "assert_all_params_receive_grad": "_checks.training.dead_gradients",
    "assert_aoti_parity": "_checks.graphs.aoti",
    "assert_autocast_parity": "_checks.outputs.autocast",
    "assert_checkpoint_roundtrip": "_checks.outputs.checkpoint",
    "assert_compile_parity": "_checks.graphs.compile",
    "assert_export_parity": "_checks.graphs.export",
    "assert_frozen": "_checks.training.frozen",
    "assert_golden": "_checks.outputs.golden",
    "assert_gradients_finite": "_checks.training.gradients",
    "assert_layout_invariant": "_checks.outputs.layouts",
    "assert_loss_decreases": "_checks.training.learning",
    "assert_onnx_parity": "_checks.graphs.onnx",
    "assert_output_spec": "_checks.outputs.output_spec",
    "assert_overfits_one_batch": "_checks.training.learning",
    "assert_torchscript_parity": "_checks.graphs.torchscript",
    "check_inference_contract": "_checks.contract.contract",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    _require_torch()
    return getattr(import_module(f".{_MODULES[name]}", __name__), name)
