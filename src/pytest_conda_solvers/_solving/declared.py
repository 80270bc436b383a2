"""A world for tools that solve a declaration with a lock, and know no prefix or history.

The declaration is the request, the history, and the installed packages that nothing else needs.
The lock is the prefix, without the packages that the request asks to move.
"""

from .._specs import spec_of
from .backend import Stage
from .outcome import Fields


def requirements(stage: Stage) -> list[str]:
    installed = stage.installed()
    requested = {spec_of(text).name for text in stage.add}
    open_names = {record["name"] for record in installed} - requested
    history = {name: t for t in stage.history if (name := spec_of(t).name) in open_names}
    needed = {spec_of(text).name for record in installed for text in record["depends"]}
    return [*stage.add, *history.values(), *sorted(open_names - needed - history.keys())]


def locked(stage: Stage) -> list[Fields]:
    if stage.input.update_modifier == "update_all":
        return []
    requested = {spec_of(text).name for text in stage.add}
    return [record for record in stage.installed() if record["name"] not in requested]


def as_rattler_has_it(record: Fields) -> Fields:
    """Return a record of the prefix with its track features as a list."""
    features = record.get("track_features") or []
    words = features.replace(",", " ").split() if isinstance(features, str) else features
    return {**record, "track_features": words}
