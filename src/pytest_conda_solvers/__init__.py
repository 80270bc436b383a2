"""Run YAML cases against real conda solver backends.

The shape of a case is in :mod:`pytest_conda_solvers.models`. Importing this package loads
neither conda nor the web server.
"""

from ._cases.paths import bundled_suite as solver_tests_path
from ._errors import CaseError, SolverTestsError, SuiteError

__all__ = ["CaseError", "SolverTestsError", "SuiteError", "solver_tests_path"]
