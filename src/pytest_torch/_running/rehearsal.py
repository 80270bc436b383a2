"""Try a made-up input on the CPU before it reaches an accelerator.

An index that is out of range raises on the CPU. On CUDA it trips an assertion in a kernel, after
which every call in the process fails.
"""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import torch
from torch import Tensor, nn

from pytest_torch._errors import NotChecked
from pytest_torch._running.adapter import forward_hooks, without_function_modes
from pytest_torch._running.boundary import ModelError, attempt
from pytest_torch._running.locate import summary
from pytest_torch._running.state import Snapshot
from pytest_torch._values.inputs import Inputs
from pytest_torch._values.tree import leaves, same_values

_SAME_UP_TO_ROUNDING = 0.05
"""The example in a 16-bit dtype, or moved by a few of its rounding errors, is still the example."""


class Rehearsal:
    def __init__(self, model: nn.Module, example: Inputs, device: torch.device) -> None:
        self._model, self._example, self._device = model, example, device
        self._hooks = [(hooks, set(hooks)) for hooks in forward_hooks(model)]
        self._known = [(mode, example) for mode in (False, True)]

    def admit(self, inputs: Inputs) -> None:
        """Raise what the model raises for these inputs on the CPU, unless they are known."""
        mode = self._model.training
        with without_function_modes():
            if any(each == mode and _alike(inputs, known) for each, known in self._known):
                return
            try:
                self._run(inputs)
            except ModelError:
                self._require_example()
                self._run(inputs, watched=True)  # A check's hooks learn where it was refused.
                raise
            self._known.append((mode, inputs.to("cpu").copy()))

    def _require_example(self) -> None:
        try:
            self._run(self._example)
        except ModelError as error:
            raise NotChecked(
                "the model does not run on the CPU, where made-up inputs are tried first: "
                + summary(error)
            ) from error

    def _run(self, inputs: Inputs, *, watched: bool = False) -> None:
        with self._on_the_cpu([] if watched else self._hooks):
            with torch.inference_mode(False):
                moved = inputs.map(lambda _, tensor: tensor.to("cpu")).copy()
            attempt(moved.call, self._model)

    @contextmanager
    def _on_the_cpu(self, hidden: list[tuple[dict[int, Any], set[int]]]) -> Iterator[None]:
        """The model as it is now, but without the hooks through which a check watches it."""
        with ExitStack() as undo:
            with torch.inference_mode(False):
                state = Snapshot(self._model, self._device)
                undo.callback(torch.inference_mode(False)(state.restore))
                for _, tensor in state.found:
                    tensor.data = tensor.data.to("cpu", copy=True)
            for hooks, users in hidden:
                undo.callback(hooks.update, dict(hooks))
                undo.callback(hooks.clear)
                for key in hooks.keys() - users:
                    del hooks[key]
            yield


def _alike(inputs: Inputs, known: Inputs) -> bool:
    ours, theirs = inputs.tensors, known.tensors
    return ours.keys() == theirs.keys() and all(_close(ours[p], theirs[p]) for p in ours)


def _close(a: Tensor, b: Tensor) -> bool:
    a, b = leaves([a, b]).values()
    if a.shape != b.shape or not (a.is_floating_point() and b.is_floating_point()):
        return same_values(a, b)
    return torch.allclose(a.double(), b.double(), rtol=_SAME_UP_TO_ROUNDING, equal_nan=True)


def needs_rehearsal(device: torch.device) -> bool:
    return device.type != "cpu"
