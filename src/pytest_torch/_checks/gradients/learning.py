"""The model learns: its loss falls, and it can memorise one batch.

Every step draws the same random numbers, so the loss is a function of the weights alone, and
dropout can neither fake progress nor hide it. Training stops as soon as the verdict is known.
"""

import math
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from torch import Tensor, nn

from pytest_torch._checks.gradients.dead_gradients import Search, before_views
from pytest_torch._checks.gradients.finite import finite_gradients, nonfinite_loss
from pytest_torch._checks.loops.records import TrainingRun
from pytest_torch._checks.runner import check
from pytest_torch._context import note
from pytest_torch._errors import IN_THE_LOSS, Fault, Location, OptionError, Passed, Result
from pytest_torch._probing.layout import Subject
from pytest_torch._probing.loss_floor import last_layer_floor, loss_floor
from pytest_torch._running.harness import Run
from pytest_torch._running.optimise import (
    Adam,
    LossFn,
    MakeOptimizer,
    backward,
    forward,
    traced_loss,
    trainable,
)
from pytest_torch._values.tree import Tensors, same_values

Explanation = tuple[nn.Module | Location | str | None, str]

_FALLS_STEPS, _FALLS_RATES = 20, (3e-3, 3e-2, 1e-4, 0.3)
_OVERFITS_STEPS, _OVERFITS_RATES = 200, (1e-2, 1e-3, 0.1, 2e-4)
"""The rate that suits most small models first, then those for deep and for badly scaled ones."""
_GROWTH = 1.25
"""Of the rate in each step of a first, quick attempt. That ends when the loss rises, or when its
rates add up to those of a whole run at the largest fixed one."""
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
_RIGHT_ANGLE = 1e-5
"""A cosine that rounding can give, and chance hardly does."""
_TAKES_LOGITS = {
    "LogSoftmaxBackward0": ("softmax", "sigmoid", "normalize"),
    "BinaryCrossEntropyWithLogitsBackward0": ("softmax", "sigmoid", "normalize"),
    "SoftmaxBackward0": ("softmax", "normalize"),
    "SigmoidBackward0": ("sigmoid", "normalize"),
}
"""For each such node of the graph, the functions whose result is too narrow for it."""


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
    goal, rates = _Goal(1 - min_relative_decrease), _FALLS_RATES if lr is None else [lr]
    return _Training(subject, loss_fn, goal, steps, _FALLS_STEPS, rates, optimizer).judge()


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
    goal, rates = _Goal(max_final_ratio, target_loss), _OVERFITS_RATES if lr is None else [lr]
    return _Training(subject, loss_fn, goal, steps, _OVERFITS_STEPS, rates, optimizer).judge()


@dataclass
class _Goal:
    ratio: float
    """The share of the way from the first loss to the floor that may be left."""
    target: float | None = None
    floor: float | None = None
    """Until it has been measured, it is taken for zero."""

    def loss(self, run: TrainingRun) -> float:
        if self.target is not None:
            return self.target
        if self.floor is None:
            return self.ratio * run.initial if run.initial > 0 else -math.inf
        if self.floor == -math.inf:
            return run.initial - (1 - self.ratio) * min(abs(run.initial), 1)
        return self.floor + self.ratio * (run.initial - self.floor)

    def is_reached(self, run: TrainingRun) -> bool:
        fell = self.target is not None or min(run.losses) < run.initial
        return fell and math.isfinite(run.final) and min(run.losses) <= self.loss(run)

    def describe(self, run: TrainingRun) -> str:
        floor = round(self.floor or 0.0, 4)
        why = f"which is {1 - self.ratio:.0%} of the way to its floor of {floor:.4g}"
        if self.target is not None or floor == -math.inf:
            why = "as the loss has no floor" if self.target is None else "from the options"
        return f"a loss of {self.loss(run):.4g}, {why}"


