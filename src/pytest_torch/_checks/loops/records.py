"""Record what a training run does at each step, and assert things of it."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import torch
from torch import Tensor

from pytest_torch._checks.gradients.parameters import coverage_faults
from pytest_torch._errors import CheckFailure, Fault, OptionError, known_names
from pytest_torch._running.loop.plan import MakeSetup, Plan, learning_rates, watching
from pytest_torch._running.loop.setup import BatchLoss, StepFn, TrainingSetup, chosen_step
from pytest_torch._values.tree import Tensors


@dataclass
class StepRecord:
    """One step. The dicts of norms, counts and rates are keyed by the optimizer's name."""

    step: int
    losses: dict[str, float] = field(default_factory=dict)
    optimizer_steps: dict[str, int] = field(default_factory=dict)
    grad_norm: dict[str, float] = field(default_factory=dict)
    update_norm: dict[str, float] = field(default_factory=dict)
    lrs: dict[str, list[float]] = field(default_factory=dict)
    nonfinite_grads: list[str] = field(default_factory=list)
    loss_scale: float | None = None

    @property
    def loss(self) -> float | None:
        return self.losses.get("loss", next(iter(self.losses.values()), None))

    @property
    def skipped(self) -> bool:
        return not any(self.optimizer_steps.values())


@dataclass
class TrainingRun:
    """The losses of one run, of which the first precedes any step, and any records."""

    losses: list[float] = field(default_factory=list)
    records: list[StepRecord] = field(default_factory=list, repr=False)
    setup: Any = field(default=None, repr=False)
    coverage_problems: list[str] = field(default_factory=list, repr=False)

    @property
    def initial(self) -> float:
        return self.losses[0]

    @property
    def final(self) -> float:
        return self.losses[-1]

    def summary(self, points: int = 6) -> str:
        """A few evenly spaced losses, with their steps."""
        last = len(self.losses) - 1
        steps = sorted({round(last * point / max(points - 1, 1)) for point in range(points)})
        return ", ".join(f"step {step}: {self.losses[step]:.4g}" for step in steps)

    def table(self, highlight: Sequence[int] = (), limit: int = 12) -> str:
        """The records that lie nearest to the highlighted steps, or else the first ones."""
        nearest = sorted(
            self.records, key=lambda r: min(abs(r.step - step) for step in highlight or [0])
        )
        rows = [("", "step", "loss", "gradient", "update", "lr")]
        for r in sorted(nearest[:limit], key=lambda r: r.step):
            rates = [rate for rates in r.lrs.values() for rate in rates]
            cells = (r.losses.values(), r.grad_norm.values(), r.update_norm.values(), rates)
            shown = ["/".join(f"{value:.4g}" for value in cell) or "-" for cell in cells]
            rows.append((">" * (r.step in highlight), str(r.step), *shown))  # type: ignore[arg-type]
        return "\n".join(
            f"{mark:>3} " + " ".join(f"{cell:<11}" for cell in cells).rstrip()
            for mark, *cells in rows
        )

    def _each(self, problem: Callable[[StepRecord], object], advice: str) -> "TrainingRun":
        if not self.records:
            raise OptionError("this run has only losses. Use run_training, which records steps.")
        if found := {r.step: what for r in self.records if (what := problem(r))}:
            step, what = next(iter(found.items()))
            raise CheckFailure(f"at step {step}, {what}. {advice}\n{self.table(list(found))}")
        return self

    def assert_finite(self) -> "TrainingRun":
        """No loss, and no gradient that an optimizer was given, is NaN or infinite."""

        def problem(r: StepRecord) -> str | None:
            bad = [f"{name} is {x}" for name, x in r.losses.items() if not math.isfinite(x)]
            bad += [f"the gradient of {name} is not finite" for name in r.nonfinite_grads]
            return next(iter(bad), None)

        return self._each(problem, "Look for an overflow, or a log or sqrt at zero.")

    def assert_no_skipped_updates(self, *, every: int = 1, max_skipped: int = 0) -> "TrainingRun":
        """An optimizer steps at the end of each cycle of `every` steps."""
        if not 1 <= every <= len(self.records or [None]):
            raise OptionError(f"every={every} is not from 1 to the run's number of steps.")
        missed = [r.step for r in self.records[every - 1 :: every] if r.skipped]
        return self._each(
            lambda r: len(missed) > max_skipped and r.step in missed and "no optimizer stepped",
            "A scaler skips a step that overflows. With accumulation, give every=.",
        )

    def assert_grad_norm_below(self, max_norm: float) -> "TrainingRun":
        """Each optimizer's gradients, after any clipping, have at most this norm."""
        if not any(r.grad_norm for r in self.records):
            raise CheckFailure("no optimizer step was recorded, so there is no norm to judge.")
        # Clipping to a norm may round to just above it.
        limit = max_norm * (1 + 1e-5)
        return self._each(
            lambda r: " and ".join(
                f"the gradient norm of {name} is {norm:.4g}, above {max_norm:g}"
                for name, norm in r.grad_norm.items()
                if not norm <= limit
            ),
            "Clip before the optimizer steps.",
        )

    def assert_lr(
        self,
        expected: Callable[[int], float] | Sequence[float],
        *,
        optimizer: str | None = None,
        group: int = 0,
        rtol: float = 1e-6,
    ) -> "TrainingRun":
        """Each step starts at this rate. A shorter sequence speaks of the first steps only."""
        if not callable(expected) and not 0 < len(expected) <= len(self.records):
            raise OptionError(f"give 1 to {len(self.records)} rates: one for each recorded step.")

        def problem(r: StepRecord) -> str | None:
            (name,) = known_names(optimizer or next(iter(r.lrs)), r.lrs, "optimizer")
            if not callable(expected) and r.step >= len(expected):
                return None
            rate = r.lrs[name][group]
            wanted = expected(r.step) if callable(expected) else expected[r.step]
            if math.isclose(rate, wanted, rel_tol=rtol):
                return None
            return f"the learning rate of {name} is {rate:.7g} instead of {wanted:.7g}"

        return self._each(problem, "Check when, and how often, the scheduler steps.")

    def assert_loss_decreases(self, min_relative_decrease: float = 0.1) -> "TrainingRun":
        """The last loss lies this share below the first. From 0 or less, any fall passes."""
        if len(self.losses) < 2:
            raise OptionError("the run has fewer than two losses. Return the loss from the step.")
        fall = self.initial - self.final
        if not (fall > 0 and fall >= min_relative_decrease * self.initial):
            raise CheckFailure(
                f"the loss did not fall by {min_relative_decrease:.0%}: {self.summary()}. "
                "Check the learning rate, and that the optimizer holds the model's parameters."
            )
        return self

    def assert_healthy(
        self,
        *,
        max_grad_norm: float | None = None,
        min_relative_decrease: float | None = None,
        every: int = 1,
        max_skipped: int = 0,
    ) -> "TrainingRun":
        """The optimizers cover the model, all is finite, and no update is skipped."""
        if self.coverage_problems:
            raise CheckFailure("\n".join(self.coverage_problems))
        self.assert_finite().assert_no_skipped_updates(every=every, max_skipped=max_skipped)
        if max_grad_norm is not None:
            self.assert_grad_norm_below(max_grad_norm)
        if min_relative_decrease is not None:
            self.assert_loss_decreases(min_relative_decrease)
        return self


