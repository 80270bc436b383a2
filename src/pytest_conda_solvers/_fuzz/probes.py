"""The plainest use of each newer standard.

A backend that fails one would fail most worlds that use the standard, and those would hide other
faults. So it is one finding, and the worlds leave that standard out.
"""

from collections.abc import Mapping
from typing import Any

from ..models import ChannelRelations, Package, Repodata, TestInput


def _app(**fields: Any) -> Package:
    return Package(name="app", version="1", **fields)


def _asking(request: str | list[str], *packages: Package, **fields: Any) -> TestInput:
    return TestInput(packages=list(packages), specs_to_add=request, **fields)


def _served(**how: Any) -> dict[str, Repodata]:
    return {"inline": Repodata(**how)}


_LIB = Package(name="lib", version="1")
_GHOST = Package(name="ghost", version="1", depends="missing")
_CONDITIONS = ['lib[when="app and app>0"]', 'ghost[when="lib>1"]']

PROBES: Mapping[str, TestInput] = {
    "when-dependency": _asking("app", _app(depends=_CONDITIONS), _LIB, _GHOST),
    "when-request": _asking(["app", *_CONDITIONS], _app(), _LIB, _GHOST),
    "extras": _asking("app[extras=[gui]]", _app(extra_depends={"gui": "lib"}), _LIB),
    "flags": _asking(
        'app[flags=["gpu"]]', _app(build="x", flags="gpu"), _app(build="y", build_number=1)
    ),
    "repodata-v3": _asking("app", _app(v3=True)),
    "repodata-zst": _asking("app", _app(), repodata=_served(served_as="zst")),
    # With a record in each subdir, as on a real channel.
    "repodata-shards": _asking(
        "app", _app(depends="lib", noarch=True), _LIB, repodata=_served(served_as="shards")
    ),
    "base-url": _asking("app", _app(), repodata=_served(base_url="../../pool/")),
    "removed": _asking(
        "app", _app(), _app(build="y", build_number=1, removed=True, still_listed=True)
    ),
    "channel-labels": _asking("app", _app(channel="inline/label/dev")),
    "channel-relations": _asking(
        "app",
        _app(depends="lib"),
        Package(name="lib", version="1", channel="extra"),
        channels=["inline"],
        repodata=_served(channel_relations=ChannelRelations(base="../extra")),
    ),
    "exclude-newer": _asking(
        "app",
        _app(timestamp=1_600_000_000_000),
        _app(build="y", build_number=1, timestamp=1_700_000_000_000),
        exclude_newer="2022-01-01",
    ),
}
"""By the capability that each one tries."""
