"""The tests of the dataset that have to look inside a backend."""

from pytest_conda_solvers.base_tests.solve import TestSolveRegressions, classic_internals

__all__ = ["TestSolveRegressions", "classic_internals"]
