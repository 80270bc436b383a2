"""Take training steps, and see what each does: its gradients, rates and random numbers.

A run that is compared with another *follows* it: once its own gradients are written down, its
optimizers step with the other run's. Adam would turn the rounding noise in a gradient that is
really zero into a full-sized update, and two correct runs would part. Following keeps their
weights identical, so each later gradient, and the weights themselves, can be compared tightly.
"""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

from pytest_torch._running.adapter import uses_batch_statistics
from pytest_torch._running.loop.plan import Plan
from pytest_torch._running.loop.records import StepRecord, TrainingRun
from pytest_torch._running.loop.setup import StepFn, TrainingSetup, unwrapped
from pytest_torch._running.state import RandomState
from pytest_torch._running.store import Kept, keep
from pytest_torch._values.inputs import Inputs
from pytest_torch._values.tensors import coarsest
from pytest_torch._values.tree import Tensors, tensors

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


def record_step(
    plan: Plan, run: TrainingRun, step: StepFn, index: int, *, track_updates: bool = False
) -> StepRecord:
    """Take a step of `run.setup`. Tracking the size of the update costs a copy of the weights."""
    setup: TrainingSetup = run.setup
    record = StepRecord(
        index,
        optimizer_steps=dict.fromkeys(setup.optimizers, 0),
        lrs={name: learning_rates(each) for name, each in setup.optimizers.items()},
    )
    held: dict[str, list[tuple[Tensor, Tensor]]] = {}

    def before(name: str, gradients: dict[str, Tensor]) -> None:
        optimizer = setup.optimizers[name]
        if getattr(optimizer, "found_inf", 0):  # A scaler has a fused optimizer skip by itself.
            return
        norms = {key: _norm([gradient]) for key, gradient in gradients.items()}
        record.optimizer_steps[name] += 1
        record.grad_norm[name] = math.hypot(*norms.values())
        record.nonfinite_grads += [key for key, norm in norms.items() if not math.isfinite(norm)]
        if track_updates:
            weights = [p.detach() for group in optimizer.param_groups for p in group["params"]]
            held[name] = [(weight, weight.clone()) for weight in weights]

    def after(name: str) -> None:
        if name in held:
            record.update_norm[name] = _norm(now - then for now, then in held.pop(name))

    with watching(setup, before, after):
        record.losses = plan.take(setup, step, index, plan.batch(index))
    if setup.scaler is not None:
        record.loss_scale = setup.scaler.get_scale()
    run.records.append(record)
    if record.loss is not None:
        run.losses.append(record.loss)
    return record


def _norm(parts: Iterable[Tensor]) -> float:
    dense = (part.coalesce().values() if part.is_sparse else part for part in parts)
    wide = (part.to(torch.promote_types(part.dtype, torch.float32)) for part in dense)
    return math.hypot(*(float(torch.linalg.vector_norm(part.detach())) for part in wide))


@dataclass
class Update:
    optimizer: str
    rates: list[float]
    gradients: dict[str, Kept]


@dataclass
class Cycle:
    updates: list[Update] = field(default_factory=list)
    weights: dict[str, Kept] = field(default_factory=dict)
    """The parameters when the cycle has ended."""
    buffers: dict[str, Kept] = field(default_factory=dict)


def run_cycle(
    plan: Plan,
    setup: TrainingSetup,
    step: StepFn,
    number: int,
    batches: Sequence[Any],
    leader: Cycle | None = None,
) -> Cycle:
    cycle = Cycle()

    def before(optimizer: str, gradients: Tensors) -> Iterator[tuple[str, Tensor]] | None:
        turn = len(cycle.updates)
        kept = {name: keep(gradient) for name, gradient in gradients.items()}
        cycle.updates.append(Update(optimizer, learning_rates(setup.optimizers[optimizer]), kept))
        if leader is None or turn >= len(leader.updates):
            return None
        return ((name, each.load()) for name, each in leader.updates[turn].gradients.items())

    with watching(setup, before):
        for index, batch in enumerate(batches, number * len(batches)):
            plan.take(setup, step, index, batch)
    model = unwrapped(setup.model)
    cycle.weights = {name: keep(weight) for name, weight in model.named_parameters()}
    cycle.buffers = {name: keep(buffer) for name, buffer in model.named_buffers()}
    return cycle


@dataclass
class Habits:
    precision: torch.dtype = torch.float64
    """The coarsest dtype that any module returned, which under autocast no weight has."""
    random: list[str] = field(default_factory=list)
    """The modules whose own code draws random numbers."""
    random_step: bool = False
    """Whether numbers are also drawn outside of the modules."""
    batch_norms: list[str] = field(default_factory=list)
    input_names: dict[str, str] = field(default_factory=dict)


def habits_of(plan: Plan, step: StepFn, quiet: Iterable[str] = ()) -> Habits:
    """Watch one step of a new setup, with the `quiet` modules in eval mode."""
    habits = Habits()
    running: list[str] = []
    state: RandomState

    def account() -> None:
        nonlocal state
        if state.consumed():
            state = RandomState(plan.device)
            if not running:
                habits.random_step = True
            elif running[-1] not in habits.random:
                habits.random.append(running[-1])

    def enter(path: str, module: nn.Module, _: Any) -> None:
        account()
        running.append(path)
        if uses_batch_statistics(module) and path not in habits.batch_norms:
            habits.batch_norms.append(path)

    def leave(module: nn.Module, _: Any, output: Any) -> None:
        account()
        running.pop()
        habits.precision = coarsest([habits.precision, *tensors(output).values()])

    with plan.started() as setup:
        model = unwrapped(setup.model)
        hold_in_eval_mode(model, quiet)
        habits.precision = coarsest([habits.precision, *model.parameters()])
        for path, module in model.named_modules():
            if not isinstance(module, torch.jit.ScriptModule):
                module.register_forward_pre_hook(partial(enter, path))
                module.register_forward_hook(leave, always_call=True)
        habits.input_names = Inputs.of(batch := plan.batch(0)).names(model)
        state = RandomState(plan.device)
        plan.take(setup, step, 0, batch)
        account()
    return habits


def hold_in_eval_mode(model: nn.Module, paths: Iterable[str]) -> None:
    """For good, also against a step that calls `train()`. Their children are left as they are."""

    def hold(module: nn.Module, _: Any = None) -> None:
        if isinstance(module, nn.RNNBase):
            module.dropout = 0.0  # cuDNN has no backward pass in eval mode.
        else:
            module.training = False

    for path in paths:
        hold(module := model.get_submodule(path))
        module.register_forward_pre_hook(hold, prepend=True)
