"""Keep copies of tensors where they cost no device memory, and large ones where they cost no RAM.

A large copy goes to a temporary file without a name, which the system deletes once the last copy
in it is dropped, or the process dies. It is written, compared and read back a piece at a time.
"""

import pickle
import shutil
import weakref
from collections.abc import Iterator
from functools import cache
from operator import eq
from pathlib import Path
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
    def __init__(self, existing: Path | None = None) -> None:
        self.handle = TemporaryFile()  # noqa: SIM115
        if existing:  # A copy, since Windows cannot remove a file that is open.
            with existing.open("rb") as source:
                shutil.copyfileobj(source, self.handle)
        self.size = 0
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

    def is_filed_as(self, other: "Kept") -> bool:
        """Whether both are in files, with the same bytes."""
        filed = self._copy is None and other._copy is None and self._like == other._like
        return filed and all(map(eq, self._bytes(), other._bytes()))

    def _bytes(self) -> Iterator[bytes]:
        shape, dtype, _ = self._like
        end = self._start + shape.numel() * dtype.itemsize
        for start in range(self._start, end, _PIECE):
            self._file.handle.seek(start)
            yield self._file.handle.read(min(end - start, _PIECE))

    def copy_to(self, tensor: Tensor) -> Tensor:
        for piece, values in self.beside(tensor):
            piece.copy_(values)
        return tensor

    def load(self) -> Tensor:
        """The values on the CPU. Do not change them."""
        if self._copy is not None:
            return self._copy
        return self.copy_to(torch.empty(self._like[0], dtype=self._like[1], device="cpu"))


def keep(tensor: Tensor) -> Kept:
    return Kept(tensor)


def write_pickle(value: Any, path: Path, pickler: type[Any] = pickle.Pickler) -> None:
    """Hand a value to another process. The file appears when it is whole.

    A pickler holds on to all that it has seen, so large copies go to a second file instead.
    """
    partial = path.with_name(f"{path.name}.partial")
    with partial.open("wb") as file, _values_of(path).open("wb") as values:

        def moved(_: object, kept: object) -> object:
            if not isinstance(kept, Kept) or kept._copy is not None:
                return None
            start = values.tell()
            values.writelines(kept._bytes())
            return start, (*kept._like[:2], torch.device("cpu"))

        type("Pickler", (pickler,), {"persistent_id": moved})(file).dump(value)
    partial.replace(path)


def read_pickle(path: Path) -> Any:
    """Its large copies stay out of memory."""
    opened = cache(lambda: _File(_values_of(path)))

    class Unpickler(pickle.Unpickler):
        def persistent_load(self, place: Any) -> Kept:
            kept = Kept.__new__(Kept)
            kept._copy, kept._file, (kept._start, kept._like) = None, opened(), place
            return kept

    with path.open("rb") as file:
        return Unpickler(file).load()


def _values_of(path: Path) -> Path:
    return path.with_name(f"{path.name}.values")


def _buffered(tensor: Tensor) -> Iterator[tuple[Tensor, Tensor, memoryview]]:
    """Each piece, with a CPU tensor of its shape and that tensor's bytes. Needs no numpy."""
    parts = pieces(tensor)
    buffer = bytearray(parts[0].nbytes)
    values = torch.frombuffer(buffer, dtype=tensor.dtype)
    for piece in parts:
        yield piece, values[: piece.numel()].view(piece.shape), memoryview(buffer)[: piece.nbytes]
