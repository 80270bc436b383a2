"""Golden files: what is stored, what is refused, and that old files still open."""

import os
import shutil
from pathlib import Path

import pytest
import torch
from torch import nn

from pytest_torch import CheckFailure, OptionError, assert_golden

STORED = Path(__file__).parents[2] / "stored"
X = torch.ones(2, 3)


class Returns(nn.Module):
    def __init__(self, output):
        super().__init__()
        self.output = output

    def forward(self, x):
        return self.output


@pytest.mark.parametrize("folder", ["v1", "unversioned"])
def test_stored_files_still_pass_and_notice_another_seed(pytester, run, folder):
    shutil.copytree(STORED / folder, pytester.path, dirs_exist_ok=True)
    shutil.copy(STORED / "suite.py", pytester.path / "test_stored.py")

    run().assert_outcomes(passed=4)
    run("--torch-seed=1", "-k", "golden").assert_outcomes(failed=2)


def test_the_stored_tolerance_table_still_applies(pytester, run):
    shutil.copy(STORED / "v1" / "tolerances.toml", pytester.path / "pyproject.toml")
    pytester.makepyfile("""
        import torch

        def test_it(golden, request):
            golden.check(torch.ones(1) + (0 if request.config.option.torch_update_golden else 1))
    """)
    run("--torch-update-golden")

    run().stdout.fnmatch_lines(["*tolerance: rtol=0.001, atol=0.0001, from pyproject.toml"])


@pytest.mark.parametrize(
    ("after", "message"),
    [
        ({"a": X}, r"missing output\['n'\]"),
        ({"a": X, "n": 1, "b": X}, r"new output\['b'\]"),
        ({"a": X[:1], "n": 1}, "has shape"),
        ({"a": X.double(), "n": 1}, "has dtype"),
        ({"a": X, "n": 2}, "is 2 instead of 1"),
        ({"a": X.where(X.cumsum(1) > 1, torch.nan), "n": 1}, "nan instead of 1"),
    ],
)
def test_a_changed_output_fails(tmp_path, after, message):
    assert_golden(Returns({"a": X, "n": 1}), X, tmp_path / "a.pt", update=True)

    with pytest.raises(CheckFailure, match=message):
        assert_golden(Returns(after), X, tmp_path / "a.pt")


def test_a_file_that_holds_code_is_not_loaded(tmp_path):
    class Payload:
        def __reduce__(self):
            return (tmp_path / "ran").touch, ()

    torch.save({"leaves": {"output": Payload()}}, tmp_path / "a.pt")

    with pytest.raises(OptionError, match="holds more than tensors"):
        assert_golden(Returns(X), X, tmp_path / "a.pt")
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("update", [False, True])
@pytest.mark.parametrize("content", [{"leaves": {}}, {"outputs": [X]}])
def test_a_newer_format_asks_for_an_upgrade_and_is_left_alone(tmp_path, update, content):
    torch.save(content | {"format_version": 2}, path := tmp_path / "a.pt")
    before = path.read_bytes()

    with pytest.raises(OptionError, match="Upgrade pytest-torch"):
        assert_golden(Returns(X), X, path, update=update)
    assert path.read_bytes() == before


@pytest.mark.parametrize("content", [b"<<<<<<< HEAD", {"weight": X}, [X]])
def test_an_update_replaces_nothing_but_a_golden_file(tmp_path, content):
    path = tmp_path / "a.pt"
    path.write_bytes(content) if isinstance(content, bytes) else torch.save(content, path)
    before = path.read_bytes()

    with pytest.raises(OptionError, match="is damaged, is not a golden file"):
        assert_golden(Returns(X), X, path)
    with pytest.raises(OptionError, match="is not a golden file, so it was left"):
        assert_golden(Returns(X), X, path, update=True)
    assert path.read_bytes() == before


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs pipes and modes")
def test_an_update_keeps_a_link_a_mode_and_a_pipe(tmp_path):
    real, link, pipe = (tmp_path / name for name in ("real é.pt", "link.pt", "pipe.pt"))
    assert_golden(Returns(X), X, real, update=True)
    real.chmod(0o640), link.symlink_to(real), os.mkfifo(pipe)

    assert_golden(Returns(2 * X), X, link, update=True)
    with pytest.raises(OptionError, match="is not a golden file"):
        assert_golden(Returns(X), X, pipe, update=True)

    assert_golden(Returns(2 * X), X, real)
    assert (link.is_symlink(), real.stat().st_mode & 0o777, pipe.is_fifo()) == (True, 0o640, True)


@pytest.mark.parametrize("bad", [torch.nan, torch.inf, -torch.inf])
@pytest.mark.parametrize("rows", [1, 2])
def test_an_update_does_not_spoil_finite_outputs(tmp_path, bad, rows):
    spoilt, path = Returns(X.where(X.cumsum(1) > 1, bad)[:rows]), tmp_path / "a.pt"
    assert_golden(Returns(X), X, path, update=True)

    with pytest.raises(CheckFailure, match="has NaN or infinite values"):
        assert_golden(spoilt, X, path, update=True)
    assert_golden(Returns(X), X, path)

    path.unlink()
    for _ in range(2):
        assert_golden(spoilt, X, path, update=True)


def test_a_failed_write_leaves_the_old_file(tmp_path, monkeypatch):
    def fill_the_disk(value, file):
        file.write(b"half")
        raise OSError("No space left")

    assert_golden(Returns(X), X, tmp_path / "a.pt", update=True)
    monkeypatch.setattr(torch, "save", fill_the_disk)

    with pytest.raises(OptionError, match=r"a\.pt cannot be written: No space left"):
        assert_golden(Returns(2 * X), X, tmp_path / "a.pt", update=True)
    assert_golden(Returns(X), X, tmp_path / "a.pt")
    assert [path.name for path in tmp_path.iterdir()] == ["a.pt"]


def test_a_missing_file_names_the_flag_and_is_not_written(pytester, write, run):
    write("class TestIt(Base):\n    checks = ('golden',)")

    result = run()

    result.assert_outcomes(failed=1)
    result.stdout.fnmatch_lines(["*TestIt.pt does not exist*--torch-update-golden*"])
    assert not (pytester.path / "__golden__").exists()


def test_tests_that_share_a_file_do_not_overwrite_each_other(pytester, write, run):
    write("""
        own = pytest.param(3, marks=pytest.mark.torch_golden("c"))

        @pytest.mark.parametrize("n", [1, 1.0, 2, own])
        def test_it(golden, n):
            golden.check(torch.ones(2) * n)
    """)

    result = run("--torch-update-golden")

    result.assert_outcomes(passed=3, failed=1)
    result.stdout.fnmatch_lines(["*wrote the file for another test*torch_golden(name)*"])
    assert sorted(path.name for path in pytester.path.rglob("*.pt")) == ["c.pt", "test_it.pt"]


@pytest.mark.parametrize("name", ["reset", "original"])
def test_a_layer_of_any_name_is_found_under_call_model(write, run, name, monkeypatch):
    write(f"""
import os

class TestIt(Base):
    checks = ("golden",)

    def make_model(self):
        model = nn.ModuleDict({{"{name}": nn.Linear(6, 3)}})
        model["{name}"].bias.data += "CHANGED" in os.environ
        return model

    def call_model(self, model, x):
        return model["{name}"](x)
""")
    run("--torch-update-golden")
    monkeypatch.setenv("CHANGED", "1")

    run().stdout.fnmatch_lines([f"*module: {name} (Linear*"])
