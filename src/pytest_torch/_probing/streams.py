"""Find the state that a model hands to its caller, and feed it a sequence in pieces.

An output is state if the model takes it back with the next piece. How a model wants to be told
the rest, such as its mask and the position of a piece, is unknown, so each way is a `Stream`.
"""

import inspect
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import nullcontext
from dataclasses import dataclass
from itertools import pairwise, product
from typing import Any, Protocol

import torch

from pytest_torch._errors import OptionError
from pytest_torch._probing.masks import Masks
from pytest_torch._probing.time_axes import (
    Flow,
    Leak,
    Sequence,
    candidate_axes,
    cuts,
    lenient,
    sequence_along,
    timelines,
    with_changed_steps,
)
from pytest_torch._running.boundary import ModelError, attempt
from pytest_torch._running.calling import original_of, reset_state
from pytest_torch._running.harness import Run, Setting, Subject, fact
from pytest_torch._running.trace import Trace
from pytest_torch._values.compare import Rule, all_nan, compare
from pytest_torch._values.inputs import Inputs
from pytest_torch._values.tree import Tensors, attributes, leaves, only_tensors, tensors

Step = Callable[[Any, Any, Any], tuple[Any, Any]]
"""A user's hook, from the model, a piece of the inputs and the state to the output and state."""

_STATE = re.compile(r"state|cache|hidden|past|mem|carry|kv|buffer|prev|^(h|hc|hx|h_?0)$")
_CACHE_SWITCH = "use_cache"
_PIECE_POSITIONS = ("position_ids", "positions", "input_pos", "cache_position")


class Stream(Protocol):
    @property
    def sequence(self) -> Sequence: ...

    @property
    def name(self) -> str: ...

    def step(self, subject: Subject, start: int, stop: int, state: Any) -> tuple[Any, Any]: ...


@dataclass(frozen=True)
class HookStream:
    sequence: Sequence
    hook: Step
    name: str = "the step hook"

    def step(self, subject: Subject, start: int, stop: int, state: Any) -> tuple[Any, Any]:
        piece = self.sequence.piece(subject.inputs, start, stop).copy()
        given = piece.kwargs or (piece.args[0] if len(piece.args) == 1 else piece.args)
        if not start:
            reset_state(subject.model)
        result = attempt(self.hook, original_of(subject.model), given, state)
        if not isinstance(result, tuple) or len(result) != 2:
            raise OptionError(f"step returned {type(result).__name__}. Return (output, state).")
        return result[0], result[1]


@dataclass(frozen=True)
class OwnStream:
    """The model's `forward` takes back, as the parameter `name`, what it returned at `place`."""

    sequence: Sequence
    name: str
    place: str | int | slice
    masks_grow: bool = True
    """Whether a mask covers all steps so far, as beside keys and values, or only the piece."""
    told: str | None = None
    """A parameter through which the caller says where the piece starts."""

    @property
    def named_as_state(self) -> bool:
        return bool(_STATE.search(self.name))

    def step(self, subject: Subject, start: int, stop: int, state: Any) -> tuple[Any, Any]:
        piece = self.sequence.piece(subject.inputs, start, stop, masks_grow=self.masks_grow)
        more = {self.name: state} if start else {}
        if self.told in _PIECE_POSITIONS:
            steps = torch.arange(start, stop, device=subject.device)
            more[str(self.told)] = steps[None] if self.told == "position_ids" else steps
        elif self.told:
            more[self.told] = start
        output = subject.forward(_given(subject, _caching(subject, piece), more))
        return output, _entries(output).get(repr(self.place), (None, None))[1]


def _parameters(subject: Subject) -> dict[str, inspect.Parameter]:
    forward = subject.model.forward
    found = inspect.signature(forward).parameters if inspect.ismethod(forward) else {}
    return {n: p for n, p in found.items() if p.kind not in (p.VAR_KEYWORD, p.VAR_POSITIONAL)}


def _given(subject: Subject, inputs: Inputs, values: Mapping[str, Any]) -> Inputs:
    names = list(_parameters(subject))[: len(inputs.args)]
    args = [values.get(name, old) for name, old in zip(names, inputs.args, strict=False)]
    named = {name: value for name, value in values.items() if name not in names}
    return Inputs((*args, *inputs.args[len(args) :]), inputs.kwargs | named)


def _caching(subject: Subject, inputs: Inputs) -> Inputs:
    wanted = _CACHE_SWITCH in _parameters(subject)
    return _given(subject, inputs, {_CACHE_SWITCH: True}) if wanted else inputs


def _entries(output: Any) -> dict[str, tuple[str | int | slice, Any]]:
    """The parts of an output that could be state, the likeliest first."""
    found: list[tuple[str | int | slice, Any]] = []
    if isinstance(output, tuple | list):
        found = [(n, output[n]) for n in range(len(output) - 1, 0, -1)]
        found += [(slice(1, None), tuple(output[1:]))] * (len(output) > 2)
    elif isinstance(output, Mapping):
        found += list(output.items())[:0:-1]
    else:
        found += list(attributes(output).items())[:0:-1]
    return {repr(place): (place, value) for place, value in found if tensors(value)}


