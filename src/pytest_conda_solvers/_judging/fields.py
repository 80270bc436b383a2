"""Compare the records that a backend returns with the channel's, field by field."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any
from urllib.parse import urljoin

from .._oracle.rules import Violation
from .._solving.outcome import Fields, Solved
from .._specs import SpecError, spec_of
from .._world.features import features_of
from .._world.records import Record
from .._world.world import World


def wrong_fields(world: World, outcome: Solved, url: str) -> list[Violation]:
    """``url`` is where the channels were served. A record that stays installed is not fetched."""
    found, url = [], url if "base-url" in features_of(world) else ""
    for dist in outcome.final_state:
        records, fields = world.find(dist), outcome.fields.get(dist.name, {})
        if records and world.installed.get(dist.name) not in records:
            departures = [list(_departures(world, record, fields, url)) for record in records]
            found += departures[0] if all(departures) else []
    return found


def _departures(world: World, record: Record, fields: Fields, url: str) -> Iterator[Violation]:
    # A solve downloads nothing, so only the address in the answer shows a misread base_url.
    if url:
        got, wanted = fields.get("url") or "nowhere", world.url_of(record, url)
        if "://" in got:  # "a/../b" is the same address as "b"
            got = urljoin(got, ".") + got.rpartition("/")[2]
        if got != wanted:
            message = f"{record} would be fetched from {got}, and its file is at {wanted}"
            yield Violation("url", message.replace(url.partition("/_/")[0], "SERVER"))
    for key, meaning in _MEANINGS.items():
        own = record.fields.get(key)
        # Shards make up a checksum.
        if key not in fields or (key in ("md5", "sha256") and not own):
            continue
        allowed = [own, *_with_pip_added(world, record)] if key == "depends" else [own]
        if meaning(fields[key]) not in map(meaning, allowed):
            message = f"{record} came back with {key} {fields[key]!r}. The channel has {own!r}"
            yield Violation("field", message)


def _with_pip_added(world: World, record: Record) -> Iterator[Iterable[object]]:
    """Adding pip to Python makes a cycle. A client may show it, or cut it at either edge."""
    yield world.depends(record)
    if record.name == "pip":
        yield [spec for spec in world.depends(record) if spec_of(spec).name != "python"]


def _noarch(value: Any) -> object:
    return "generic" if value is True else value or None


def _words(value: Any) -> object:
    return set(value.replace(",", " ").split() if isinstance(value, str) else value or ())


def _packages(texts: Any) -> object:
    """Each solver writes a spec in its own way, so only the packages that they name count."""
    try:
        return {spec_of(str(text)).name for text in texts or ()}
    except SpecError:
        return texts


_MEANINGS: dict[str, Callable[[Any], object]] = {
    "noarch": _noarch,
    "build_number": lambda value: value or 0,
    "md5": str,
    "sha256": str,
    "track_features": _words,
    "depends": _packages,
    "constrains": _packages,
}
