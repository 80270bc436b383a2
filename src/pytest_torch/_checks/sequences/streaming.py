"""A sequence that is fed in pieces, joined by a cache or a state, gives the result of one call."""

from collections.abc import Iterator
from collections.abc import Sequence as Ordered
from functools import partial
from itertools import accumulate, pairwise

import torch
from torch import Tensor

from pytest_torch._checks.relations import outputs, repeatable, under_each
from pytest_torch._checks.runner import check, sub_check
from pytest_torch._errors import Fault, NotApplicable, NotChecked, OptionError, Passed, Result
from pytest_torch._probing.batches import BatchAxis
from pytest_torch._probing.conditions import weights_and_attention
from pytest_torch._probing.masks import Masks, PaddingMask, read_masks, spread
from pytest_torch._probing.noise import noise
from pytest_torch._probing.streams import (
    HookStream,
    OwnStream,
    Step,
    Stream,
    carried_outputs,
    feed,
    flow,
    own_streams,
    refused_state,
    sequences_to_feed,
)
from pytest_torch._probing.time_axes import Sequence, main_output, with_changed_steps
from pytest_torch._running.boundary import ModelError
from pytest_torch._running.harness import Run, Subject
from pytest_torch._running.locate import crash, first_divergence
from pytest_torch._running.trace import Trace
from pytest_torch._values.compare import Difference, Rule, compare
from pytest_torch._values.inputs import Inputs
from pytest_torch._values.tree import Tensors, only_tensors, same_values

__tracebackhide__ = True

MOST_SINGLE_STEPS = 12
"""Enough to fill and wrap a tiny model's window, without a call for each step of a long input."""
_HOOK = "a method step(self, model, inputs, state) that returns (output, state)"
_CAUSE = (
    "positions that restart with each piece, a mask that ignores the cache, or a state that "
    f"keeps the wrong steps. If pieces must be fed in another way, give {_HOOK}."
)


@sub_check("inference_contract", order=145, declared_by=["step", "pieces"])
def streaming(
    subject: Subject,
    *,
    step: Step | None = None,
    pieces: Ordered[int] | None = None,
    causal: bool | None = None,
    padding_mask: PaddingMask = None,
    batch_axis: BatchAxis = None,
    rtol: float | None = None,
    atol: float | None = None,
) -> Result:
    """Decoding in pieces with a cache or a state equals one full call."""
    if causal is False and not step:
        return NotApplicable("causal=False")
    outputs(subject)
    rule = subject.rule("batch_invariance", rtol, atol)
    masks = read_masks(subject, batch_axis, padding_mask, rule)
    streams: Ordered[Stream]
    if step:
        streams = [HookStream(each, step) for each in sequences_to_feed(subject, masks)]
        if not streams:
            return NotChecked("the model takes no input that is shorter than the example")
    elif not (streams := own_streams(subject, masks)):
        if name := refused_state(subject, masks):
            return NotChecked(f"the model takes none of its outputs back as {name}. Give {_HOOK}")
        return NotApplicable("the model takes none of its outputs back as state")
    repeatable(subject)
    judge = partial(_best_stream, masks, streams, pieces, bool(causal or step or pieces), rule)
    return under_each(subject, weights_and_attention(subject), judge)


@check("streaming_equivalence", group="streaming", order=170)
def streaming_equivalence(
    subject: Subject,
    *,
    step: Step | None = None,
    pieces: Ordered[int] | None = None,
    padding_mask: PaddingMask = None,
    batch_axis: BatchAxis = None,
    rtol: float | None = None,
    atol: float | None = None,
) -> Result:
    """The model can be fed in pieces, and then gives the result of one full call."""
    result = streaming(
        subject,
        step=step,
        pieces=pieces,
        causal=True,
        padding_mask=padding_mask,
        batch_axis=batch_axis,
        rtol=rtol,
        atol=atol,
    )
    if isinstance(result, NotChecked):
        return Fault(f"not checked: {result}", subject.model, f"the model needs {_HOOK}.")
    return result


def _plans(length: int, pieces: Ordered[int] | None) -> dict[str, tuple[int, ...]]:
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


def _best_stream(
    masks: Masks,
    streams: Ordered[Stream],
    pieces: Ordered[int] | None,
    declared: bool,
    rule: Rule,
    subject: Subject,
) -> Result:
    verdicts: list[tuple[int, Fault]] = []
    for stream in streams:
        agreed: list[str] = []
        refused: list[str] = []
        try:
            for words, cuts in _plans(stream.sequence.length, pieces).items():
                when = f"fed through {stream.name} as {words}"
                try:
                    _judge(subject, masks, stream, cuts, rule, when)
                    agreed.append(words)
                except ModelError as error:
                    # A model may say that it takes only single steps, or only whole frames.
                    refused.append(words)
                    if pieces or len(refused) > 1:
                        raise crash(subject.model, error, f"{when}, the model", _CAUSE) from error
        except Fault as fault:
            verdicts.append((-len(agreed), fault))
        else:
            tail = "".join(f"; it refuses {words}" for words in refused)
            return Passed(f"{stream.name}, as {' and as '.join(agreed)}{tail}")
    agreed_plans, nearest = min(verdicts, key=lambda verdict: verdict[0])
    if declared or agreed_plans:
        return nearest
    return _doubt(subject, masks, streams[0], rule) or nearest


