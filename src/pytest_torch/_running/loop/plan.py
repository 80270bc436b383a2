"""How to build a training setup and take its steps, in the same way for each run of a check."""

import gc
import inspect
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from functools import cache, partial
from itertools import islice
from numbers import Real
from typing import Any
from weakref import WeakValueDictionary

import torch
from torch import Tensor
from torch.nn.parameter import is_lazy

from pytest_torch._context import Options
from pytest_torch._errors import Location, OptionError
from pytest_torch._running.boundary import ModelError, attempt
from pytest_torch._running.locate import crash, locate, module_named, summary
from pytest_torch._running.loop.setup import StepFn, TrainingSetup, unwrapped
from pytest_torch._running.state import seeded
from pytest_torch._values.compare import Rule
from pytest_torch._values.tree import Tensors, map_tensors

MakeSetup = Callable[..., Any]
Before = Callable[[str, Tensors], Iterable[tuple[str, Tensor]] | None]
"""Gets an optimizer's name and gradients, and may return gradients to step with instead."""

_WORTH_COLLECTING = 2**24
"""Bytes of an earlier setup's weights from which a tenth of a second to free them is well spent."""


@dataclass(frozen=True)
class Plan:
    make_setup: MakeSetup
    data: Any
    device: torch.device
    seed: int
    options: Options = field(default_factory=Options)
    _built: WeakValueDictionary[int, Tensor] = field(default_factory=WeakValueDictionary)

    def __post_init__(self) -> None:
        if isinstance(self.make_setup, torch.nn.Module) or not callable(self.make_setup):
            raise OptionError(
                f"make_setup is a {type(self.make_setup).__name__}. Pass the function that "
                "builds a new TrainingSetup: each run needs its own."
            )

    def __reduce__(self) -> tuple[Any, ...]:
        """Another process is handed its batches, as the user's data may not be picklable."""
        return Plan, (self.make_setup, None, self.device, self.seed)

    @contextmanager
    def started(self, offset: int = 0) -> Iterator[TrainingSetup]:
        """A new setup. With an offset it stands for another process, which has another seed."""
        with seeded(self.seed + offset), torch.inference_mode(False), torch.enable_grad():
            yield self._build()

    def holds_much(self) -> bool:
        """Whether the setups that are still alive are too large to keep beside a new one."""
        return sum(p.nbytes for p in self._built.values() if not is_lazy(p)) > _WORTH_COLLECTING

    def _build(self) -> TrainingSetup:
        if self.holds_much():
            gc.collect()  # Hooks tie a model into cycles.
        wanted = [
            each
            for each in inspect.signature(self.make_setup).parameters.values()
            if each.default is each.empty and each.kind <= each.POSITIONAL_OR_KEYWORD
        ]
        try:
            setup = attempt(self.make_setup, *[str(self.device)] * bool(wanted))
        except ModelError as error:
            raise OptionError(f"building the setup raised {summary(error.error)}.") from error.error
        if isinstance(setup, tuple) and 2 <= len(setup) <= 4:
            setup = TrainingSetup(*setup)
        if not isinstance(setup, TrainingSetup):
            raise OptionError(
                f"make_setup returned a {type(setup).__name__}. "
                "Return a TrainingSetup, or (model, optimizer) with a scheduler if there is one."
            )
        trained = {id(p): p for p in setup.model.parameters() if p.requires_grad}
        if any(key in self._built for key in trained):
            raise OptionError(
                "make_setup returned the same parameters twice. Build a new model, optimizer "
                "and scheduler on each call."
            )
        self._built.update(trained)
        setup.model.to(self.device)
        setup.model.train()
        return setup

    def locate(self, name: str) -> Location | None:
        """The innermost module on a path, which may go on to a tensor. It builds a model anew."""
        with self.started() as setup:
            model = unwrapped(setup.model)
        return locate(model, module_named(model, name))

    def rule(self, precision: torch.dtype) -> Rule:
        return Rule(self.options.key, precision, self.device.type, self.options.tolerance)

    def reading(self, steps: int) -> "Plan":
        """The plan with its data as a function of the step, for so many steps.

        A tensor, tuple or mapping is one batch for every step. Any other iterable is read once,
        so that each run of a check sees the same batches.
        """
        if callable(data := self.data):
            return self
        if isinstance(data, Tensor | tuple | Mapping) or not isinstance(data, Iterable):
            data = [data]
        with seeded(self.seed):
            batches: list[Any] = attempt(list, islice(data, steps))
        if not batches:
            raise OptionError("the data holds no batch. A generator can be used only once.")
        return replace(self, data=lambda step: batches[step % len(batches)])

    def batch(self, index: int) -> Any:
        return attempt(self.data, index)

    def first_batches(self, count: int) -> list[Any]:
        with seeded(self.seed):
            return [self.batch(index) for index in range(count)]

    def take(self, setup: TrainingSetup, step: StepFn, index: int, batch: Any) -> dict[str, float]:
        """Take one step, and return the losses that it reports."""
        setup.step_index = index
        try:
            result = attempt(step, setup, fresh(batch, self.device))
        except ModelError as error:
            cause = "the batch does not suit the step, or the step's code fails."
            raise crash(unwrapped(setup.model), error, f"step {index}", cause) from error.error
        named = result if isinstance(result, Mapping) else {"loss": result}
        return {
            str(name): float(value.detach() if isinstance(value, Tensor) else value)
            for name, value in named.items()
            if isinstance(value, Real) or (isinstance(value, Tensor) and value.numel() == 1)
        }