def run_training(
    make_setup: MakeSetup,
    data: Any,
    step: StepFn | None = None,
    *,
    loss_fn: BatchLoss | None = None,
    steps: int = 20,
    device: Any = "cpu",
    seed: int = 0,
    track_updates: bool = True,
) -> TrainingRun:
    """Build a setup and train it. This judges nothing: call the result's `assert_` methods."""
    if steps < 1:
        raise OptionError(f"steps={steps} would train nothing. Give at least 1.")
    take = chosen_step(step, loss_fn)
    plan = Plan(make_setup, data, torch.device(device), seed).reading(steps)
    with plan.started() as setup:
        problems = [f"{f.what}: {f.cause}" for f in coverage_faults(setup.model, setup.optimizers)]
        try:
            run = recorded(plan, setup, take, range(steps), track_updates)
        except Fault as fault:
            raise CheckFailure(f"{fault.what}\n  module: {fault.module}") from fault.__cause__
    return replace(run, coverage_problems=problems)


def recorded(
    plan: Plan, setup: TrainingSetup, step: StepFn, indexes: range, track_updates: bool = False
) -> TrainingRun:
    """Take these steps. Tracking the size of their updates costs a copy of the weights."""
    records: list[StepRecord] = []
    old: dict[str, list[tuple[Tensor, Tensor]]] = {}

    def before(name: str, gradients: Tensors) -> None:
        optimizer, record = setup.optimizers[name], records[-1]
        if getattr(optimizer, "found_inf", 0):  # A scaler has a fused optimizer skip by itself.
            return
        norms = {key: _norm(gradient) for key, gradient in gradients.items()}
        record.optimizer_steps[name] += 1
        record.grad_norm[name] = math.hypot(*norms.values())
        record.nonfinite_grads += [key for key, norm in norms.items() if not math.isfinite(norm)]
        if track_updates:
            weights = [p.detach() for group in optimizer.param_groups for p in group["params"]]
            old[name] = [(weight, weight.clone()) for weight in weights]

    def after(name: str) -> None:
        if name in old:
            records[-1].update_norm[name] = math.hypot(*(_norm(a - b) for a, b in old.pop(name)))

    for index in indexes:
        rates = {name: learning_rates(each) for name, each in setup.optimizers.items()}
        records.append(record := StepRecord(index, {}, dict.fromkeys(rates, 0), lrs=rates))
        with watching(setup, before, after):
            record.losses = plan.take(setup, step, index, plan.batch(index))
        record.loss_scale = None if setup.scaler is None else setup.scaler.get_scale()
    return TrainingRun([each.loss for each in records if each.loss is not None], records, setup)


def _norm(tensor: Tensor) -> float:
    values = tensor.detach().coalesce().values() if tensor.is_sparse else tensor.detach()
    return float(values.to(torch.promote_types(values.dtype, torch.float32)).norm())
