"""Small projects that use the plugin, and a stand-in for R."""

import json
import textwrap
from pathlib import Path

from pytest_r_snapshot import RSnapshot, RSnapshotSettings
from pytest_r_snapshot._session.session import Session
from pytest_r_snapshot._store.ledger import Ledger
from pytest_r_snapshot._store.metadata import Kind, content_fields

FENCE = "`" * 3
STORED = Path(__file__).with_name("stored") / "v1"
RECORD, AUTO, PRUNE = "--r-snapshot=record", "--r-snapshot=auto", "--r-snapshot-prune"
CHECK, PROPOSE, STRICT = "--r-snapshot=check", "--r-snapshot=propose", "--r-snapshot-strict"

FAKE_R = """
import json, pathlib, pytest
from pytest_r_snapshot.errors import RExecutionError

class FakeR:
    '''Knows say("text"), which prints the text, and stop().'''

    def run(self, code):
        with pathlib.Path(__file__).with_name("runs.log").open("a") as log:
            print(json.dumps(code), file=log)
        if "stop()" in code:
            raise RExecutionError("the fake stopped")
        calls = [line.strip() for line in code.split("\\n") if line.strip().startswith("say(")]
        return "".join(json.loads(call[4:-1]) for call in calls)

@pytest.fixture(scope="session")
def r_snapshot_runner():
    return FakeR()
"""


def chunk(label, code):
    lines = [f"{FENCE}{{r, {label}}}", *code.split("\n"), FENCE]
    return "".join(f"# {line}\n" for line in lines)


def check(label, actual, function=None):
    """A test that compares `actual` with a snapshot."""
    return (
        f"def test_{function or label}(r_snapshot):\n"
        f"    r_snapshot.assert_match_text({actual!r}, name={label!r})\n"
    )


def says(label, text):
    """A chunk for the fake runner, and a test that passes on it."""
    escaped = text.replace("\n", "\\n")
    return chunk(label, f'say("{escaped}")') + check(label, text)


def snapshot_in(folder, runner, /, mode="record", **settings):
    test_path = folder / "test_x.py"
    test_path.touch()
    session = Session(RSnapshotSettings(mode=mode, **settings), runner, Ledger(), folder)
    return RSnapshot(session=session, test_path=test_path, nodeid="test_x.py::test")


def plant(snapshot, node):
    """Store a value as the snapshot "a", with metadata as if it had been recorded from code=."""
    text = json.dumps({"format_version": 1, "value": node})
    metadata = json.loads(next(STORED.rglob("inputs.json.r-meta")).read_text())
    metadata.update(content_fields(Kind.VALUE, text), name="a")
    path = snapshot.path_for("a", ext="json")
    path.write_text(text)
    path.with_name("a.json.r-meta").write_text(json.dumps(metadata))


class Project:
    def __init__(self, pytester, fake):
        self.pytester = pytester
        self.path = pytester.path
        self.ini()
        if fake:
            self.write(FAKE_R, name="conftest.py")

    def ini(self, *lines):
        self.write("\n".join(["[pytest]", *lines]), name="pytest.ini")

    def write(self, *parts, name="test_x.py"):
        path = self.path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("".join(map(textwrap.dedent, parts)), encoding="utf-8")
        # A file that is rewritten within a second, at one size, would pass for its cached self.
        for cached in path.parent.glob("__pycache__/*"):
            cached.unlink()
        return path

    def run(self, *args, **outcomes):
        """Run pytest, and check its outcomes if any are given."""
        result = self.pytester.runpytest("--import-mode=importlib", "--tb=short", *args)
        if outcomes:
            result.assert_outcomes(**outcomes)
        return result

    def snapshot(self, name, stem="test_x"):
        return self.path / "__r_snapshots__" / stem / name

    def files(self, folder="__r_snapshots__"):
        paths = (self.path / folder).rglob("*")
        return {path.name: path.read_bytes() for path in paths if path.is_file()}

    @property
    def runs(self):
        """How often the fake runner has been called."""
        log = self.path / "runs.log"
        return len(log.read_text().splitlines()) if log.exists() else 0
