"""Which of the collected items run."""

from collections.abc import Callable
from importlib.util import find_spec

import pytest

from .._cases.paths import bundled_suite
from .._errors import SolverTestsError
from .run import RUN, UNBOUND, entry_of


def select(config: pytest.Config, items: list[pytest.Item]) -> None:
    _keep(config, items, lambda item: UNBOUND not in item.stash)
    if choices := config.getoption("conda_tag"):
        from .._cases.selection import check_choices, is_chosen
        from ..models import listed

        tags = {item: listed(e.spec.tags) for item in items if (e := entry_of(item))}
        try:
            check_choices(choices, (tag for each in tags.values() for tag in each))
        except SolverTestsError as error:
            raise pytest.UsageError(str(error)) from None
        bundled = bundled_suite()
        tags |= {i: [] for i in items if i not in tags and i.path.is_relative_to(bundled)}
        _keep(config, items, lambda item: item not in tags or is_chosen(tags[item], choices))


def say_once_that_conda_is_missing(config: pytest.Config, items: list[pytest.Item]) -> None:
    """Keep one of the tests that need conda, to fail with the advice. The others run as ever."""
    if not config.stash[RUN].settings.registry.needs_conda(config.stash[RUN].solver) or find_spec(
        "conda"
    ):
        return
    needy = [item for item in items if "solver_backend" in getattr(item, "fixturenames", ())]
    needy.sort(key=lambda item: item.get_closest_marker("skip") is not None)
    others = set(needy[1:])
    _keep(config, items, lambda item: item not in others)


def _keep(
    config: pytest.Config, items: list[pytest.Item], wanted: Callable[[pytest.Item], bool]
) -> None:
    if dropped := [item for item in items if not wanted(item)]:
        items[:] = filter(wanted, items)
        config.hook.pytest_deselected(items=dropped)
