"""Contract sub-check: a table of positions gives each step a row of its own."""

import re

import torch
from torch import Tensor, nn

from pytest_torch._checks.relations import outputs, repeatable, under_each
from pytest_torch._checks.runner import sub_check
from pytest_torch._errors import Fault, NotApplicable, Passed, Result
from pytest_torch._probing.batch_axes import BatchAxis
from pytest_torch._probing.conditions import generic
from pytest_torch._probing.masks import Masks, PaddingMask, read_masks
from pytest_torch._probing.noise import noise
from pytest_torch._probing.sequences import SHORTEST, candidate_axes, sequence_along
from pytest_torch._running.boundary import attempt
from pytest_torch._running.locate import owner_of
from pytest_torch._running.subject import Run, Subject
from pytest_torch._values.compare import Rule, compare, ordinary
from pytest_torch._values.tree import only_tensors, tensors

_TABLE = re.compile(r"(^|[._])(w?pe|pos|positions?|positional|posemb|posenc)([._]|$)")


@sub_check("inference_contract", order=170, needs=[outputs])
def position_tables(
    subject: Subject,
    *,
    padding_mask: PaddingMask = None,
    batch_axis: BatchAxis = None,
    rtol: float | None = None,
    atol: float | None = None,
) -> Result:
    """A model that reads a table of positions tells one order of the steps from another."""
    if not _tables(subject.model):
        return NotApplicable("the model holds no table of positions")
    repeatable(subject)
    rule = subject.rule("batch_invariance", rtol, atol)
    masks = read_masks(subject, batch_axis, padding_mask, rule)

    def judge(each: Subject) -> Result:
        rows = _rows_read(each)
        # With a number for each sample, such as a diffusion step, that may choose the row.
        numbered = any(
            t.ndim < 2 and not t.is_floating_point()
            for p, t in each.inputs.tensors.items()
            if p not in {m.path for m in masks.likeliest}
        )
        for name in [name for name, count in rows.items() if count == 1 and not numbered]:
            if blind := _ignores_order(each, masks, rule):
                return Fault(
                    f"every step gets the same row of {name}, and {blind}",
                    owner_of(each.model, name),
                    "an index where a slice is needed, as in table[n] for table[:n], "
                    "or a slice along the wrong axis.",
                )
        if not any(rows.values()):
            return NotApplicable("no output depends on a table of positions")
        return Passed(", ".join(f"{count} rows of {name}" for name, count in rows.items()))

    return under_each(subject, [generic(subject)], judge)


def _tables(model: nn.Module) -> dict[str, Tensor]:
    held = dict(model.named_parameters()) | dict(model.named_buffers())
    return {
        name: tensor
        for name, tensor in held.items()
        if _TABLE.search(name.lower())
        and tensor.is_floating_point()
        and not tensor.is_inference()
        and tensor.squeeze().ndim == 2
        and len(tensor.squeeze()) >= SHORTEST
        and not isinstance(owner_of(model, name), nn.Linear | nn.Conv1d | nn.Conv2d)
    }


def _rows_read(subject: Subject) -> dict[str, int]:
    tables = _tables(subject.model)
    with subject.restoring(), torch.enable_grad():
        for table in tables.values():
            table.requires_grad_()
        results = [
            t for t in tensors(subject.forward()).values() if t.requires_grad and not t.is_complex()
        ]
        if not results:
            return {}
        cotangents = [torch.randn_like(t) * ordinary(t.detach()) for t in results]
        grads = attempt(
            torch.autograd.grad, results, list(tables.values()), cotangents, allow_unused=True
        )
    found = {name: grad for name, grad in zip(tables, grads, strict=True) if grad is not None}
    return {name: int(grad.to_dense().squeeze().any(1).sum()) for name, grad in found.items()}


def _ignores_order(subject: Subject, masks: Masks, rule: Rule) -> str | None:
    base = Run(masks.unpadded(subject.inputs))
    before = only_tensors(subject.run(base))
    for lead, axis in candidate_axes(subject, masks):
        sequence = sequence_along(subject, masks, lead, axis)
        if sequence.can_be_cut:
            turned = base.inputs.replace({lead: base.inputs.tensors[lead].flip(axis)})
            after = only_tensors(subject.run(Run(turned)))
            back = {path: t.flip(sequence.outputs.get(path, ())) for path, t in after.items()}
            if not compare(back, before, rule, noise(subject, rule, base)):
                return f"reversing axis {axis} of {lead} changes no result"
    return None