def _doubt(subject: Subject, masks: Masks, stream: Stream, rule: Rule) -> NotChecked | None:
    """Why a model that nobody declared to be causal may rightly differ in pieces."""
    sequence, main = stream.sequence, main_output(subject.expected)
    if isinstance(stream, OwnStream) and stream.named_as_state and main in sequence.outputs:
        grows = carried_outputs(subject, masks) & sequence.outputs.keys()
        inputs = sequence.unpadded(subject.inputs, sequence.length)
        if not _hears_last_step(subject, sequence, inputs, str(main)):
            return NotChecked(
                f"the model shifts {sequence.lead} itself, as it does labels, so a piece of it "
                "lacks a step. Give it the decoder's own inputs"
            )
        if grows or not flow(subject, masks, sequence, inputs, rule).leak:
            return None
        return NotApplicable("the model looks ahead, so its state cannot join pieces")
    return NotChecked(
        f"{stream.name} may be state, and pieces that are joined by it differ from one call. "
        "Declare causal=True or causal=False"
    )


def _hears_last_step(subject: Subject, sequence: Sequence, inputs: Inputs, main: str) -> bool:
    lead, length = inputs.tensors[sequence.lead], sequence.length
    changed = with_changed_steps(lead, sequence.axis, length - 1, length)
    runs = Run(inputs), Run(inputs.replace({sequence.lead: changed}))
    return not same_values(*(subject.run(run)[main] for run in runs))


def _judge(
    subject: Subject, masks: Masks, stream: Stream, cuts: tuple[int, ...], rule: Rule, when: str
) -> None:
    sequence = stream.sequence
    full = Run(sequence.piece(subject.inputs, 0, sequence.length))
    whole = only_tensors(subject.run(full))
    carried = carried_outputs(subject, masks)
    whole = {path: tensor for path, tensor in whole.items() if path not in carried}
    fed = feed(subject, stream, cuts)
    if not whole.keys() & fed[0].keys():  # A hook may return only the main output.
        main = main_output(whole)
        fed = [
            {main: piece[str(main_output(piece))]} if main and main_output(piece) else {}
            for piece in fed
        ]
    joined = [_joined(whole, masks, stream, cuts, fed[: n + 1]) for n in range(len(fed))]
    if not joined[-1]:
        raise NotChecked("no output of a piece lines up with the outputs of one call")
    samples = noise(subject, rule, full)

    def differs(actual: Tensors) -> Difference | None:
        return compare(actual, {path: whole[path] for path in actual}, rule, samples)

    if found := differs(joined[-1]):
        first = next(n for n, actual in enumerate(joined) if differs(actual))
        traces: list[Trace] = []
        feed(subject, stream, cuts[: first + 2], traces)
        align = partial(_align_piece, cuts[first + 1], sequence.length)
        call = first_divergence(
            traces[-1],
            subject.trace(full),
            relative=found.relative,
            precision=rule.precision,
            align=align,
        )
        what = f"{when}, from step {cuts[first]} on {found.what}"
        raise Fault(what, call.module if call else subject.model, _CAUSE, found.tolerance)


def _joined(
    whole: Tensors, masks: Masks, stream: Stream, cuts: tuple[int, ...], fed: list[Tensors]
) -> Tensors:
    """The outputs of one call, with the first pieces written over them."""
    found = {}
    for path, tensor in whole.items():
        parts = [piece[path] for piece in fed if path in piece and piece[path].ndim == tensor.ndim]
        axes = {a for part in parts for a, n in enumerate(part.shape) if n != tensor.shape[a]}
        if len(parts) < len(fed) or len(axes) > 1:
            continue
        if not axes:
            if path == main_output(whole):  # A result for the last step only.
                found[path] = parts[-1] if len(fed) > 1 else tensor
            continue
        axis = axes.pop()
        if tensor.shape[axis] == cuts[-1]:  # A piece may answer only for its last steps.
            spans = zip(parts, pairwise(cuts), strict=False)
            parts = [
                torch.cat([tensor.narrow(axis, a, max(0, b - a - part.shape[axis])), part], axis)
                for part, (a, b) in spans
            ]
        steps = torch.cat(parts, axis)
        if (rest := tensor.shape[axis] - steps.shape[axis]) < 0:
            if path == main_output(whole):
                found[path] = steps  # More steps came out than went in, which the shapes will say.
            continue
        found[path] = torch.cat([steps, tensor.narrow(axis, steps.shape[axis], rest)], axis)
        batch_axis = masks.batch.outputs.get(path) if masks.batch else None
        for keep in [mask.form.keep for mask in stream.sequence.masks]:
            if (
                batch_axis is not None
                and (tensor.shape[batch_axis], tensor.shape[axis]) == keep.shape
            ):
                found[path] = found[path].where(spread(keep, tensor, batch_axis, axis), tensor)
    return found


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
