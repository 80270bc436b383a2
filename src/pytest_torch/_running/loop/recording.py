"""Take training steps, and write down what each one did."""

import math
from collections.abc import Iterable

import torch
from torch import Tensor

from pytest_torch._running.loop.plan import Plan
from pytest_torch._running.loop.records import StepRecord, TrainingRun
from pytest_torch._running.loop.setup import TrainingSetup
from pytest_torch._running.loop.steps import StepFn
from pytest_torch._running.loop.watching import learning_rates, watching

__tracebackhide__ = True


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
