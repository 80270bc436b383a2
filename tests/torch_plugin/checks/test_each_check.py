"""Through a real pytest run, each check passes a model and fails the same model with one fault."""

import pytest

SUITE = """
class Part(nn.Module):
    def __init__(self, bug):
        super().__init__()
        self.bug, self.fc = bug, nn.Linear(6, 6)
        self.register_buffer("signs", torch.randn(6).sign(), persistent=not bug)

    def forward(self, x):
        return {wrong} if self.bug else self.fc(x) * self.signs

class Suite(Base):
    checks = ({check!r},)
    output_spec = TensorSpec(("B", 3))
    frozen = ["0.*"]

    def make_model(self):
        part = Part(self.bug).requires_grad_(self.bug or "frozen" not in self.checks)
        return nn.Sequential(part, nn.Linear(6, 3))

class TestRight(Suite):
    bug = False

class TestWrong(Suite):
    bug = {bug}
"""
WRONG = {
    "contract": "self.fc(x - x.mean(0))",
    "compile": "self.fc(x) + torch.compiler.is_compiling()",
    "export": "self.fc(x) + torch.compiler.is_exporting()",
    "torchscript": "self.fc(x) * float(x[0, 0])",
    "onnx": "self.fc(x) + torch.onnx.is_in_onnx_export()",
    "aoti": "self.fc(x) + torch.compiler.is_exporting()",
    "autocast": "(self.fc(x) + 300) - 300",
    "output_spec": "self.fc(x).log()",
    "checkpoint": "self.fc(x) * self.signs",
    "layouts": "self.fc(x.view(-1).view(4, 6))",
    "frozen": "self.fc(x)",
    "training": "x + self.fc(x).detach()",
}


@pytest.mark.parametrize("check", WRONG)
def test_a_check_passes_the_right_model_and_locates_the_fault(request, write, run, check):
    if check in ("torchscript", "aoti"):
        request.getfixturevalue("real_device")
    write(SUITE.format(check=check, wrong=WRONG[check], bug=True))

    result = run("-v")

    result.assert_outcomes(failed=1, passed=7 if check == "training" else 1)
    result.stdout.fnmatch_lines(
        ["*TestWrong*FAILED*", "  module: 0* (*.py:*)", "  likely cause: *", "  seed: 0"]
    )
    result.stdout.no_fnmatch_line("*TestRight*FAILED*")


def test_golden_passes_the_recorded_model_and_locates_a_change(write, run):
    write(SUITE.format(check="golden", wrong="self.fc(x) * self.signs * 1.001", bug=False))
    run("--torch-update-golden").assert_outcomes(passed=2)
    write(SUITE.format(check="golden", wrong="self.fc(x) * self.signs * 1.001", bug="not False"))

    result = run()

    result.assert_outcomes(passed=1, failed=1)
    result.stdout.fnmatch_lines(
        [
            "golden: against *TestWrong.pt, output differs*",
            "  module: 0 (Part, *",
            "*update-golden*",
        ]
    )


def test_inductor_compiles_and_agrees(write, run, real_device):
    write("""
        class TestIt(Base):
            checks = ("compile",)
            check_options = {"compile_parity": {"backend": "inductor"}}
    """)

    run().assert_outcomes(passed=1)


def test_the_ninth_config_is_still_compiled(write, run):
    write("""
        class Scaled(nn.Module):
            def __init__(self, width):
                super().__init__()
                self.width, self.act = width, type(f"Act{width}", (nn.Tanh,), {})()

            def forward(self, x):
                return self.act(x) + (self.width == 9 and torch.compiler.is_compiling())

        class TestIt(Base):
            checks = ("compile",)
            configs = list(range(10))

            def make_model(self):
                return Scaled(self.config)
    """)

    result = run()

    result.assert_outcomes(passed=9, failed=1)
    result.stdout.fnmatch_lines(["FAILED *config9-*"])


def test_a_compile_that_compiles_nothing_fails(write, run):
    write("""
        class TestIt(Base):
            checks = ("compile",)
            check_options = {"compile_parity": {"disable": True}}
    """)

    result = run()

    result.assert_outcomes(failed=1)
    result.stdout.fnmatch_lines(["*nothing was compiled*"])


def test_all_nan_outputs_pass_no_check(write, run, real_device):
    write("""
        class Nan(nn.Module):
            def forward(self, x):
                return x * float("nan")

        class TestIt(Base):
            checks = (
                "contract", "compile", "export", "torchscript", "onnx", "aoti", "autocast",
                "golden", "checkpoint", "layouts",
            )

            def make_model(self):
                return nn.Sequential(nn.Linear(6, 3), Nan(), nn.ReLU())
    """)

    result = run("--torch-update-golden")

    result.assert_outcomes(failed=10)
    assert result.stdout.str().count("\n  module: 1 (Nan, ") >= 10


def test_one_frozen_pattern_of_two_that_matches_nothing_fails(write, run):
    write("""
        class TestIt(Base):
            checks = ("frozen",)
            frozen = ("0.*", "22.*")
    """)

    result = run()

    result.assert_outcomes(failed=1)
    result.stdout.fnmatch_lines(["*pattern '22.[*]' matches no parameter. Did you mean '2.[*]'?"])
