"""Turn one ModelSuite class into a PyTorch model's test suite, on every device.

pytest imports this package in every run, so a name is only loaded, and torch with it, on first use.
"""

import sys
from importlib import import_module
from typing import TYPE_CHECKING, Any

from pytest_torch._errors import (
    CheckFailure,
    ConfigError,
    Fault,
    NotApplicable,
    NotChecked,
    OptionError,
    Passed,
    PytestTorchError,
    SuiteError,
)
from pytest_torch._errors import require_torch as _require_torch

if TYPE_CHECKING:
    from pytest_torch._checks.contract.contract import check_inference_contract
    from pytest_torch._checks.contract.streaming import assert_streaming_equivalent
    from pytest_torch._checks.declaring import check, sub_check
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
    from pytest_torch._checks.report import CheckResult, ContractReport
    from pytest_torch._checks.training.dead_gradients import assert_all_params_receive_grad
    from pytest_torch._checks.training.frozen import assert_frozen
    from pytest_torch._checks.training.gradients import assert_gradients_finite
    from pytest_torch._checks.training.learning import (
        TrainingRun,
        assert_loss_decreases,
        assert_overfits_one_batch,
    )
    from pytest_torch._integration.sources import library_inputs, library_model
    from pytest_torch._running.boundary import ModelError
    from pytest_torch._running.subject import Subject
    from pytest_torch._suite.model_suite import ModelSuite

__all__ = [
    "CheckFailure",
    "CheckResult",
    "ConfigError",
    "ContractReport",
    "Fault",
    "ModelError",
    "ModelSuite",
    "NotApplicable",
    "NotChecked",
    "OptionError",
    "Passed",
    "Probabilities",
    "PytestTorchError",
    "Subject",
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
    "assert_streaming_equivalent",
    "assert_torchscript_parity",
    "check",
    "check_inference_contract",
    "library_inputs",
    "library_model",
    "sub_check",
]


def __getattr__(name: str) -> Any:
    if name in __all__ or name.startswith("assert_"):
        _require_torch()
        import_module("._suite.model_suite", __name__)  # Loads every check.
        import_module("._integration.sources", __name__)
        for home in [each for each in sys.modules if each.startswith(f"{__name__}.")]:
            value = vars(sys.modules[home]).get(name)
            if getattr(value, "__module__", None) == home:
                return value
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
