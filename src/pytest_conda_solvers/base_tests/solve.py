"""White-box tests: behaviours that no input and output of a case can express.

Most read the classic solver's ``SolverStateContainer`` (``solver.ssc``), so they apply to classic
and to backends that keep that container. ``conda-solver-tests/test_solve_regressions.py`` runs
them, and ``conda-solver-tests/coverage.tsv`` names the test of conda that each stands for.
"""

from typing import Any
from unittest.mock import patch

import pytest

_needs_classic_internals = pytest.mark.usefixtures("classic_internals")


@pytest.fixture
def classic_internals(solver_backend: Any) -> None:
    """Skip, with the reason, on a backend that has no state container."""
    # conda's own tests read the same flag, which libmamba and rattler set for this purpose.
    if not getattr(solver_backend, "_uses_ssc", True):
        pytest.skip("reads the classic solver's SolverStateContainer, which this backend lacks")


def _package(name: str, version: str, *depends: str, **fields: str) -> dict[str, Any]:
    return {"name": name, "version": version, "depends": list(depends), **fields}


def _held_back(get_solver: Any, before: str, after: str) -> list[str]:
    """Ask which requests are held back, if lib goes from one version to another and 3 exists."""
    from conda.models.records import PackageRecord

    index = [PackageRecord(name="lib", version=v, build="0", build_number=0) for v in "123"]
    with get_solver(packages=[_package("lib", v) for v in "123"], specs_to_add="lib") as solver:
        states = ({"lib": [("lib", version)]} for version in (before, after))
        return [spec.name for spec in solver.get_constrained_packages(*states, index)]


class TestSolveRegressions:
    @_needs_classic_internals
    def test_a_virtual_package_enters_the_spec_map(self, get_solver: Any) -> None:
        packages = [_package("kernel", "1", "__cuda >=11")]

        with get_solver(packages=packages, specs_to_add="kernel", override_cuda="12") as solver:
            solver.solve_final_state()

            assert "__cuda" in solver.ssc.specs_map
            assert not solver.ssc.r.bad_installed(solver.ssc.solution_precs, ())[1]

    @_needs_classic_internals
    def test_a_broken_package_is_set_aside_and_put_back(self, get_solver: Any) -> None:
        packages = [_package("app", "1", "gui"), _package("gui", "1"), _package("tool", "1")]
        prefix = ["app-1-0", _package("retired", "1")]

        with get_solver(
            packages=packages, prefix=prefix, history_specs="retired", specs_to_add="tool"
        ) as solver:
            final_state = solver.solve_final_state()

            assert list(solver.ssc.add_back_map) == ["app"]
            assert {"app", "retired", "tool"} <= {record.name for record in final_state}

    @_needs_classic_internals
    def test_putting_records_back_doubles_no_name(self, get_solver: Any) -> None:
        packages = [_package("lib", "2"), _package("tool", "1", "lib >=2"), _package("gui", "1")]
        prefix = [_package("app", "1", "gui"), _package("lib", "1", subdir="osx-64")]

        with get_solver(
            packages=packages, prefix=prefix, history_specs="app", specs_to_add="tool"
        ) as solver:
            final_state = solver.solve_final_state()

            assert solver.ssc.add_back_map, "nothing was set aside, so nothing was put back"
            assert [record.version for record in final_state if record.name == "lib"] == ["2"]

    @_needs_classic_internals
    def test_the_members_of_a_multichannel_rank_in_order(self, get_solver: Any) -> None:
        ranked = ["top", "first", "second", "bottom"]
        # The versions rise as the priority falls, so only the channels can give this order.
        packages = [_package("lib", str(rank), channel=name) for rank, name in enumerate(ranked)]

        with get_solver(
            packages=packages,
            multichannels={"team": ["first", "second"]},
            channels=["top", "team", "bottom"],
            specs_to_add="lib",
        ) as solver:
            solver.solve_final_state()

            assert [record.channel.name for record in solver.ssc.r.groups["lib"]] == ranked

    @_needs_classic_internals
    def test_an_empty_reduced_index_leads_to_conflict_analysis(self, get_solver: Any) -> None:
        from conda.exceptions import UnsatisfiableError
        from conda.models.match_spec import MatchSpec

        with get_solver(packages=[_package("lib", "1")], specs_to_add="lib") as solver:
            solver.solve_final_state()
            resolve = solver.ssc.r

            with (
                patch.object(resolve, "get_reduced_index", return_value={}),
                patch.object(resolve, "find_conflicts", wraps=resolve.find_conflicts) as analysis,
                pytest.raises(UnsatisfiableError),
            ):
                resolve.solve([MatchSpec("lib=2")])

            assert analysis.call_count == 1

    @_needs_classic_internals
    def test_a_held_update_is_announced_unless_pruning(self, get_solver: Any, capsys: Any) -> None:
        packages = [_package("app", "1", "lib ==1"), _package("lib", "1"), _package("lib", "2")]
        given = {"prefix": ["lib-1-0", "app-1-0"], "specs_to_add": ["app", "lib"]}
        printed = {}

        for prune in (False, True):
            with get_solver(packages=packages, history_specs="app", **given) as solver:
                solver.solve_final_state(prune=prune)
            printed[prune] = capsys.readouterr().out

        assert "Updating lib is constricted by" in printed[False]
        assert "constricted" not in printed[True]

    def test_a_package_left_below_the_newest_is_held_back(self, get_solver: Any) -> None:
        assert _held_back(get_solver, before="1", after="1") == ["lib"]

    def test_a_package_that_moved_is_not_held_back(self, get_solver: Any) -> None:
        assert _held_back(get_solver, before="1", after="2") == []

    def test_a_package_at_the_newest_is_not_held_back(self, get_solver: Any) -> None:
        assert _held_back(get_solver, before="3", after="3") == []
