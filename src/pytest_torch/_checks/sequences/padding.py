"""Contract sub-check: neither what padded positions hold, nor how many there are, matters."""

from contextlib import suppress
from dataclasses import replace

from pytest_torch._checks.relations import fault_of, outputs, under_each
from pytest_torch._checks.runner import sub_check
from pytest_torch._errors import Fault, NotApplicable, NotChecked, OptionError, Passed, Result
from pytest_torch._probing.conditions import weights_and_attention
from pytest_torch._probing.layout import Subject
from pytest_torch._probing.masks import Mask
from pytest_torch._probing.padded import (
    SIDES,
    Padded,
    Side,
    needs_right_padding,
    padded_by,
    positions_follow_padding,
)
from pytest_torch._running.boundary import ModelError
from pytest_torch._running.locate import first_nonfinite, summary


@sub_check(
    "inference_contract",
    order=130,
    declared_by=["padding_mask", "padding_side"],
    choices={"padding_side": SIDES},
)
def padding_invariance(subject: Subject, *, padding_side: Side | None = None) -> Result:
    """Padding on either side does not reach the real positions, even if the example has none."""
    if (stated := subject.options.layout.get("padding_mask")) is False:
        return NotApplicable("padding_mask=False")
    outputs(subject)
    if not (masks := subject.layout.masks).readings:
        if stated:
            raise OptionError("padding_mask=True, but no input is recognisably one. Give its name.")
        for name in masks.unread:
            advice = f"Declare padding_mask={name!r}, or padding_mask=False"
            return NotChecked(f"{name} may mark padding. {advice}")
        return NotApplicable("no input marks padding")

    def judge(each: Subject) -> Result:
        return Passed("; ".join(_best_reading(each, one, padding_side) for one in masks.readings))

    return under_each(weights_and_attention(subject), judge)


def _best_reading(subject: Subject, readings: list[Mask], side: Side | None) -> str:
    verdicts: list[Fault | NotChecked] = []
    for mask in readings:
        try:
            return _both_sides(subject, mask, side, doubtful=len(readings) > 1)
        except (Fault, NotChecked) as verdict:
            verdicts.append(verdict)
        except ModelError as error:
            verdicts.append(NotChecked(f"the model refuses a padded {mask.name}: {summary(error)}"))
    raise min(verdicts, key=lambda verdict: not isinstance(verdict, Fault))


def _both_sides(subject: Subject, mask: Mask, stated: Side | None, *, doubtful: bool) -> str:
    usual: Side = stated or ("right" if mask.form.keep[:, 0].all() else "left")
    padded = padded_by(subject, mask, usual)
    if not padded.real:
        raise NotChecked(f"no output lines up with the positions of {mask.name}")
    if doubtful and not padded.leak(padded.changed(~padded.keep)).difference:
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
    side = padded.side
    told = padded if side == "right" else padded.with_positions()
    # Other values in the padding, against no padding at all, would show either fault.
    with suppress(ModelError, NotChecked):
        if padded.is_told_by_samples_alone() and not padded.unlike_alone(told.scrambled):
            return f"other values on the {side} and each sample alone"
    if not padded.real:
        return f"not on the {side}, where no output lines up"
    _require_finite(padded)
    advice = f" If {padded.mask.name} does not mark padding, set padding_mask=False."
    if (leak := padded.leak(padded.scrambled)).difference:
        # A model may read its result at the end where its samples start, as BERT does.
        but_edge = padded.keep.clone()
        but_edge[:, 0 if side == "left" else -1] = True
        if not usual and not padded.leak(padded.changed(but_edge)).difference:
            return f"on the {side}, but for the outermost position, which the model reads"
        # The token for padding may have a vector of zeros, on which the model may rely.
        if padded.pad is None or not padded.alone or padded.unlike_alone(padded.base):
            when = f"when only positions that {padded.mask.name} marks as padding change"
            cause = "a pooling, a convolution or attention ignores the mask."
            fault = fault_of(leak, f"{when}, on the {side}", cause + advice)
            # A sample alone shows which activations are its own, whatever their strides.
            with suppress(NotChecked):
                alone = side == "right" and padded.unlike_alone(padded.scrambled)
                fault.module = (alone and alone.module()) or fault.module
            raise fault
    with suppress(ModelError, NotChecked):
        if told.alone and (side == "right" or positions_follow_padding(padded, told)):
            if alone := told.unlike_alone(told.base):
                cause = (
                    "a mean divides by the padded length"
                    if side == "right"
                    else "positions count the padding"
                )
                cause += f", or padded positions add a constant.{advice}"
                raise fault_of(alone, f"when padding is cut off the {side}", cause)
            return f"other values on the {side} and each sample alone"
    return f"other values on the {side}"


def _require_finite(padded: Padded) -> None:
    subject = padded.subject
    for path, where in padded.real.items():
        nans = subject.outputs(padded.base)[path].isnan()
        if (nans & where).any() and not subject.expected[path].isnan().any():
            raise Fault(
                f"with padding on the {padded.side}, {path} is NaN at real positions",
                first_nonfinite(subject.trace(padded.base)),
                "a softmax over a row that is all masked, whose NaN spreads to the other rows.",
            )
