"""Hold a model's discrete choices fixed, so that a small step cannot send a token elsewhere."""

from collections.abc import Callable
from typing import Any, Self

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode

from pytest_torch._running.boundary import relay

_INDICES = (torch.argmax, Tensor.argmax, torch.argmin, Tensor.argmin)
_TOP = (torch.topk, Tensor.topk)


class HeldChoices(TorchFunctionMode):
    """Each run gets the `argmax`, `argmin` and `topk` indices of the first."""

    def __init__(self) -> None:
        super().__init__()
        self._first: list[Tensor] = []
        self._turn = 0

    def again(self) -> Self:
        self._turn = 0
        return self

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        result = relay(func, *args, **(kwargs or {}))
        if func not in _INDICES and func not in _TOP:
            return result
        indices = result if func in _INDICES else result[1]
        if self._turn == len(self._first):
            self._first.append(indices.clone())
        held = self._first[self._turn]
        self._turn += 1
        if held.shape != indices.shape or torch.equal(held, indices):
            return result
        if func in _INDICES:
            return held.clone()
        named = dict(zip(("input", "k", "dim"), args, strict=False)) | (kwargs or {})
        return type(result)((named["input"].gather(named.get("dim", -1), held), held.clone()))
