"""Choose, of all states in which some facts hold, one that is near an answer and otherwise new."""

from collections.abc import Sequence
from itertools import groupby

from .._world.records import Record
from .catalogue import Catalogue
from .cores import depths_of
from .facts import Ban, Demand, Fact
from .preference import merit
from .sat import Encoding


def nearest_state(
    catalogue: Catalogue, facts: Sequence[Fact], answer: Sequence[Record]
) -> list[Record] | None:
    """Return None if the facts conflict.

    Packages are settled from the demands downwards. Each keeps the answer's record if it can, and
    else gets the best one that the packages before it allow.
    """
    encoding, kept = Encoding(catalogue, facts), {record.name: record for record in answer}
    demands = sorted((f for f in facts if isinstance(f, Demand)), key=lambda f: f.kind == "goal")
    depths = depths_of(catalogue, [*demands, *facts])

    def worth(record: Record) -> tuple[object, ...]:
        return merit(catalogue.rules.world, record)

    for _, names in groupby(depths, depths.__getitem__):
        level = {name: catalogue.candidates(name) for name in names}
        for name, records in level.items():
            if name in kept:
                encoding.prefer([Ban("goal", tuple(r for r in records if r is not kept[name]))])
        for records in level.values():
            ranked = [tuple(equals) for _, equals in groupby(sorted(records, key=worth), worth)]
            for equals in ranked[:-1]:
                encoding.prefer([Ban("goal", equals)])
    return encoding.state(demands)
