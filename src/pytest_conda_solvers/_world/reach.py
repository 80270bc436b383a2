"""The records that a request can reach."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

from .._specs import Spec
from .records import Record

Found = tuple[Iterable[Record], Iterable[Spec]]
"""The records of a package that a spec newly reaches, and the specs to which those lead."""


@dataclass(frozen=True)
class Reach:
    names: set[str]
    records: list[Record]
    """The nearest first."""
    specs: list[Spec]
    """The specs to which those records lead, each once."""


def reach_from(
    roots: Iterable[Spec], names: Callable[[], Iterable[str]], visit: Callable[[Spec, str], Found]
) -> Reach:
    """Visit each spec with each package that it names. A glob selects among ``names()``."""
    queue, reach = list(roots), Reach(set(), [], [])
    met: set[Spec] = set()
    for spec in queue:
        queue += spec.when.leaves() if spec.when else ()
        for name in sorted(filter(spec.takes_name, names())) if spec.is_pattern else [spec.name]:
            records, specs = visit(spec, name)
            new = [each for each in dict.fromkeys(specs) if each not in met]
            met.update(new)
            queue += new
            reach.names.add(name)
            reach.records.extend(records)
            reach.specs.extend(new)
    return reach


def whole_packages(visit: Callable[[str], Found]) -> Callable[[Spec, str], Found]:
    """Reach all the records of a package, whatever the first spec of it selects."""
    seen: set[str] = set()

    def once(spec: Spec, name: str) -> Found:
        if name in seen:
            return (), ()
        seen.add(name)
        return visit(name)

    return once
