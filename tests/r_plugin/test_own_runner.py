"""A user's runner has only run(code), and may hand the code to R in any of these ways."""

import subprocess
import types

import pytest
from r_projects import snapshot_in

from pytest_r_snapshot.errors import RExecutionError, RWarning
from pytest_r_snapshot.runner import SubprocessRRunner

pytestmark = pytest.mark.real_r


def output(*command, **options):
    options = {"input": "", "encoding": "utf-8", **options}
    return subprocess.run(command, capture_output=True, check=True, **options).stdout


def in_a_file(code, folder):
    (folder / "code.R").write_text(code, encoding="utf-8")
    return output("Rscript", "--vanilla", folder / "code.R")


class Subclass(SubprocessRRunner):
    def run(self, code):
        return super().run(f"own <- TRUE\n{code}")


WAYS = {
    "file": in_a_file,
    "argument": lambda code, _: output("env", "LC_ALL=C", "Rscript", "--vanilla", "-e", code),
    "stdin": lambda code, _: output("R", "--vanilla", "--no-echo", input=code),
    "captured": lambda code, folder: in_a_file(f"writeLines(capture.output({{{code}}}))", folder),
    "subclass": lambda code, _: Subclass().run(code),
}


def recorder_for(way, folder):
    return snapshot_in(folder, types.SimpleNamespace(run=lambda code: WAYS[way](code, folder)))


@pytest.mark.parametrize("way", WAYS)
def test_values_have_the_bytes_of_the_built_in_runner(recorder, tmp_path, way):
    call = {"code": "cat('noise'); list(toupper(x), pi, runif(1), cars)", "inputs": {"x": "é\\'"}}
    own = recorder_for(way, tmp_path)
    assert own.read_value("own", **call)[0] == "É\\'"
    recorder.read_value("built-in", **call)
    own_file, built_in_file = (own.path_for(name, ext="json") for name in ("own", "built-in"))
    assert own_file.read_bytes() == built_in_file.read_bytes()


def test_text_with_and_without_inputs(tmp_path):
    own = recorder_for("file", tmp_path)
    own.assert_match_text("[1] 2", name="a", code="1 + 1")
    assert own.read_text("b", code="x + 1", inputs={"x": 1}) == "[1] 2"


def test_errors_and_warnings_keep_their_place(tmp_path):
    own = recorder_for("file", tmp_path)
    with pytest.warns(RWarning, match="careful"):
        own.read_value("a", code="warning('careful'); 1")
    with pytest.raises(RExecutionError, match=r"(?s)test_own_runner.py:\d+: .*boom.*42"):
        own.read_value("b", code="cat(6 * 7); stop('boom')")


def test_a_subclass_is_not_bypassed(tmp_path):
    assert snapshot_in(tmp_path, Subclass()).read_value("a", code="own") is True