@dataclass
class _Training:
    subject: Subject
    loss_fn: LossFn
    goal: _Goal
    steps: int | None
    usual_steps: int
    rates: Sequence[float]
    optimizer: MakeOptimizer | None

    def judge(self) -> Result:
        if self.steps is not None and self.steps < 1:
            raise OptionError(f"steps={self.steps} would train nothing. Give at least 1.")
        runs = []
        for run in self._attempts():
            if self.goal.is_reached(run):
                return Passed(f"the example, with the losses {run.summary(2)}", run)
            runs.append(run)
        # The quick attempt may end before the loss becomes NaN, and so says nothing of the cause.
        return self._explained(runs[-len(self.rates) :])

    def _attempts(self) -> Iterator[TrainingRun]:
        """No one rate suits every model, so unless the user chose, several are tried."""
        adams = [partial(Adam, lr=rate) for rate in self.rates]
        if not self.optimizer and len(adams) > 1:
            yield self._attempt(adams[0], quick=True)
        for make in [self.optimizer] if self.optimizer else adams:
            self.subject.snapshot.restore(thorough=True)
            run = self._attempt(make)
            if self.goal.target is None and math.isfinite(run.final):
                self._measure_floor(run)
            yield run

    def _attempt(self, make: MakeOptimizer, *, quick: bool = False) -> TrainingRun:
        subject, run = self.subject, TrainingRun()
        subject.model.train()
        optimizer = make(list(trainable(subject.model).values()))
        # A rate without a limit would make up for any factor that starves the model.
        rates_left = max(self.rates) * (self.steps or self.usual_steps)
        while True:
            subject.snapshot.random.restore()
            run.losses.append((loss := forward(subject, self.loss_fn)).item())
            if not math.isfinite(run.final) or self.goal.is_reached(run) or self._is_over(run):
                return run
            rose = run.final >= min(run.losses[:-1], default=math.inf)
            if quick and (rose or optimizer.lr > rates_left):
                return run
            backward(subject, self.loss_fn, loss)
            optimizer.step()
            if quick:
                rates_left -= optimizer.lr
                optimizer.lr *= _GROWTH
            elif not self.optimizer and self.steps is None and len(run.losses) > _COOL_AFTER:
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
        gain, left = min(run.losses[:-window]) - best, best - self.goal.loss(run)
        if done < self.usual_steps:
            return gain <= _STALLED * (run.initial - best)
        return gain / window * (_OVERTIME * self.usual_steps - done) < left

    def _measure_floor(self, run: TrainingRun) -> None:
        # The floor of a softmax of a softmax is the fault itself.
        if self.goal.is_reached(run) or _squashed_logits(self.subject, self.loss_fn):
            return
        floor = loss_floor(self.subject, self.loss_fn, signed=min(run.losses) <= 0)
        if floor is None and run.initial <= 0:
            floor = -math.inf
        if floor is not None and floor < run.initial - _LOSS_ROUNDING * abs(run.initial):
            self.goal.floor = floor if self.goal.floor is None else min(floor, self.goal.floor)

    def _explained(self, runs: list[TrainingRun]) -> Result:
        """A fault with its cause, unless the model's design limits what it can learn."""
        loss_fn, diverged = self.loss_fn, None
        best = min(runs, key=lambda run: (not math.isfinite(run.final), min(run.losses)))
        if not math.isfinite(best.final):
            what = f"the loss became {best.final} after {len(runs[-1].losses) - 1} steps"
            diverged = nonfinite_loss(self.subject, loss_fn, what)
        self.subject.snapshot.restore(thorough=True)
        self.subject.model.train()
        subject = self.subject.anew()
        with subject.restoring():
            finite_gradients(subject, loss_fn)
        if diverged:
            return diverged
        with subject.restoring():
            found = _squashed_logits(subject, loss_fn)
        found = found or _ignored_input(subject)
        if not found and (dead := Search(subject, loss_fn).fault()):
            found = dead.module, f"{dead.what}."
        if not found and (limits := self._limits(subject, best)):
            note("training", f"the loss falls only as far as the {limits} weights allow")
            return Passed(f"the example, with the losses {best.summary(2)}", best)
        module, cause = found or _bounded_output(subject, loss_fn, self.goal.loss(best))
        rates = f", at any of {len(self.rates)} learning rates" if len(runs) > 1 else ""
        what = f"the loss did not fall far enough ({best.summary(4)})"
        return Fault(what, module, cause, self.goal.describe(best) + rates)

    def _limits(self, subject: Subject, best: TrainingRun) -> str | None:
        """The kind of weights that hold back a falling loss, if it reaches the goal without."""
        falls = best.initial - min(best.losses) > _STALLED * abs(best.initial)
        frozen = [p for p in subject.parameters if p.is_floating_point() and not p.requires_grad]
        normalised = _normalised_layers(subject, self.loss_fn)
        if self.goal.target is not None or not (falls and (frozen or normalised)):
            return None
        with subject.restoring(), ExitStack() as undo:
            for parameter in frozen:
                parameter.requires_grad_()
            for layer in normalised:
                layer.log_gain = nn.Parameter(next(layer.parameters()).new_zeros(()))
                undo.enter_context(layer.register_forward_hook(_amplified))
            freed = replace(self, subject=subject.anew(), goal=replace(self.goal))
            if any(map(freed.goal.is_reached, freed._attempts())):
                return "frozen" if frozen else "normalised"
        return None


