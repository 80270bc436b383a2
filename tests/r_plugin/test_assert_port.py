"""assert_port, refusals, warnings, bytes and files, and snapshots that are named for their test."""

import math
import warnings

import numpy as np
import pytest
from r_projects import FENCE, PRUNE, RECORD, STRICT, chunk

from pytest_r_snapshot.errors import RSnapshotError, RSnapshotWarning, UnsupportedValueError

real_r = pytest.mark.real_r


@real_r
def test_each_side_gets_its_own_copy_and_a_mutation_is_told(recorder):
    x = np.array([-2.0, 3.0])
    call = {"name": "a", "code": "pmax(x, low)", "inputs": {"x": x, "low": 0}}
    with pytest.raises(AssertionError, match="changed its input 'x' in place"):
        recorder.assert_port(lambda x, low: np.maximum(x, low, out=x), **call)
    assert x[0] == -2
    recorder.assert_port(lambda x, low: np.maximum(x, low), **call)
    with pytest.raises(AssertionError, match=r"Python 1\.0, R 3\.0"):
        recorder.assert_port(lambda x, low: np.clip(x, low, 1), **call)
    with pytest.raises(ZeroDivisionError):
        recorder.assert_port(lambda x, low: 1 / low, **call)
    with pytest.raises(RSnapshotError, match="cannot be called with the keywords"):
        recorder.assert_port(lambda y: y, **call)


@real_r
def test_a_result_that_is_its_own_input_draws_a_warning_and_a_view_does_not(recorder):
    x = np.eye(2)
    with pytest.warns(RSnapshotWarning, match="the very data of the input 'x'"):
        recorder.assert_match_value(x[:], name="a", code="x", inputs={"x": x})
    with warnings.catch_warnings(action="error"):
        recorder.assert_match_value(x.T, name="a", code="x", inputs={"x": x})


@real_r
@pytest.mark.parametrize(
    ("code", "port", "problem"),
    [
        ("stopifnot(x > 0)", lambda x: math.log(x), None),
        ("stopifnot(x > 0)", lambda x: math.nan, "R refuses this input, and the port does not"),
        ("stopifnot(x > 0)", lambda x: x.typo, "another error"),
        ("stopifnot(y > 0)", lambda x: math.log(x), "R's error does not match"),
        ("log(x)", lambda x: math.log(x), "R does not refuse"),
    ],
)
def test_the_port_refuses_what_r_refuses(recorder, code, port, problem):
    call = {"name": "a", "code": code, "inputs": {"x": -1}, "raises": ValueError, "match": "x > 0"}
    if problem is None:
        recorder.assert_refuses(port, **call)
    else:
        with pytest.raises(AssertionError, match=problem):
            recorder.assert_refuses(port, **call)


@real_r
def test_the_port_warns_when_r_warns(recorder):
    call = {"inputs": {"x": -1.0}, "check_warnings": True}
    recorder.assert_port(lambda x: np.sqrt(x), name="a", code="sqrt(x)", **call)
    with pytest.raises(AssertionError, match="R warns 'NaNs produced', and the port does not"):
        recorder.assert_port(lambda x: math.nan, name="a", code="sqrt(x)", **call)
    with pytest.raises(AssertionError, match="The port warns"):
        recorder.assert_port(lambda x: np.sqrt(x), name="b", code="NaN", **call)


@real_r
def test_bytes_and_files(recorder, tmp_path):
    raw = {"name": "a", "code": "as.raw(0:255)"}
    recorder.assert_match_bytes(bytes(range(256)), **raw)
    assert recorder.path_for("a", ext="bin").read_bytes() == bytes(range(256))
    with pytest.raises(AssertionError, match="first difference is at byte 255"):
        recorder.assert_match_bytes(bytes(range(255)), **raw)
    written = {"name": "b", "code": "write.csv(data.frame(x = 1), output_file, row.names = FALSE)"}
    out = tmp_path / "out.csv"
    out.write_bytes(b'"x"\n1\n')
    recorder.assert_match_file(out, **written)
    for content, message in [(b'"x"\r\n1\r\n', "Only the line ends"), (b"x\n1\n", '-"x"\n\\+x')]:
        out.write_bytes(content)
        with pytest.raises(AssertionError, match=message):
            recorder.assert_match_file(out, **written)
    with pytest.raises(UnsupportedValueError, match="wrote no file"):
        recorder.assert_match_file(out, name="c", code="1")
    with pytest.raises(UnsupportedValueError, match="not a raw vector"):
        recorder.assert_match_bytes(b"", name="d", code="1")


def test_snapshots_are_named_for_their_test_and_case(project):
    project.write(
        f"""
        import pytest

        class TestA:
            @pytest.mark.parametrize("case", ["a", "x/y", "x:y"])
            def test_a(self, r_snapshot, case):
                r_snapshot.assert_match_text(case, code=f'say("{{case}}")')

        def test_b(r_snapshot):
            # {FENCE}{{r}}
            # say("1")
            # {FENCE}
            r_snapshot.assert_match_text("1")
            # {FENCE}{{r}}
            # say("2")
            # {FENCE}
            r_snapshot.assert_match_text("2")

        @pytest.mark.r_snapshot("shared")
        def test_c(r_snapshot):
            r_snapshot.assert_match_text("3")
        """,
        chunk("shared", 'say("3")'),
    )
    project.run(RECORD, passed=5)
    names = {name for name in project.files() if name.endswith(".txt")}
    assert len(names) == 6
    assert names > {"TestA.test_a[a].txt", "test_b.txt", "test_b-2.txt", "test_c.txt"}
    assert project.run(STRICT, passed=5).ret == 0
    project.write("def test_b(r_snapshot):\n    r_snapshot.assert_match_text('1')")
    project.run(failed=1).stdout.fnmatch_lines(["E *has no R chunk above this call*"])


@real_r
def test_one_name_serves_each_case_and_one_fit_serves_a_module(r_project):
    source = """
        import pytest

        @pytest.fixture(scope="module")
        def fit(r_snapshot_module):
            return r_snapshot_module.read_value("fit", code="message('fitting'); c(a = 1, b = 2)")

        @pytest.mark.parametrize("key", {})
        def test_a(r_snapshot, fit, key):
            check = r_snapshot.assert_match_value
            check(key * 2, name="twice", code="strrep(s, 2)", inputs=dict(s=key))
            check(fit[key], name=f"own-{{key}}", code="x", inputs=dict(x=fit[key]))
    """
    r_project.write(source.format('"ab"'))
    assert r_project.run(RECORD, "-s", passed=2).stderr.str().count("fitting") == 1
    r_project.write(source.format('"a"'))
    r_project.run(PRUNE, passed=1)
    stored = {name for name in r_project.files() if name.endswith(".json")}
    assert stored == {"fit.json", "twice[a].json", "own-a.json"}
