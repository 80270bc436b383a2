"""conda's own objects as the values of a case, for ``get_solver``."""

from collections.abc import Iterable, Mapping
from typing import Any

from conda.models.match_spec import MatchSpec
from conda.models.records import PackageRecord

from ..models import Package, PrefixRecord


def plain_input(given: Mapping[str, Any]) -> dict[str, Any]:
    return {key: _plain(key, value) for key, value in given.items()}


def _plain(key: str, value: Any) -> Any:
    if isinstance(value, MatchSpec):
        return str(value)
    if isinstance(value, PackageRecord):
        return _plain(key, [value])
    if isinstance(value, str | Mapping) or not isinstance(value, Iterable):
        return value
    # Classic's answers can hold virtual packages, which no prefix does.
    items = [i for i in value if not (isinstance(i, PackageRecord) and i.name.startswith("__"))]
    return [_record(key, i) if isinstance(i, PackageRecord) else _plain(key, i) for i in items]


def _record(key: str, record: PackageRecord) -> dict[str, Any] | str:
    if key not in ("packages", "prefix", "solution_records", "index_records"):
        return str(record.to_match_spec())
    model = PrefixRecord if key.endswith("_records") else Package
    fields = {
        **record.dump(),
        # The URL of a channel differs from one solve to the next, and its name does not.
        "channel": record.channel.name,
        "format": "conda" if record.fn.endswith(".conda") else "tar.bz2",
    }
    known = {name: fields[name] for name in model.__struct_fields__ if fields.get(name)}
    return {name: list(v) if isinstance(v, tuple) else v for name, v in known.items()}
