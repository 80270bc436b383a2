"""Contract sub-check: in a causal model, a later step does not reach an earlier output.

Each input that the main output follows is moved by itself, so a decoder is judged and its
encoder is not. A model that is causal in one way of running it must be so in all.
"""

import inspect
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import cast

import torch
from torch import Tensor

from pytest_torch._checks.relations import deafness, outputs, repeatable, under_each
from pytest_torch._checks.runner import sub_check
from pytest_torch._checks.sequences.causal_modules import (
    CAUSE,
    align_past,
    causal_modules,
    declares,
)
from pytest_torch._errors import Fault, NotApplicable, NotChecked, Passed, Result
from pytest_torch._probing.batches import BatchAxis
from pytest_torch._probing.conditions import Condition, awake, entered, weights_and_attention
from pytest_torch._probing.difference import diverging
from pytest_torch._probing.masks import Masks, PaddingMask, read_masks
from pytest_torch._probing.streams import flow
from pytest_torch._probing.time_axes import Flow, Sequence, timelines
from pytest_torch._running.boundary import ModelError
from pytest_torch._running.harness import Run, Subject
from pytest_torch._values.compare import Rule
from pytest_torch._values.inputs import Inputs

__tracebackhide__ = True


@dataclass(frozen=True)
class _Seen:
    condition: Condition
    masking: str
    inputs: Inputs
    flow: Flow

    @property
    def words(self) -> str:
        return " and ".join(filter(None, (self.condition.label, self.masking))) or "the example"


@sub_check("inference_contract", order=140, declared_by=["causal"])
def causality(
    subject: Subject,
    *,
    causal: bool | None = None,
    padding_mask: PaddingMask = None,
    batch_axis: BatchAxis = None,
    rtol: float | None = None,
    atol: float | None = None,
) -> Result:
    """In a causal model or module, a later position does not reach an earlier one."""
    if causal is False:
        return NotApplicable("causal=False")
    outputs(subject)
    rule = subject.rule("batch_invariance", rtol, atol)
    masks = read_masks(subject, batch_axis, padding_mask, rule)
    declared = bool(causal) or declares(subject.model)
    if declared or timelines(subject, masks) or any(map(declares, subject.model.modules())):
        repeatable(subject)
    whole = _whole_model(subject, masks, rule, declared=declared)
    if isinstance(whole, Fault | Passed):
        return whole

    def judge(each: Subject) -> Result:
        return causal_modules(each, masks.unpadded(each.inputs), rule)

    parts = judge(subject)
    if not isinstance(parts, NotApplicable):
        parts = under_each(subject, weights_and_attention(subject), judge)
    return whole if isinstance(parts, NotApplicable) else parts


def _leads(subject: Subject, masks: Masks) -> dict[str, list[Sequence]]:
    found: dict[str, list[Sequence]] = {}
    for sequence in timelines(subject, masks):
        found.setdefault(sequence.lead, []).append(sequence)
    return found


def _whole_model(subject: Subject, masks: Masks, rule: Rule, *, declared: bool) -> Result:
    names, tried = subject.inputs.names(subject.model), []
    if not (leads := _leads(subject, masks)):
        reason = "no output has an entry for each step of an input"
        return NotChecked(reason) if declared else NotApplicable(reason)
    for lead, sequences in leads.items():
        # Of several axes that could be time, the best one counts.
        views = [(each, list(_look(subject, masks, each, rule))) for each in sequences]
        sequence, seen = max(views, key=lambda view: _merit(view[1]))
        leaking = next((each for each in seen if each.flow.leak), None)
        clean = next((s for s in seen if s.flow.forwards), None)
        if leaking and (declared or clean):
            return _fault(subject, sequence, names[lead] or lead, leaking, clean, rule)
        if clean or (declared and seen):
            ways = "; ".join(each.words for each in seen)
            tried.append(
                f"later steps of {names[lead] or lead} on axis {sequence.axis}, with {ways}"
            )
    if tried:
        return deafness(awake(subject) or subject) or Passed(". ".join(tried))
    return NotApplicable("the model is not causal as a whole. If it should be, set causal=True")


def _merit(seen: list[_Seen]) -> tuple[bool, bool]:
    """An axis along which nothing is mixed does not excuse a leak along another."""
    return any(each.flow.forwards for each in seen), any(each.flow.leak for each in seen)


def _look(subject: Subject, masks: Masks, sequence: Sequence, rule: Rule) -> Iterator[_Seen]:
    for condition in weights_and_attention(subject):
        with entered(condition, subject) as each:
            seen = []
            for masking, inputs in _maskings(each, masks, sequence):
                try:
                    found = flow(each, masks, sequence, inputs, rule)
                except ModelError:
                    continue  # The model needs its mask, for one.
                seen.append(_Seen(condition, masking, inputs, found))
        yield from seen


def _maskings(subject: Subject, masks: Masks, sequence: Sequence) -> Iterator[tuple[str, Inputs]]:
    """Kernels often take another path when nothing is padded, or no mask is given."""
    inputs = masks.unpadded(subject.inputs)
    yield "", inputs
    for mask in sequence.masks:
        keep = torch.ones_like(mask.form.keep)
        keep[-1, -1] = False
        yield f"padding in {mask.name}", mask.with_keep(inputs, keep)
        forward = subject.model.forward
        taken = inspect.signature(forward).parameters if inspect.ismethod(forward) else {}
        if mask.name in taken and taken[mask.name].default is None and not mask.form.square:
            yield f"no {mask.name}", inputs.replace({mask.path: cast(Tensor, None)})


def _fault(
    subject: Subject, sequence: Sequence, name: str, seen: _Seen, clean: _Seen | None, rule: Rule
) -> Fault:
    leak = seen.flow.leak
    assert leak is not None
    with entered(seen.condition, subject) as each:
        runs = Run(leak.changed), Run(seen.inputs)
        align = partial(align_past, sequence.length, leak.cut)
        module = diverging(each, *runs, rule, leak.difference.relative, align)
    what = f"when {name} changes from step {leak.cut} on (axis {sequence.axis}), the earlier "
    what = f"with {seen.words}, {what}" if seen.condition.label or seen.masking else what
    cause = CAUSE
    if clean:
        cause = f"the model is causal with {clean.words}, so the two paths build different masks."
    return Fault(what + leak.difference.what, module, cause, leak.difference.tolerance)
