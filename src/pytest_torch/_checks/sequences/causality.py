"""Contract sub-check: in a causal model, a later step does not reach an earlier output.

Each input that the main output follows is moved by itself, so a decoder is judged and its
encoder is not. A model that is causal in one way of running it must be so in all.
"""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import cast

import torch
from torch import Tensor

from pytest_torch._checks.relations import fault_of, outputs, under_each, unresponsive
from pytest_torch._checks.runner import sub_check
from pytest_torch._checks.sequences.causal_modules import CAUSE, causal_modules
from pytest_torch._errors import Fault, NotApplicable, NotChecked, Passed, Result
from pytest_torch._probing.conditions import generic, weights_and_attention
from pytest_torch._probing.conventions import declares_causal
from pytest_torch._probing.difference import Comparison
from pytest_torch._probing.layout import Subject
from pytest_torch._probing.time_axes import TimeAxis
from pytest_torch._running.boundary import ModelError
from pytest_torch._running.harness import Run
from pytest_torch._values.inputs import Inputs, parameters_of


@dataclass(frozen=True)
class _Way:
    """One way of running the model, and what it showed."""

    subject: Subject
    masking: str
    leak: tuple[int, Comparison] | None
    is_causal: bool

    def __str__(self) -> str:
        return " and ".join(filter(None, (self.subject.label, self.masking))) or "the example"


@sub_check("inference_contract", order=140, declared_by=["causal"])
def causality(subject: Subject, *, causal: bool | None = None) -> Result:
    """In a causal model or module, a later position does not reach an earlier one."""
    if causal is False:
        return NotApplicable("causal=False")
    outputs(subject)
    whole = _whole_model(subject, declared=bool(causal) or declares_causal(subject.model))
    if isinstance(whole, Fault | Passed):
        return whole
    subject.layout.guesses.clear()
    if isinstance(causal_modules(subject), NotApplicable):
        return whole
    return under_each(weights_and_attention(subject), causal_modules)


def _whole_model(subject: Subject, *, declared: bool) -> Result:
    names, tried = subject.inputs.names(subject.model), []
    if not (timelines := subject.layout.timelines):
        reason = "no output has an entry for each step of an input"
        return NotChecked(reason) if declared else NotApplicable(reason)
    for lead in dict.fromkeys(time.lead for time in timelines):
        # Of several axes the best counts. One along which nothing is mixed excuses no leak.
        time, ways = max(
            ((time, _ways(subject, time)) for time in timelines if time.lead == lead),
            key=lambda each: (any(w.is_causal for w in each[1]), any(w.leak for w in each[1])),
        )
        clean, name = next((way for way in ways if way.is_causal), None), names[lead] or lead
        for way in ways if declared or clean else ():
            if way.leak:
                cut, leak = way.leak
                when = f"when {name} changes from step {cut} on (axis {time.axis}), before it"
                when = f"with {way}, {when}" if way.subject.label or way.masking else when
                cause = f"the model is causal with {clean}, so the two paths build different masks."
                with way.subject.applied():
                    return fault_of(leak, when, cause if clean else CAUSE)
        if clean or (declared and ways):
            tried.append(
                f"later steps of {name} on axis {time.axis}, with {'; '.join(map(str, ways))}"
            )
    if tried:
        return unresponsive(generic(subject)) or Passed(". ".join(tried))
    return NotApplicable("the model is not causal as a whole. If it should be, set causal=True")


def _ways(subject: Subject, time: TimeAxis) -> list[_Way]:
    ways: list[_Way] = []
    plain = Run(subject.layout.masks.unpadded(subject.inputs))
    for each in weights_and_attention(subject):
        for masking, base in [("", plain), *_maskings(subject, time, plain.inputs)]:
            with each.applied(), suppress(ModelError):  # The model needs its mask, for one.
                hopeful = not any(way.leak for way in ways)
                leak = (
                    None
                    if hopeful and _is_clean(each, time, base, plain)
                    else time.first_leak(each, base)
                )
                known = any(way.is_causal for way in ways)
                ways.append(
                    _Way(each, masking, leak, not leak and (known or time.remembers(each, base)))
                )
    return ways


def _is_clean(subject: Subject, time: TimeAxis, base: Run, plain: Run) -> bool:
    """Try all cuts at once. In a causal model, no masking of the last step shows before it."""
    return not any(
        Comparison(
            subject, Run(time.redraw_after(cut, base.inputs)), plain, time.up_to(cut)
        ).difference
        for cut in time.cuts_by_row(subject.expected)
    )


def _maskings(subject: Subject, time: TimeAxis, inputs: Inputs) -> Iterator[tuple[str, Run]]:
    """Kernels often take another path when something is padded, or no mask is given."""
    for mask in time.masks:
        keep = torch.ones_like(mask.form.keep)
        keep[-1, -1] = False
        yield f"padding in {mask.name}", Run(mask.with_keep(inputs, keep))
        taken = parameters_of(subject.model).get(mask.name)
        if taken and taken.default is None and not mask.form.square:
            yield f"no {mask.name}", Run(inputs.replace({mask.path: cast(Tensor, None)}))
