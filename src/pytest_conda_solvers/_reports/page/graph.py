"""The packages that a request can reach and what they demand of each other, for a drawing."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from msgspec import Struct

from ..._oracle.facts import Ban, Demand
from ..._oracle.why import Explanation
from ..._specs import Spec, spec_of
from ..._world.records import Dist, Record
from ..._world.world import World

MAX_NODES = 30
_MAX_LINES = 4
_ROOTS = {"request": "(request)", "removal": "(remove)", "history": "(history)", "pin": "(pins)"}


class Node(Struct, omit_defaults=True):
    name: str
    lines: list[str]
    conflict: bool = False


class Edge(Struct, omit_defaults=True):
    source: int
    target: int
    lines: list[str]
    soft: bool = False
    """It only constrains the target, and does not bring it in."""
    conflict: bool = False


class Graph(Struct, omit_defaults=True):
    nodes: list[Node]
    edges: list[Edge]
    left_out: int = 0


class _Demand(NamedTuple):
    spec: Spec
    soft: bool
    maker: Dist | None = None
    extra: str = ""


_Demands = Mapping[str, Sequence[_Demand]]
"""By the name of the package, or of the root, that makes them."""


def graph_of(world: World, why: Explanation | None) -> Graph:
    """In a large world the packages of the conflict are drawn first, and then the nearest."""
    roots = {
        "request": [_Demand(spec, False) for spec in world.add],
        "removal": [_Demand(spec, True) for spec in world.remove],
        "history": [_Demand(spec, False) for spec in world.history],
        "pin": [_Demand(spec, True) for spec in world.pins],
    }
    demands = {_ROOTS[kind]: each for kind, each in roots.items() if each}
    order = [demand.spec.name for each in demands.values() for demand in each]
    order = list(dict.fromkeys([*order, *world.installed]))
    for name in order:
        demands[name] = list(_demands(world, name))
        order += dict.fromkeys(d.spec.name for d in demands[name] if d.spec.name not in order)
    at_fault = why.names if why else []
    left_out = set(sorted(order, key=lambda name: name not in at_fault)[MAX_NODES:])
    graph = _graph(world, {n: d for n, d in demands.items() if n not in left_out}, why)
    graph.left_out = len(left_out)
    return graph


def conflict_graph(world: World, why: Explanation) -> Graph:
    """Draw the facts of a conflict and nothing else."""
    demands = _stated(why)
    return _graph(world, {**demands, **{n: [] for n in why.names if n not in demands}}, why)


def _stated(why: Explanation) -> _Demands:
    demands: dict[str, list[_Demand]] = {}
    for fact in why.facts:
        root = _ROOTS.get(fact.kind, "(policy)")
        if isinstance(fact, Demand):
            demands.setdefault(root, []).append(_Demand(fact.spec, False))
        elif isinstance(fact, Ban):
            spec = fact.spec or spec_of(fact.records[0].name)
            demands.setdefault(root, []).append(_Demand(spec, True))
        else:
            demands.setdefault(fact.records[0].name, []).extend(
                _Demand(spec, fact.kind == "constraint", record.dist, fact.extra or "")
                for record in fact.records
                for spec in fact.specs
            )
    return demands


def _clashes(world: World, why: Explanation | None) -> set[tuple[str, str, bool]]:
    """Return the edges of a conflict but those that take any record, and so only lead to it."""

    def clashes(demand: _Demand) -> bool:
        name = demand.spec.name
        records = [*world.candidates(name), *(r for r in world.virtual if r.name == name)]
        takes_all = records and all(world.matches(demand.spec, record) for record in records)
        return demand.soft or not takes_all

    return {
        (source, demand.spec.name, demand.soft)
        for source, demands in (_stated(why) if why else {}).items()
        for demand in demands
        if clashes(demand)
    }


def _graph(world: World, demands: _Demands, why: Explanation | None) -> Graph:
    names, clashes = list(demands), _clashes(world, why)
    at_fault = {target for _, target, _ in clashes}
    nodes = [Node(n, [] if n[0] == "(" else _versions(world, n), n in at_fault) for n in names]
    edges = [
        Edge(names.index(name), names.index(target), lines, soft, (name, target, soft) in clashes)
        for name in names
        for (target, soft), lines in _labels(demands[name], world.candidates(name)).items()
        if target in names
    ]
    return Graph(nodes, edges)


def _demands(world: World, name: str) -> Iterator[_Demand]:
    for record in world.candidates(name):
        yield from (_Demand(spec_of(text), False, record.dist) for text in world.depends(record))
        yield from (_Demand(spec_of(text), True, record.dist) for text in record.constrains)
        for extra, texts in (record.fields.get("extra_depends") or {}).items():
            yield from (_Demand(spec_of(text), False, record.dist, extra) for text in texts)


def _labels(demands: Sequence[_Demand], records: list[Record]) -> dict[tuple[str, bool], list[str]]:
    """Return the lines on each edge, such as "1, 2: <3". What all records demand has no prefix."""
    makers: dict[tuple[Spec, bool, str], set[Dist | None]] = {}
    for spec, soft, maker, extra in demands:
        makers.setdefault((spec, soft, extra), set()).add(maker)
    lines: dict[tuple[str, bool], list[str]] = {}
    for (spec, soft, extra), these in makers.items():
        others = {r.dist.version for r in records if r.dist not in these}
        dists = [record.dist for record in records if others and record.dist in these]
        who = (_label(d.version, d.build) if d.version in others else d.version for d in dists)
        prefix = ", ".join(_first(list(dict.fromkeys(who)))) + (f" [{extra}]" if extra else "")
        wanted = spec.text.removeprefix(spec.name).strip()
        line = f"{prefix.strip()}: {wanted or 'any'}" if prefix else wanted
        lines.setdefault((spec.name, soft), []).extend(filter(None, [line]))
    return {edge: _first(each) for edge, each in lines.items()}


def _versions(world: World, name: str) -> list[str]:
    installed = world.installed.get(name)
    records = [*world.candidates(name), *(r for r in world.virtual if r.dist.name == name)]
    several = len({record.channel for record in records}) > 1
    lines = [
        (f"{record.channel}::" if several else "")
        + _label(record.dist.version, record.dist.build)
        + (" (installed)" if record is installed else "")
        for record in records
    ]
    return _first(list(dict.fromkeys(lines))) or ([] if "*" in name else ["no record"])


def _label(version: str, build: str) -> str:
    return version if build == "0" else f"{version} {build}"


def _first(lines: list[str]) -> list[str]:
    more = len(lines) - _MAX_LINES + 1
    return [*lines[: _MAX_LINES - 1], f"{more} more"] if more > 1 else lines
