"""A setting needs its capability only in a world whose solve it can change."""

import pytest
from worlds import package, world_of

from pytest_conda_solvers._solving.capabilities import needs

LIB = [package("lib-1"), package("app-1", depends="lib")]
GROUP = {"multichannels": {"all": ["inline"]}, "channels": "all"}

# The capability, its setting, and the change to the world through which the setting matters.
SETTINGS = [
    ("freeze-installed", {"update_modifier": "freeze_installed"}, {"prefix": "lib-1-0"}),
    ("force-reinstall", {"force_reinstall": True}, {"prefix": "lib-1-0"}),
    ("prune", {"prune": True}, {"prefix": "lib-1-0"}),
    (
        "add-pip",
        {"add_pip": True},
        {"packages": [package("app-1", depends="python"), package("python-3.12")]},
    ),
    ("auto-update-conda", {"auto_update_conda": True}, {"set_sys_prefix": True}),
    (
        "aggressive-update-packages",
        {"aggressive_update_packages": "lib", "prefix": "lib-1-0"},
        {"packages": [*LIB, package("lib-2")]},
    ),
    (
        "use-only-tar-bz2",
        {"use_only_tar_bz2": True},
        {"packages": [*LIB, package("lib-2", format="conda")]},
    ),
    (
        "use-only-tar-bz2",
        {"use_only_tar_bz2": True},
        {"packages": [package("app-1", format="conda")]},
    ),
    (
        "repodata-fn",
        {"repodata_fn": "current_repodata.json"},
        {"packages": [*LIB, package("lib-2", current=False)]},
    ),
    ("multichannels", GROUP, {"specs_to_add": "all::app"}),
]


@pytest.mark.parametrize(("capability", "setting", "change"), SETTINGS)
def test_a_setting_is_needed_only_where_it_can_matter(capability, setting, change):
    given = {"packages": LIB, "specs_to_add": "app", **setting}

    assert capability not in needs(world_of(**given))
    assert capability in needs(world_of(**given | change))
