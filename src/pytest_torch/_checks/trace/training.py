"""What a trace holds of training: a few steps, the model after them, and a save and a load."""

import math
from collections.abc import Callable, Iterable
from contextlib import ExitStack, nullcontext
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, cast

import torch
from torch import Tensor, nn

from pytest_torch._checks.trace.inference import Fingerprints, by_module, calls
from pytest_torch._checks.trace.lines import WHOLE, Line, cell, measured
from pytest_torch._context import current
from pytest_torch._errors import Fault
from pytest_torch._probing.layout import Subject
from pytest_torch._probing.noise import Move
from pytest_torch._running.boundary import ModelError, attempt
from pytest_torch._running.harness import Setting, materialise
from pytest_torch._running.locate import crash
from pytest_torch._running.loop.plan import MakeSetup, Plan, watching
from pytest_torch._running.loop.setup import StepFn, TrainingSetup, unwrapped
from pytest_torch._running.state import seeded
from pytest_torch._running.trace import Call
from pytest_torch._values.compare import ordinary
from pytest_torch._values.tree import Leaves, Tensors, is_dense, leaves, tensors

TRAINED, RELOADED = "trained", "trained and reloaded"
Transfer = Callable[[TrainingSetup, Path], Any]


@dataclass(frozen=True)
class Training:
    make_setup: MakeSetup
    batches: list[Any]
    step: StepFn
    save: Transfer | None = None
    load: Transfer | None = None
    """Without them, the model's `state_dict` is carried over."""


def stand_in_loss(output: Any) -> Tensor:
    """For a suite that has none: the distance of every output from a fixed pattern."""
    terms = [torch.zeros((), device="cpu")]
    for tensor in tensors(output).values():
        if (
            tensor.requires_grad
            and tensor.is_floating_point()
            and is_dense(tensor)
            and tensor.numel()
        ):
            target = torch.arange(tensor.numel(), device="cpu").cos().view(tensor.shape).to(tensor)
            terms.append((tensor.where(ordinary(tensor.detach()), 0) - target).square().mean())
    return cast(Tensor, sum(terms))


class _Backward(Fingerprints):
    """Also the gradient that arrives at each module's output."""

    def ended(self, call: Call, output: Any) -> None:
        super().ended(call, output)
        for tensor in [t for t in tensors(output).values() if t.grad_fn][: not call.turn]:
            tensor.register_hook(partial(self._arrives, call))

    def _arrives(self, call: Call, gradient: Tensor | None) -> None:
        if gradient is not None and (line := self.line(call, "output gradient", [gradient])):
            self.recorded.append(line)


def training_lines(subject: Subject, training: Training, steps: int, move: Move) -> list[Line]:
    plan = Plan(training.make_setup, training.batches, subject.device, current().seed or 0)
    plan, lines = plan.reading(steps), list[Line]()
    with TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        path, phase = Path(folder, "checkpoint.pt"), "step 1"
        try:
            with plan.started() as setup:
                model = unwrapped(setup.model)
                materialise(model.eval(), subject.inputs)
                if not subject.baseline.left_no_state:  # Validation comes first in most loops.
                    _evaluated(subject, model, subject.grad_mode)
                move(model.train())
                held = {name: t.detach().clone() for name, t in _held(model)}
                for index in range(steps):
                    lines += _step(
                        phase := f"step {index + 1}", plan, setup, training.step, index, held
                    )
                del held
                lines += _after(phase := TRAINED, subject, model)
                saved = (
                    attempt(training.save, setup, path)
                    if training.save
                    else attempt(model.state_dict)
                )
            del setup, model
            with plan.started(offset=1) as setup:
                model, phase = unwrapped(setup.model), RELOADED
                materialise(model, subject.inputs)
                attempt(training.load, setup, path) if training.load else attempt(
                    model.load_state_dict, saved
                )
                lines += _after(RELOADED, subject, model)
        except ModelError as error:
            lines.append(Line(phase, WHOLE, "raises", fault=crash(model, error, "the model", "")))
        except Fault as fault:  # It counts the steps from zero.
            what = fault.what.replace(f"step {index}", "the step", 1)
            lines.append(Line(phase, WHOLE, "raises", fault=replace(fault, what=what)))
    return lines


