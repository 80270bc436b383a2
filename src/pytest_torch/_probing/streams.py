"""Find the state that a model hands to its caller, and feed it a sequence in pieces.

An output is state if the model takes it back with the next piece. How a model wants to be told
the rest, such as its mask and the position of a piece, is unknown, so each way is a `Stream`.
"""

import inspect
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from itertools import islice, pairwise, product
from typing import Any

import torch

from pytest_torch._errors import OptionError, known_names
from pytest_torch._probing.conventions import CACHE_SWITCH, PIECE_POSITIONS, POSITION_IDS, STATE
from pytest_torch._probing.time_axes import TimeAxis, candidate_axes, time_along, timelines
from pytest_torch._running.boundary import ModelError, attempt
from pytest_torch._running.calling import original_of, reset_state
from pytest_torch._running.harness import Harness, fact, layout_fact
from pytest_torch._running.trace import Trace
from pytest_torch._values.inputs import Inputs, parameters_of
from pytest_torch._values.tree import Leaves, Tensors, attributes, leaves, only_tensors, tensors

Step = Callable[[Any, Any, Any], tuple[Any, Any]]
"""A user's hook, from the model, a piece of the inputs and the state to the output and state."""
Cuts = tuple[int, ...]
"""The step at which each piece starts, and then the length."""


