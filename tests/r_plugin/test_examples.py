import shutil
import sys
from pathlib import Path

import pytest
from r_projects import RECORD

EXAMPLES = Path(__file__).parents[2] / "examples" / "r_ports"


@pytest.fixture
def examples(r_project, monkeypatch):
    for original in ("ports", "test_ports"):
        monkeypatch.delitem(sys.modules, original, raising=False)
    ignore = shutil.ignore_patterns("__pycache__")
    shutil.copytree(EXAMPLES, r_project.path, ignore=ignore, dirs_exist_ok=True)
    r_project.pytester.syspathinsert()
    return r_project


@pytest.mark.parametrize(
    ("port", "right", "slip"),
    [
        ("t_test", "equal_var=False", "equal_var=True"),
        ("linear_model", "len(y) - rank", "len(y) - 1"),
        ("linear_model", "2 * stats.t.sf(np.abs(t), freedom)", "2 * stats.norm.sf(np.abs(t))"),
        ("quantiles", 'method="weibull"', 'method="linear"'),
        ("grouped_summary", "ddof=1", "ddof=0"),
        ("grouped_summary", 'n="count"', 'n="size"'),
        ("cholesky", "cholesky(matrix).T", "cholesky(matrix)"),
        ("p_adjust", "np.maximum.accumulate(scaled)", "scaled"),
    ],
)
def test_a_porting_slip_fails_its_check(examples, port, right, slip):
    source = (EXAMPLES / "ports.py").read_text()
    assert source.count(right) == 1
    examples.write(source.replace(right, slip), name="ports.py")
    result = examples.run(passed=5, failed=1)
    result.stdout.fnmatch_lines([f"E *differs from the R snapshot '{port}'*", "E *Largest error*"])


@pytest.mark.real_r
def test_the_ports_match_a_fresh_recording(examples):
    shutil.rmtree(examples.path / "__r_snapshots__")
    examples.run(RECORD, passed=6).stdout.fnmatch_lines(["6 snapshots recorded:"])
