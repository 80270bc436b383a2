"""Compare two implementations layer by layer, on the way forward or on the way back."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cache, partial
from itertools import permutations
from typing import Any

import torch
from torch import Tensor, nn

from pytest_torch._errors import CheckFailure, known_names
from pytest_torch._probing.difference import closest
from pytest_torch._running.trace import Call, Trace
from pytest_torch._values.compare import Rule, Samples, compare, largest, numbers, ordinary
from pytest_torch._values.inputs import Inputs
from pytest_torch._values.tree import Tensors, is_dense, leaves, tensors

ROOT = "<root>"
_MAX_PERMUTED_DIMS = 5
"""A video batch has five, and 120 orders of them are still cheap to try."""
Modules = dict[str, nn.Module]


@dataclass
class LayerDiff:
    """One call of a layer. `max_rel` is `max_abs` over the size of the other side's output."""

    name: str
    module_type: str
    call_index: int
    max_abs: float
    max_rel: float
    n_bad: int
    numel: int
    diverged: bool
    inputs_diverged: bool = False
    note: str = ""


@dataclass
class DivergenceReport:
    """The layers in the order in which they returned. A tolerance of None is measured."""

    layers: list[LayerDiff]
    rtol: float | None
    atol: float | None

    @property
    def diverged(self) -> bool:
        return self.first is not None

    @property
    def first(self) -> LayerDiff | None:
        return next((layer for layer in self.layers if layer.diverged), None)

    def format(self, max_rows: int = 8) -> str:
        """The verdict, and the errors of the layers around the first that differs."""
        compared = [layer for layer in self.layers if layer.numel]
        lines = [f"the {len(compared)} layers that could be compared agree"]
        if first := self.first:
            where = "before it: its inputs differ" if first.inputs_diverged else "inside it"
            lines = [f"{first.name} ({first.module_type}) differs first. The cause is {where}."]
        lines.append(table(compared, first, max_rows))
        if others := [layer.name for layer in self.layers if not layer.numel]:
            lines.append(f"  not compared, for want of a twin of that shape: {', '.join(others)}")
        return "\n".join(lines)

    def raise_if_diverged(self) -> None:
        if self.diverged:
            raise CheckFailure(self.format())

    def __str__(self) -> str:
        return self.format()