def fresh(batch: Any, device: torch.device) -> Any:
    """A copy on the device, so that a step which changes its batch cannot change the next run's."""
    return map_tensors(
        lambda _, t: t.detach().to(device, copy=True).requires_grad_(t.requires_grad), batch, ""
    )


def learning_rates(optimizer: Any) -> list[float]:
    return [float(group["lr"]) for group in optimizer.param_groups if group.get("lr") is not None]


@contextmanager
def watching(
    setup: TrainingSetup, before: Before, after: Callable[[str], None] = lambda name: None
) -> Iterator[None]:
    """Around each optimizer's step, both get its name, and `before` its unscaled gradients."""
    names = {id(p): name for name, p in unwrapped(setup.model).named_parameters()}
    stepping: list[str] = []

    def report(name: str, optimizer: Any) -> None:
        held = {
            names.get(id(p), f"{name}.param_groups[{g}]['params'][{i}]"): p.grad
            for g, group in enumerate(optimizer.param_groups)
            for i, p in enumerate(group["params"])
            if p.grad is not None
        }
        # A GradScaler leaves the scale in the gradients of a fused optimizer, and tells it so.
        scale = getattr(optimizer, "grad_scale", None)
        plain = held if scale is None else {key: grad / scale for key, grad in held.items()}
        for key, new in before(name, plain) or ():
            if key in held and held[key].shape == new.shape:
                new = new.to(held[key].device)
                held[key].detach().copy_(new if scale is None else new * scale)

    def enter(name: str, optimizer: Any, args: Any, kwargs: Any) -> Any:
        stepping.append(name)
        if stepping.count(name) > 1:  # A subclass calls the `step` of its base.
            return None
        closure = kwargs.get("closure", args[1] if len(args) > 1 else None)
        report_once = cache(lambda: report(name, optimizer))
        if not callable(closure):
            return report_once()

        def reporting() -> Any:
            loss = closure()
            report_once()
            return loss

        if "closure" in kwargs:
            return args, kwargs | {"closure": reporting}
        return (args[0], reporting, *args[2:]), kwargs

    def leave(*_: Any) -> None:
        if (name := stepping.pop()) not in stepping:
            after(name)

    with ExitStack() as undo:
        for name, optimizer in setup.optimizers.items():
            undo.enter_context(optimizer.register_step_pre_hook(partial(enter, name)))
            undo.enter_context(optimizer.register_step_post_hook(leave))
        yield
