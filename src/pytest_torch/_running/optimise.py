"""One training step: the loss, its gradients, and the optimizer."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import Any, Protocol

import torch
from torch import Tensor, nn

from pytest_torch._errors import Fault, OptionError
from pytest_torch._running.adapter import adamw_step
from pytest_torch._running.boundary import ModelError, attempt
from pytest_torch._running.harness import Harness
from pytest_torch._running.locate import summary
from pytest_torch._running.state import Holdings
from pytest_torch._running.trace import Call, GraphTrace
from pytest_torch._values.inputs import Inputs

LossFn = Callable[[Any], Tensor]


class Optimizer(Protocol):
    def step(self) -> Any: ...


MakeOptimizer = Callable[[list[nn.Parameter]], Optimizer]


class Adam:
    """AdamW that also takes sparse gradients."""

    def __init__(self, parameters: Iterable[Tensor], lr: float, decay: float = 0.0) -> None:
        self._parameters, self.lr, self._decay = list(parameters), lr, decay
        self._state: dict[int, list[Tensor]] = {}

    @torch.no_grad()
    def step(self) -> None:
        groups = defaultdict(list)
        for index, parameter in enumerate(self._parameters):
            if parameter.grad is None:
                continue
            value, grad = _real(parameter), _real(parameter.grad.to_dense())
            if grad.stride() != value.stride():
                grad = torch.empty_like(value).copy_(grad)
            if index not in self._state:
                steps = torch.zeros((), dtype=torch.float32, device=value.device)
                self._state[index] = [torch.zeros_like(value), torch.zeros_like(value), steps]
            groups[value.device, value.dtype].append((value, grad, self._state[index]))
        for group in groups.values():
            values, grads, state = map(list, zip(*group, strict=True))
            adamw_step(values, grads, state, self.lr, self._decay)


def _real(tensor: Tensor) -> Tensor:
    return torch.view_as_real(tensor.resolve_conj()) if tensor.is_complex() else tensor


def trainable(model: nn.Module) -> dict[str, nn.Parameter]:
    found = {name: p for name, p in model.named_parameters() if p.requires_grad}
    if not found:
        raise Fault(
            "no parameter requires a gradient",
            model,
            "everything is frozen, or the layers sit in a plain list.",
        )
    return found


def loss_of(output: Any, loss_fn: LossFn) -> Tensor:
    try:
        return scalar(attempt(loss_fn, output))
    except ModelError as error:
        raise OptionError(
            f"the loss raised {summary(error)}. It gets the model's output in training mode."
        ) from error


def forward(subject: Harness, loss_fn: LossFn, inputs: Inputs | None = None) -> Tensor:
    with torch.enable_grad():
        return loss_of(subject.forward(inputs), loss_fn)


def backward(subject: Harness, loss_fn: LossFn, loss: Tensor) -> None:
    """Overwrite each `.grad`. A loss that is cut off from the parameters leaves none."""
    for parameter in subject.parameters:
        parameter.grad = None
    if not loss.requires_grad:
        return
    try:
        attempt(loss.backward)
    except ModelError as error:
        raise Fault(
            f"the backward pass raised {summary(error)}",
            _failing_backward(subject, loss_fn),
            "an in-place change to a tensor that autograd saved, or a tensor kept from the "
            "step before without detach().",
        ) from error


def traced_loss(subject: Harness, loss_fn: LossFn) -> tuple[GraphTrace, Tensor]:
    """A loss, and the call that made each node of its graph. The loss's own nodes have none."""
    trace = GraphTrace(subject.model)
    with trace.recording():
        loss = forward(subject, loss_fn)
    trace.claim([loss], None)
    return trace, loss


def _failing_backward(subject: Harness, loss_fn: LossFn) -> nn.Module | None:
    if kept := [
        p.module for p, t in Holdings(subject.model).found if t.grad_fn and p.kind != "parameter"
    ]:
        return kept[0]
    running: list[Call | None] = [None]
    try:
        trace, loss = traced_loss(subject, loss_fn)
        for node, owner in trace.owners.items():
            node.register_prehook(lambda _, owner=owner: running.append(owner))
        attempt(loss.backward)
    except ModelError:
        return running[-1].module if running[-1] else None
    return None


def scalar(loss: Any) -> Tensor:
    if not isinstance(loss, Tensor) or loss.numel() != 1:
        found = f"shape {tuple(loss.shape)}" if isinstance(loss, Tensor) else repr(loss)
        raise OptionError(f"the loss must be a tensor with one value, and is {found}. Reduce it.")
    return loss.reshape(())
