"""Find the state that a model hands to its caller, and feed it a sequence in pieces.

An output is state if the model takes it back with the next piece. How a model wants to be told
the rest, such as its mask and the position of a piece, is unknown, so each way is a `Stream`.
"""

import inspect
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from itertools import islice, pairwise, product
from typing import Any

import torch
from torch import Tensor

from pytest_torch._errors import OptionError, known_names
from pytest_torch._probing.conventions import CACHE_SWITCH, PIECE_POSITIONS, POSITION_IDS, STATE
from pytest_torch._probing.difference import written
from pytest_torch._probing.time_axes import TimeAxis, candidate_axes, time_along, timelines
from pytest_torch._running.boundary import ModelError, attempt
from pytest_torch._running.calling import original_of, reset_state
from pytest_torch._running.harness import Harness, fact, layout_fact
from pytest_torch._running.trace import Trace
from pytest_torch._values.inputs import Inputs, parameters_of
from pytest_torch._values.tree import Leaves, Tensors, attributes, leaves, only_tensors, tensors

Step = Callable[[Any, Any, Any], tuple[Any, Any]]
"""A user's hook, from the model, a piece of the inputs and the state to the output and state."""

Part = str | int | slice


@dataclass(frozen=True, eq=False)
class Stream:
    """A way to feed a sequence in pieces."""

    time: TimeAxis
    name: str
    """The parameter of `forward` that takes the state, or the words for a hook."""
    place: Part | None = None
    """Where `forward` returns the state."""
    masks_grow: bool = False
    """Whether a mask covers all steps so far, as beside keys and values, or only the piece."""
    told: str | None = None
    """A parameter through which the caller says where the piece starts."""
    hook: Step | None = None

    @property
    def mixed_cuts(self) -> tuple[int, ...]:
        """A first piece, a longer one, and two single steps."""
        return tuple(sorted({*self.single_cuts, max(1, self.time.length // 4)}))

    @property
    def single_cuts(self) -> tuple[int, ...]:
        return 0, self.time.length - 2, self.time.length - 1, self.time.length

    def step(self, subject: Harness, start: int, stop: int, state: Any) -> tuple[Any, Any]:
        piece = self.time.piece(start, stop, masks_grow=self.masks_grow)
        if self.hook:
            if not start:
                reset_state(subject.model)
            result = attempt(self.hook, original_of(subject.model), piece.copy().packed, state)
            if not isinstance(result, tuple) or len(result) != 2:
                raise OptionError(f"step returned {type(result).__name__}. Return (output, state).")
            return result
        more = {self.name: state} if start else {}
        if self.told in PIECE_POSITIONS:
            steps = torch.arange(start, stop, device=subject.device)
            more[str(self.told)] = steps[None] if self.told == POSITION_IDS else steps
        elif self.told:
            more[self.told] = start
        output = subject.forward(_given(subject, piece, more))
        return output, _entries(output).get(repr(self.place), (None, None))[1]


def _named(subject: Harness) -> dict[str, inspect.Parameter]:
    found = parameters_of(subject.model).items()
    return {n: p for n, p in found if p.kind not in (p.VAR_KEYWORD, p.VAR_POSITIONAL)}


def _given(subject: Harness, inputs: Inputs, values: dict[str, Any]) -> Inputs:
    """The inputs with these arguments, and with the model's cache turned on."""
    values = values | ({CACHE_SWITCH: True} if CACHE_SWITCH in _named(subject) else {})
    names = list(_named(subject))[: len(inputs.args)]
    args = [values.get(name, old) for name, old in zip(names, inputs.args, strict=False)]
    named = {name: value for name, value in values.items() if name not in names}
    return Inputs((*args, *inputs.args[len(args) :]), inputs.kwargs | named)


def _entries(output: Any) -> dict[str, tuple[Part, Any]]:
    """The parts of an output that could be state, the likeliest first."""
    found: list[tuple[Part, Any]] = []
    if isinstance(output, tuple | list):
        found = [(n, output[n]) for n in range(len(output) - 1, 0, -1)]
        found += [(slice(1, None), tuple(output[1:]))] * (len(output) > 2)
    elif isinstance(output, Mapping):
        found += list(output.items())[:0:-1]
    else:
        found += list(attributes(output).items())[:0:-1]
    return {repr(place): (place, value) for place, value in found if tensors(value)}


@layout_fact
def _returned(subject: Harness) -> Any:
    with subject.grad_mode():
        return subject.forward(_given(subject, subject.inputs, {}))


@layout_fact
def _pairs(subject: Harness) -> list[tuple[str, Part]]:
    """Each parameter that could take state, with the part of the output that could be it."""
    named, stated = _named(subject), subject.options.layout.get("state")
    given = dict(zip(named, subject.inputs.args, strict=False)) | subject.inputs.kwargs
    optional = [n for n, p in named.items() if given.get(n, p.default) is None]
    takes_any = len(named) < len(parameters_of(subject.model))
    if stated is False or (len(subject.expected) < 2 and CACHE_SWITCH not in named):
        return []
    if not (stated or optional or takes_any or len(given) > 1):
        return []
    entries = _entries(_returned(subject)).values()
    if stated:
        known_names(stated, [stated] if takes_any else named, "parameter of forward in state:")
        return [(stated, place) for place, _ in entries]

    def with_value(name: str, value: object) -> Leaves | None:
        return subject.accepts(_given(subject, subject.inputs, {name: value}))

    def is_switch(name: str) -> bool:
        if "bool" in str(named[name].annotation):
            return True
        return (on := with_value(name, True)) is not None and len(on) != len(
            with_value(name, None) or ()
        )

    def shapes(value: Any) -> list[torch.Size]:
        return [tensor.shape for tensor in tensors(value).values()]

    keys = [place for place, _ in entries if isinstance(place, str) and STATE.search(place)]
    # A keyword that `**kwargs` only swallows would take any value.
    if same := [k for k in keys if k in named or (takes_any and with_value(k, ...) is None)]:
        return [(key, key) for key in same]
    return [
        (name, place)
        for name in sorted([*optional, *list(given)[1:]], key=lambda name: not STATE.search(name))
        for place, value in entries
        if name in named
        if (not is_switch(name) if name in optional else shapes(given[name]) == shapes(value))
    ]


def axes_to_feed(subject: Harness) -> list[TimeAxis]:
    along = (time_along(subject, *each) for each in candidate_axes(subject))
    return [each for each in timelines(subject) or along if each.can_be_cut]


@layout_fact
def own_streams(subject: Harness) -> list[Stream]:
    """The ways of handing state back that the model accepts."""
    named, pairs = _named(subject), _pairs(subject)
    counters = [n for n, p in named.items() if type(p.default) is int and not p.default]
    ways = [None, *counters, *(name for name in PIECE_POSITIONS if name in named)]
    for (name, place), time in product(pairs, axes_to_feed(subject) if pairs else ()):
        growing = (True, False) if time.masks else (True,)
        streams = [Stream(time, name, place, *way) for way in product(growing, ways)]
        for at, stream in enumerate(streams):
            if any(
                can_feed(subject, stream, cuts) for cuts in (stream.mixed_cuts, stream.single_cuts)
            ):
                return streams[at:]
    return []


def refused_state(subject: Harness) -> str | None:
    """A parameter that is named as state, though no way of handing an output to it works."""
    names = [name for name, _ in _pairs(subject) if STATE.search(name) and name in _named(subject)]
    return names[0] if names and not own_streams(subject) else None


def feed(step: Callable[[int, int, Any], Any], cuts: Iterable[int], state: Any) -> Iterator[Any]:
    """The output of each piece, as `step(start, stop, state)` gives it with the next state."""
    for start, stop in pairwise(cuts):
        output, state = step(start, stop, state)
        yield output


@fact
def fed(subject: Harness, stream: Stream, cuts: tuple[int, ...]) -> list[Tensors]:
    with subject.grad_mode():
        return [
            only_tensors(leaves(each)) for each in feed(partial(stream.step, subject), cuts, None)
        ]


def can_feed(subject: Harness, stream: Stream, cuts: tuple[int, ...]) -> bool:
    with suppress(ModelError):
        return bool(fed(subject, stream, cuts))
    return False


def joined(parts: list[Tensor], whole: Tensor, axis: int, cuts: Sequence[int]) -> Tensor:
    """The outputs of the first pieces, written over those of one call.

    Outputs that do not fit are returned as they are, so that their shape is the difference.
    """
    if all(part.shape == whole.shape for part in parts):  # A result for the last step only.
        return parts[-1] if len(parts) > 1 or len(cuts) == 2 else whole
    if whole.shape[axis] == cuts[-1]:  # A piece may answer only for its last steps.
        parts = [
            torch.cat([whole.narrow(axis, a, max(0, b - a - part.shape[axis])), part], axis)
            for part, (a, b) in zip(parts, pairwise(cuts), strict=False)
        ]
    steps = torch.cat(parts, axis)
    fits = all(m <= n for m, n in zip(steps.shape, whole.shape, strict=True))
    return written(steps, whole, [0] * whole.ndim) if fits else steps


def last_piece(subject: Harness, stream: Stream, cuts: tuple[int, ...], trace: Trace) -> Any:
    """Record the calls of the last piece alone, and return its output."""
    with subject.restoring(), subject.grad_mode():
        pieces = feed(partial(stream.step, subject), cuts, None)
        deque(islice(pieces, len(cuts) - 2), 0)
        with trace.recording():
            return next(pieces)


@layout_fact
def state_outputs(subject: Harness) -> set[str]:
    """The paths of the outputs that are state for the next call."""
    if not (places := {repr(stream.place) for stream in own_streams(subject)}):
        return set()
    output = _returned(subject)
    if not only_tensors(subject.expected).keys() >= tensors(output).keys():
        with subject.grad_mode():
            output = subject.forward()  # The example has the cache off.
    state = [value for key, (_, value) in _entries(output).items() if key in places]
    held = {id(tensor) for tensor in tensors(state).values()}
    # A state may be the very tensor that is also the result.
    return {path for path, tensor in list(tensors(output).items())[1:] if id(tensor) in held}
