"""White-box tests: behaviours of the classic solver that no input and output can express.

They read and change its ``SolverStateContainer`` (``solver.ssc``), so they apply to classic and
to backends that keep that container. ``conda-solver-tests/test_solve_regressions.py`` runs them.
"""

from typing import Any

import pytest


@pytest.fixture
def classic_internals(solver_backend: Any) -> None:
    """Skip, with the reason, on a backend that has no state container."""
    # conda's own tests read the same flag, which libmamba and rattler set for this purpose.
    if not getattr(solver_backend, "_uses_ssc", True):
        pytest.skip("reads the classic solver's SolverStateContainer, which this backend lacks")


@pytest.mark.usefixtures("classic_internals")
class TestSolveRegressions:
    def test_a_virtual_package_enters_the_spec_map(self, get_solver: Any) -> None:
        packages = [{"name": "kernel", "version": "1", "depends": ["__cuda >=11"]}]

        with get_solver(packages=packages, specs_to_add="kernel", override_cuda="12") as solver:
            solver.solve_final_state()

            assert "__cuda" in solver.ssc.specs_map
            assert not solver.ssc.r.bad_installed(solver.ssc.solution_precs, ())[1]