def _amplified(layer: Any, _: Any, output: Tensor) -> Any:
    return output * layer.log_gain.exp()


def _normalised_layers(subject: Subject, loss_fn: LossFn) -> list[nn.Module]:
    """Those that ignore the scale of a matrix, which is then at right angles to its gradient."""

    def is_normalised(weight: Tensor) -> bool:
        if weight.ndim < 2 or weight.grad is None:
            return False
        values, grad = weight.detach(), weight.grad.to_dense()
        return bool((values * grad).sum().abs() < _RIGHT_ANGLE * values.norm() * grad.norm())

    with subject.restoring():
        trace, loss = traced_loss(subject, loss_fn)
        backward(subject, loss_fn, loss)
        layers = [c.module for c in trace.calls if not c.turn and list(c.output) == ["output"]]
        return [each for each in layers if any(map(is_normalised, each.parameters(recurse=False)))]


def _squashed_logits(subject: Subject, loss_fn: LossFn) -> Explanation | None:
    """Probabilities or unit vectors that are used as logits."""
    trace, _ = traced_loss(subject, loss_fn)
    for node in [node for node in trace.owners if node.name() in _TAKES_LOGITS]:
        sources = before_views(node.next_functions[0][0])
        names = [_function_name(source) for source in sources]
        if names and set(names) <= set(_TAKES_LOGITS[node.name()]):
            maker = trace.owners[sources[0]]
            cause = f"the result of a {names[0]} is used as logits. Drop the {names[0]}."
            return maker.module if maker else IN_THE_LOSS, cause
    return None


def _function_name(node: Any) -> str:
    name: str = node.name().removesuffix("Backward0").lower()
    divisors = before_views(node.next_functions[1][0]) if name == "div" else []
    return "normalize" if any("Norm" in each.name() for each in divisors) else name


def _ignored_input(subject: Subject) -> Explanation | None:
    """A module that gives the same result for other inputs, so that the model's is the same too."""

    def same(a: Tensors, b: Tensors) -> bool:
        return all(path in b and same_values(a[path], b[path]) for path in a)

    calls = subject.trace().calls
    twins = {c.key: c for c in subject.trace(Run(next(subject.inputs.variants()))).calls}
    constant = [c for c in calls if c.key in twins and same(c.output, twins[c.key].output)]
    blind = [c for c in constant if not same(c.inputs.tensors, twins[c.key].inputs.tensors)]
    if not blind or blind[-1] is not calls[-1]:
        return None
    # A table of positions ignores its input too, but is not what the next module receives.
    fed = [c for c in blind if any(t.is_floating_point() for t in c.inputs.tensors.values())]
    return (fed or blind)[0].module, "its output ignores its input."


def _bounded_output(subject: Subject, loss_fn: LossFn, goal: float) -> Explanation:
    """The module that makes the output, if no result of the last layer would reach the goal."""
    calls, floor = subject.trace().calls, last_layer_floor(subject, loss_fn)
    if floor is None or floor <= goal or not calls:
        return None, (
            "the model is too small or too slow to memorise this batch. "
            "Use fewer samples, or set the steps, lr or target_loss option."
        )
    final = [tensor for tensor in calls[-1].output.values() if tensor.is_floating_point()]
    makers = (
        c.module for c in calls for t in c.output.values() for f in final if same_values(t, f)
    )
    return next(makers, None), "its last activation cannot reach the targets."
