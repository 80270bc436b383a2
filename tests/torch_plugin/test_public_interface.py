"""The names, signatures, flags, fixtures and test IDs that later releases must keep."""

import inspect
import re
from pathlib import Path

import pytest

import pytest_torch
from pytest_torch import ModelSuite

SIGNATURES = (Path(__file__).parent / "stored/v1/signatures.txt").read_text().splitlines()
ERRORS = {
    "CheckFailure": AssertionError,
    "PytestTorchError": Exception,
    "SuiteError": TypeError,
    "OptionError": ValueError,
    "ConfigError": KeyError,
}
SUITE = """
    checks check_options dynamic_batch output_spec frozen configs config_overrides config make_model
    make_inputs loss frozen_parameters load_config config_id resolve_config options
"""
TESTS = """
    inference_contract compile_parity export_parity torchscript_parity onnx_parity aoti_parity
    autocast_parity golden output_spec checkpoint_roundtrip layout_invariance frozen
    gradients_finite all_params_receive_grad loss_decreases overfits_one_batch
"""
CHECKS = """
    contract compile export torchscript onnx aoti autocast golden output_spec checkpoint layouts
    frozen training
"""
FLAGS = """
    device require-device dtype seed seed-mode autoseed deterministic update-golden model
    model-inputs model-checks model-print
"""
FIXTURES = "make_tensor torch_seed torch_generator torch_device torch_dtype model_config golden"
MARKERS = "torch_seed torch_tolerance torch_golden torch_dtypes"


def test_names():
    callables = [line.partition("(")[0] for line in SIGNATURES]
    tests = [f"test_{name}" for name in TESTS.split()]

    assert set(pytest_torch.__all__) >= {*callables, *ERRORS, "ModelSuite", "ContractReport"}
    assert {name for name in vars(ModelSuite) if name[0] != "_"} >= {*SUITE.split(), *tests}
    assert all(getattr(pytest_torch, name) for name in pytest_torch.__all__)
    assert all(issubclass(getattr(pytest_torch, name), base) for name, base in ERRORS.items())


@pytest.mark.parametrize("promised", SIGNATURES, ids=lambda line: line.partition("(")[0])
def test_signature(promised):
    name = promised.partition("(")[0]
    parameters = inspect.signature(getattr(pytest_torch, name)).parameters.values()
    bare = str(inspect.Signature([each.replace(annotation=each.empty) for each in parameters]))
    (first, keywords), (now, more) = split(promised.removeprefix(name)), split(bare)

    # New options may follow the promised ones, and keywords have no order.
    assert now[: len(first)] == first
    assert set(keywords) <= set(more)
    assert all("=" in each for each in {*now, *more} - {*first, *keywords})


def split(signature):
    """Its parameters that can be given by position, and the others."""
    parts = re.split(r", (?![^(]*\))", signature[1:-1])
    star = next((at for at, each in enumerate(parts) if each.startswith("*")), len(parts))
    return parts[:star], [each for each in parts[star:] if each != "*"]


def test_flags_fixtures_and_markers(run):
    def found(flag, pattern):
        return set(re.findall(pattern, run(flag).stdout.str(), re.MULTILINE))

    assert found("--help", r"^  --torch-([\w-]+)") >= set(FLAGS.split())
    assert found("--fixtures", r"^(\w+) -- .*pytest_torch.*fixtures\.py") == set(FIXTURES.split())
    assert found("--markers", r"^@pytest\.mark\.(torch_\w+)") >= set(MARKERS.split())


def test_ids_and_their_order(write, run, device):
    write(f"""
        class TestIt(Base):
            checks = {CHECKS.split()}
            configs = [1]
            output_spec = TensorSpec()
    """)

    ids = [line for line in run("--collect-only", "-q").outlines if "::" in line]

    assert ids == [f"test_suite.py::TestIt::test_{t}[config0-{device}]" for t in TESTS.split()]
