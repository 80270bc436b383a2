"""The names that programs may rely on. An entry may only grow, or gain a default."""

import inspect
import re
import subprocess
import sys

import pytest

import pytest_r_snapshot
from pytest_r_snapshot import errors
from pytest_r_snapshot._values.rules import RuleKeywords, Rules

SIGNATURES = {
    "r_snapshot": "(name, *, ext=None)",
    "normalize_newlines": "(text)",
    "strip_trailing_whitespace": "(text)",
    "SnapshotMode.parse": "(value)",
    "RSnapshot.assert_match_text": (
        "(self, actual, *, name=None, ext=None, normalize=None, code=None, inputs=None)"
    ),
    "RSnapshot.assert_match_value": "(self, actual, *, name=None, code=None, inputs=None, **rules)",
    "RSnapshot.assert_port": (
        "(self, function, *, name=None, inputs, code=None, check_warnings=False, **rules)"
    ),
    "RSnapshot.assert_equivalent": (
        "(self, function, *, name=None, inputs, code=None, check_warnings=False, examples=500, "
        "raises=None, skip_refused=False, known=None, **rules)"
    ),
    "RSnapshot.assert_refuses": "(self, function, *, name=None, inputs, code=None, raises, match)",
    "RSnapshot.assert_match_bytes": (
        "(self, actual, *, name=None, ext='.bin', code=None, inputs=None)"
    ),
    "RSnapshot.assert_match_file": "(self, actual, *, name=None, ext=None, code=None, inputs=None)",
    "RSnapshot.read_text": "(self, name=None, *, ext=None, code=None, inputs=None)",
    "RSnapshot.read_value": "(self, name=None, *, code=None, inputs=None)",
    "RSnapshot.read_frame": "(self, name=None, *, code=None, inputs=None)",
    "RSnapshot.record_text": "(self, name=None, *, ext=None, code=None, inputs=None)",
    "RSnapshot.path_for": "(self, name, *, ext=None)",
    "chunks.RChunk": "(label, code, path, start_line, end_line)",
    "chunks.parse_r_chunks": "(path)",
    "chunks.parse_r_chunks_from_text": "(source, *, path)",
    "runner.RRunner.run": "(self, code)",
    "runner.SubprocessRRunner": (
        "(*, rscript='Rscript', cwd=None, env_overrides=None, timeout=None, profile=False)"
    ),
    "runner.ForkRRunner": (
        "(*, rscript='Rscript', cwd=None, env_overrides=None, timeout=None, profile=False)"
    ),
    "runner.ForkRRunner.close": "(self)",
    "settings.parse_env_assignments": "(values)",
}


def test_exports():
    assert pytest_r_snapshot.__all__ == [
        "NA",
        "RSnapshot",
        "RSnapshotSettings",
        "SnapshotMode",
        "normalize_newlines",
        "r_snapshot",
        "strip_trailing_whitespace",
    ]


@pytest.mark.parametrize("name", SIGNATURES)
def test_signatures(name):
    found = pytest_r_snapshot
    for part in name.split("."):
        found = getattr(found, part)
    parameters = inspect.signature(found).parameters.values()
    bare = inspect.Signature([each.replace(annotation=each.empty) for each in parameters])
    assert str(bare) == SIGNATURES[name]


def test_the_keywords_of_a_comparison():
    assert {name: getattr(Rules(), name) for name in RuleKeywords.__annotations__} == {
        "rtol": 1e-9,
        "atol": 0.0,
        "fields": None,
        "rename": {},
        "check_names": True,
        "check_order": None,
        "check_row_order": True,
        **dict.fromkeys(["squeeze", "nan_is_na", "one_based", "up_to_sign", "allow_null"], False),
    }


def test_settings():
    assert list(pytest_r_snapshot.SnapshotMode) == ["replay", "record", "auto", "check", "propose"]
    assert repr(pytest_r_snapshot.RSnapshotSettings()) == (
        "RSnapshotSettings(mode=<SnapshotMode.REPLAY: 'replay'>, snapshot_dir=None, "
        "rscript='Rscript', cwd=None, env={}, timeout=None, encoding='utf-8', runner='fork', "
        "setup=(), files=(), profile=None, keep_rounding=False, examples=None, seed=0)"
    )


def test_errors():
    bases = {n: each.__base__.__name__ for n, each in inspect.getmembers(errors, inspect.isclass)}
    assert bases == {
        "RSnapshotError": "Exception",
        "ChunkParseError": "RSnapshotError",
        "ChunkLabelMissingError": "ChunkParseError",
        "DuplicateChunkLabelError": "ChunkParseError",
        "UnclosedChunkError": "ChunkParseError",
        "ChunkNotFoundError": "RSnapshotError",
        "SnapshotNameError": "RSnapshotError",
        "SnapshotNotFoundError": "RSnapshotError",
        "StaleSnapshotError": "RSnapshotError",
        "SnapshotClashError": "RSnapshotError",
        "UnsupportedValueError": "RSnapshotError",
        "RscriptNotFoundError": "RSnapshotError",
        "RExecutionError": "RSnapshotError",
        "NewerFormatError": "StaleSnapshotError",
        "SnapshotDriftError": "RSnapshotError",
        "EmptySearchError": "RSnapshotError",
        "RWarning": "UserWarning",
        "RSnapshotWarning": "UserWarning",
    }


def test_flags_ini_keys_and_fixtures(r_project):
    options = ["dir", "rscript", "cwd", "env", "timeout", "encoding", "runner"]
    options += ["setup", "files", "profile", "keep_rounding", "examples", "seed"]
    usage = r_project.run("--help").stdout.str()
    flags = [name.replace("_", "-") for name in options] + ["record", "auto", "prune", "strict"]
    assert set(re.findall(r"^  --r-snapshot-?([\w-]*)", usage, re.MULTILINE)) == {"", *flags}
    assert set(re.findall(r"^  r_snapshot_(\w+)", usage, re.MULTILINE)) == {"mode", *options}
    listing = r_project.run("--fixtures").stdout.str()
    fixtures = {"", "settings", "effective_settings", "runner", "session", "module"}
    assert set(re.findall(r"^r_snapshot_?(\w*)", listing, re.MULTILINE)) == fixtures


def test_the_plugin_is_known_as_r_snapshot(pytestconfig):
    assert pytestconfig.pluginmanager.get_plugin("r-snapshot") is pytest_r_snapshot.plugin


def test_loading_imports_neither_numpy_nor_hypothesis():
    code = "import sys, pytest_r_snapshot.plugin; print({'numpy', 'hypothesis'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


def test_an_unrelated_run_is_left_alone(r_project):
    r_project.write("def test_a(request):\n    assert request.fixturenames == ['request']")
    r_project.run(passed=1).stdout.no_fnmatch_line("*= pytest-r-snapshot =*")
