"""The fuzz command, on real backends and on some that crash, hang or run away."""

import os
import signal
from functools import cache
from itertools import count
from pathlib import Path
from types import SimpleNamespace

import pytest
from commands import UNRULY, finished, living_workers, only_case, records, started, wait_until

from pytest_conda_solvers._cli.fuzz import safe_jobs
from pytest_conda_solvers._fuzz import campaign
from pytest_conda_solvers._fuzz.generate import Story
from pytest_conda_solvers._fuzz.traits import traits_of
from pytest_conda_solvers._solving.capabilities import FEATURES
from pytest_conda_solvers._solving.registry import Registry
from pytest_conda_solvers.models import Limits, listed

PLAIN = ("--without", *FEATURES)
UPDATE = "--conda-update-expectations"


@cache
def seed_with(*sizes):
    """Return the first seed whose first worlds are small and request so many specs."""

    def fits(given, size):
        small = not traits_of(given) and len(given.packages) < 9
        return len(listed(given.specs_to_add)) == size and (small or size < 2)

    able = Registry().get("libmamba").capabilities - FEATURES.keys()
    return next(
        seed
        for seed in count()
        if all(fits(Story(seed, i, able).world.input, n) for i, n in enumerate(sizes))
    )


def written(folder):
    return {path.name: path.read_text() for path in Path(folder).iterdir()}


def test_findings_fail_under_pytest_and_depend_on_the_seed_alone(cli, run):
    args = ("fuzz", "--solver=classic", "--seed=1", "--cases=40", *PLAIN)

    status, out, _ = cli(*args, "--jobs=1", "--out=one job")
    cli(*args, "--jobs=2", "--out=two")

    assert status == 1
    assert "seed 1: 40 cases" in out
    assert (
        "pytest --no-bundled-solver-tests --conda-solver=classic 'one job' --conda-oracle=best"
        in out
    )
    assert written("one job") == written("two")
    cases = [only_case(path) for path in Path("two").glob("*.yaml")]
    assert cases
    for case in cases:
        assert (case.provenance.origin, case.provenance.seed) == ("fuzz", 1)
        assert case.provenance.backend.startswith("classic 2")
        assert len(records(case)) <= 6
    run("two", "--conda-solver=classic", "--conda-oracle=best").assert_outcomes(failed=len(cases))
    assert cli("check", "two")[0] == 0


def test_a_finding_that_the_expectations_list_is_only_counted(cli, run):
    args = ("fuzz", "--solver=libmamba", "--seed=1", "--cases=1", "--jobs=1")
    known = "--conda-expectations=known.txt"
    status, out, _ = cli(*args, "--out=first")
    assert status == 1
    assert "Its plainest use fails, so no world had: " in out
    run("first", "--conda-oracle=best", known, UPDATE)

    status, out, _ = cli(*args, known, "--out=second")

    assert status == 0
    assert out.count("is known from known.txt:") == len(list(Path("first").glob("*.yaml")))
    assert written("second") == {}

    Path("known.txt").write_text(Path("known.txt").read_text().rstrip().rpartition("\n")[0])
    assert cli(*args, known, "--out=second")[0] == 1
    assert len(list(Path("second").glob("*.yaml"))) == 1


def test_a_time_budget_ends_a_run_and_older_files_are_pointed_out(cli, pytester):
    pytester.mkdir("fuzz-findings").joinpath("old.yaml").write_text("mine")

    status, out, err = cli("fuzz", f"--seed={seed_with(1)}", "--seconds=0.001", "--jobs=1", *PLAIN)

    assert status == 0
    assert "1 cases" in out
    assert "Files in fuzz-findings that are not from this run: 1" in out
    assert "0 cases in" in err
    assert written("fuzz-findings") == {"old.yaml": "mine"}


