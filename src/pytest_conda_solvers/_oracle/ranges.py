"""Write some of the versions of a package as one version specifier."""

import re
from collections.abc import Iterable, Sequence
from itertools import groupby

from .._specs import Spec, Version, version_of
from .._world.records import Record


def version_range(
    chosen: Iterable[Record], among: Iterable[Record], specs: Sequence[Spec] = ()
) -> str:
    """Return a specifier that takes the versions of ``chosen``, and no other of ``among``.

    It is empty if it would take all. A bound that one of ``specs`` has is used where it cuts at the
    same place, because readers know it from the records.
    """
    taken = {version_of(record.version) for record in chosen}
    versions = sorted({version_of(record.version) for record in among})
    uppers, lowers = _bounds(specs, "<"), _bounds(specs, ">=")
    runs = []
    for is_taken, run in groupby(range(len(versions)), lambda index: versions[index] in taken):
        places = list(run)
        if not is_taken:
            continue
        start, end = places[0], places[-1]
        first, last = versions[start], versions[end]
        clauses, familiar = [], True
        if start > 0:
            fitting = [bound for bound in lowers if versions[start - 1] < bound <= first]
            clauses.append(f">={min(fitting, default=first)}")
            familiar &= bool(fitting)
        if end + 1 < len(versions):
            fitting = [bound for bound in uppers if last < bound <= versions[end + 1]]
            clauses.append(f"<{max(fitting)}" if fitting else f"<={last}")
            familiar &= bool(fitting)
        runs.append(",".join(clauses) if familiar or start < end else str(first))
    return "|".join(runs)


def _bounds(specs: Sequence[Spec], sign: str) -> list[Version]:
    bound = re.compile(rf"{sign}\s*([\w.!+]+)\s*(?:[,|)]|$)")
    return [version_of(v) for spec in specs for v in bound.findall(spec.fields.get("version", ""))]
