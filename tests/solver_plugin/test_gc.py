"""Holding the cycle collector back hides no leak from pytest, and ends with the run."""

import gc

from cases import case, suite

LEAK = """
import pytest

class Leak:
    def __init__(self):
        self.cycle = self

    def __del__(self):
        raise RuntimeError("left open")

held = []
"""
ARGS = ("--no-bundled-solver-tests", "-W", "error::pytest.PytestUnraisableExceptionWarning")


def assert_reported(result):
    assert result.ret != 0
    assert "left open" in "".join(result.outlines + result.errlines)


def test_a_leak_of_a_users_test_is_reported_across_a_case(pytester, write_suite):
    pytester.makepyfile(
        leaks=LEAK,
        test_before="from leaks import *\ndef test_make(): held.append(Leak())",
        test_after="from leaks import *\ndef test_drop(): held.clear()",
    )
    write_suite(suite(case("a")))
    order = ("test_before.py", "cases.yaml", "test_after.py")
    assert_reported(pytester.runpytest_subprocess(*ARGS, *order))


def test_a_leak_during_a_case_is_reported(pytester, write_suite):
    pytester.makeconftest(LEAK + "\ndef pytest_runtest_call(): Leak()")
    write_suite(suite(case("a")))
    assert_reported(pytester.runpytest_subprocess(*ARGS))


def test_a_run_of_cases_leaves_nothing_frozen(run, write_suite):
    write_suite(suite(case("a")))
    before = gc.get_freeze_count()
    run().assert_outcomes(passed=1)
    assert gc.get_freeze_count() <= before