@pytest.mark.usefixtures("pytester")
def test_a_runaway_is_a_finding_and_its_worker_is_replaced():
    seed = seed_with(2, 1)

    status, out, _ = finished(
        "fuzz", "--solver=greedy", f"--seed={seed}", "--cases=2", "--jobs=1", *UNRULY, *PLAIN
    )

    assert status == 1
    assert "ran into the memory limit of 1024 MiB" in out
    assert "2 cases" in out
    case = only_case(f"fuzz-findings/greedy-{seed}-runaway.yaml")
    assert len(records(case)) == 2
    assert case.limits == Limits(seconds=10, memory_mib=1024)
    assert living_workers() == []
    assert list(Path("tmp").iterdir()) == []


@pytest.mark.usefixtures("pytester")
def test_a_hang_is_a_finding_that_keeps_its_time_limit():
    seed = seed_with(2)
    args = ("--solver=stuck", f"--seed={seed}", "--cases=1", "--conda-time-limit=2")

    status, out, _ = finished("fuzz", *args, *UNRULY, *PLAIN)

    assert status == 1
    assert "gave no answer within the limit of 2 s" in out
    assert only_case(f"fuzz-findings/stuck-{seed}-runaway.yaml").limits.seconds == 2
    assert living_workers() == []


def test_a_time_budget_cuts_shrinking_short_and_keeps_the_finding(cli, monkeypatch):
    monkeypatch.setattr(campaign, "GRACE_SECONDS", 0)
    args = ("--solver=crashingthenstuck", f"--seed={seed_with(2)}", "--conda-time-limit=300")

    status, _, _ = cli("fuzz", *args, "--seconds=0.001", "--jobs=1", *UNRULY, *PLAIN)

    assert status == 1
    (path,) = Path("fuzz-findings").glob("*.yaml")
    assert "crashed with KeyError" in only_case(path).description
    assert "Not fully shrunk" in only_case(path).description
    assert living_workers() == []


@pytest.mark.usefixtures("pytester")
@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM], ids=lambda stop: stop.name)
def test_an_interruption_keeps_a_finding_that_is_still_shrinking(stop):
    args = ("--solver=crashingthenstuck", f"--seed={seed_with(2)}", "--conda-time-limit=300")

    with started("fuzz", *args, "--jobs=1", *UNRULY, *PLAIN) as process:
        wait_until(Path("stuck").exists)
        process.send_signal(stop)
        out, err = process.communicate(timeout=120)

    assert process.returncode == 130
    assert "Interrupted." in out
    assert "Traceback" not in err
    (path,) = Path("fuzz-findings").glob("*.yaml")
    assert "crashed with KeyError" in only_case(path).description
    assert "Not fully shrunk" in only_case(path).description
    assert living_workers() == []
    assert list(Path("tmp").iterdir()) == []


@pytest.mark.usefixtures("pytester")
def test_no_worker_outlives_a_command_that_is_killed():
    args = ("--solver=stuck", f"--seed={seed_with(2)}", "--conda-time-limit=300", "--jobs=1")

    with started("fuzz", *args, *UNRULY, *PLAIN) as process:
        wait_until(Path("stuck").exists)
        assert living_workers()
        process.kill()

    wait_until(lambda: not living_workers())


@pytest.mark.parametrize(
    ("option", "message"),
    [
        ("--solver=clasic", 'Did you mean "classic"?'),
        ("--conda-time-limit=0.0001", "every case would be a finding. Raise --conda-time-limit."),
    ],
    ids=["solver", "limit"],
)
def test_a_run_that_could_test_nothing_is_an_error(option, message, cli):
    status, _, err = cli("fuzz", "--jobs=1", option)

    assert status == 2
    assert message in err


def test_the_workers_together_may_use_half_of_the_memory(monkeypatch):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(64))
    monkeypatch.setattr("psutil.virtual_memory", lambda: SimpleNamespace(total=2**34))

    assert [safe_jobs(mib) for mib in (64, 1024, 2**20)] == [64, 8, 1]
