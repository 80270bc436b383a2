"""Fixtures, flags and reports."""

import gc
import os
import random
import subprocess
import sys
from xml.etree import ElementTree

import pytest
import torch

from pytest_torch import OptionError

DRIFT = """
class Drift(nn.Module):
    def forward(self, x):
        return x + 1e-3 * x.mean(0)

class TestIt(Base):
    def make_model(self):
        return Drift()
"""
WITHOUT_TORCH = "import sys; sys.modules['torch'] = None"


def test_an_unrelated_run_imports_no_torch_and_prints_nothing(pytester):
    pytester.makepyfile("""
        import sys

        def test_it(pytestconfig):
            assert pytestconfig.pluginmanager.has_plugin("pytest_torch")
            assert not {"torch", "numpy"} & sys.modules.keys()
    """)

    result = pytester.runpytest_subprocess("-q")

    result.assert_outcomes(passed=1)
    result.stdout.no_fnmatch_line("*torch*")


@pytest.mark.parametrize(
    "source",
    ["from pytest_torch import ModelSuite", "def test(make_tensor): ...", "def test(golden): ..."],
)
def test_without_torch_the_message_says_what_to_install(pytester, source):
    pytester.makeconftest(WITHOUT_TORCH)
    pytester.makepyfile(source)

    result = pytester.runpytest_subprocess()

    result.assert_outcomes(errors=1)
    result.stdout.fnmatch_lines(["*needs PyTorch*pip install torch*"])


@pytest.mark.skipif(torch.cuda.is_available(), reason="there is a GPU")
def test_requiring_a_gpu_fails_without_one(pytester):
    pytester.makepyfile("def test(): ...")
    command = [sys.executable, "-m", "pytest", "--torch-require-device=cuda"]

    result = subprocess.run(command, capture_output=True, text=True, env=os.environ)

    assert result.returncode == pytest.ExitCode.USAGE_ERROR
    assert "cuda is required, and torch finds no such device" in result.stderr


def test_an_absent_device_skips_and_a_misspelt_one_fails(write, run):
    write("class TestIt(Base): pass")

    run("--torch-device=cuda:99").assert_outcomes(passed=1, skipped=1)
    run("--torch-device=gpu").stdout.fnmatch_lines(["'gpu' is not a device*"])


def test_xdist_gives_the_same_results_table_and_skips(pytester, write, device):
    write(DRIFT + "class TestTwo(Base):\n    configs = [1, 2, 3]")

    result = pytester.runpytest_subprocess("-n2", f"--torch-device={device}", "--junitxml=out.xml")

    result.assert_outcomes(passed=3, failed=1)
    result.stdout.fnmatch_lines(
        ["suite    contract", "TestIt   FAIL", "TestTwo  ok", "  dtype_parity skipped: *(4 tests)"]
    )
    report = ElementTree.parse(pytester.path / "out.xml")
    assert "(Drift, test_suite.py:" in report.find(".//failure").get("message")
    assert len(report.find(".//failure").text.splitlines()) == 6
    assert len(report.findall(".//property[@name='skipped causality']")) == 4


def test_a_hand_written_test_shows_its_line_and_full_trace_the_rest(write, run):
    write("""
        def test_it():
            check_inference_contract(nn.Linear(2, 2).eval(), torch.ones(3, 5))
    """)

    short, full = run(), run("--full-trace")

    short.stdout.fnmatch_lines(["test_suite.py:*: in test_it", "E *the model raised RuntimeError*"])
    short.stdout.no_fnmatch_line("*F.linear*")
    full.stdout.fnmatch_lines(["*F.linear*"])


