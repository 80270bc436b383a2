"""The model learns: its loss falls, and it can memorise one batch.

Every step draws the same random numbers, so the loss is a function of the weights alone, and
dropout can neither fake progress nor hide it. Training stops as soon as the verdict is known.
"""

import math
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from typing import Any

from torch import Tensor, nn

from pytest_torch._checks.gradients.dead_gradients import dead_gradient
from pytest_torch._checks.gradients.explaining import (
    collapse,
    double_squash,
    normalised_layers,
    output_maker,
)
from pytest_torch._checks.gradients.finite import finite_gradients, nonfinite_loss
from pytest_torch._checks.loops.records import TrainingRun
from pytest_torch._checks.runner import check
from pytest_torch._context import note
from pytest_torch._errors import Fault, OptionError, Passed, Result
from pytest_torch._probing.layout import Subject
from pytest_torch._probing.loss_floor import loss_floor
from pytest_torch._running.optimise import (
    Adam,
    LossFn,
    MakeOptimizer,
    Optimizer,
    backward,
    forward,
    trainable,
)

_FALLS_STEPS, _FALLS_RATES = 20, (3e-3, 3e-2, 1e-4, 0.3)
_OVERFITS_STEPS, _OVERFITS_RATES = 200, (1e-2, 1e-3, 0.1, 2e-4)
"""The rate that suits most small models first, then those for deep and for badly scaled ones."""
_OVERTIME = 5
"""A run that is on course may take this many times its usual steps."""
_WINDOW = 40
"""Steps over which progress is judged: several times the memory of Adam's momentum."""
_STALLED = 1e-3
"""A window that adds less than this share to the gain so far will not reach any goal."""
_COOL_AFTER, _COOLING = 200, 0.996
"""At a fixed rate, an L1 loss jitters above its minimum. This halves it every 170 steps."""
_LOSS_ROUNDING = 1e-6
"""A floor within this share of the first loss is that loss, in float32."""


@check("loss_decreases", group="training", order=150)
def assert_loss_decreases(
    subject: Subject,
    loss_fn: LossFn,
    *,
    steps: int | None = None,
    min_relative_decrease: float = 0.1,
    lr: float | None = None,
    optimizer: MakeOptimizer | None = None,
) -> Result:
    """Training takes the loss a share of the way to its floor."""
    if not 0 <= min_relative_decrease <= 1:
        raise OptionError(f"min_relative_decrease={min_relative_decrease} is not from 0 to 1.")
    training = _Training(subject, loss_fn, 1 - min_relative_decrease, None, steps, _FALLS_STEPS)
    return _judged(training, _optimizers(optimizer, lr, _FALLS_RATES))


@check("overfits_one_batch", group="training", order=160)
def assert_overfits_one_batch(
    subject: Subject,
    loss_fn: LossFn,
    *,
    steps: int | None = None,
    max_final_ratio: float = 0.05,
    target_loss: float | None = None,
    lr: float | None = None,
    optimizer: MakeOptimizer | None = None,
) -> Result:
    """Training leaves little of the loss on one batch above its floor."""
    if not 0 <= max_final_ratio < 1:
        raise OptionError(f"max_final_ratio={max_final_ratio} would ask for nothing. Give 0 to 1.")
    training = _Training(subject, loss_fn, max_final_ratio, target_loss, steps, _OVERFITS_STEPS)
    return _judged(training, _optimizers(optimizer, lr, _OVERFITS_RATES))


def _judged(training: "_Training", optimizers: list[MakeOptimizer]) -> Result:
    result = training.judge(optimizers)
    if training.may_be_bounded and training.target is None:
        return _within_its_bounds(training, optimizers) or result
    return result


def _within_its_bounds(bounded: "_Training", optimizers: list[MakeOptimizer]) -> Passed | None:
    """Frozen and normalised weights limit what a correct model can memorise.

    Such a model passes if its loss falls, and reaches the goal once those limits are lifted.
    """
    subject, best = bounded.subject, bounded.best
    subject.snapshot.restore(thorough=True)
    frozen = [p for p in subject.parameters if p.is_floating_point() and not p.requires_grad]
    normalised = normalised_layers(subject, bounded.loss_fn)
    falls = best.initial - min(best.losses) > _STALLED * abs(best.initial)
    if not (falls and (frozen or normalised)):
        return None
    with subject.restoring(), ExitStack() as undo:
        for parameter in frozen:
            parameter.requires_grad_()
        for layer in normalised:
            layer.log_gain = nn.Parameter(next(layer.parameters()).new_zeros(()))
            undo.enter_context(layer.register_forward_hook(_amplified))
        if not isinstance(replace(bounded, subject=subject.anew()).judge(optimizers), Passed):
            return None
    limits = "frozen" if frozen else "normalised"
    note("training", f"the loss falls only as far as the {limits} weights allow")
    return Passed(f"the example, with the losses {best.summary(2)}", best)


def _amplified(layer: Any, _: Any, output: Tensor) -> Any:
    return output * layer.log_gain.exp()


