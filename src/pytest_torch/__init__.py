"""Turn one ModelSuite class into a PyTorch model's test suite, on every device.

pytest imports this package in every run, so a name is only loaded, and torch with it, on first use.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from ._errors import CheckFailure, ConfigError, OptionError, PytestTorchError, SuiteError
from ._errors import require_torch as _require_torch

if TYPE_CHECKING:
    from ._aoti import assert_aoti_parity
    from ._autocast import assert_autocast_parity
    from ._checkpoint import assert_checkpoint_roundtrip
    from ._compile import assert_compile_parity
    from ._contract import CheckResult, ContractReport, check_inference_contract
    from ._dead_gradients import assert_all_params_receive_grad
    from ._export import assert_export_parity
    from ._frozen import assert_frozen
    from ._golden import assert_golden
    from ._gradients import assert_gradients_finite
    from ._layouts import assert_layout_invariant
    from ._learning import TrainingRun, assert_loss_decreases, assert_overfits_one_batch
    from ._onnx import assert_onnx_parity
    from ._output_spec import Probabilities, TensorSpec, assert_output_spec
    from ._suite import ModelSuite
    from ._torchscript import assert_torchscript_parity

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
    "CheckResult": "_contract",
    "ContractReport": "_contract",
    "ModelSuite": "_suite",
    "Probabilities": "_output_spec",
    "TensorSpec": "_output_spec",
    "TrainingRun": "_learning",
    "assert_all_params_receive_grad": "_dead_gradients",
    "assert_aoti_parity": "_aoti",
    "assert_autocast_parity": "_autocast",
    "assert_checkpoint_roundtrip": "_checkpoint",
    "assert_compile_parity": "_compile",
    "assert_export_parity": "_export",
    "assert_frozen": "_frozen",
    "assert_golden": "_golden",
    "assert_gradients_finite": "_gradients",
    "assert_layout_invariant": "_layouts",
    "assert_loss_decreases": "_learning",
    "assert_onnx_parity": "_onnx",
    "assert_output_spec": "_output_spec",
    "assert_overfits_one_batch": "_learning",
    "assert_torchscript_parity": "_torchscript",
    "check_inference_contract": "_contract",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    _require_torch()
    return getattr(import_module(f".{_MODULES[name]}", __name__), name)
