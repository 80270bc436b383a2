"""See the gradients that each optimizer steps with, whoever calls it."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import Any

from torch import Tensor

from pytest_torch._running.loop.setup import TrainingSetup, unwrapped
from pytest_torch._values.tree import Tensors

Before = Callable[[str, Tensors], Iterable[tuple[str, Tensor]] | None]
"""Gets an optimizer's name and gradients, and may return gradients to step with instead."""


@contextmanager
def watching(
    setup: TrainingSetup, before: Before, after: Callable[[str], None] = lambda _: None
) -> Iterator[None]:
    """Tell `before` the name and the unscaled gradients of each optimizer that is about to step."""
    names = {id(p): name for name, p in unwrapped(setup.model).named_parameters()}
    with ExitStack() as undo:
        for name, optimizer in setup.optimizers.items():
            watch = _Watch(name, names, before, after)
            undo.enter_context(optimizer.register_step_pre_hook(watch.enter))
            undo.enter_context(optimizer.register_step_post_hook(watch.leave))
        yield


@dataclass
class _Watch:
    name: str
    names: dict[int, str]
    before: Before
    after: Callable[[str], None]
    depth: int = 0
    """The hooks run again when a subclass calls the `step` of its base."""

    def enter(self, optimizer: Any, args: Any, kwargs: Any) -> Any:
        self.depth += 1
        if self.depth > 1:
            return None
        closure = kwargs.get("closure", args[1] if len(args) > 1 else None)
        if not callable(closure):
            return self._report(optimizer)
        calls = []

        def reporting() -> Any:
            calls.append(closure())
            if len(calls) == 1:
                self._report(optimizer)
            return calls[-1]

        if "closure" in kwargs:
            return args, kwargs | {"closure": reporting}
        return (args[0], reporting, *args[2:]), kwargs

    def leave(self, *_: Any) -> None:
        self.depth -= 1
        if not self.depth:
            self.after(self.name)

    def _report(self, optimizer: Any) -> None:
        # A GradScaler leaves the scale in the gradients of a fused optimizer, and tells it so.
        scale = getattr(optimizer, "grad_scale", None)
        held = {
            self.names.get(id(p), f"{self.name}.param_groups[{g}]['params'][{i}]"): p.grad
            for g, group in enumerate(optimizer.param_groups)
            for i, p in enumerate(group["params"])
            if p.grad is not None
        }
        plain = held if scale is None else {name: grad / scale for name, grad in held.items()}
        for name, new in self.before(self.name, plain) or ():
            if name in held and held[name].shape == new.shape:
                new = new.to(held[name].device)
                held[name].detach().copy_(new if scale is None else new * scale)


def learning_rates(optimizer: Any) -> list[float]:
    return [float(group["lr"]) for group in optimizer.param_groups if group.get("lr") is not None]
