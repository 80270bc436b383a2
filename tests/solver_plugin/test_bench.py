"""bench. No test here depends on a time: those of the statistics are made up."""

import json
import random
from pathlib import Path

import pytest
from cases import case, conflict, suite

from pytest_conda_solvers._cases.suite import load_suite
from pytest_conda_solvers._oracle.sat import find_state
from pytest_conda_solvers._reports.bench import growth_rows
from pytest_conda_solvers._reports.changes import changes_between
from pytest_conda_solvers._reports.table import Cell, Row, Table
from pytest_conda_solvers._timing import families, standard
from pytest_conda_solvers._timing.statistics import interval, slowdown
from pytest_conda_solvers._world.world import World
from pytest_conda_solvers.models import TestInput as Input


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("PYTEST_CONDA_SOLVERS_CACHE", str(tmp_path / "cache"))


def table(yardstick=1.0, **samples):
    rows = [
        Row(
            file="f",
            id=name.replace("_", "-"),
            name=name,
            tags=["growth"],
            agreement="agree",
            results={"a": Cell(outcome="pass", seconds=sorted(each)[len(each) // 2], samples=each)},
        )
        for name, each in samples.items()
    ]
    return Table(format_version=1, backends={"a": "a"}, yardstick=yardstick, cases=rows)


def noisy(rng, level):
    """A tenth of the runs meet a busy machine."""
    return [level * rng.lognormvariate(0, 0.08) * rng.choice([1] * 9 + [2]) for _ in range(15)]


def test_noise_is_no_slowdown_and_a_third_more_is_one():
    rng = random.Random(0)

    def alarms(level):
        return sum(bool(slowdown(noisy(rng, 1), noisy(rng, level))) for _ in range(200))

    assert alarms(1) <= 2
    assert alarms(1.3) >= 185


def test_a_few_milliseconds_are_no_slowdown():
    assert [slowdown([each] * 9, [2 * each] * 9) for each in (0.003, 0.03)] == [None, 2]


def test_the_interval_holds_the_median_19_times_of_20():
    rng = random.Random(0)
    intervals = [interval([rng.gauss(0, 1) for _ in range(15)]) for _ in range(2000)]

    assert 0.95 <= sum(low <= 0 <= high for low, high in intervals) / 2000 < 0.98


@pytest.mark.parametrize(("pace", "whys"), [(1, ["slower by 50%"]), (1.5, [])])
def test_a_slower_machine_is_no_regression(pace, whys):
    changes = changes_between(table(one=[1.0] * 6), table(pace, one=[1.5] * 6))

    assert [change.why for change in changes.of("regression")] == whys


def test_growth_leaves_the_start_up_out():
    timed = table(start_up=[5.0], square_10=[5.1], square_100=[15.0])

    assert growth_rows(timed) == [["square", "size^2.0"]]


@pytest.mark.parametrize("family", families.FAMILIES)
def test_each_family_has_a_solution(family):
    assert find_state(World(Input(packages=list(family(4)), specs_to_add="app"), {}))


def test_a_wrong_answer_has_no_time(cli, write_suite, monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parent)
    wrong = "faulty-ignores-dependency-versions"
    write_suite(suite(case(output={"final_state": "lib-2-0"}), conflict("no")))

    status, out, _ = cli(
        *("bench", ".", "--rounds=3", "--solver=py-rattler", f"--solver={wrong}"),
        *("--plugin=faulty_backends", "--json=b.json", "--html=b.html", "--markdown=b.md"),
    )

    assert (status, f"ONE on {wrong}: The answer is not a valid" in out) == (1, True)
    rows = json.loads(Path("b.json").read_bytes())["cases"]
    counts = {
        row["id"]: [len(c.get("samples", ())) for c in row["results"].values()] for row in rows
    }
    assert counts == {"start-up": [3, 3], "ONE": [3, 0], "NO": [3, 0]}
    assert rows[1]["results"]["py-rattler"]["peak_mib"] > 10
    assert all("invalid:dependency" in Path(f"b.{kind}").read_text() for kind in ("html", "md"))


def test_a_slowdown_against_a_stored_run_fails(cli, write_suite, monkeypatch):
    write_suite(suite(case()))
    command = ("bench", ".", "--rounds=6", "--solver=py-rattler")
    cli(*command, "--json=b.json")
    stored = json.loads(Path("b.json").read_bytes())

    monkeypatch.setattr("pytest_conda_solvers._timing.statistics._JITTER_SECONDS", 0)

    for seconds, status in ((1000, 0), (1e-9, 1)):
        for row in stored["cases"]:
            row["results"]["py-rattler"]["samples"] = [seconds] * 6
        Path("b.json").write_text(json.dumps(stored))
        assert cli(*command, "--baseline=b.json")[0] == status


def test_the_standard_set_is_captured_as_of_its_date_and_checked_by_its_hash(tmp_path, monkeypatch):
    def record(version, year):
        fields = {"name": "zlib", "version": version, "build": "0", "build_number": 0}
        return fields | {"depends": [], "timestamp": (year - 1970) * 31_557_600_000}

    records = {
        f"zlib-{v}-0.tar.bz2": record(v, y) for v, y in {"1": 2020, "2": 2026, "3": 2090}.items()
    }
    records["zlib-2-0.tar.bz2"]["timestamp"] += 10**10
    for subdir, packages in {"linux-64": records, "noarch": {}}.items():
        (folder := tmp_path / "conda-forge" / subdir).mkdir(parents=True)
        (folder / "repodata.json").write_text(json.dumps({"packages": packages}))
    monkeypatch.setenv("CONDA_CHANNEL_ALIAS", tmp_path.as_uri())
    monkeypatch.setenv("CONDA_PKGS_DIRS", str(tmp_path / "pkgs"))
    monkeypatch.setitem(standard.REQUESTS, "update", standard.RealRequest("zlib", "2021-01-01"))
    said = []

    path = standard.standard_suite("update", said.append)

    (entry,) = load_suite(path)
    assert [package.version for package in entry.spec.input.packages] == ["1", "2"]
    assert [each.partition("::")[2] for each in entry.spec.input.prefix] == ["zlib-1-0"]
    text = path.read_text()
    standard.standard_suite("update", said.append)
    assert len(said) == 1
    path.write_text(text[:-20])
    assert standard.standard_suite("update", said.append).read_text() == text
