"""Cut a large input in one step to what the oracle says matters, before any search."""

from collections.abc import Iterable

from .._oracle.facts import Relation
from .._oracle.why import Explanation
from .._world.channels import record_of
from .._world.records import Dist
from .._world.world import World
from ..models import TestInput
from . import edits


def only_conflict(given: TestInput, conflict: Explanation) -> TestInput:
    """Keep the packages of a conflict with all their records, and only its relations among them.

    That loosens the problem, so the conflict that is left was in the original.
    """
    given = edits.NAMES.apply(given, set(edits.NAMES.items(given)) - set(conflict.names))
    relations = (fact for fact in conflict.facts if isinstance(fact, Relation))
    kept = {(fact.records[0].name, fact.specs[0].name) for fact in relations}
    others = {edge for edge in edits.EDGES.items(given) if (edge[0], edge[2]) not in kept}
    return edits.EDGES.apply(given, others)


def only_records(world: World, dists: Iterable[Dist]) -> TestInput:
    """Keep these records and the installed ones."""
    used = {
        dist.identity for dist in (*dists, *(record.dist for record in world.installed.values()))
    }
    packages = enumerate(world.input.packages)
    unused = {
        index for index, p in packages if record_of(p, world.platform).dist.identity not in used
    }
    return edits.RECORDS.apply(world.input, unused)
