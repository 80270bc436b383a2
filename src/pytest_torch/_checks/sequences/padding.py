"""Contract sub-check: neither what padded positions hold, nor how many there are, matters."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import torch
from torch import Tensor

from pytest_torch._checks.relations import outputs, repeatable, under_each
from pytest_torch._checks.runner import sub_check
from pytest_torch._errors import Fault, NotApplicable, NotChecked, OptionError, Passed, Result
from pytest_torch._probing.batches import BatchAxis
from pytest_torch._probing.conditions import weights_and_attention
from pytest_torch._probing.difference import diverging
from pytest_torch._probing.masks import Mask, Masks, PaddingMask, read_masks, spread
from pytest_torch._probing.padded import Padded, Side, needs_right_padding, with_positions
from pytest_torch._probing.streams import carried_outputs
from pytest_torch._probing.time_axes import sequence_along
from pytest_torch._running.boundary import ModelError
from pytest_torch._running.harness import Run, Subject
from pytest_torch._running.locate import describe_call, first_nonfinite, summary
from pytest_torch._values.compare import Difference, Rule
from pytest_torch._values.tree import only_tensors

__tracebackhide__ = True

_SIDES: tuple[Side, ...] = ("right", "left")


@sub_check(
    "inference_contract",
    order=130,
    declared_by=["padding_mask", "padding_side"],
    choices={"padding_side": _SIDES},
)
def padding_invariance(
    subject: Subject,
    *,
    padding_mask: PaddingMask = None,
    padding_side: Side | None = None,
    batch_axis: BatchAxis = None,
    rtol: float | None = None,
    atol: float | None = None,
) -> Result:
    """Padding on either side does not reach the real positions, even if the example has none."""
    if padding_mask is False:
        return NotApplicable("padding_mask=False")
    rule = subject.rule("batch_invariance", rtol, atol)
    outputs(subject)
    masks = read_masks(subject, batch_axis, padding_mask, rule)
    if not masks.readings:
        if padding_mask:
            raise OptionError("padding_mask=True, but no input is recognisably one. Give its name.")
        if masks.unread:
            return NotChecked(
                f"{masks.unread[0]} may mark padding. "
                f"Declare padding_mask={masks.unread[0]!r}, or padding_mask=False"
            )
        return NotApplicable("no input marks padding")
    repeatable(subject)

    def judge(each: Subject) -> Result:
        tried = [_best_reading(each, masks, one, padding_side, rule) for one in masks.readings]
        return Passed("; ".join(tried))

    return under_each(subject, weights_and_attention(subject), judge)


def _best_reading(
    subject: Subject, masks: Masks, readings: list[Mask], side: Side | None, rule: Rule
) -> str:
    verdicts: list[Fault | NotChecked] = []
    for mask in readings:
        try:
            return _both_sides(subject, masks, mask, side, rule, doubtful=len(readings) > 1)
        except (Fault, NotChecked) as verdict:
            verdicts.append(verdict)
        except ModelError as error:
            verdicts.append(NotChecked(f"the model refuses a padded {mask.name}: {summary(error)}"))
    raise min(verdicts, key=lambda verdict: not isinstance(verdict, Fault))


def _both_sides(
    subject: Subject, masks: Masks, mask: Mask, stated: Side | None, rule: Rule, *, doubtful: bool
) -> str:
    sequence = sequence_along(subject, masks, mask.content, mask.time_axis)
    sequence = replace(sequence, masks=[mask, *(m for m in sequence.masks if m.path != mask.path)])
    carried, size = carried_outputs(subject, masks), len(mask.form.keep)
    judged = [
        path
        for path, tensor in only_tensors(subject.expected).items()
        if (path in masks.batch.outputs if masks.batch else tensor.shape[:1] == (size,))
        and path not in carried
    ]
    usual: Side = stated or ("right" if mask.form.keep[:, 0].all() else "left")
    padded = Padded(subject, masks, mask, sequence, subject.inputs, usual, judged, rule)
    if not padded.real:
        raise NotChecked(f"no output lines up with the positions of {mask.name}")
    if doubtful and not _leak(padded, padded.changed(~padded.keep)):
        raise NotChecked(f"no output depends on {mask.content}")
    tried = [_one_side(padded, usual=True)]
    if not stated and not mask.form.counts:
        other = replace(padded, side="left" if usual == "right" else "right")
        try:
            tried.append(_one_side(other, usual=False))
        except ModelError:
            tried.append(f"not on the {other.side}, which the model refuses")
        except Fault as fault:
            if not (why := other.side == "left" and needs_right_padding(other)):
                fault.cause += f" If the model is only for padding on the {usual}, "
                fault.cause += f"set padding_side={usual!r}."
                raise
            tried.append(f"not on the left, since {why}")
    return f"{mask.name} with lengths {padded.lengths}: {', '.join(tried)}"


def _one_side(padded: Padded, *, usual: bool) -> str:
    side, name = padded.side, padded.mask.name
    if not padded.real:
        return f"not on the {side}, where no output lines up"
    _require_finite(padded)
    shifted = padded if side == "right" else with_positions(padded)
    changed = padded.changed(padded.keep)
    if found := _leak(padded, changed):
        # A model may read its result at the end where its samples start, as BERT does.
        but_edge = padded.keep.clone()
        but_edge[:, 0 if side == "left" else -1] = True
        if not usual and not _leak(padded, padded.changed(but_edge)):
            return f"on the {side}, but for the outermost position, which the model reads"
        # The token for padding may have a vector of zeros, on which the model may rely.
        everyone = padded.rows_alone
        if padded.pad is None or not everyone or _unlike_alone(padded, everyone):
            when = f"when only positions that {name} marks as padding change, on the {side}"
            cause = "a pooling, a convolution or attention ignores the mask."
            raise _fault(padded, changed, found, when, cause)
    if shifted is None or not shifted.rows_alone:
        return f"other values on the {side}"
    if found := _unlike_alone(shifted, shifted.rows_alone):
        cause = "a mean divides by the padded length, or padded positions add a constant."
        if side == "left":
            cause = "positions count the padding, or padded positions add a constant."
        raise _fault(shifted, None, found, f"when padding is cut off the {side}", cause)
    return f"other values on the {side} and each sample alone"


def _require_finite(padded: Padded) -> None:
    for path, where in padded.real.items():
        if (padded.outputs[path].isnan() & where).any() and not padded.subject.expected[
            path
        ].isnan().any():
            subject = padded.subject
            raise Fault(
                f"with padding on the {padded.side}, {path} is NaN at real positions",
                describe_call(subject.model, first_nonfinite(subject.trace(padded.base))),
                "a softmax over a row that is all masked, whose NaN spreads to the other rows.",
            )


def _leak(padded: Padded, changed: Run) -> Difference | None:
    new, old = only_tensors(padded.subject.run(changed)), padded.outputs
    real = {
        path: new[path].where(where, old[path]) if new[path].shape == where.shape else new[path]
        for path, where in padded.real.items()
    }
    return padded.differs(real)


def _unlike_alone(padded: Padded, rows: list[int]) -> Difference | None:
    return padded.differs(padded.with_samples_alone(rows))


def _fault(padded: Padded, changed: Run | None, found: Difference, when: str, cause: str) -> Fault:
    """A sample alone shows which activations are its own, whatever their strides."""
    subject, rule, module = padded.subject, padded.rule, None
    if padded.side == "right" or changed is None:
        rows = (row for row in padded.rows_alone if _unlike_alone(padded, [row]))
        row = next(rows, padded.rows_alone[-1] if padded.rows_alone else None)
        if row is not None:
            alone, align = padded.alone(padded.lengths[row]), partial(_align_sample, padded, row)
            module = diverging(subject, alone, changed or padded.base, rule, found.relative, align)
    if changed and not module:
        align = partial(_align_real, padded.keep)
        module = diverging(subject, changed, padded.base, rule, found.relative, align)
    advice = f" If {padded.mask.name} does not mark padding, set padding_mask=False."
    return Fault(f"{when}, {found.what}", module, cause + advice, found.tolerance)


def _align_sample(
    padded: Padded, row: int, a: Tensor, e: Tensor
) -> Iterator[tuple[Tensor, Tensor]]:
    """An activation's axes are unknown, so it agrees if it does under any reading of them."""
    size = len(padded.lengths)
    if a.ndim != e.ndim or any(m > n for m, n in zip(a.shape, e.shape, strict=True)):
        return
    pairs = [
        (a.select(n, row), e.select(n, row))
        for n in (0, 1)
        if a.shape[n : n + 1] == (size,) == e.shape[n : n + 1]
    ]
    if not pairs and a.ndim and len(a) % size == len(e) % size == 0 and len(a):
        pairs = [(a.unflatten(0, (size, -1))[row], e.unflatten(0, (size, -1))[row])]
    for part, whole in pairs:
        ends = zip(part.shape, whole.shape, strict=True)
        left = padded.side == "left"
        yield part, whole[tuple(slice(n - m, n) if left else slice(m) for m, n in ends)]


def _align_real(keep: Tensor, a: Tensor, e: Tensor) -> Iterator[tuple[Tensor, Tensor]]:
    size, length = keep.shape
    if a.shape != e.shape:
        return
    if e.ndim and len(e) == size * length:
        yield a.where(keep.reshape(-1, *[1] * (e.ndim - 1)), e), e
    for axis in [axis for axis in range(min(2, e.ndim)) if e.shape[axis] == size]:
        real = torch.ones_like(e, dtype=torch.bool)
        for time in [time for time, n in enumerate(e.shape) if n == length and time != axis]:
            real = real & spread(keep, e, axis, time)
        yield a.where(real, e), e