def _pairs(subject: Subject) -> Iterator[tuple[str, str | int | slice]]:
    """Each parameter that could take state, with the part of the output that could be it."""
    parameters = _parameters(subject)
    given = dict(zip(parameters, subject.inputs.args, strict=False)) | subject.inputs.kwargs
    optional = [n for n, p in parameters.items() if given.get(n, p.default) is None]
    if not optional and len(given) < 2:
        return
    with subject.restoring(), subject.grad_mode():
        entries = _entries(subject.forward(_caching(subject, subject.inputs))).values()
    if same := [
        p for p, _ in entries if isinstance(p, str) and p in parameters and _STATE.search(p)
    ]:
        yield from ((str(place), place) for place in same)
        return

    def shapes(value: Any) -> list[torch.Size]:
        return [tensor.shape for tensor in tensors(value).values()]

    for name in sorted([*optional, *list(given)[1:]], key=lambda name: not _STATE.search(name)):
        for place, value in entries:
            if name in optional or (name in parameters and shapes(given[name]) == shapes(value)):
                yield name, place


def sequences_to_feed(subject: Subject, masks: Masks) -> list[Sequence]:
    along = (sequence_along(subject, masks, *each) for each in candidate_axes(subject, masks))
    return [each for each in timelines(subject, masks) or along if each.can_be_cut]


@fact
def own_streams(subject: Subject, masks: Masks) -> list[OwnStream]:
    """The ways of handing state back that the model accepts, and by which its result changes."""
    pairs = list(_pairs(subject))
    counters = [
        n for n, p in _parameters(subject).items() if type(p.default) is int and not p.default
    ]
    ways = [None, *counters, *(name for name in _PIECE_POSITIONS if name in _parameters(subject))]
    for (name, place), sequence in product(
        pairs, sequences_to_feed(subject, masks) if pairs else ()
    ):
        growing = (True, False) if sequence.masks else (True,)
        streams = [OwnStream(sequence, name, place, *way) for way in product(growing, ways)]
        if accepted := next((each for each in streams if _accepts(subject, each)), None):
            return streams[streams.index(accepted) :]
    return []


def _accepts(subject: Subject, stream: OwnStream) -> bool:
    length = stream.sequence.length
    try:
        feed(subject, stream, (0, length - 2, length - 1, length))
    except ModelError:
        return False
    return True


@fact
def refused_state(subject: Subject, masks: Masks) -> str | None:
    """A parameter that is named as state, though no way of handing an output to it works."""
    names = [name for name, _ in _pairs(subject) if _STATE.search(name)]
    return names[0] if names and not own_streams(subject, masks) else None


def feed(
    subject: Subject, stream: Stream, cuts: tuple[int, ...], traces: list[Trace] | None = None
) -> list[Tensors]:
    """The outputs of each piece. With `traces`, each piece's calls are added to it."""
    pieces, state = [], None
    with subject.restoring(), subject.grad_mode():
        for start, stop in pairwise(cuts):
            observer: Setting = nullcontext
            if traces is not None:
                traces.append(Trace(subject.model))
                observer = traces[-1].recording
            with observer():
                output, state = stream.step(subject, start, stop, state)
            pieces.append(only_tensors(leaves(output)))
    return pieces


@fact
def carried_outputs(subject: Subject, masks: Masks) -> set[str]:
    """The paths of the outputs that are state for the next call."""
    places = {repr(stream.place) for stream in own_streams(subject, masks)}
    if not places:
        return set()
    with subject.grad_mode():
        output = subject.forward()
    state = [value for key, (_, value) in _entries(output).items() if key in places]
    held = {id(tensor) for tensor in tensors(state).values()}
    # A state may be the very tensor that is also the result.
    return {path for path, tensor in list(tensors(output).items())[1:] if id(tensor) in held}


def flow(subject: Subject, masks: Masks, sequence: Sequence, inputs: Inputs, rule: Rule) -> Flow:
    first = subject.expected if inputs is subject.inputs else subject.run(Run(inputs))
    before, length = only_tensors(first), sequence.length
    watched = sequence.outputs.keys() & before.keys() - carried_outputs(subject, masks)

    def effect(start: int, stop: int) -> Leak | None:
        lead = with_changed_steps(inputs.tensors[sequence.lead], sequence.axis, start, stop)
        changed = inputs.replace({sequence.lead: lead})
        after = subject.run(Run(changed))
        for path in [path for path in before if path in watched]:
            new, old = after[path], before[path]
            for axis in sequence.outputs[path]:
                rest = (axis, 0, start) if start else (axis, stop, length - stop)
                new, old = new.narrow(*rest), old.narrow(*rest)
            if not all_nan(old) and (
                found := compare({path: new}, {path: old}, lenient(rule, before[path]))
            ):
                return Leak(start, changed, found)
        return None

    leak = next(filter(None, (effect(cut, length) for cut in cuts(length))), None)
    return Flow(leak, not leak and bool(effect(0, length // 2)))
