"""The packages that a request can reach and what they demand of each other, for a drawing."""

from collections.abc import Collection, Iterator
from itertools import chain

from msgspec import Struct

from ..._specs import spec_of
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


def graph_of(world: World, conflict: Collection[str]) -> Graph:
    """``conflict`` names packages. In a large world they are drawn first, then the nearest."""
    roots = {
        "(request)": [(spec.text, False) for spec in world.add],
        "(remove)": [(spec.text, True) for spec in world.remove],
        "(history)": [(spec.text, False) for spec in world.history],
        "(pins)": [(spec.text, True) for spec in world.pins],
    }
    demands = {
        root: [("", text, soft) for text, soft in each] for root, each in roots.items() if each
    }
    order = [_name(text) for each in demands.values() for _, text, _ in each]
    order = list(dict.fromkeys(chain(order, world.installed)))
    for name in order:
        demands[name] = list(dict.fromkeys(_demands(world, name)))
        order += dict.fromkeys(n for _, text, _ in demands[name] if (n := _name(text)) not in order)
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
        for (target, soft), lines in _labels(demands[name]).items()
        if target in names
    ]
    return Graph(nodes, edges, len(order) - len(drawn))


def _name(text: str) -> str:
    return spec_of(text).name


def _demands(world: World, name: str) -> Iterator[tuple[str, str, bool]]:
    """Yield who makes each demand, its spec, and whether it only constrains."""
    for record in world.candidates(name):
        who = _label(record.dist.version, record.dist.build)
        yield from ((who, text, False) for text in world.depends(record))
        yield from ((who, text, True) for text in record.constrains)
        for extra, texts in (record.fields.get("extra_depends") or {}).items():
            yield from ((f"{who}[{extra}]", text, False) for text in texts)


def _labels(demands: list[tuple[str, str, bool]]) -> dict[tuple[str, bool], list[str]]:
    """Return the lines on each edge, such as "1, 2: lib <2"."""
    makers: dict[tuple[str, bool], dict[str, list[str]]] = {}
    for who, text, soft in demands:
        makers.setdefault((_name(text), soft), {}).setdefault(text, []).append(who)
    return {
        edge: _first([f"{', '.join(_first(who))}: {t}".removeprefix(": ") for t, who in by.items()])
        for edge, by in makers.items()
    }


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
