"""Contract sub-check: a softmax over square scores runs along the axis that is summed away.

Where queries and keys are equally many, a softmax over the wrong one of them raises no error.
Weights that are normalised again, as in slot attention, are other weights and are not judged.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F
from torch.overrides import TorchFunctionMode

from pytest_torch._checks.relations import outputs, under_each
from pytest_torch._checks.runner import sub_check
from pytest_torch._errors import Fault, NotApplicable, Passed, Result
from pytest_torch._probing.conditions import generic
from pytest_torch._running.boundary import relay
from pytest_torch._running.subject import Subject
from pytest_torch._running.trace import BareTrace, Call, has_own_code
from pytest_torch._values.tree import flatten, is_dense, map_tensors

SLACK = 0.02
"""How far from one the sum of a softmax may be in bfloat16."""
FEWEST_KEYS = 3
"""Two axes of size two are too often alike by chance."""
_SOFTMAXES = (torch.softmax, Tensor.softmax, F.softmax)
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
        if func in _SOFTMAXES:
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
    return under_each(subject, [generic(subject)], _sums_to_one)


def _sums_to_one(subject: Subject) -> Result:
    trace = BareTrace(subject.model)
    watch = _Watch(trace)

    @contextmanager
    def watching() -> Iterator[None]:
        with trace.recording(), watch:
            yield

    subject.run(subject.example, watching)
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
