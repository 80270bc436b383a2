"""One training step: the loss, its gradients, and the optimizer."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.optim.adamw import adamw

from pytest_torch._errors import IN_THE_LOSS, Fault, OptionError
from pytest_torch._running.boundary import ModelError, attempt
from pytest_torch._running.harness import Harness
from pytest_torch._running.locate import summary
from pytest_torch._running.state import Holdings
from pytest_torch._running.trace import GraphTrace
from pytest_torch._values.inputs import Inputs
from pytest_torch._values.tree import is_finite

LossFn = Callable[[Any], Tensor]
MakeOptimizer = Callable[[list[nn.Parameter]], Any]

_ADAM: dict[str, Any] = {"beta1": 0.9, "beta2": 0.999, "eps": 1e-8}
_ADAM |= {"fused": True, "amsgrad": False, "maximize": False}


class Adam:
    """AdamW that also takes sparse gradients.

    Building any optimizer of torch imports dynamo, which takes longer than training a small model.
    """

    def __init__(self, parameters: Iterable[Tensor], lr: float, decay: float = 0.0) -> None:
        self._parameters, self.lr, self._decay = list(parameters), lr, decay
        self._state: dict[Tensor, tuple[Tensor, Tensor, Tensor]] = {}

    @torch.no_grad()
    def step(self) -> None:
        rows = [self._row(each, each.grad) for each in self._parameters if each.grad is not None]
        values, grads, means, squares, steps = ([row[n] for row in rows] for n in range(5))
        settings = _ADAM | {"lr": self.lr, "weight_decay": self._decay}
        adamw(values, grads, means, squares, [], steps, **settings)

    def _row(self, parameter: Tensor, grad: Tensor) -> tuple[Tensor, ...]:
        value, grad = _real(parameter), _real(grad.to_dense())
        if grad.stride() != value.stride():  # The fused kernel walks all in the same way.
            grad = torch.empty_like(value).copy_(grad)
        if parameter not in self._state:
            steps = torch.zeros((), dtype=torch.float32, device=value.device)
            self._state[parameter] = torch.zeros_like(value), torch.zeros_like(value), steps
        return value, grad, *self._state[parameter]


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
        held = Holdings(subject.model).found
        kept = [place.module for place, t in held if t.grad_fn and place.kind != "parameter"]
        raise Fault(
            f"the backward pass raised {summary(error)}",
            kept[0] if kept else failing_node(subject, loss_fn)[1],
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


def failing_node(subject: Harness, loss_fn: LossFn) -> tuple[str, nn.Module | str | None]:
    """The first node of the backward pass to raise or to give no finite result, and its module."""
    suspects: list[Any] = []

    def acquit(node: Any, made: Any, _: Any) -> None:
        if all(grad is None or is_finite(grad) for grad in made):
            suspects.remove(node)

    with suppress(ModelError):
        trace, loss = traced_loss(subject, loss_fn)
        for node in trace.owners:
            node.register_prehook(lambda _, node=node: suspects.append(node))
            node.register_hook(partial(acquit, node))
        attempt(loss.backward)
    if not suspects:
        return "an unknown operation", None
    call = trace.owners[suspects[0]]
    return suspects[0].name(), call.module if call else IN_THE_LOSS


def scalar(loss: Any) -> Tensor:
    if not isinstance(loss, Tensor) or loss.numel() != 1:
        found = f"shape {tuple(loss.shape)}" if isinstance(loss, Tensor) else repr(loss)
        raise OptionError(f"the loss must be a tensor with one value, and is {found}. Reduce it.")
    return loss.reshape(())
