"""Test files and snapshots as editors, formatters and git leave them."""

import json
import re
import shutil

import pytest
from r_projects import RECORD, STORED, says

BOM = b"\xef\xbb\xbf"
SAVES = {
    "crlf": lambda data: data.replace(b"\n", b"\r\n"),
    "bom": lambda data: BOM + data,
    "final newline": lambda data: data + b"\n",
    "all three": lambda data: BOM + (data + b"\n").replace(b"\n", b"\r\n"),
    "trimmed": lambda data: re.sub(rb"[ \t]+\n", b"\n", data).rstrip(),
}


@pytest.fixture
def folder(r_project):
    return shutil.copytree(STORED, r_project.path / "mes données")


@pytest.mark.parametrize("save", SAVES)
def test_every_file_saved_again_still_replays(r_project, folder, save):
    for path in folder.rglob("*.*"):
        if path.suffix != ".pyc":
            path.write_bytes(SAVES[save](path.read_bytes()))
    r_project.run(passed=5)


def test_formatted_json_still_replays(r_project, folder):
    for path in folder.rglob("*.json*"):
        path.write_text(json.dumps(json.loads(path.read_bytes()), indent=4, sort_keys=True))
    r_project.run(passed=5)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("[28]", "[29]", "*no longer what R wrote. *"),
        ("[28]", "[28\n=======\n29]", "*no longer what R wrote*line 6*"),
        ('"format_version": 1', '"format_version": 4', "*format_version 4*upgrade*"),
    ],
)
def test_an_edited_value_is_refused(r_project, folder, old, new, message):
    path = next(folder.rglob("inputs.json"))
    path.write_text(path.read_text().replace(old, new))
    r_project.run(passed=4, failed=1).stdout.fnmatch_lines([f"E {message}"])


def test_a_snapshot_in_another_encoding_names_the_cause(r_project, folder):
    path = next(folder.rglob("text.txt"))
    path.write_bytes(path.read_text("utf-8").encode("latin-1"))
    r_project.run(passed=4, failed=1).stdout.fnmatch_lines(["E *not utf-8*--r-snapshot-encoding*"])
    r_project.run("--r-snapshot-encoding=latin-1", passed=5)


def test_trimming_a_snapshot_does_not_excuse_a_port_that_lacks_the_space(project):
    project.write(says("a", "x \ny"))
    project.run(RECORD, passed=1)
    project.snapshot("a.txt").write_text("x\ny\n")
    project.run(passed=1)
    project.write(says("a", "x \ny").replace("'x \\ny'", "'x\\ny'"))
    project.run(failed=1).stdout.fnmatch_lines(["E *Only white space differs*"])


def test_a_bom_that_r_printed_is_part_of_the_text(project):
    source = says("a", "\\ufeffx").replace("'\\\\ufeff", "'\\ufeff")
    project.write(source)
    project.run(RECORD, passed=1)
    assert project.files()["a.txt"] == BOM + b"x"
    project.run(passed=1)
    project.write(source.replace("'\\ufeff", "'"))
    project.run(failed=1)
    project.write(source)
    project.snapshot("a.txt.r-meta").unlink()
    project.run(passed=1)


@pytest.mark.real_r
def test_windows_files_in_a_folder_with_accents_record_the_same_bytes(r_project):
    folder = shutil.copytree(STORED.with_name("v2"), r_project.path / "mes données")
    before = {path: path.read_bytes() for path in folder.glob("__r_snapshots__/*/*.json")}
    for path in folder.glob("*.py"):
        path.write_bytes(SAVES["all three"](path.read_bytes()))
    result = r_project.run(RECORD, folder / "test_v2.py", "-k", "not search", passed=6)
    result.stdout.fnmatch_lines(["* recorded again, with the same result"])
    assert all(path.read_bytes() == before[path] for path in folder.rglob("*.*") if path in before)


def test_labels_and_extensions_keep_accents_spaces_and_case(project):
    source = says("LABEL", "é").replace("r, LABEL", "r, label='été 1'").replace("_LABEL", "_a")
    project.write(source.replace("'LABEL'", "'été 1', ext='.CSV'"))
    project.run(RECORD, passed=1)
    assert project.files()["été 1.CSV"] == "é".encode()
    project.run(passed=1).stdout.no_fnmatch_line("*snapshot* unused*")
