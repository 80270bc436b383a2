"""Attention sums its weights over the keys, and a table of positions gives each step its own row.

Where queries and keys are equally many, a softmax over the wrong one of them raises no error.
Weights that are normalised again, as in slot attention, are other weights and are not judged.
"""

from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from pytest_torch._checks.relations import AfterEachOperation, at_generic_point, outputs
from pytest_torch._checks.runner import sub_check
from pytest_torch._errors import Fault, NotApplicable, Passed, Result
from pytest_torch._probing.conventions import POSITION_TABLE
from pytest_torch._probing.difference import Comparison, Keep
from pytest_torch._probing.layout import Subject
from pytest_torch._probing.time_axes import SHORTEST, TimeAxis, candidate_axes, time_along
from pytest_torch._running.boundary import attempt
from pytest_torch._running.harness import Run
from pytest_torch._running.locate import owner_of, running_module
from pytest_torch._running.trace import has_own_code
from pytest_torch._values.compare import ordinary
from pytest_torch._values.tree import Leaves, flatten, is_dense, map_tensors, only_tensors, tensors

_SLACK = 0.02
"""How far from one the sum of a softmax may be in bfloat16."""
_FEWEST_KEYS = 3
"""Two axes of size two are too often alike by chance."""
SOFTMAXES = (torch.softmax, Tensor.softmax, F.softmax)
_PRODUCTS = (torch.matmul, Tensor.matmul, Tensor.__matmul__, torch.bmm, Tensor.bmm, torch.einsum)


@sub_check("inference_contract", order=160, needs=[outputs])
@at_generic_point
def attention_weights(subject: Subject) -> Result:
    """Attention weights sum to one over the keys, and not over the queries."""
    if not has_own_code(subject.model):
        return NotApplicable("the model has only torch's own layers")
    softmaxes: dict[int, tuple[Tensor, int]] = {}  # Each with its number of keys.
    sums: list[tuple[float, nn.Module | None]] = []

    def follow(function: Any, args: Any, kwargs: Any, result: Any) -> None:
        if not isinstance(result, Tensor) or not result.is_floating_point() or not is_dense(result):
            return
        if function in SOFTMAXES:
            axis = args[1] if len(args) > 1 else kwargs.get("dim")
            keys = result.shape[axis] if isinstance(axis, int) and result.ndim else 0
            if keys >= _FEWEST_KEYS and result.shape[1:].count(keys) > 1:
                softmaxes[id(result)] = result, keys
        elif known := [softmaxes[id(t)] for t in flatten(args) if id(t) in softmaxes]:
            weights, keys = known[0]
            if function in _PRODUCTS:
                del softmaxes[id(weights)]
                if (total := _worst_sum(function, args, weights, keys)) is not None:
                    sums.append((total, running_module(subject.model)))
            elif _is_rearranged(result, weights):
                softmaxes[id(result)] = result, keys

    subject.run(subject.example, partial(AfterEachOperation, follow))
    for total, module in sums:
        if abs(total - 1) > _SLACK:
            return Fault(
                f"the weights of a softmax sum to {total:.3g} along the axis that is summed away",
                module,
                "the softmax runs over the queries in place of the keys. "
                "If that is meant, skip attention_weights.",
                f"{_SLACK}, the rounding of a sum in bfloat16",
            )
    if not sums:
        return NotApplicable("no softmax over square scores is written out")
    return Passed(f"{len(sums)} products with a softmax")


def _worst_sum(product: Any, args: Any, weights: Tensor, keys: int) -> float | None:
    """The sum of weights that is furthest from one, if the product sums over as many as keys."""

    def beside_ones(keep: Tensor | None) -> Any:
        ones = map_tensors(lambda _, t: t if t is keep else torch.ones_like(t), args, "")
        return product(*ones).detach().flatten()

    terms, sums = beside_ones(None), beside_ones(weights).nan_to_num(1)
    # As a tensor, so that both counts are rounded alike: bfloat16 has no 257.
    over_keys = len(list(flatten(args))) == 2 and (terms[:1] == keys).any()
    return float(sums[(sums - 1).abs().argmax()]) if over_keys else None


def _is_rearranged(new: Tensor, old: Tensor) -> bool:
    values = (t.detach().to(new.dtype).flatten().nan_to_num().sort().values for t in (new, old))
    return new.numel() == old.numel() and torch.equal(*values)


@sub_check("inference_contract", order=170, needs=[outputs])
@at_generic_point
def position_tables(subject: Subject) -> Result:
    """A model that reads a table of positions tells one order of the steps from another."""
    model = subject.model
    tables = {
        name: tensor
        for name, tensor in [*model.named_parameters(), *model.named_buffers()]
        if POSITION_TABLE.search(name.lower())
        if tensor.is_floating_point() and not tensor.is_inference()
        if tensor.squeeze().ndim == 2 and len(tensor.squeeze()) >= SHORTEST
        if not isinstance(owner_of(model, name), nn.Linear | nn.Conv1d | nn.Conv2d)
    }
    if not tables:
        return NotApplicable("the model holds no table of positions")
    if not any((rows := _rows_read(subject, tables)).values()):
        return NotApplicable("no output depends on a table of positions")
    # With a number for each sample, such as a diffusion step, that may choose the row.
    masks = {mask.path for mask in subject.layout.masks.likeliest}
    others = [t for path, t in subject.inputs.tensors.items() if path not in masks]
    numbered = any(t.ndim < 2 and not t.is_floating_point() for t in others)
    for name, count in rows.items():
        if count == 1 and not numbered and (blind := _ignores_order(subject)):
            return Fault(
                f"every step gets the same row of {name}, and {blind}",
                owner_of(model, name),
                "an index where a slice is needed, as in table[n] for table[:n], "
                "or a slice along the wrong axis.",
            )
    return Passed(", ".join(f"{count} rows of {name}" for name, count in rows.items()))


def _rows_read(subject: Subject, tables: dict[str, Tensor]) -> dict[str, int]:
    with subject.restoring(), torch.enable_grad():
        roots = [table.requires_grad_() for table in tables.values()]
        found = tensors(subject.forward()).values()
        if not (results := [t for t in found if t.requires_grad and not t.is_complex()]):
            return {}
        cotangents = [torch.randn_like(t) * ordinary(t.detach()) for t in results]
        grads = attempt(torch.autograd.grad, results, roots, cotangents, allow_unused=True)
    reached = {name: grad for name, grad in zip(tables, grads, strict=True) if grad is not None}
    return {name: int(grad.to_dense().squeeze().any(1).sum()) for name, grad in reached.items()}


def _ignores_order(subject: Subject) -> str | None:
    base = Run(subject.layout.masks.unpadded(subject.inputs))

    def turned_back(time: TimeAxis, actual: Leaves, _: Leaves) -> Leaves:
        return {p: t.flip(time.outputs.get(p, ())) for p, t in only_tensors(actual).items()}

    for lead, axis in candidate_axes(subject):
        if (time := time_along(subject, lead, axis)).can_be_cut:
            turned = Run(base.inputs.replace({lead: base.inputs.tensors[lead].flip(axis)}))
            if not Comparison(subject, turned, base, Keep(partial(turned_back, time))).difference:
                return f"reversing axis {axis} of {lead} changes no result"
    return None