@dataclass(frozen=True, eq=False)
class Stream:
    """A way to feed a sequence in pieces."""

    time: TimeAxis
    name: str
    """The parameter of `forward` that takes the state, or the words for a hook."""
    place: str = ""
    """Where `forward` returns the state."""
    masks_grow: bool = False
    """Whether a mask covers all steps so far, as beside keys and values, or only the piece."""
    told: str | None = None
    """A parameter through which the caller says where the piece starts."""
    hook: Step | None = None

    @property
    def mixed_cuts(self) -> Cuts:
        """A first piece, a longer one, and two single steps."""
        return tuple(sorted({*self.single_cuts, max(1, self.time.length // 4)}))

    @property
    def single_cuts(self) -> Cuts:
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
        return output, _places(output).get(self.place)


def feed(step: Callable[[int, int, Any], Any], cuts: Iterable[int], state: Any) -> Iterator[Any]:
    """The output of each piece, as `step(start, stop, state)` gives it with the next state."""
    for start, stop in pairwise(cuts):
        output, state = step(start, stop, state)
        yield output


@fact
def fed(subject: Harness, stream: Stream, cuts: Cuts) -> list[Tensors]:
    with subject.grad_mode():
        pieces = feed(partial(stream.step, subject), cuts, None)
        return [only_tensors(leaves(each)) for each in pieces]


def can_feed(subject: Harness, stream: Stream, cuts: Cuts) -> bool:
    with suppress(ModelError):
        return bool(fed(subject, stream, cuts))
    return False


def last_piece(subject: Harness, stream: Stream, cuts: Cuts, trace: Trace) -> Any:
    """Record the calls of the last piece alone, and return its output."""
    with subject.restoring(), subject.grad_mode():
        pieces = feed(partial(stream.step, subject), cuts, None)
        list(islice(pieces, len(cuts) - 2))
        with trace.recording():
            return next(pieces)


def axes_to_feed(subject: Harness) -> list[TimeAxis]:
    along = (time_along(subject, *each) for each in candidate_axes(subject))
    return [each for each in timelines(subject) or along if each.can_be_cut]


@layout_fact
def own_streams(subject: Harness) -> list[Stream]:
    """The ways of handing state back that the model accepts."""
    if not (pairs := state_candidates(subject)):
        return []
    named = _named(subject)
    counters = [n for n, p in named.items() if type(p.default) is int and not p.default]
    ways = [None, *counters, *(name for name in PIECE_POSITIONS if name in named)]
    for (name, place), time in product(pairs, axes_to_feed(subject)):
        growing = (True, False) if time.masks else (True,)
        streams = [Stream(time, name, place, *way) for way in product(growing, ways)]
        for at, each in enumerate(streams):
            if any(can_feed(subject, each, cuts) for cuts in (each.mixed_cuts, each.single_cuts)):
                return streams[at:]
    return []


@layout_fact
def state_outputs(subject: Harness) -> set[str]:
    """The paths of the outputs that are state for the next call."""
    if not (streams := own_streams(subject)):
        return set()
    output = _with_cache(subject)
    held = set(map(id, tensors(_places(output)[streams[0].place]).values()))
    # A state may be the very tensor that is also the result.
    paths = {path for path, tensor in list(tensors(output).items())[1:] if id(tensor) in held}
    return paths & subject.expected.keys()  # The example may have the cache off.


@layout_fact
def state_candidates(subject: Harness) -> list[tuple[str, str]]:
    """Each parameter that could take state, with the place in the output that could hold it."""
    named = _named(subject)
    stated = subject.options.layout.get("state")
    given = dict(zip(named, subject.inputs.args, strict=False)) | subject.inputs.kwargs
    optional = [name for name, each in named.items() if given.get(name, each.default) is None]
    takes_any = len(named) < len(parameters_of(subject.model))
    returns_more = len(subject.expected) > 1 or CACHE_SWITCH in named
    if stated is False or not (
        returns_more and (stated or optional or takes_any or len(given) > 1)
    ):
        return []
    places = _places(_with_cache(subject))
    if stated:
        known_names(stated, [stated] if takes_any else named, "parameter of forward in state:")
        return [(stated, place) for place in places]

    def with_value(name: str, value: object) -> Leaves | None:
        return subject.accepts(_given(subject, subject.inputs, {name: value}))

    def could_take(name: str, state: Any) -> bool:
        if name not in optional:
            old, new = ([t.shape for t in tensors(each).values()] for each in (given[name], state))
            return name in named and old == new
        if "bool" in str(named[name].annotation):
            return False
        on = with_value(name, True)  # A switch takes that, and then gives other outputs.
        return on is None or len(on) == len(with_value(name, None) or ())

    keys = list(filter(STATE.search, places))
    # A keyword that `**kwargs` only swallows would take any value.
    if same := [k for k in keys if k in named or (takes_any and with_value(k, ...) is None)]:
        return [(key, key) for key in same]
    names = sorted([*optional, *list(given)[1:]], key=lambda name: not STATE.search(name))
    return [(name, at) for name in names for at in places if could_take(name, places[at])]


def _named(subject: Harness) -> dict[str, inspect.Parameter]:
    found = parameters_of(subject.model).items()
    return {n: p for n, p in found if p.kind not in (p.VAR_KEYWORD, p.VAR_POSITIONAL)}


def _given(subject: Harness, inputs: Inputs, values: dict[str, Any]) -> Inputs:
    """The inputs with these arguments, and with the model's cache turned on."""
    values = values | ({CACHE_SWITCH: True} if CACHE_SWITCH in _named(subject) else {})
    names = list(_named(subject))[: len(inputs.args)]
    args = [values.pop(name, old) for name, old in zip(names, inputs.args, strict=False)]
    return Inputs((*args, *inputs.args[len(args) :]), inputs.kwargs | values)


@layout_fact
def _with_cache(subject: Harness) -> Any:
    with subject.grad_mode():
        return subject.forward(_given(subject, subject.inputs, {}))


def _places(output: Any) -> dict[str, Any]:
    """The parts of an output that could be state, the likeliest first."""
    if isinstance(output, tuple | list):
        found = {f"[{n}]": output[n] for n in range(len(output) - 1, 0, -1)}
        found |= {"[1:]": tuple(output[1:])} if len(output) > 2 else {}
    else:
        fields = output if isinstance(output, Mapping) else attributes(output)
        found = {str(key): value for key, value in list(fields.items())[:0:-1]}
    return {place: value for place, value in found.items() if tensors(value)}