def _optimizers(
    given: MakeOptimizer | None, lr: float | None, rates: Sequence[float]
) -> list[MakeOptimizer]:
    """No one rate suits every model, so unless the user chose, several are tried."""

    def adam(rate: float) -> Callable[[list[nn.Parameter]], Optimizer]:
        return lambda parameters: Adam(parameters, rate)

    return [given] if given else [adam(rate) for rate in (rates if lr is None else [lr])]


@dataclass
class _Training:
    subject: Subject
    loss_fn: LossFn
    ratio: float
    target: float | None
    steps: int | None
    usual_steps: int
    floor: float | None = None
    best: TrainingRun = field(default_factory=TrainingRun)
    may_be_bounded: bool = False
    """Whether it failed with finite losses, live gradients, and outputs that follow the inputs."""

    def judge(self, optimizers: list[MakeOptimizer]) -> Result:
        if self.steps is not None and self.steps < 1:
            raise OptionError(f"steps={self.steps} would train nothing. Give at least 1.")
        runs: list[TrainingRun] = []
        for make in optimizers:
            self.subject.snapshot.restore(thorough=bool(runs))
            runs.append(run := self._attempt(make))
            if not self._reached_goal(run) and self.target is None and math.isfinite(run.final):
                self._measure_floor(run)
            if self._reached_goal(run):
                return Passed(f"the example, with the losses {run.summary(2)}", run)
        return self._fault(runs)

    def _goal(self, run: TrainingRun) -> float:
        if self.target is not None:
            return self.target
        if self.floor is None:
            return self.ratio * run.initial if run.initial > 0 else -math.inf
        if self.floor == -math.inf:
            return run.initial - (1 - self.ratio) * min(abs(run.initial), 1)
        return self.floor + self.ratio * (run.initial - self.floor)

    def _reached_goal(self, run: TrainingRun) -> bool:
        fell = self.target is not None or min(run.losses) < run.initial
        return fell and math.isfinite(run.final) and min(run.losses) <= self._goal(run)

    def _attempt(self, make: MakeOptimizer) -> TrainingRun:
        subject, run = self.subject, TrainingRun()
        subject.model.train()
        optimizer = make(list(trainable(subject.model).values()))
        while True:
            subject.snapshot.random.restore()
            loss = forward(subject, self.loss_fn)
            run.losses.append(loss.item())
            if not math.isfinite(run.final) or self._reached_goal(run) or self._is_over(run):
                return run
            backward(subject, self.loss_fn, loss)
            optimizer.step()
            if isinstance(optimizer, Adam) and self.steps is None and len(run.losses) > _COOL_AFTER:
                optimizer.lr *= _COOLING

    def _is_over(self, run: TrainingRun) -> bool:
        """A run without a stated length ends when it stalls, and goes on while it is on course."""
        done = len(run.losses) - 1
        if self.steps is not None:
            return done >= self.steps
        window = min(_WINDOW, self.usual_steps // 2)
        if done < 2 * window:
            return False
        best = min(run.losses)
        gain, left = min(run.losses[:-window]) - best, best - self._goal(run)
        if done < self.usual_steps:
            return gain <= _STALLED * (run.initial - best)
        return gain / window * (_OVERTIME * self.usual_steps - done) < left

    def _measure_floor(self, run: TrainingRun) -> None:
        # The floor of a softmax of a softmax is the fault itself.
        if double_squash(self.subject, self.loss_fn):
            return
        floor = loss_floor(self.subject, self.loss_fn, signed=min(run.losses) <= 0)
        if floor is None and run.initial <= 0:
            floor = -math.inf
        if floor is not None and floor < run.initial - _LOSS_ROUNDING * abs(run.initial):
            self.floor = floor if self.floor is None else min(floor, self.floor)

    def _fault(self, runs: list[TrainingRun]) -> Fault:
        subject, loss_fn = self.subject, self.loss_fn
        self.best = best = min(
            runs, key=lambda run: (not math.isfinite(run.final), min(run.losses))
        )
        what = f"the loss did not fall far enough ({best.summary(4)})"
        if not math.isfinite(best.final):
            what = f"the loss became {best.final} after {len(runs[-1].losses) - 1} steps"
            diverged = nonfinite_loss(subject, loss_fn, what)
        subject.snapshot.restore(thorough=True)
        subject.model.train()
        training = subject.anew()
        with training.restoring():
            finite_gradients(training, loss_fn)
        if not math.isfinite(best.final):
            return diverged
        explained = double_squash(training, loss_fn) or collapse(training)
        training.snapshot.restore()
        if not explained and (dead := dead_gradient(training, loss_fn)):
            explained = dead.module, f"{dead.what}."
        module, cause = explained or output_maker(training, loss_fn, self._goal(best))
        self.may_be_bounded = not explained
        return Fault(what, module, cause, self._describe_goal(best, len(runs)))

    def _describe_goal(self, run: TrainingRun, tries: int) -> str:
        rates = f", at any of {tries} learning rates" if tries > 1 else ""
        if self.target is not None:
            return f"a loss of {self.target:.4g}, from the options{rates}"
        if (floor := self.floor or 0.0) == -math.inf:
            return f"a loss of {self._goal(run):.4g}, as the loss has no floor{rates}"
        way = f"{1 - self.ratio:.0%} of the way to its floor of {round(floor, 4):.4g}"
        return f"a loss of {self._goal(run):.4g}, which is {way}{rates}"
