"""The rules of the package's design that its source can show."""

import ast
import shutil
from pathlib import Path

import pytest

import pytest_torch

PACKAGE = Path(pytest_torch.__file__).parent
LAYERS = ["_values", "_running", "_probing", "_checks", "_suite", "_integration"]


def nodes(folder, kind):
    for path in sorted((PACKAGE / folder).rglob("*.py")):
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, kind):
                yield path.relative_to(PACKAGE).as_posix(), node


@pytest.mark.parametrize("layer", LAYERS)
def test_a_layer_imports_only_from_those_before_it(layer):
    forbidden = {f"pytest_torch.{each}" for each in LAYERS[LAYERS.index(layer) + 1 :]}
    forbidden |= {"pytest"} if layer not in ("_suite", "_integration") else set()
    imports = [
        (file, ".".join(getattr(node, "module", node.names[0].name).split(".")[:2]))
        for file, node in nodes(layer, ast.Import | ast.ImportFrom)
    ]

    assert imports
    assert [each for each in imports if each[1] in forbidden] == []


def test_only_the_call_into_the_users_code_catches_everything():
    def broad(*kinds):
        names = {each.id for kind in kinds for each in ast.walk(kind) if isinstance(each, ast.Name)}
        return names & {"Exception", "BaseException"}

    handlers = [f for f, node in nodes("", ast.ExceptHandler) if not node.type or broad(node.type)]
    calls = [(f, n) for f, n in nodes("", ast.Call) if getattr(n.func, "id", "") == "suppress"]

    assert handlers + [f for f, node in calls if broad(*node.args)] == ["_running/boundary.py"]


def test_a_new_file_is_all_that_a_check_needs(pytester, write, monkeypatch):
    copy = shutil.copytree(PACKAGE, pytester.path / "source/pytest_torch")
    manual = (Path(__file__).parents[2] / "docs/architecture.md").read_text(encoding="utf-8")
    example = "@check(" + manual.partition("@check(")[2].partition("```")[0]
    (copy / "_checks/weights/finite_weights.py").write_text(
        "from pytest_torch._checks.runner import check\n"
        "from pytest_torch._probing.layout import Subject\n"
        "from pytest_torch._checks.relations import outputs\n"
        "from pytest_torch._errors import Fault, Passed, Result\n"
        "from pytest_torch._running.locate import owner_of\n" + example
    )
    monkeypatch.setenv("PYTHONPATH", str(copy.parent))
    write("""
        from pytest_torch import assert_finite_weights

        class TestIt(Base):
            checks = ("finite_weights",)

        def spoilt():
            model = nn.Sequential(nn.Linear(2, 2), nn.Tanh())
            nn.init.constant_(model[0].bias, torch.inf)
            return model
    """)
    flags = ["--torch-model=test_suite:spoilt", "--torch-model-inputs=3x2", "--torch-device=cpu"]

    result = pytester.runpytest_subprocess(
        "test_suite.py", *flags, "--torch-model-checks=finite_weights"
    )

    result.assert_outcomes(passed=1, failed=1)
    result.stdout.fnmatch_lines(["finite_weights: 0.bias is not finite", "  module: 0 (Linear, *"])
