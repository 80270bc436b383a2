"""A sequence that is fed in pieces, joined by a cache or a state, gives the result of one call."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import partial
from itertools import accumulate, pairwise

from torch import Tensor

from pytest_torch._checks.relations import outputs, under_each
from pytest_torch._checks.runner import check, sub_check
from pytest_torch._errors import Fault, NotApplicable, NotChecked, OptionError, Passed, Result
from pytest_torch._probing.conditions import weights_and_attention
from pytest_torch._probing.conventions import STATE
from pytest_torch._probing.difference import differs
from pytest_torch._probing.layout import Subject
from pytest_torch._probing.masks import spread
from pytest_torch._probing.streams import (
    Step,
    Stream,
    axes_to_feed,
    fed,
    joined,
    last_piece,
    refused_state,
    state_outputs,
)
from pytest_torch._probing.time_axes import main_output
from pytest_torch._running.boundary import ModelError
from pytest_torch._running.harness import Run
from pytest_torch._running.locate import crash, first_divergence
from pytest_torch._running.trace import Trace
from pytest_torch._values.compare import Difference
from pytest_torch._values.tree import only_tensors, same_values

MOST_SINGLE_STEPS = 12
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
    if not (streams := streams_of(subject, step)):
        if step:
            return NotChecked("the model takes no input that is shorter than the example")
        if name := subject.options.layout.get("state") or refused_state(subject):
            return NotChecked(f"the model takes none of its outputs back as {name}. Give {_HOOK}")
        return NotApplicable("the model takes none of its outputs back as state")
    declared = bool(causal or step or pieces or subject.options.layout.get("state"))
    return under_each(weights_and_attention(subject), partial(_best, streams, pieces, declared))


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
        return [Stream(time, "the step hook", hook=step) for time in axes_to_feed(subject)]
    return subject.layout.streams


def _plans(length: int, pieces: Sequence[int] | None) -> dict[str, tuple[int, ...]]:
    if pieces is not None:
        if len(pieces) < 2 or min(pieces) < 1 or sum(pieces) != length:
            raise OptionError(
                f"pieces={pieces!r} does not cut the example's {length} steps. "
                "Give two or more lengths with that sum."
            )
        return {f"pieces of {list(pieces)} steps": (0, *accumulate(pieces))}
    first = max(length // 3, min(3, length - 2), length - MOST_SINGLE_STEPS)
    thirds = sorted({0, max(1, length // 4), length // 2 + 1, length})
    sizes = [stop - start for start, stop in pairwise(thirds)]
    return {
        f"{first} steps and then one at a time": (0, *range(first, length + 1)),
        f"pieces of {sizes} steps": tuple(thirds),
    }


def _best(
    streams: list[Stream], pieces: Sequence[int] | None, declared: bool, subject: Subject
) -> Result:
    verdicts: list[tuple[int, Fault]] = []
    for stream in streams:
        # A state that keeps every step has no window to wrap, so one mixed plan shows any fault.
        state = state_outputs(subject)
        if state and state <= stream.time.outputs.keys() and not pieces and not stream.hook:
            with suppress(ModelError):
                if not _difference(subject, stream, cuts := stream.mixed_cuts):
                    return Passed(
                        f"{stream.name}, as pieces of {[b - a for a, b in pairwise(cuts)]} steps"
                    )
        agreed: list[str] = []
        refused: list[str] = []
        for words, cuts in _plans(stream.time.length, pieces).items():
            when = f"fed through {stream.name} as {words}"
            try:
                if found := _difference(subject, stream, cuts):
                    verdicts.append((-len(agreed), _fault(subject, stream, cuts, found, when)))
                    break
                agreed.append(words)
            except ModelError as error:
                # A model may say that it takes only single steps, or only whole frames.
                refused.append(words)
                if pieces or len(refused) > 1:
                    fault = crash(subject.model, error, f"{when}, the model", _CAUSE)
                    verdicts.append((-len(agreed), fault))
                    break
        else:
            tail = "".join(f"; it refuses {words}" for words in refused)
            return Passed(f"{stream.name}, as {' and as '.join(agreed)}{tail}")
    agreed_plans, nearest = min(verdicts, key=lambda verdict: verdict[0])
    return nearest if declared or agreed_plans else _doubt(subject, streams[0]) or nearest


def _doubt(subject: Subject, stream: Stream) -> NotChecked | None:
    """Why a model that nobody declared to be causal may rightly differ in pieces."""
    time, main, state = stream.time, main_output(subject.expected), state_outputs(subject)
    if not STATE.search(stream.name) or main not in time.outputs:
        return NotChecked(
            f"{stream.name} may be state, and pieces that are joined by it differ from one call. "
            "Declare causal=True or causal=False"
        )
    base = Run(time.unpadded(subject.inputs, time.length))
    last = Run(time.redraw_after(time.length - 1, base.inputs))
    if same_values(*(subject.outputs(run)[str(main)] for run in (base, last))):
        return NotChecked(
            f"the model shifts {time.lead} itself, as it does labels, so a piece of it "
            "lacks a step. Give it the decoder's own inputs"
        )
    if state & time.outputs.keys() or not time.first_leak(subject, base):
        return None
    return NotApplicable("the model looks ahead, so its state cannot join pieces")


def _difference(
    subject: Subject, stream: Stream, cuts: tuple[int, ...], count: int | None = None
) -> Difference | None:
    """How the pieces, or the first `count` of them, differ from one call."""
    time, pieces = stream.time, fed(subject, stream, cuts)[:count]
    full = Run(time.piece(0, time.length))
    whole = only_tensors(subject.outputs(full))
    whole = {path: tensor for path, tensor in whole.items() if path not in state_outputs(subject)}
    main = main_output(whole)
    if main and not whole.keys() & pieces[0].keys():  # A hook may return only the main output.
        pieces = [{main: piece[own]} if (own := main_output(piece)) else {} for piece in pieces]
    kept = {}
    for path, tensor in whole.items():
        parts = [each[path] for each in pieces if path in each and each[path].ndim == tensor.ndim]
        axes = {a for part in parts for a, n in enumerate(part.shape) if n != tensor.shape[a]}
        if len(parts) < len(pieces) or len(axes) > 1 or (not axes and path != main):
            continue
        kept[path] = streamed = joined(parts, tensor, axis := min(axes, default=0), cuts)
        if streamed.shape != tensor.shape and path != main:
            del kept[path]
        elif axes and time.batch and (rows := time.batch.outputs.get(path)) is not None:
            for keep in [mask.form.keep for mask in time.masks if streamed.shape == tensor.shape]:
                if (tensor.shape[rows], tensor.shape[axis]) == keep.shape:
                    kept[path] = kept[path].where(spread(keep, tensor, rows, axis), tensor)
    if not kept:
        raise NotChecked("no output of a piece lines up with the outputs of one call")
    return differs(subject, kept, full, subject.rule, resized=True)


def _fault(
    subject: Subject, stream: Stream, cuts: tuple[int, ...], found: Difference, when: str
) -> Fault:
    count = next(n for n in range(1, len(cuts)) if _difference(subject, stream, cuts, n))
    last_piece(subject, stream, cuts[: count + 1], trace := Trace(subject.model))
    module = first_divergence(
        trace,
        subject.trace(Run(stream.time.piece(0, stream.time.length))),
        relative=found.relative,
        precision=subject.precision,
        align=partial(_align_piece, cuts[count], stream.time.length),
    )
    what = f"{when}, from step {cuts[count - 1]} on {found.what}"
    return Fault(what, module or subject.model, _CAUSE, found.tolerance)


def _align_piece(stop: int, length: int, a: Tensor, e: Tensor) -> Iterator[tuple[Tensor, Tensor]]:
    """A piece ends where its steps end, in an activation that is padded or one that is strided."""
    if a.ndim != e.ndim or a.shape == e.shape:
        return
    sizes = list(zip(a.shape, e.shape, strict=True))
    for ends in ([n - length + stop for n in e.shape], [n * stop // length for n in e.shape]):
        if all(m == n or m <= end for (m, n), end in zip(sizes, ends, strict=True)):
            spans = zip(sizes, ends, strict=True)
            yield (
                a,
                e[tuple(slice(None) if m == n else slice(end - m, end) for (m, n), end in spans)],
            )
