"""The test methods. Each entry of a suite gets its own copy of this module, so it is thin.

Which operation of the backend a method runs follows from the entry's ``test_function``.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import pytest

from pytest_conda_solvers.models import TestSpec

Check = Callable[[TestSpec], None]


def _solver_test(method: Any) -> Any:
    method.__test__ = True  # or a user's python_functions would hide every case
    return pytest.mark.conda_solver_test(method)


class TestBasic:
    @_solver_test
    def test_solve(self, test: TestSpec, _check_solver_case: Check) -> None:
        _check_solver_case(test)

    @_solver_test
    def test_solve_for_diff(self, test: TestSpec, _check_solver_case: Check) -> None:
        _check_solver_case(test)

    @_solver_test
    def test_determine_constricting_specs(self, test: TestSpec, _check_solver_case: Check) -> None:
        _check_solver_case(test)

    @_solver_test
    def test_get_constrained_packages(self, test: TestSpec, _check_solver_case: Check) -> None:
        _check_solver_case(test)

    @_solver_test
    def test_unsatisfiable(self, test: TestSpec, _check_solver_case: Check) -> None:
        _check_solver_case(test)
