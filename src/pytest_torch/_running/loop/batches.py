"""Read the user's training data as one batch a step, and cut a batch into parts."""

from collections.abc import Callable, Iterable, Mapping
from itertools import islice
from typing import Any

import torch
from torch import Tensor

from pytest_torch._context import seeded
from pytest_torch._errors import OptionError
from pytest_torch._running.boundary import attempt
from pytest_torch._values.tree import map_tensors, tensors

Batches = Callable[[int], Any]
Split = Callable[[Any, int], list[Any]]


class Repeating:
    """Batches that start again after the last."""

    def __init__(self, batches: list[Any]) -> None:
        if not batches:
            raise OptionError("the data holds no batch. A generator can be used only once.")
        self._batches = batches

    def __call__(self, step: int) -> Any:
        return self._batches[step % len(self._batches)]


def batches_of(data: Any, steps: int, seed: int) -> Batches:
    """A function of the step stays one. A tensor, tuple or mapping is one batch for every step.

    Any other iterable is read once, so that each run of a check sees the same batches.
    """
    if callable(data):
        return data  # type: ignore[no-any-return]
    if isinstance(data, Tensor | tuple | Mapping) or not isinstance(data, Iterable):
        return Repeating([data])
    with seeded(seed):
        return Repeating(attempt(list, islice(data, steps)))


def fresh(batch: Any, device: torch.device) -> Any:
    """A copy on the device, so that a step which changes its batch cannot change the next run's."""
    return map_tensors(
        lambda _, t: t.detach().to(device, copy=True).requires_grad_(t.requires_grad), batch, ""
    )


def rows(batch: Any) -> int:
    sizes = [len(tensor) for tensor in tensors(batch).values() if tensor.ndim]
    if not sizes:
        raise OptionError("the batch holds no tensor with rows to cut. Give split=.")
    return sizes[0]


def split_batch(batch: Any, parts: int) -> list[Any]:
    """Cut each tensor that has as many rows as the first into equal parts. The rest is repeated."""
    size = rows(batch)
    if parts < 1 or not size or size % parts:
        raise OptionError(
            f"a batch of {size} rows does not make {parts} equal parts. "
            "Change either number, or give split=."
        )

    def part(index: int) -> Any:
        return map_tensors(
            lambda _, t: t.chunk(parts)[index] if t.shape[:1] == (size,) else t, batch, ""
        )

    return [part(index) for index in range(parts)]


def parts_of(batch: Any, parts: int, split: Split | None) -> list[Any]:
    found = split_batch(batch, parts) if split is None else list(attempt(split, batch, parts))
    if len(found) != parts:
        raise OptionError(f"split made {len(found)} parts of a batch. Return {parts}.")
    return found
