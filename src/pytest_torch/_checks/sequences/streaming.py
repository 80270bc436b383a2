"""A sequence that is fed in pieces, joined by a cache or a state, gives the result of one call."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import partial
from itertools import accumulate, pairwise

import torch
from torch import Tensor

from pytest_torch._checks.relations import outputs, under_each
from pytest_torch._checks.runner import check, sub_check
from pytest_torch._checks.sequences.causality import Flow
from pytest_torch._errors import Fault, NotApplicable, NotChecked, OptionError, Passed, Result
from pytest_torch._probing import streams
from pytest_torch._probing.conditions import weights_and_attention
from pytest_torch._probing.conventions import STATE
from pytest_torch._probing.difference import differs, fits_into, written
from pytest_torch._probing.layout import Subject
from pytest_torch._probing.streams import Cuts, Step, Stream
from pytest_torch._probing.time_axes import main_output
from pytest_torch._running.boundary import ModelError
from pytest_torch._running.harness import Run
from pytest_torch._running.locate import crash, first_divergence
from pytest_torch._running.trace import Trace
from pytest_torch._values.compare import Difference
from pytest_torch._values.inputs import parameters_of
from pytest_torch._values.tree import (
    only_tensors,
    same_values,
)

_MOST_SINGLE_STEPS = 12
"""Enough to fill and wrap a tiny model's window, without a call for each step of a long input."""
_HOOK = "a method step(self, model, inputs, state) that returns (output, state)"
_CAUSE = (
    "positions that restart with each piece, a mask that ignores the cache, or a state that "
    f"keeps the wrong steps. If pieces must be fed in another way, give {_HOOK}."
)


@sub_check("inference_contract", order=145, declared_by=["step", "pieces", "state"])
def streaming(
    subject: Subject,
    *,
    step: Step | None = None,
    pieces: Sequence[int] | None = None,
    causal: bool | None = None,
) -> Result:
    """Decoding in pieces with a cache or a state equals one full call."""
    if causal is False and not step:
        return NotApplicable("causal=False")
    outputs(subject)
    stated = subject.options.layout.get("state")
    if ways := streams_of(subject, step):
        judge = partial(_best, ways, pieces, bool(causal or step or pieces or stated))
        return under_each(weights_and_attention(subject), judge)
    if step:
        return NotChecked("the model takes no input that is shorter than the example")
    for name in [stated] if stated else dict(streams.state_candidates(subject)):
        if stated or (STATE.search(name) and name in parameters_of(subject.model)):
            return NotChecked(f"the model takes none of its outputs back as {name}. Give {_HOOK}")
    return NotApplicable("the model takes none of its outputs back as state")


@check("streaming_equivalence", group="streaming", order=170, tolerance=True, reads_layout=True)
def streaming_equivalence(
    subject: Subject, *, step: Step | None = None, pieces: Sequence[int] | None = None
) -> Result:
    """The model can be fed in pieces, and then gives the result of one full call."""
    if isinstance(result := streaming(subject, step=step, pieces=pieces, causal=True), NotChecked):
        return Fault(f"not checked: {result}", subject.model, f"the model needs {_HOOK}.")
    return result


def streams_of(subject: Subject, step: Step | None) -> list[Stream]:
    if step:
        return [Stream(time, "the step hook", hook=step) for time in streams.axes_to_feed(subject)]
    return subject.layout.streams


def _sizes(cuts: Cuts) -> str:
    return f"pieces of {[stop - start for start, stop in pairwise(cuts)]} steps"


