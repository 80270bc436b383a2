"""The arguments of one call to a model, and the ways in which the checks vary them."""

import inspect
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import count, islice
from typing import Any

import torch
from torch import Tensor, nn

from pytest_torch._errors import OptionError, did_you_mean
from pytest_torch._values.tree import (
    Tensors,
    constants,
    is_dense,
    is_finite,
    map_tensors,
    same_values,
    tensors,
)

_LONGEST_KEPT = 2**18
"""The permutations that are kept for reuse then take at most 32 MiB."""
_FACTORS = (16, 4, 2)
"""The first passes the window of most tiny models. The others are for those that refuse it."""
_MOST_STEPS = 512
"""Attention costs the square of the length, and this much takes milliseconds."""
_MOST_VALUES = 2**16
"""Beyond this, as for images, one longer input would cost more than all other checks."""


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

    @property
    def packed(self) -> Any:
        """The form in which `make_inputs` returns them."""
        return self.kwargs or (self.args[0] if len(self.args) == 1 else self.args)

    def same(self, other: "Inputs") -> bool:
        ours, theirs = self.tensors, other.tensors
        if list(ours) != list(theirs) or not all(map(same_values, ours.values(), theirs.values())):
            return False
        return constants((self.args, self.kwargs)) == constants((other.args, other.kwargs))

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
        named = {f"inputs[{index}]": name for index, name in enumerate(parameters_of(model))}
        return {
            path: named.get(path) or path.rstrip("']").replace(".", "'").rpartition("'")[2]
            for path in self.tensors
        }

    def axes(self) -> Iterator[tuple[int, int, Tensors]]:
        """Each axis of the first tensor, with its size and the tensors that have the same there."""
        found = {path: t for path, t in self.tensors.items() if is_dense(t)}
        for axis, size in enumerate(next((t.shape for t in found.values()), ())):
            yield (
                axis,
                size,
                {p: t for p, t in found.items() if t.shape[axis : axis + 1] == (size,)},
            )

    def narrowed(self, axis: int, length: int, group: Tensors) -> "Inputs":
        return self.replace({path: t.narrow(axis, 0, length) for path, t in group.items()})

    def shortened(self) -> list["Inputs"]:
        """The inputs with one step less on each axis of the first, in turn."""
        return [
            self.narrowed(axis, size - 1, group) for axis, size, group in self.axes() if size > 1
        ]

    def lengthened(self) -> Iterator[list["Inputs"]]:
        """For each leading axis of the first input, the inputs repeated, the longest first."""
        for axis, size, group in islice(self.axes(), 3):
            values = sum(tensor.numel() for tensor in group.values())
            yield [
                self.replace({path: torch.cat([t] * factor, axis) for path, t in group.items()})
                for factor in _FACTORS
                if factor * size <= _MOST_STEPS and factor * values <= _MOST_VALUES
            ]

    def variants(self) -> Iterator["Inputs"]:
        """Other inputs of the same shapes, without end and the same on every run.

        Values are shuffled, so they stay in range. Every other variant also moves them, which
        a model may refuse. Masks without padding get some, and positions stay as they are.
        """
        for number in count():
            yield self.replace(
                {p: _vary(t, number, at) for at, (p, t) in enumerate(self.tensors.items())}
            )


def path_of(name: str, names: dict[str, str], option: str) -> str:
    """The path of the tensor that an option names."""
    known = {each or path: path for path, each in names.items()}
    if name not in known and name not in names:
        hint = did_you_mean(name, known)
        raise OptionError(f"{option} names {name!r}, which is not an input. {hint}")
    return known.get(name, name)


def parameters_of(model: nn.Module) -> Mapping[str, inspect.Parameter]:
    try:
        return inspect.signature(model.forward).parameters
    except (TypeError, ValueError):  # TorchScript methods have no signature.
        return {}


def is_binary(tensor: Tensor) -> bool:
    if tensor.is_complex() or (tensor.numel() and tensor[(0,) * tensor.ndim].item() not in (0, 1)):
        return False
    return bool(((tensor == 0) | (tensor == 1)).all())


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
    if not is_dense(tensor) or not is_finite(tensor):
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


def perturbed(tensor: Tensor) -> Tensor:
    """Other values everywhere, within the range that the example shows."""
    tensor = tensor.detach()
    if tensor.is_floating_point() or tensor.is_complex():
        other = shuffled(tensor, 0)
        same = other == tensor
        return other.where(~same, tensor / 2 + tensor.abs().max() / 4) if same.any() else other
    seen: Tensor = tensor.unique()
    return seen[(torch.searchsorted(seen, tensor.contiguous()) + len(seen) // 2) % len(seen)]
