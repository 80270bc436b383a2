"""The manual's examples run, and its reference is complete."""

import re
from pathlib import Path

import pytest_torch

ROOT = Path(__file__).parents[2]
REFERENCE = (ROOT / "docs/torch/reference.md").read_text(encoding="utf-8")


def shown(pytester):
    """The patterns of the output that a page shows."""
    text = (pytester.path / "output.txt").read_text()
    return text.replace("[", "[[]").replace("...", "*").splitlines()


def test_trace(pytester, doc_example, run):
    doc_example("docs/torch/trace.md")
    run("--torch-update-golden").assert_outcomes(passed=1)
    run("--torch-strict").assert_outcomes(passed=1)

    suite = pytester.path / "test_traced.py"
    suite.write_text(suite.read_text().replace("Norm1d(16)", "Norm1d(16, momentum=0)"))

    run().stdout.fnmatch_lines(shown(pytester))


def test_first_steps(pytester, doc_example, run):
    doc_example("docs/torch/first-steps.md")
    flags = (pytester.path / "command.txt").read_text().split()[1:]
    models = pytester.path / "models.py"

    run(*flags).stdout.fnmatch_lines(shown(pytester))

    models.write_text(models.read_text().replace("softmax(0)", "softmax(-1)"))
    run(*flags).assert_outcomes(passed=3)
    run("--torch-strict", "-v").assert_outcomes(passed=8)


def test_recipes(doc_example, run, own_checks):
    doc_example("docs/torch/recipes.md")
    run("--torch-update-golden", "-k", "golden").assert_outcomes(passed=1)

    result = run("-W", "error")

    result.assert_outcomes(passed=8, xfailed=1)


def test_training_runs(doc_example, run, device):
    doc_example("docs/torch/training.md")

    ranks = device != "standin"
    run("--torch-strict").assert_outcomes(passed=5 + ranks, skipped=not ranks)


def test_hooks(doc_example, run):
    doc_example("docs/torch/hooks.md")

    run().assert_outcomes(passed=5)


def test_ports(pytester, doc_example, run):
    doc_example("docs/torch/ports.md")
    pytester.makepyfile(
        release="""
        import torch
        from test_ports import New

        def test_save(make_tensor):
            model = New()
            state = {k.replace("ln.", "norm."): v for k, v in model.state_dict().items()}
            torch.save(state, "release-1.pt")
            torch.save(model(make_tensor(4, 8).cpu()).detach(), "release-1-outputs.pt")
        """
    )
    run("release.py").assert_outcomes(passed=1)
    run().assert_outcomes(passed=5)

    suite = pytester.path / "test_ports.py"
    suite.write_text(
        suite.read_text().replace("ln = nn.LayerNorm(16", "ln = nn.LayerNorm(16, 1e-3")
    )
    run("-k", "TestPort").stdout.fnmatch_lines(shown(pytester))


def test_model_bugs(pytester, doc_example, run):
    doc_example("docs/torch/model-bugs.md")
    run("--torch-strict").assert_outcomes(passed=3)

    suite = pytester.path / "test_tagger.py"
    suite.write_text(suite.read_text().replace("rnn(frames, state)", "rnn(frames)"))

    run().stdout.fnmatch_lines(["inference_contract (streaming): *", "  module: rnn *"])


def test_own_checks(pytester, doc_example, run, own_checks):
    doc_example("docs/torch/own-checks.md")
    suite = pytester.path / "test_mirror.py"
    run().assert_outcomes(passed=2)

    wrong = suite.read_text().replace("kernel_size=1", "kernel_size=3")
    option = '{"inference_contract": {"most_parameters": 9}, "mirror"'
    suite.write_text("import size_rule\n" + wrong.replace('{"mirror"', option))
    result = run()

    result.assert_outcomes(failed=2)
    result.stdout.fnmatch_lines(
        ["inference_contract (fits_the_device): *112 parameters", "mirror: for a mirrored image*"]
    )


def test_the_relation_of_shifted_positions(pytester, doc_example, run, own_checks):
    doc_example("docs/torch/own-checks.md")
    suite = """
        class Test{0}(ModelSuite):
            checks = ("position_shift",)

            def make_model(self):
                return library_model("hf-tiny:{0}")

            def make_inputs(self, make_tensor):
                ids = make_tensor(2, 9, dtype=torch.long)
                return dict(input_ids=ids, position_ids=ids.argsort().sort()[0], use_cache=False)
    """
    imports = "\n        import torch\n        from pytest_torch import ModelSuite, library_model"
    pytester.makepyfile(test_shift=imports + suite.format("llama") + suite.format("gpt2"))

    result = run("test_shift.py")

    result.assert_outcomes(passed=1, failed=1)
    result.stdout.fnmatch_lines(["*Testgpt2*", "position_shift: with shifted positions, *"])


def test_the_manual_gives_each_public_name():
    manual = "".join(page.read_text(encoding="utf-8") for page in ROOT.glob("docs/torch/*.md"))

    assert [name for name in pytest_torch.__all__ if not re.search(rf"\b{name}\b", manual)] == []


def test_the_page_of_checks_is_what_the_checks_declare(run):
    page = (ROOT / "docs/torch/checks.md").read_text(encoding="utf-8")

    assert run("--torch-list-checks").outlines == page.splitlines(), "run the task list-checks"


def test_the_reference_gives_each_flag(run):
    for flag in re.findall(r"^  (--torch-[\w-]+)", run("--help").stdout.str(), re.MULTILINE):
        assert f"| `{flag}" in REFERENCE


def test_the_readme_example(doc_example, run):
    doc_example("README.md")

    run("test_model.py").assert_outcomes(passed=3)
