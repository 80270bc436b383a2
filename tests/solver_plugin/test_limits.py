"""Solves in a child process: they give the same verdicts, and a runaway fails plainly."""

import os
import subprocess
import sys
import time
from contextlib import closing
from pathlib import Path

import pytest
from cases import case, conflict, suite

from pytest_conda_solvers._solving.processes import Worker

BACKEND = """
import os, signal, time
from conda import plugins
from conda.base.context import context
from conda.core.solve import Solver

class Moody(Solver):
    def solve_final_state(self, *args, **options):
        mood = context.channels[0]
        print("solving in", os.getpid())
        if mood == "hang":
            open(f"pid-{os.getpid()}", "w").close()
            time.sleep(60)
        if mood == "greedy":
            hoard = [b"x" * 50 * 2**20 for _ in range(20)]
            time.sleep(60)
        if mood == "crash":
            os.kill(os.getpid(), signal.SIGSEGV)
        return super().solve_final_state(*args, **options)

class Plugin:
    @plugins.hookimpl
    def conda_solvers(self):
        yield plugins.types.CondaSolver(name="moody", backend=Moody)

def pytest_configure():
    context.plugin_manager.register(Plugin())
"""
ARGS = ("--no-bundled-solver-tests", "--conda-solver=moody")


def moody(mood, **fields):
    return case(
        mood, given={"packages": [{"name": "app", "version": "1", "channel": mood}]}, **fields
    )


def test_a_runaway_fails_plainly_and_the_run_goes_on(pytester, write_suite):
    pytester.makeconftest(BACKEND)
    write_suite(
        suite(
            moody("hang", limits={"seconds": 1}),
            moody("greedy", limits={"memory_mib": 400}),
            moody("crash", limits={}, solvers="moody"),
            {**moody("crash", limits={}, xfail_solvers="moody"), "name": "known", "id": "K"},
            moody("calm", limits={}),
        )
    )

    result = pytester.runpytest_subprocess(*ARGS)

    result.assert_outcomes(failed=3, xfailed=1, passed=1)
    result.stdout.fnmatch_lines(
        [
            "*fails on moody (on conda *).",
            "*the backend gave no answer within the limit of 1 s",
            "*the backend ran into the memory limit of 400 MiB",
            "*the backend ended its process with signal SIGSEGV",
        ]
    )


def test_by_default_one_child_solves_every_case(pytester, write_suite):
    pytester.makeconftest(BACKEND + "    print('pytest in', os.getpid())")
    write_suite(suite(case("a"), conflict("b"), case("c", output={"includes": "lib 2"})))

    result = pytester.runpytest_subprocess(*ARGS, "-s")

    result.assert_outcomes(passed=2, failed=1)
    children = {line.split()[-1] for line in result.outlines if "solving in" in line}
    assert len(children) == 1
    assert f"pytest in {children.pop()}" not in result.outlines


@pytest.mark.parametrize("option", ["--conda-in-process", "--pdb"])
def test_a_debugger_gets_the_solve_in_its_own_process(pytester, write_suite, option):
    pytester.makeconftest(BACKEND + "    print('pytest in', os.getpid())")
    write_suite(suite(case()))

    result = pytester.runpytest_subprocess(*ARGS, option, "-s")

    result.assert_outcomes(passed=1)
    pids = [line.split()[-1] for line in result.outlines if "solving in" in line]
    assert f"pytest in {pids[0]}" in result.outlines


LOCAL_CLASS = """
import pytest

@pytest.fixture(scope="session")
def solver_backend(solver_backend):
    return type("Local", (solver_backend,), {})
"""


def test_a_backend_that_cannot_be_sent_solves_here_and_the_summary_says_so(pytester, write_suite):
    pytester.makeconftest(LOCAL_CLASS)
    write_suite(suite(case()))

    result = pytester.runpytest_inprocess("--no-bundled-solver-tests")

    result.assert_outcomes(passed=1)
    result.stdout.fnmatch_lines(["libmamba solved in this process, under no limit, because *"])


def test_a_backend_that_no_child_can_import_is_no_expected_failure(pytester, write_suite, run):
    pytester.makeconftest(LOCAL_CLASS)
    write_suite(suite(case(limits={}, xfail_solvers="libmamba")))

    result = run()

    result.assert_outcomes(failed=1)
    result.stdout.fnmatch_lines(["*Define it at the top level of a module."])


def wait_for(condition):
    deadline = time.monotonic() + 60
    while not (value := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.05)
    return value


def test_the_child_dies_with_a_parent_that_is_killed_outright(pytester, write_suite):
    pytester.makeconftest(BACKEND.replace("sleep(60)", "sleep(100)"))
    write_suite(suite(moody("hang", limits={"seconds": 100})))
    command = [sys.executable, "-m", "pytest", *ARGS]

    with subprocess.Popen(command, env={**os.environ, "TMPDIR": str(pytester.path)}) as parent:
        marker = wait_for(lambda: next(pytester.path.glob("pid-*"), None))
        command_line = Path("/proc", marker.name.removeprefix("pid-"), "cmdline")
        assert command_line.read_bytes()
        parent.kill()

    assert wait_for(lambda: not command_line.exists() or not command_line.read_bytes())
    assert wait_for(lambda: not list(pytester.path.glob("solver-*")))


@pytest.mark.parametrize("option", ["--conda-time-limit=0", "--conda-memory-limit=lots"])
def test_a_limit_must_be_a_positive_number(run, option):
    assert run(option).ret == pytest.ExitCode.USAGE_ERROR


def test_another_package_of_our_name_does_not_reach_the_child(pytester, monkeypatch):
    pytester.mkpydir("pytest_conda_solvers")
    monkeypatch.syspath_prepend(pytester.path)

    with closing(Worker()) as worker:
        assert worker.call(abs, -1) == 1
