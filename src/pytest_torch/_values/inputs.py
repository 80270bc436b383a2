"""The arguments of one call to a model, and the ways in which the checks vary them."""

import inspect
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import count
from typing import Any

import torch
from torch import Tensor, nn

from pytest_torch._values.tree import Tensors, is_dense, map_tensors, tensors

_LONGEST_KEPT = 2**18
"""The permutations that are kept for reuse then take at most 32 MiB."""


@dataclass(frozen=True)
class Inputs:
    args: tuple[Any, ...]
    kwargs: dict[str, Any]

    @classmethod
    def of(cls, inputs: Any) -> "Inputs":
        """Read a mapping as keywords, a tuple or list as positions, the rest as one argument."""
        if isinstance(inputs, Inputs):
            return inputs
        if isinstance(inputs, Mapping):
            return cls((), dict(inputs))
        if isinstance(inputs, list | tuple) and not isinstance(inputs, nn.utils.rnn.PackedSequence):
            return cls(tuple(inputs), {})
        return cls((inputs,), {})

    @cached_property
    def tensors(self) -> Tensors:
        return tensors(self.args, "inputs") | tensors(self.kwargs, "inputs")

    def map(self, change: Callable[[str, Tensor], Any]) -> "Inputs":
        return Inputs(
            map_tensors(change, self.args, "inputs"), map_tensors(change, self.kwargs, "inputs")
        )

    def replace(self, new: Mapping[str, Tensor]) -> "Inputs":
        return self.map(new.get)

    def copy(self) -> "Inputs":
        """Fresh tensors, so that a model which changes its inputs cannot change ours."""
        return self.map(lambda _, t: t.detach().clone().requires_grad_(t.requires_grad))

    def cast(self, dtype: torch.dtype) -> "Inputs":
        return self.map(lambda _, t: t.to(dtype) if t.is_floating_point() else t)

    def to(self, device: str | torch.device) -> "Inputs":
        """Move the tensors that sit with the first; others, such as lengths, stay on the CPU."""
        home = next((t.device for t in self.tensors.values()), None)
        return self.map(lambda _, t: t.to(device) if t.device == home else t)

    def call(self, model: Callable[..., Any]) -> Any:
        return model(*self.args, **self.kwargs)

    def summary(self) -> str:
        return ", ".join(
            f"{path} {str(t.dtype).removeprefix('torch.')}{list(t.shape) if is_dense(t) else ''}"
            for path, t in self.tensors.items()
        )

    def names(self, model: nn.Module) -> dict[str, str]:
        """The name by which the model knows each tensor: its parameter, or its key in a dict."""
        try:
            parameters = list(inspect.signature(model.forward).parameters)
        except (TypeError, ValueError):  # TorchScript methods have no signature.
            parameters = []
        named = {f"inputs[{index}]": name for index, name in enumerate(parameters)}
        return {
            path: named.get(path) or path.rstrip("']").replace(".", "'").rpartition("'")[2]
            for path in self.tensors
        }

    def shortened(self) -> Iterator["Inputs"]:
        """The inputs with one step less on each axis of the first, in turn."""
        found = {path: t for path, t in self.tensors.items() if is_dense(t)}
        for axis, size in enumerate(next((t.shape for t in found.values()), ())):
            fits = [path for path, t in found.items() if t.shape[axis : axis + 1] == (size,)]
            if size > 1:
                yield self.replace({path: found[path].narrow(axis, 0, size - 1) for path in fits})

    def variants(self) -> Iterator["Inputs"]:
        """Other inputs of the same shapes, without end and the same on every run.

        Values are shuffled, so they stay in range. Every other variant also moves them, which
        a model may refuse. Masks without padding get some, and positions stay as they are.
        """
        for number in count():
            yield self.replace(
                {p: _vary(t, number, at) for at, (p, t) in enumerate(self.tensors.items())}
            )


def is_binary(tensor: Tensor) -> bool:
    return not tensor.is_complex() and bool(((tensor == 0) | (tensor == 1)).all())


def shuffled(tensor: Tensor, seed: int) -> Tensor:
    order = (_order if tensor.numel() <= _LONGEST_KEPT else _order.__wrapped__)(
        tensor.numel(), seed
    )
    return tensor.flatten().index_select(0, order.to(tensor.device)).reshape(tensor.shape)


@lru_cache(maxsize=16)
def _order(size: int, seed: int) -> Tensor:
    """Drawing one takes longer than a small model's forward pass."""
    with torch.inference_mode(False):
        return torch.randperm(size, generator=torch.Generator().manual_seed(seed), device="cpu")


def _vary(tensor: Tensor, number: int, position: int) -> Tensor:
    if not is_dense(tensor) or not tensor.isfinite().all():
        return tensor
    varied = tensor.detach().clone()
    if tensor.ndim and tensor.numel() and is_binary(tensor):
        if varied.any() != varied.all():
            return varied.roll(number + 1, 0)
        if tensor.ndim > 1 and (length := tensor.shape[-1]) > 1:
            tail = varied[number % min(2, len(varied)) :: 2, ..., 1 + number % (length - 1) :]
            tail.copy_(tail == 0)
        return varied
    if not tensor.is_floating_point() and tensor.ndim and counts_up(tensor):
        return varied
    varied = shuffled(varied, number + (position << 16))
    if number % 2 and tensor.numel():
        moves = (
            _FLOAT_MOVES if tensor.is_floating_point() or tensor.is_complex() else _INTEGER_MOVES
        )
        varied = moves[number // 2 % len(moves)](varied).to(tensor.dtype)
    return varied.requires_grad_(tensor.requires_grad)


def counts_up(tensor: Tensor) -> bool:
    whole = not tensor.is_complex() and tensor.dtype != torch.bool
    return whole and tensor.ndim > 0 and tensor.shape[-1] > 2 and bool((tensor.diff() == 1).all())


def _pad_last(ids: Tensor) -> Tensor:
    if ids.ndim > 1:
        ids[::2, ..., -1] = 0
    return ids


_Move = Callable[[Tensor], Tensor]
_FLOAT_MOVES: tuple[_Move, ...] = (
    torch.neg,
    lambda t: 4 * t,
    lambda t: -0.1 * t,
    lambda t: t.abs() + 1,
    lambda t: -10 * t,
    lambda t: -t.abs() - 1,
)
_INTEGER_MOVES: tuple[_Move, ...] = (_pad_last, lambda t: (t // 2).clamp(min=t.min()))
