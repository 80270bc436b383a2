"""Attention sums its weights over the keys, and a table of positions gives each step its own row.

Where queries and keys are equally many, a softmax over the wrong one of them raises no error.
Weights that are normalised again, as in slot attention, are other weights and are not judged.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch.overrides import TorchFunctionMode

from pytest_torch._checks.relations import outputs, under_each
from pytest_torch._checks.runner import sub_check
from pytest_torch._errors import Fault, NotApplicable, Passed, Result
from pytest_torch._probing.conditions import generic
from pytest_torch._probing.conventions import POSITION_TABLE
from pytest_torch._probing.difference import Comparison, Keep
from pytest_torch._probing.layout import Subject
from pytest_torch._probing.time_axes import SHORTEST, TimeAxis, candidate_axes, time_along
from pytest_torch._running.boundary import attempt, relay
from pytest_torch._running.harness import Run
from pytest_torch._running.locate import owner_of
from pytest_torch._running.trace import BareTrace, Call, has_own_code
from pytest_torch._values.compare import ordinary
from pytest_torch._values.tree import Leaves, flatten, is_dense, map_tensors, only_tensors, tensors

SLACK = 0.02
"""How far from one the sum of a softmax may be in bfloat16."""
FEWEST_KEYS = 3
"""Two axes of size two are too often alike by chance."""
SOFTMAXES = (torch.softmax, Tensor.softmax, F.softmax)
_PRODUCTS = (torch.matmul, Tensor.matmul, Tensor.__matmul__, torch.bmm, Tensor.bmm, torch.einsum)


@dataclass(frozen=True)
class _Weights:
    tensor: Tensor
    keys: int


class _Watch(TorchFunctionMode):
    def __init__(self, trace: BareTrace) -> None:
        super().__init__()
        self._trace = trace
        self._weights: dict[int, _Weights] = {}
        self.sums: list[tuple[Call, float]] = []
        """For each product, the sum of weights that is furthest from one."""

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        result = relay(func, *args, **(kwargs or {}))
        if not isinstance(result, Tensor) or not result.is_floating_point() or not is_dense(result):
            return result
        if func in SOFTMAXES:
            axis = args[1] if len(args) > 1 else (kwargs or {}).get("dim")
            keys = result.shape[axis] if isinstance(axis, int) and result.ndim else 0
            if keys >= FEWEST_KEYS and list(result.shape[1:]).count(keys) > 1:
                self._weights[id(result)] = _Weights(result, keys)
        elif known := next(
            (self._weights[id(t)] for t in flatten(args) if id(t) in self._weights), None
        ):
            if func in _PRODUCTS:
                self._judge(func, args, known)
                del self._weights[id(known.tensor)]
            elif _rearranged(result, known.tensor):
                self._weights[id(result)] = _Weights(result, known.keys)
        return result

    def _judge(self, product: Callable[..., Tensor], args: Any, weights: _Weights) -> None:
        def beside_ones(keep: Tensor | None) -> Tensor:
            ones = map_tensors(lambda _, t: t if t is keep else torch.ones_like(t), args, "")
            return product(*ones).detach().flatten()

        terms, sums = beside_ones(None), beside_ones(weights.tensor).nan_to_num(1)
        if len(list(flatten(args))) == 2 and len(terms) and terms[0] == weights.keys:
            self.sums.append((self._trace.open[-1], float(sums[(sums - 1).abs().argmax()])))


def _rearranged(new: Tensor, old: Tensor) -> bool:
    if new.numel() != old.numel():
        return False
    a, b = (t.detach().to(new.dtype).flatten().nan_to_num().sort().values for t in (new, old))
    return torch.equal(a, b)


@sub_check("inference_contract", order=160, needs=[outputs])
def attention_weights(subject: Subject) -> Result:
    """Attention weights sum to one over the keys, and not over the queries."""
    if not has_own_code(subject.model):
        return NotApplicable("the model has only torch's own layers")
    return under_each([generic(subject)], _sums_to_one)


def _sums_to_one(subject: Subject) -> Result:
    trace = BareTrace(subject.model)
    watch = _Watch(trace)
    subject.run(subject.example, trace.recording, lambda: watch)
    for call, total in watch.sums:
        if abs(total - 1) > SLACK:
            return Fault(
                f"the weights of a softmax sum to {total:.3g} along the axis that is summed away",
                call.module,
                "the softmax runs over the queries in place of the keys. "
                "If that is meant, skip attention_weights.",
                f"{SLACK}, the rounding of a sum in bfloat16",
            )
    if not watch.sums:
        return NotApplicable("no softmax over square scores is written out")
    return Passed(f"{len(watch.sums)} products with a softmax")


@sub_check("inference_contract", order=170, needs=[outputs])
def position_tables(subject: Subject) -> Result:
    """A model that reads a table of positions tells one order of the steps from another."""
    if not _tables(subject.model):
        return NotApplicable("the model holds no table of positions")
    return under_each([generic(subject)], _reads_rows)


def _reads_rows(subject: Subject) -> Result:
    rows, masks = _rows_read(subject), {mask.path for mask in subject.layout.masks.likeliest}
    # With a number for each sample, such as a diffusion step, that may choose the row.
    others = [t for path, t in subject.inputs.tensors.items() if path not in masks]
    numbered = any(t.ndim < 2 and not t.is_floating_point() for t in others)
    for name in [name for name, count in rows.items() if count == 1 and not numbered]:
        if blind := _ignores_order(subject):
            return Fault(
                f"every step gets the same row of {name}, and {blind}",
                owner_of(subject.model, name),
                "an index where a slice is needed, as in table[n] for table[:n], "
                "or a slice along the wrong axis.",
            )
    if not any(rows.values()):
        return NotApplicable("no output depends on a table of positions")
    return Passed(", ".join(f"{count} rows of {name}" for name, count in rows.items()))


def _tables(model: nn.Module) -> dict[str, Tensor]:
    held = dict(model.named_parameters()) | dict(model.named_buffers())
    return {
        name: tensor
        for name, tensor in held.items()
        if POSITION_TABLE.search(name.lower())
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


def _ignores_order(subject: Subject) -> str | None:
    base = Run(subject.layout.masks.unpadded(subject.inputs))

    def turned_back(time: TimeAxis, actual: Leaves, _: Leaves) -> Leaves:
        return {
            path: t.flip(time.outputs.get(path, ())) for path, t in only_tensors(actual).items()
        }

    for lead, axis in candidate_axes(subject):
        if (time := time_along(subject, lead, axis)).can_be_cut:
            turned = Run(base.inputs.replace({lead: base.inputs.tensors[lead].flip(axis)}))
            if not Comparison(subject, turned, base, Keep(partial(turned_back, time))).difference:
                return f"reversing axis {axis} of {lead} changes no result"
    return None
