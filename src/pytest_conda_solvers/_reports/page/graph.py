"""The packages that a request can reach and what they demand of each other, for a drawing."""

from collections.abc import Collection, Iterator
from typing import NamedTuple

from msgspec import Struct

from ..._specs import Spec, spec_of
from ..._world.records import Dist, Record
from ..._world.world import World

MAX_NODES = 30
_MAX_LINES = 4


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


def graph_of(world: World, conflict: Collection[str]) -> Graph:
    """``conflict`` names packages. In a large world they are drawn first, then the nearest."""
    roots = {
        "(request)": [_Demand(spec, False) for spec in world.add],
        "(remove)": [_Demand(spec, True) for spec in world.remove],
        "(history)": [_Demand(spec, False) for spec in world.history],
        "(pins)": [_Demand(spec, True) for spec in world.pins],
    }
    demands = {root: each for root, each in roots.items() if each}
    order = [demand.spec.name for each in demands.values() for demand in each]
    order = list(dict.fromkeys([*order, *world.installed]))
    for name in order:
        demands[name] = list(_demands(world, name))
        order += dict.fromkeys(d.spec.name for d in demands[name] if d.spec.name not in order)
    drawn = sorted(order, key=lambda name: name not in conflict)[:MAX_NODES]
    names = [name for name in demands if name in roots or name in drawn]
    nodes = [Node(n, [] if n in roots else _versions(world, n), n in conflict) for n in names]
    edges = [
        Edge(
            names.index(name),
            names.index(target),
            lines,
            soft,
            target in conflict and (name in conflict or name in roots),
        )
        for name in names
        for (target, soft), lines in _labels(demands[name], world.candidates(name)).items()
        if target in names
    ]
    return Graph(nodes, edges, len(order) - len(drawn))


def _demands(world: World, name: str) -> Iterator[_Demand]:
    for record in world.candidates(name):
        yield from (_Demand(spec_of(text), False, record.dist) for text in world.depends(record))
        yield from (_Demand(spec_of(text), True, record.dist) for text in record.constrains)
        for extra, texts in (record.fields.get("extra_depends") or {}).items():
            yield from (_Demand(spec_of(text), False, record.dist, extra) for text in texts)


def _labels(demands: list[_Demand], records: list[Record]) -> dict[tuple[str, bool], list[str]]:
    """Return the lines on each edge, such as "1, 2: <3". What all records demand has no prefix."""
    makers: dict[tuple[Spec, bool, str], set[Dist | None]] = {}
    for spec, soft, maker, extra in demands:
        makers.setdefault((spec, soft, extra), set()).add(maker)
    lines: dict[tuple[str, bool], list[str]] = {}
    for (spec, soft, extra), these in makers.items():
        others = {r.dist.version for r in records if r.dist not in these}
        dists = [record.dist for record in records if others and record.dist in these]
        who = (_label(d.version, d.build) if d.version in others else d.version for d in dists)
        prefix = ", ".join(_first(list(dict.fromkeys(who)))) + f" [{extra}]" * bool(extra)
        wanted = spec.text.removeprefix(spec.name).strip()
        line = f"{prefix.strip()}: {wanted or 'any'}" if prefix else wanted
        lines.setdefault((spec.name, soft), []).extend(filter(None, [line]))
    return {edge: _first(each) for edge, each in lines.items()}


def _versions(world: World, name: str) -> list[str]:
    installed = world.installed.get(name)
    records = [*world.candidates(name), *(r for r in world.virtual if r.dist.name == name)]
    several = len({record.channel for record in records}) > 1
    lines = [
        f"{record.channel}::" * several
        + _label(record.dist.version, record.dist.build)
        + " (installed)" * (record is installed)
        for record in records
    ]
    return _first(list(dict.fromkeys(lines))) or ["no record"] * ("*" not in name)


def _label(version: str, build: str) -> str:
    return version if build == "0" else f"{version} {build}"


def _first(lines: list[str]) -> list[str]:
    more = len(lines) - _MAX_LINES + 1
    return [*lines[: _MAX_LINES - 1], f"{more} more"] if more > 1 else lines
