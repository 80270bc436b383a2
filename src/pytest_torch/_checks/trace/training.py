"""What a trace holds of training: a few steps, the model after them, and a save and a load."""

import math
from collections.abc import Iterator
from contextlib import nullcontext
from dataclasses import dataclass
from functools import partial
from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import torch
from torch import Tensor, nn

from pytest_torch._checks.trace.inference import Fingerprints, by_module
from pytest_torch._checks.trace.lines import WHOLE, Line, Phase, measured
from pytest_torch._context import current
from pytest_torch._errors import Fault
from pytest_torch._probing.layout import Subject
from pytest_torch._probing.noise import Move
from pytest_torch._running.boundary import ModelError, attempt
from pytest_torch._running.harness import materialise
from pytest_torch._running.locate import crash
from pytest_torch._running.loop.plan import MakeSetup, Plan, watching
from pytest_torch._running.loop.saving import Transfer
from pytest_torch._running.loop.setup import StepFn, TrainingSetup, unwrapped
from pytest_torch._running.state import seeded
from pytest_torch._values.tree import Tensors, is_dense, leaves


@dataclass(frozen=True)
class Training:
    make_setup: MakeSetup
    batches: list[Any]
    step: StepFn
    save: Transfer | None = None
    load: Transfer | None = None
    """Without them, the model's `state_dict` is carried over."""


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
                    with subject.grad_mode():
                        attempt(subject.inputs.copy().call, model)
                move(model.train())
                updates = _Updates(model)
                for index in range(steps):
                    phase = f"step {index + 1}"
                    lines += _step(phase, plan, setup, training.step, index)
                    lines += updates.lines(phase)
                del updates
                lines += _evaluated(phase := Phase.TRAINED, subject, model)
                save = partial(training.save, setup, path) if training.save else model.state_dict
                saved = attempt(save)
            del setup, model, save
            with plan.started(offset=1) as setup:
                model, phase = unwrapped(setup.model), Phase.RELOADED
                materialise(model, subject.inputs)
                if training.load:
                    attempt(training.load, setup, path)
                else:
                    attempt(model.load_state_dict, saved)
                lines += _evaluated(phase, subject, model)
        except ModelError as error:
            lines.append(Line(phase, WHOLE, "raises", fault=crash(model, error, "the model", "")))
        except Fault as fault:  # It counts the steps from zero.
            fault.what = fault.what.replace(f"step {index}", "the step", 1)
            lines.append(Line(phase, WHOLE, "raises", fault=fault))
    return lines


def _evaluated(phase: str, subject: Subject, model: nn.Module) -> list[Line]:
    trace, inputs = Fingerprints(model, phase), subject.inputs.copy()
    model.eval()
    with seeded(0), trace.recording(), subject.grad_mode():
        return trace.of(lambda: leaves(attempt(inputs.call, model)))


def _step(phase: str, plan: Plan, setup: TrainingSetup, step: StepFn, index: int) -> list[Line]:
    model, gradients = unwrapped(setup.model), list[Line]()
    trace, modules = Fingerprints(model, phase), dict(model.named_modules())
    lines = [
        Line(phase, path, "mode", "eval")
        for path, module in modules.items()
        if not module.training and (not path or modules[path.rpartition(".")[0]].training)
    ]

    def before(name: str, found: Tensors) -> None:
        optimizer = setup.optimizers[name]
        for number, group in enumerate(optimizer.param_groups):
            lines.append(Line(phase, WHOLE, f"group: {number} of {name}", _rates(optimizer, group)))
        gradients.extend(_nonzero(phase, "gradients", found))

    with watching(setup, before), nullcontext() if index else trace.recording():
        losses = plan.take(setup, step, index, plan.batch(index))
    for name, loss in losses.items():
        value = torch.tensor(loss, device="cpu")
        lines.append(measured(phase, WHOLE, f"loss: {name}", [value], shapes=False))
    # The backward pass reaches last the module that ran first.
    order = {line.module: at for at, line in enumerate(trace.lines) if line.what == "output"}
    return lines + trace.lines + sorted(gradients, key=lambda line: -order.get(line.module, -1))


class _Updates:
    """How a model's weights and buffers have moved since they were last looked at."""

    def __init__(self, model: nn.Module) -> None:
        self._kinds = {"weight": model.named_parameters, "buffer": model.named_buffers}
        self._before = {
            name: tensor.detach().clone()
            for name, tensor in chain(model.named_parameters(), model.named_buffers())
            if is_dense(tensor) and not nn.parameter.is_lazy(tensor)
        }

    def lines(self, phase: str) -> Iterator[Line]:
        for kind, named in self._kinds.items():
            now = {name: t.detach() for name, t in named() if name in self._before and is_dense(t)}
            updates = {name: _update(self._before[name], tensor) for name, tensor in now.items()}
            yield from _nonzero(phase, f"{kind} updates", updates)
            self._before |= {name: updates[name].copy_(tensor) for name, tensor in now.items()}


def _update(old: Tensor, now: Tensor) -> Tensor:
    """In place of the old values, as a third copy of the weights may not fit."""
    if (old.shape, old.dtype) != (now.shape, now.dtype):
        return now.clone()
    return old.ne_(now) if now.dtype == torch.bool else torch.sub(now, old, out=old)


def _nonzero(phase: str, what: str, named: Tensors) -> list[Line]:
    """A line for each module in which they are not zero, and their norm over all modules."""
    modules = by_module(named.items()).items()
    lines = [measured(phase, path, what, found, shapes=False) for path, found in modules]
    lines = [line for line in lines if line.norm or line.details]
    total = math.hypot(*(line.norm for line in lines))
    return [*lines, Line(phase, WHOLE, f"{what}: in all", numbers=(total,))] if lines else []


def _rates(optimizer: Any, group: dict[str, Any]) -> str:
    """Switches are left out, since each release of torch adds some. Updates show their effect."""
    words = [f"{type(optimizer).__name__} of {sum(p.numel() for p in group['params'])} values"]
    for name in sorted(group.keys() - {"params"}):
        values = group[name] if isinstance(group[name], tuple | list) else [group[name]]
        if all(map(_is_number, values)) and any(values):
            words.append(f"{name}={','.join(f'{float(value):.6g}' for value in values)}")
    return " ".join(words)


def _is_number(value: Any) -> bool:
    return type(value) in (int, float) or (isinstance(value, Tensor) and value.numel() == 1)