def _held(model: nn.Module) -> list[tuple[str, Tensor]]:
    found = chain(model.named_parameters(), model.named_buffers())
    return [(name, t) for name, t in found if is_dense(t) and not nn.parameter.is_lazy(t)]


def _evaluated(subject: Subject, model: nn.Module, *settings: Setting) -> Leaves:
    inputs = subject.inputs.copy()
    with ExitStack() as undo:
        for setting in settings:
            undo.enter_context(setting())
        return leaves(attempt(inputs.call, model))


def _after(phase: str, subject: Subject, model: nn.Module) -> list[Line]:
    def call(trace: Fingerprints) -> Leaves:
        return _evaluated(subject, model, partial(seeded, 0), trace.recording, subject.grad_mode)

    model.eval()
    return calls(phase, model, call)


def _step(
    phase: str, plan: Plan, setup: TrainingSetup, step: StepFn, index: int, held: Tensors
) -> list[Line]:
    model, lines = unwrapped(setup.model), list[Line]()
    trace = _Backward(model, phase)
    for path, module in model.named_modules():
        if not module.training and (
            not path or model.get_submodule(path.rpartition(".")[0]).training
        ):
            lines.append(Line(phase, cell(path) or WHOLE, "mode", "eval"))
    gradients: list[Line] = []

    def before(name: str, found: Tensors) -> None:
        for number, group in enumerate(setup.optimizers[name].param_groups):
            what = cell(f"group: {number} of {name}")
            lines.append(Line(phase, WHOLE, what, _settings(setup.optimizers[name], group)))
        gradients.extend(_changes(phase, "gradients", found.items()))

    with watching(setup, before), nullcontext() if index else trace.recording():
        losses = plan.take(setup, step, index, plan.batch(index))
    for name, loss in losses.items():
        lines.append(
            measured(
                phase, WHOLE, f"loss: {name}", [torch.tensor(loss, device="cpu")], shapes=False
            )
        )
    # The backward pass reaches last the module that ran first.
    order = {line.module: at for at, line in enumerate(trace.recorded) if line.what == "output"}
    lines += trace.recorded + sorted(gradients, key=lambda line: -order.get(line.module, -1))
    for what, named in (
        ("weight updates", model.named_parameters()),
        ("buffer updates", model.named_buffers()),
    ):
        now = {name: t.detach() for name, t in named if name in held and is_dense(t)}
        lines += _changes(phase, what, ((name, _update(held, name, t)) for name, t in now.items()))
        held |= {name: held[name].copy_(t) for name, t in now.items()}
    return lines


def _update(held: Tensors, name: str, now: Tensor) -> Tensor:
    """In place of the old values, as a third copy of the weights may not fit."""
    old = held[name]
    if (old.shape, old.dtype) != (now.shape, now.dtype):
        held[name] = now.clone()
        return now
    return old.ne_(now) if now.dtype == torch.bool else torch.sub(now, old, out=old)


def _changes(phase: str, what: str, named: Iterable[tuple[str, Tensor]]) -> list[Line]:
    """A line for each module in which they are not zero, and their norm over all modules."""
    lines = [
        measured(phase, path, what, each, shapes=False) for path, each in by_module(named).items()
    ]
    lines = [line for line in lines if line.numbers[0] or line.details]
    total = math.hypot(*(line.numbers[0] for line in lines))
    return [*lines, Line(phase, WHOLE, f"{what}: in all", numbers=(total,))] if lines else []


def _settings(optimizer: Any, group: dict[str, Any]) -> str:
    """Switches are left out, since each release of torch adds some. Updates show their effect."""
    values = {
        name: value if isinstance(value, tuple | list) else [value]
        for name, value in group.items()
        if name != "params"
    }
    numeric = {
        name: ",".join(f"{float(each):.6g}" for each in found)
        for name, found in sorted(values.items())
        if all(
            type(each) in (int, float) or (isinstance(each, Tensor) and each.numel() == 1)
            for each in found
        )
        and any(found)
    }
    size = sum(parameter.numel() for parameter in group["params"])
    return cell(
        f"{type(optimizer).__name__} of {size} values {' '.join(map('='.join, numeric.items()))}"
    )
