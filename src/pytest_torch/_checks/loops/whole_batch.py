"""Training on whole batches, as the standard for training on their parts."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import torch
from torch import Tensor

from pytest_torch._errors import Fault, Location, OptionError
from pytest_torch._probing.noise import (
    GradientNoise,
    Gradients,
    Move,
    and_others,
    dense,
    differing,
    unmoved,
)
from pytest_torch._probing.samples import batch_size, equal_parts
from pytest_torch._running.boundary import attempt
from pytest_torch._running.locate import locate
from pytest_torch._running.loop.plan import Plan, Split
from pytest_torch._running.loop.setup import StepFn, unwrapped
from pytest_torch._running.loop.watching import (
    Cycle,
    Habits,
    Update,
    habits_of,
    hold_in_eval_mode,
    run_cycle,
)
from pytest_torch._values.inputs import is_binary
from pytest_torch._values.tree import is_dense, tensors

_PARALLEL = 0.9999
"""Gradients with this cosine differ by a factor, and by little else."""


@dataclass(frozen=True)
class Mismatch:
    what: str
    key: str | None = None
    """The parameter or buffer."""
    tolerance: str | None = None
    cause: str | None = None
    factor: float | None = None
    """What all the gradients are multiplied by, if that is the whole difference."""


@dataclass
class WholeBatch:
    plan: Plan
    step_for: Callable[[int], StepFn]
    """Makes a new step that takes a batch in so many calls."""
    batches: Sequence[Any]
    parts: int
    split: Split | None
    habits: Habits
    quiet: list[str]
    """The modules that are held in eval mode in every run."""

    def __post_init__(self) -> None:
        self.cut = [self._parts_of(batch) for batch in self.batches]
        self.rule = self.plan.rule(self.habits.precision)
        self._noise = GradientNoise(self.rule, self._moved)
        self._modules: dict[str, Location | None] = {}

    def _parts_of(self, batch: Any) -> list[Any]:
        if self.split is None:
            return equal_parts(batch, self.parts, self.plan.options.layout, self.habits.input_names)
        if len(found := list(attempt(self.split, batch, self.parts))) != self.parts:
            raise OptionError(f"split made {len(found)} parts of a batch. Return {self.parts}.")
        return found

    @cached_property
    def cycles(self) -> list[Cycle]:
        found = self.run(1, [[batch] for batch in self.batches])
        gradients = (g for cycle in found for u in cycle.updates for g in u.gradients.values())
        if not any(dense(gradient).any() for gradient in gradients):
            raise Fault(
                "on whole batches no optimizer stepped with a gradient, so nothing can be compared",
                self.module(""),
                "the step calls no optimizer of the setup, the optimizer holds the parameters of "
                "another model, or a scaler skipped every step (lower its init_scale).",
            )
        return found

    def run(
        self,
        calls: int,
        batches: Sequence[Sequence[Any]],
        leaders: Sequence[Cycle] = (),
        prepare: Move = unmoved,
    ) -> list[Cycle]:
        with self.plan.started() as setup:
            model = unwrapped(setup.model)
            self._modules = self._modules or {
                path: locate(model, module) for path, module in model.named_modules()
            }
            hold_in_eval_mode(model, self.quiet)
            prepare(model)
            step = self.step_for(calls)
            return [
                run_cycle(self.plan, setup, step, number, each, *leaders[number : number + 1])
                for number, each in enumerate(batches)
            ]

    def module(self, key: str | None) -> Location | None:
        """Describe the module with this path, or the one that holds this tensor."""
        return self._modules.get(key or "") or self._modules.get((key or "").rpartition(".")[0])

    def _moved(self, move: Move) -> Gradients:
        cycles = self.run(1, [[batch] for batch in self.batches], self.cycles, move)
        return {
            f"{number} {turn} {key}": gradient
            for number, cycle in enumerate(cycles)
            for turn, update in enumerate(cycle.updates)
            for key, gradient in update.gradients.items()
        }

    def mismatch(self, number: int, actual: Cycle) -> Mismatch | None:
        """The first way in which a cycle on parts differs from that on the whole batch."""
        expected = self.cycles[number]
        steps = [[u.optimizer for u in each.updates] for each in (actual, expected)]
        if steps[0] != steps[1]:
            return Mismatch(
                f"the optimizers that stepped are {steps[0]} instead of {steps[1]}",
                cause="each optimizer must step once for a whole batch, after its last part.",
            )
        for turn, (ours, theirs) in enumerate(zip(actual.updates, expected.updates, strict=True)):
            if ours.rates != theirs.rates:
                return Mismatch(
                    f"the learning rates of {ours.optimizer} are {ours.rates} "
                    f"instead of {theirs.rates}",
                    cause="the scheduler steps more or less often than the optimizer, or the rate "
                    "depends on the number of parts.",
                )
            pair = (ours.gradients, theirs.gradients)
            if found := dict(differing(*pair, self.rule, self._noise, f"{number} {turn} ")):
                key, first = next(iter(found.items()))
                what = f"the gradient of {first.what}{and_others(found, theirs.gradients)}"
                return Mismatch(what, key, first.tolerance, factor=_factor(ours, theirs))
        for key, first in differing(actual.weights, expected.weights, self.rule):
            cause = (
                "the gradients agree, so something other than the optimizer changes this "
                "parameter, such as a moving average that is updated for each part."
            )
            return Mismatch(f"the parameter {first.what}", key, first.tolerance, cause)
        return None

    def tokens(self, number: int) -> str | None:
        """The number of tokens in each part of a batch, if they are not the same."""
        batch = self.batches[number]
        sizes = [batch_size(part) for part in self.cut[number]]
        if not all(sizes) or self.plan.options.layout.get("batch_axis"):
            return None
        if len(set(sizes)) > 1:
            return f"{sizes} rows"
        for path, counts in token_counts(batch, sum(sizes)).items():
            totals = [int(each.sum()) for each in counts.chunk(self.parts)]
            if len(set(totals)) > 1:
                return f"{totals} tokens (by {path})"
        return None

    def explained(self, number: int, found: Mismatch, when: str, otherwise: str) -> Fault:
        """Find the likeliest of the causes that any way of cutting a batch shares."""
        module, cause = self.module(found.key), found.cause
        norms = [path for path in self.habits.batch_norms if path not in self.quiet]
        if cause is None and found.factor is not None:
            cause = (
                f"every gradient is {found.factor:.3g} times as large. Divide a loss that is a "
                f"mean by the {self.parts} parts exactly once, and one that is a sum not at all."
            )
        if cause is None and norms:
            module = self.module(norms[0])
            cause = (
                "batch norm takes its statistics from each part by itself. Hold it in eval mode, "
                "or use GroupNorm or LayerNorm."
            )
        if cause is None:
            left = habits_of(self.plan, self.step_for(1), self.quiet)
            if left.random or left.random_step:
                module = self.module(left.random[0]) if left.random else module
                cause = (
                    f"{'this module' if left.random else 'the step'} draws random numbers, and "
                    "draws others for a part. Put the noise into the batch, or turn it off."
                )
        if cause is None and (tokens := self.tokens(number)):
            cause = (
                f"the parts hold {tokens}, and a mean of their means weights each the same. Sum "
                "the loss and divide by the count in the whole batch, as "
                f"standard_step(weight=...) does. Otherwise: {otherwise}"
            )
        return Fault(f"{when}, {found.what}", module, cause or otherwise, found.tolerance)


def _factor(actual: Update, expected: Update) -> float | None:
    both = ours = theirs = 0.0
    for key in actual.gradients.keys() & expected.gradients.keys():
        a, e = (dense(each.gradients[key]).flatten() for each in (actual, expected))
        a, e = (t.to(torch.promote_types(t.dtype, torch.float32)) for t in (a, e))
        both, ours, theirs = (
            total + float(torch.vdot(x, y).real)
            for total, x, y in ((both, a, e), (ours, a, a), (theirs, e, e))
        )
    parallel = both > _PARALLEL * (ours * theirs) ** 0.5
    return both / theirs if parallel and abs(both / theirs - 1) > 0.1 else None


def token_counts(batch: Any, rows: int) -> dict[str, Tensor]:
    """The tokens in each row, by each tensor that is a mask or has padding. Labels come first."""
    found = {}
    for path, tensor in tensors(batch, "batch").items():
        if is_dense(tensor) and tensor.ndim > 1 and len(tensor) == rows and tensor.numel():
            values = tensor.detach().cpu().flatten(1)
            if (real := _real(values)) is not None:
                found[path] = (bool(values.min() >= 0), real.sum(1))
    return {path: counts for path, (_, counts) in sorted(found.items(), key=lambda e: e[1][0])}


def _real(values: Tensor) -> Tensor | None:
    if is_binary(values):
        return values != 0
    if values.is_floating_point() or values.is_complex():
        return None
    if values.min() < 0:  # An ignore_index, which may also stand in the middle of a row.
        return values != values.min()
    for edge in (values, values.flip(1)):
        for value in edge[:, -1].unique():
            padding: Tensor = edge == value
            only_at_the_end = padding.flip(1).cumprod(1).flip(1).bool().equal(padding)
            # Any row's last token may occur nowhere else by chance, but not twice running.
            if only_at_the_end and padding.sum(1).max() > 1:
                return ~padding
    return None