def table(layers: list[LayerDiff], marked: LayerDiff | None, rows: int = 8) -> str:
    at = next((index for index, layer in enumerate(layers) if layer is marked), 0)
    start = max(0, min(at - rows // 2, len(layers) - rows))
    shown = layers[start : start + rows]
    calls = [f"{x.name} #{x.call_index}" if x.call_index else x.name for x in shown]
    names = [f"{call} ({x.module_type})" for call, x in zip(calls, shown, strict=True)]
    width = max(map(len, ["layer", *names]))
    lines = [f"    {'layer':<{width}}  {'error':<8}  relative"]
    if start:
        lines.append(f"    ({start} earlier layers)")
    for name, x in zip(names, shown, strict=True):
        remarks = {"differs": x.diverged, "as do its inputs": x.inputs_diverged, x.note: x.note}
        lines.append(
            f"  {'>' if x is marked else ' '} {name:<{width}}  {x.max_abs:<8.2g}  {x.max_rel:<8.2g}"
            f"  {', '.join(text for text, holds in remarks.items() if holds)}".rstrip()
        )
    if later := len(layers) - start - len(shown):
        lines.append(f"    ({later} later layers)")
    return "\n".join(lines)


class BackwardTrace(Trace):
    """A trace of the backward pass: a call takes its output's gradient, and gives its inputs'."""

    def __init__(self, model: torch.nn.Module) -> None:
        super().__init__(model)
        self._order: dict[Call, None] = {}

    def started(self, call: Call) -> Inputs | None:
        def own(path: str, tensor: Tensor) -> Tensor:
            if not tensor.requires_grad or not is_dense(tensor):
                return tensor
            # A copy gets only this call's share of the gradient, without that of a skip connection.
            (copy := tensor.clone()).register_hook(partial(self._note, call, call.output, path))
            return copy

        given, call.inputs = call.inputs.map(own), Inputs((), {})
        return given

    def ended(self, call: Call, output: Any) -> Any:
        for path, tensor in tensors(output).items():
            if tensor.requires_grad and not tensor.is_leaf:
                tensor.register_hook(partial(self._note, call, call.inputs.kwargs, path))

    def _note(self, call: Call, into: Tensors, path: str, gradient: Tensor | None) -> None:
        if gradient is not None:
            into[path] = leaves(gradient)["output"]
            self._order.pop(call, None)
            self._order[call] = None

    def backwards(self) -> list[Call]:
        return list(self._order)


Noisy = Callable[[], Iterator[tuple[list[Call], float]]]
"""The reference's calls under other rounding, each with the factor by which they count."""


@dataclass
class Layers:
    """Every call of ours, against its twin."""

    ours: list[Call]
    theirs: list[Call]
    rule: Rule
    module_map: Mapping[str, str]
    noisy: Noisy
    rows: dict[Call, LayerDiff] = field(init=False)

    def __post_init__(self) -> None:
        ours, theirs = ({c.path: c.module for c in calls} for calls in (self.ours, self.theirs))
        pairs = paired(ours, theirs, self.module_map)
        twins = {call.key: call for call in self.theirs}
        self._samples = cache(
            lambda: [({c.key: c for c in calls}, weight) for calls, weight in self.noisy()]
        )
        self.rows = {
            c: self._row(c, twins.get((pairs.get(c.path, "?"), c.turn))) for c in self.ours
        }

    def _row(self, call: Call, twin: Call | None) -> LayerDiff:
        row = LayerDiff(call.path or ROOT, type(call.module).__name__, call.turn, 0, 0, 0, 0, False)
        if twin is None:
            row.note = "no twin"
            return row
        row.note = f"against {twin.path or ROOT}" if twin.path != call.path else ""
        for path, a, e in _aligned(call.output, twin.output):
            usable = ordinary(values := numbers(e))
            error = largest((numbers(a) - values).nan_to_num(torch.inf), usable)
            row.max_abs = max(row.max_abs, error)
            row.max_rel = max(row.max_rel, error / (largest(values, usable) or 1))
            row.numel += e.numel()
            row.n_bad += self._wrong(a, e, twin, lambda each: each.output, path)
        row.diverged = row.n_bad > 0
        row.inputs_diverged = row.diverged and any(
            self._wrong(a, e, twin, lambda each: each.given, path)
            for path, a, e in _aligned(call.given, twin.given)
        )
        if not row.numel:
            row.note = "its twin's output has another shape"
        return row

    def _wrong(
        self, a: Tensor, e: Tensor, twin: Call, side: Callable[[Call], Tensors], path: str
    ) -> int:
        def samples() -> Samples:
            for calls, weight in self._samples():
                if twin.key in calls:
                    yield side(calls[twin.key]), weight

        found = compare({path: a}, {path: e}, self.rule, samples)
        return max(1, round(found.share * e.numel())) if found else 0

    def culprit(self) -> Call | None:
        """The first call that differs, unless a call around it agrees and so shows it harmless."""
        agreeing = [call for call, row in self.rows.items() if row.numel and not row.diverged]
        differing = (call for call, row in self.rows.items() if row.diverged)
        return next((c for c in differing if not any(c.within(each) for each in agreeing)), None)

    def listed(self, *, leaf_only: bool) -> list[LayerDiff]:
        """A module with children is always listed if it is where the two part."""
        parents = {call.parent for call in self.rows}
        culprit = self.culprit()
        return [
            row for c, row in self.rows.items() if not leaf_only or c not in parents or c is culprit
        ]


def _aligned(ours: Tensors, theirs: Tensors) -> Iterator[tuple[str, Tensor, Tensor]]:
    """Tensors with the same path, and the first of each side, ours in the layout of theirs."""
    paths = {path: path for path in ours if path in theirs}
    if ours and theirs and not {next(iter(ours)), next(iter(theirs))} & paths.keys():
        paths[next(iter(ours))] = next(iter(theirs))
    for mine, path in paths.items():
        a, e = ours[mine], theirs[path]
        if a.numel() != e.numel() or a.is_complex() != e.is_complex():
            continue
        if a.shape != e.shape:
            orders = permutations(range(a.ndim)) if a.ndim <= _MAX_PERMUTED_DIMS else ()
            permuted = [each for order in orders if (each := a.permute(order)).shape == e.shape]
            a = closest([a.reshape(e.shape), *permuted], e)
        if a.is_floating_point() == e.is_floating_point():
            yield path, a if a.is_floating_point() else a.to(e.dtype), e


def paired(ours: Modules, theirs: Modules, given: Mapping[str, str]) -> dict[str, str]:
    """Paths to paths. Both sides hold the modules that ran, in the order of their first return."""
    pairs = {"": ""}

    def free(paths: Iterable[str], side: int) -> list[str]:
        taken = set(pairs.values() if side else pairs)
        return [path for path in paths if path not in taken]

    def by(key: Callable[[int, str], Hashable], *, unique: bool = False) -> None:
        groups: dict[Hashable, tuple[list[str], list[str]]] = defaultdict(lambda: ([], []))
        for side, modules in enumerate((ours, theirs)):
            for path in free(modules, side):
                groups[key(side, path)][side].append(path)
        for found, (left, right) in groups.items():
            if found and len(left) == len(right) and (len(left) == 1 or not unique):
                pairs.update(zip(left, right, strict=True))

    for left, right in sorted(given.items(), key=lambda pair: -len(pair[0])):
        known_names(left, _with_ancestors(ours), "module in module_map")
        known_names(right, _with_ancestors(theirs), "module of the reference in module_map")
        for path in free(ours, 0):
            twin = f"{right}.{path.removeprefix(left).lstrip('.')}".strip(".")
            if _within(path, left) and twin in theirs:
                pairs[path] = twin

    def kind(side: int, path: str) -> str:
        return type((ours, theirs)[side][path]).__name__

    def weights(side: int, path: str) -> Hashable:
        return _fingerprint((ours, theirs)[side][path])

    def contents(side: int, path: str) -> Hashable:
        return frozenset(pair[0] for pair in pairs.items() if _within(pair[side], path))

    def place(side: int, path: str) -> Hashable:
        around = max(
            (p for p in pairs.items() if _within(path, p[side])), key=lambda p: len(p[side])
        )
        return around, kind(side, path)

    def neighbours(side: int, path: str) -> Hashable:
        """For a layer that was swapped for another class, such as an activation."""
        modules = (ours, theirs)[side]
        order = list(modules)
        names = {pair[side]: pair[0] for pair in pairs.items()}
        around = [names.get(each) for each in order[order.index(path) - 1 :][:3:2]]
        idle = isinstance(modules[path], nn.Dropout | nn.Identity)
        return None if idle or len(around) < 2 or None in around else tuple(around)

    by(weights, unique=True)
    by(lambda side, path: (path, kind(side, path)))
    by(weights)
    by(contents)
    by(place)
    by(neighbours)
    by(lambda _, path: path)
    return pairs


def _within(path: str, outer: str) -> bool:
    return not outer or path == outer or path.startswith(f"{outer}.")


def _with_ancestors(paths: Iterable[str]) -> set[str]:
    return {".".join(path.split(".")[:n]) for path in paths for n in range(path.count(".") + 2)}


def _fingerprint(module: nn.Module) -> Hashable:
    """Of its largest own parameter, and the same after any transpose or permutation."""
    own = [p.detach() for p in module.parameters(recurse=False) if p.is_floating_point()]
    if not own or not (largest := max(own, key=lambda p: p.numel())).numel():
        return None
    return largest.numel(), float(largest.min()), float(largest.max())
