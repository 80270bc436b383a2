"""Keep copies of tensors where they cost no device memory, and large ones where they cost no RAM.

A large copy goes to a temporary file without a name, which the system deletes once the last copy
in it is dropped, or the process dies. It is written, compared and read back a piece at a time.
"""

import weakref
from collections.abc import Iterator
from tempfile import TemporaryFile
from typing import Any

import torch
from torch import Tensor, nn

from pytest_torch._values.tree import is_dense, same_values

LARGE = 2**20
"""Bytes from which a copy goes to a file. Below it, the calls cost more than the memory."""
_PIECE = 2**22
"""Bytes to handle at once: few enough that a model's largest tensor adds nothing to the peak."""
_FILE_SIZE = 2**28
"""Copies share files of this size, so that few are open and dropped ones soon free the disk."""


class _File:
    def __init__(self) -> None:
        self.handle, self.size = TemporaryFile(), 0  # noqa: SIM115
        weakref.finalize(self, self.handle.close)


_FILES: "weakref.WeakSet[_File]" = weakref.WeakSet()


def is_large(tensor: Tensor) -> bool:
    plain = type(tensor) in (Tensor, nn.Parameter) and is_dense(tensor) and not tensor.is_quantized
    return plain and tensor.nbytes >= LARGE


def pieces(tensor: Tensor) -> tuple[Tensor, ...]:
    """Views that cover a tensor, of a few megabytes where its first axis allows."""
    if not is_large(tensor):
        return (tensor,)
    return tuple(tensor.split(max(1, len(tensor) * _PIECE // tensor.nbytes)))


class Kept:
    """The values that a tensor had."""

    def __init__(self, tensor: Tensor, *, in_memory: bool = False) -> None:
        tensor = tensor.detach()
        self._like = tensor.shape, tensor.dtype, tensor.device
        self._copy: Tensor | None = None
        if in_memory or not is_large(tensor):
            self._copy = tensor.to("cpu", copy=True)
            return
        self._file = next((file for file in _FILES if file.size < _FILE_SIZE), None) or _File()
        _FILES.add(self._file)
        self._start = self._file.handle.seek(self._file.size)
        self._file.size += tensor.nbytes
        for piece, values, raw in _buffered(tensor):
            values.copy_(piece)
            self._file.handle.write(raw)

    def beside(self, tensor: Tensor) -> Iterator[tuple[Tensor, Tensor]]:
        """Each piece of a tensor, with the values that were kept for it."""
        if self._copy is not None:
            yield tensor, self._copy
            return
        self._file.handle.seek(self._start)
        for piece, values, raw in _buffered(tensor):
            self._file.handle.readinto(raw)
            yield piece, values

    def equals(self, tensor: Tensor) -> bool:
        alike = (tensor.shape, tensor.dtype, tensor.device) == self._like
        return alike and all(same_values(a.cpu(), b) for a, b in self.beside(tensor.detach()))

    def copy_to(self, tensor: Tensor) -> Tensor:
        for piece, values in self.beside(tensor):
            piece.copy_(values)
        return tensor

    def load(self) -> Tensor:
        """The values on the CPU. Do not change them."""
        if self._copy is not None:
            return self._copy
        return self.copy_to(torch.empty(self._like[0], dtype=self._like[1], device="cpu"))

    def __reduce__(self) -> tuple[Any, ...]:
        return Kept, (self.load(),)


def keep(tensor: Tensor) -> Kept:
    return Kept(tensor)


def _buffered(tensor: Tensor) -> Iterator[tuple[Tensor, Tensor, memoryview]]:
    """Each piece, with a CPU tensor of its shape and that tensor's bytes. Needs no numpy."""
    parts = pieces(tensor)
    buffer = bytearray(parts[0].nbytes)
    values = torch.frombuffer(buffer, dtype=tensor.dtype)
    for piece in parts:
        yield piece, values[: piece.numel()].view(piece.shape), memoryview(buffer)[: piece.nbytes]
