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
    from pytest_torch._checks.gradients.dead_gradients import assert_all_params_receive_grad
    from pytest_torch._checks.gradients.finite import assert_gradients_finite
    from pytest_torch._checks.gradients.learning import (
        assert_loss_decreases,
        assert_overfits_one_batch,
    )
    from pytest_torch._checks.gradients.parameters import assert_frozen, assert_optimizer_coverage
    from pytest_torch._checks.graphs.compile import (
        assert_compile_parity,
        assert_no_graph_breaks,
        assert_no_recompiles,
    )
    from pytest_torch._checks.graphs.export import assert_aoti_parity, assert_export_parity
    from pytest_torch._checks.graphs.tracers import assert_onnx_parity, assert_torchscript_parity
    from pytest_torch._checks.inference.contract import check_inference_contract
    from pytest_torch._checks.inference.output_spec import (
        Probabilities,
        TensorSpec,
        assert_output_spec,
    )
    from pytest_torch._checks.inference.parity import (
        assert_autocast_parity,
        assert_layout_invariant,
    )
    from pytest_torch._checks.loops.accumulation import assert_accumulation_equivalent
    from pytest_torch._checks.loops.activation_checkpointing import (
        assert_activation_checkpointing_equivalent,
    )
    from pytest_torch._checks.loops.ddp import assert_ddp_equivalent
    from pytest_torch._checks.loops.records import StepRecord, TrainingRun, run_training
    from pytest_torch._checks.loops.resume import ResumeReport, assert_resume_equivalent
    from pytest_torch._checks.relations import expect_same
    from pytest_torch._checks.report import CheckResult, ContractReport
    from pytest_torch._checks.runner import check, sub_check
    from pytest_torch._checks.sequences.streaming_runners import (
        StreamingEquivalence,
        StreamingReport,
        assert_streaming_equivalent,
    )
    from pytest_torch._checks.trace.check import assert_trace
    from pytest_torch._checks.weights.checkpoint import assert_checkpoint_roundtrip
    from pytest_torch._checks.weights.golden import assert_golden
    from pytest_torch._checks.weights.old_checkpoint import assert_checkpoint_loads
    from pytest_torch._checks.weights.reference import assert_matches_reference, localize_divergence
    from pytest_torch._integration.libraries import library_inputs, library_model
    from pytest_torch._probing.layer_diffs import DivergenceReport, LayerDiff
    from pytest_torch._probing.layout import Subject
    from pytest_torch._probing.samples import split_batch
    from pytest_torch._running.boundary import ModelError
    from pytest_torch._running.loop.saving import (
        load_training_state,
        save_training_state,
        training_state,
    )
    from pytest_torch._running.loop.setup import TrainingSetup, standard_step
    from pytest_torch._suite.lightning import from_lightning
    from pytest_torch._suite.model_suite import ModelSuite

__all__ = [
    "CheckFailure",
    "CheckResult",
    "ConfigError",
    "ContractReport",
    "DivergenceReport",
    "Fault",
    "LayerDiff",
    "ModelError",
    "ModelSuite",
    "NotApplicable",
    "NotChecked",
    "OptionError",
    "Passed",
    "Probabilities",
    "PytestTorchError",
    "ResumeReport",
    "StepRecord",
    "StreamingEquivalence",
    "StreamingReport",
    "Subject",
    "SuiteError",
    "TensorSpec",
    "TrainingRun",
    "TrainingSetup",
    "assert_accumulation_equivalent",
    "assert_activation_checkpointing_equivalent",
    "assert_all_params_receive_grad",
    "assert_aoti_parity",
    "assert_autocast_parity",
    "assert_checkpoint_loads",
    "assert_checkpoint_roundtrip",
    "assert_compile_parity",
    "assert_ddp_equivalent",
    "assert_export_parity",
    "assert_frozen",
    "assert_golden",
    "assert_gradients_finite",
    "assert_layout_invariant",
    "assert_loss_decreases",
    "assert_matches_reference",
    "assert_no_graph_breaks",
    "assert_no_recompiles",
    "assert_onnx_parity",
    "assert_optimizer_coverage",
    "assert_output_spec",
    "assert_overfits_one_batch",
    "assert_resume_equivalent",
    "assert_streaming_equivalent",
    "assert_torchscript_parity",
    "assert_trace",
    "check",
    "check_inference_contract",
    "expect_same",
    "from_lightning",
    "library_inputs",
    "library_model",
    "load_training_state",
    "localize_divergence",
    "run_training",
    "save_training_state",
    "split_batch",
    "standard_step",
    "sub_check",
    "training_state",
]


def __getattr__(name: str) -> Any:
    if name in __all__ or name.startswith("assert_"):
        _require_torch()
        import_module("._suite.lightning", __name__)  # Loads ModelSuite, and it every check.
        import_module("._integration.libraries", __name__)
        for home in [each for each in sys.modules if each.startswith(f"{__name__}.")]:
            value = vars(sys.modules[home]).get(name)
            if getattr(value, "__module__", None) == home:
                return sys.modules[f"{__name__}._checks.runner"].signed(value)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