@pytest.mark.parametrize(
    ("pyproject", "marker", "option", "source"),
    [
        ("", "", "", "*, measured from the float32 rounding noise*"),
        ("float32 = [0, 1e-9]", "", "", "rtol=0, atol=1e-09, from pyproject.toml"),
        ("float32 = [1, 1]", "batch_invariance=(0, 0)", "", "*from the torch_tolerance marker"),
        ("float32 = [1, 1]", "float32=(1, 1)", "'rtol': 0, 'atol': 0", "*from the options"),
        ("batch_invariance = { atol = 0.1 }", "", "", None),
    ],
)
def test_the_users_tolerance_wins_and_is_named(
    pytester, write, run, pyproject, marker, option, source
):
    pytester.makepyprojecttoml(f"[tool.pytest_torch.tolerance]\n{pyproject}")
    mark = f"    pytestmark = pytest.mark.torch_tolerance({marker})\n" if marker else ""
    write(DRIFT + mark + f"    check_options = {{'inference_contract': {{{option}}}}}")

    result = run()

    result.assert_outcomes(passed=not source, failed=bool(source))
    result.stdout.fnmatch_lines([f"  tolerance: {source}"] if source else [])


@pytest.mark.parametrize(
    ("entry", "message"),
    [("flaot32 = [1, 1]", "*Did you mean 'float32'?"), ("golden = 1", "*Give two numbers*")],
)
def test_a_wrong_tolerance_table_stops_the_run(pytester, run, entry, message):
    pytester.makepyprojecttoml(f"[tool.pytest_torch.tolerance]\n{entry}")

    run().stderr.fnmatch_lines([message])


def test_seeds_come_from_the_marker_the_flag_or_the_test_id(write, run):
    write("""
        @pytest.mark.parametrize("n", [1, 2, pytest.param(3, marks=pytest.mark.torch_seed(7))])
        def test_it(torch_seed, n):
            assert torch.initial_seed() == torch_seed
            print(f"seed={torch_seed}")
    """)

    def seeds(*flags):
        return [x.partition("seed=")[2] for x in run("-s", *flags).outlines if "seed=" in x]

    varied = seeds("--torch-seed-mode=per-test")
    assert seeds("--torch-seed=3") == ["3", "3", "7"]
    assert varied == seeds("--torch-seed-mode=per-test")
    assert len(set(varied)) == 3


def test_seeds_and_determinism_are_set_for_a_test_and_put_back(write, run):
    write("""
        def test_it():
            assert torch.initial_seed() == 5
            assert not torch.are_deterministic_algorithms_enabled()
    """)
    before = random.getstate(), torch.get_rng_state().tolist()

    run("--torch-autoseed", "--torch-seed=5").assert_outcomes(passed=1)
    result = run("--torch-autoseed", "--torch-seed=5", "--torch-deterministic")

    result.stdout.fnmatch_lines(["E*assert not True", "seed: 5"])
    assert before == (random.getstate(), torch.get_rng_state().tolist())
    assert not torch.are_deterministic_algorithms_enabled()


@pytest.mark.torch_dtypes(torch.float64, "bfloat16")
def test_make_tensor_follows_its_arguments(make_tensor, torch_dtype, torch_device):
    uniform = make_tensor((50, 2), kind="uniform", low=2, high=3)

    assert (uniform.dtype, uniform.shape) == (torch_dtype, (50, 2))
    assert uniform.device.type == torch.device(torch_device).type
    assert 2 <= uniform.min() < uniform.max() <= 3
    assert make_tensor(99, dtype=torch.long, low=4, high=6).unique().tolist() == [4, 5]
    with pytest.raises(OptionError, match="Did you mean 'uniform'"):
        make_tensor(1, kind="unifrom")


@pytest.mark.parametrize(("other", "frozen"), [("", True), ("def test_own(): ...", False)])
def test_imports_are_frozen_only_while_a_run_of_suites_lasts(write, run, other, frozen):
    before = gc.get_freeze_count()
    write(f"""
        import gc

        class TestIt(Base):
            checks = ["contract"]

            def make_model(self):
                assert (gc.get_freeze_count() > {before}) is {frozen}
                return super().make_model()

        {other}
    """)

    assert run("-k", "TestIt or test_own").ret == pytest.ExitCode.OK
    assert gc.get_freeze_count() <= before