def _plans(length: int, pieces: Sequence[int] | None) -> dict[str, Cuts]:
    if pieces is None:
        first = max(length // 3, min(3, length - 2), length - _MOST_SINGLE_STEPS)
        singly = (0, *range(first, length + 1))
        uneven = tuple(sorted({0, max(1, length // 4), length // 2 + 1, length}))
        return {f"{first} steps and then one at a time": singly, _sizes(uneven): uneven}
    if len(pieces) < 2 or min(pieces) < 1 or sum(pieces) != length:
        raise OptionError(
            f"pieces={pieces!r} does not cut the example's {length} steps. "
            "Give two or more lengths with that sum."
        )
    return {_sizes(cuts := (0, *accumulate(pieces))): cuts}


def _best(
    ways: list[Stream], pieces: Sequence[int] | None, declared: bool, subject: Subject
) -> Result:
    """Any way of feeding that agrees will do. Else the one that got furthest is reported."""
    state = streams.state_outputs(subject)
    faults: list[tuple[int, Fault]] = []
    for stream in ways:
        # A state that keeps every step has no window to wrap, so one mixed plan shows any fault.
        if state and state <= stream.time.outputs.keys() and not pieces and not stream.hook:
            with suppress(ModelError):
                if not _difference(subject, stream, stream.mixed_cuts):
                    return Passed(f"{stream.name}, as {_sizes(stream.mixed_cuts)}")
        agreed: list[str] = []
        refused = ""
        fault = None
        for words, cuts in _plans(stream.time.length, pieces).items():
            when = f"fed through {stream.name} as {words}"
            try:
                if fault := _fault(subject, stream, cuts, when):
                    break
                agreed.append(words)
            except ModelError as error:
                if pieces or refused:
                    fault = crash(subject.model, error, f"{when}, the model", _CAUSE)
                refused = f"; it refuses {words}"  # It takes only single steps, or whole frames.
        if not fault:
            return Passed(f"{stream.name}, as {' and as '.join(agreed)}{refused}")
        faults.append((len(agreed), fault))
    progress, fault = max(faults, key=lambda each: each[0])
    return fault if declared or progress else _doubt(subject, ways[0]) or fault


def _doubt(subject: Subject, stream: Stream) -> NotChecked | None:
    """Why a model that nobody declared to be causal may rightly differ in pieces."""
    time, main = stream.time, main_output(subject.expected)
    if not STATE.search(stream.name) or main is None or main not in time.outputs:
        return NotChecked(
            f"{stream.name} may be state, and pieces that are joined by it differ from one call. "
            "Declare causal=True or causal=False"
        )
    base = Run(time.window(0, time.length))
    last = Run(time.redraw_after(time.length - 1, base.inputs))
    if same_values(subject.outputs(base)[main], subject.outputs(last)[main]):
        return NotChecked(
            f"the model shifts {time.lead} itself, as it does labels, so a piece of it "
            "lacks a step. Give it the decoder's own inputs"
        )
    if streams.state_outputs(subject) & time.outputs.keys() or not Flow(subject, time, base).leak:
        return None
    return NotApplicable("the model looks ahead, so its state cannot join pieces")


def _difference(
    subject: Subject, stream: Stream, cuts: Cuts, count: int | None = None
) -> Difference | None:
    """How the pieces, or the first `count` of them, differ from one call."""
    time = stream.time
    pieces = streams.fed(subject, stream, cuts)[:count]
    full = Run(time.piece(0, time.length))
    state = streams.state_outputs(subject)
    whole = {p: t for p, t in only_tensors(subject.outputs(full)).items() if p not in state}
    main = main_output(whole)
    kept = {}
    if main and not whole.keys() & pieces[0].keys():  # A hook may return only the main output.
        pieces = [{main: piece[own]} if (own := main_output(piece)) else {} for piece in pieces]
    for path, tensor in whole.items():
        parts = [each[path] for each in pieces if path in each and each[path].ndim == tensor.ndim]
        axes = {a for part in parts for a, n in enumerate(part.shape) if n != tensor.shape[a]}
        if len(parts) < len(pieces) or len(axes) > 1:
            continue
        if not axes and path == main:  # A result for the last step only.
            kept[path] = parts[-1] if len(parts) > 1 else tensor
        elif axes and fits_into(steps := _joined(parts, tensor, min(axes), cuts), tensor):
            kept[path] = written(steps, tensor)
            for mask in time.masks:
                kept[path] = time.where(mask.form.keep, path, kept[path], tensor)
        elif path == main:
            kept[path] = steps  # Its shape is the difference.
    if not kept:
        raise NotChecked("no output of a piece lines up with the outputs of one call")
    return differs(subject, kept, full, subject.rule, resized=True)


def _joined(parts: list[Tensor], whole: Tensor, axis: int, cuts: Cuts) -> Tensor:
    if whole.shape[axis] == cuts[-1]:  # A piece may answer only for its last steps.
        parts = [
            torch.cat([whole.narrow(axis, a, max(0, b - a - part.shape[axis])), part], axis)
            for part, (a, b) in zip(parts, pairwise(cuts), strict=False)
        ]
    return torch.cat(parts, axis)


def _fault(subject: Subject, stream: Stream, cuts: Cuts, when: str) -> Fault | None:
    if not (found := _difference(subject, stream, cuts)):
        return None
    count = next(n for n in range(1, len(cuts)) if _difference(subject, stream, cuts, n))
    stop, length = cuts[count], stream.time.length

    def align(a: Tensor, e: Tensor) -> Iterator[tuple[Tensor, Tensor]]:
        """A piece ends where its steps end, in an activation that is padded or strided."""
        for ends in ([n - length + stop for n in e.shape], [n * stop // length for n in e.shape]):
            spans = zip(a.shape, e.shape, ends, strict=False)
            steps = e[tuple(slice(n) if m == n else slice(end - m, end) for m, n, end in spans)]
            if steps.shape == a.shape != e.shape:
                yield a, steps

    streams.last_piece(subject, stream, cuts[: count + 1], piece := Trace(subject.model))
    whole = subject.trace(Run(stream.time.piece(0, length)))
    module = first_divergence(
        piece, whole, relative=found.relative, precision=subject.precision, align=align
    )
    what = f"{when}, from step {cuts[count - 1]} on {found.what}"
    return Fault(what, module or subject.model, _CAUSE, found.tolerance)
