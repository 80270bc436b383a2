"""A stage in conda's terms: its settings under their condarc names, and the solver's arguments."""

from typing import Any

from .._specs import spec_of
from ..models import listed
from .adapter import Data
from .backend import Stage
from .program import proxies

_FIXED = {
    "add_anaconda_token": False,
    # Nothing may resolve to a channel on the internet, not even the name "defaults".
    "default_channels": ["no-defaults"],
    # A URL always serves the same bytes, so a download stays good for the whole run.
    "local_repodata_ttl": 7 * 86_400,
    "notify_outdated_conda": False,
    "number_channel_notices": 0,
    "quiet": True,
    "remote_max_retries": 0,
    "repodata_threads": 1,
}


def call_of(stage: Stage, solver: str) -> Data:
    def given(*keys: str) -> Data:
        return {key: value for key in keys if (value := getattr(stage.input, key)) is not None}

    return {
        "settings": settings_of(stage, solver),
        "variables": proxies(stage),
        "virtual": stage.virtual,
        "prefix": str(stage.prefix),
        "set_sys_prefix": stage.input.set_sys_prefix,
        "channels": stage.channels,
        "subdirs": stage.subdirs,
        "specs_to_add": stage.add,
        "specs_to_remove": stage.remove,
        "init": given("repodata_fn", "command"),
        "operation": stage.operation,
        "diff": stage.diff,
        "options": given(
            "update_modifier", "deps_modifier", "prune", "ignore_pinned", "force_remove"
        ),
        "reinstall": given("force_reinstall"),
        "forget": stage.cache.is_relative_to(stage.home) and (stage.url, str(stage.cache)),
    }


def settings_of(stage: Stage, solver: str) -> dict[str, Any]:
    given, url = stage.input, stage.url
    aggressive = given.aggressive_update_packages
    settings: dict[str, Any] = {
        "channel_alias": url,
        "solver": solver,
        "pkgs_dirs": [str(stage.cache)],
        "envs_dirs": [str(stage.home / "envs")],
        "channels": list(stage.channels),
        "custom_multichannels": given.multichannels or None,
        "subdir": stage.platform,
        "subdirs": list(stage.subdirs),
        "repodata_fns": [given.repodata_fn],
        "repodata_use_shards": "shards" in stage.encodings,
        "repodata_use_zst": "zst" in stage.encodings,
        "channel_priority": given.channel_priority,
        "pinned_packages": listed(given.pinned_packages),
        "aggressive_update_packages": None if aggressive is None else listed(aggressive),
        "auto_update_conda": given.auto_update_conda,
        "track_features": listed(given.track_features),
        "use_only_tar_bz2": given.use_only_tar_bz2,
        "add_pip_as_python_dependency": given.add_pip,
        "prefix_data_interoperability": bool(given.pip_installed),
    }
    specs = map(spec_of, (*stage.add, *stage.remove, *stage.history, *stage.pins))
    if any(spec.channel for spec in specs) and not given.multichannels:
        # conda hands "name::package" to a backend as it is if the channel is below the alias,
        # and rattler looks for that name on the internet. A custom channel is passed as a URL.
        settings["custom_channels"] = {name.partition("/")[0]: url for name in stage.served}
        settings["channel_alias"] = f"{url}-unknown"
    return _FIXED | {name: value for name, value in settings.items() if value is not None}
