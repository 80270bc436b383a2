"""Training on whole batches, as the standard for training on their parts.

A run on parts *follows* it: once its own gradients are written down, its optimizers step with the
whole batch's. Adam would turn the rounding noise in a gradient that is really zero into a
full-sized update, and two correct runs would part. Following keeps their weights identical, so each
later gradient, and the weights themselves, can be compared tightly.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import InitVar, dataclass, field
from functools import cached_property
from typing import Any

import torch
from torch import Tensor, nn

from pytest_torch._errors import Fault, OptionError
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
from pytest_torch._running.adapter import uses_batch_statistics
from pytest_torch._running.boundary import attempt
from pytest_torch._running.locate import module_named
from pytest_torch._running.loop.plan import Plan, learning_rates, watching
from pytest_torch._running.loop.setup import StepFn, TrainingSetup, unwrapped
from pytest_torch._running.state import RandomState
from pytest_torch._running.store import Kept, keep
from pytest_torch._running.trace import hooked
from pytest_torch._values.compare import numbers
from pytest_torch._values.inputs import Inputs, is_binary
from pytest_torch._values.tensors import coarsest
from pytest_torch._values.tree import Tensors, is_dense, tensors

Split = Callable[[Any, int], list[Any]]

_PARALLEL = 0.9999
"""Gradients with this cosine differ by a factor, and by little else."""


@dataclass
class Update:
    optimizer: str
    rates: list[float]
    gradients: Gradients


@dataclass
class Cycle:
    """The updates that one batch led to, and the model after them."""

    updates: list[Update]
    weights: dict[str, Kept]
    buffers: dict[str, Kept]


def run_cycles(
    plan: Plan,
    setup: TrainingSetup,
    step: StepFn,
    batches: Sequence[Sequence[Any]],
    leaders: Sequence[Cycle] = (),
) -> Iterator[Cycle]:
    """Take a step on each part of each batch, following the leaders if there are any."""
    model, updates = unwrapped(setup.model), list[Update]()

    def before(optimizer: str, gradients: Tensors) -> Iterator[tuple[str, Tensor]] | None:
        kept = {name: keep(gradient) for name, gradient in gradients.items()}
        updates.append(Update(optimizer, learning_rates(setup.optimizers[optimizer]), kept))
        if not leaders or len(updates) > len(leaders[number].updates):
            return None
        followed = leaders[number].updates[len(updates) - 1].gradients
        return ((name, each.load()) for name, each in followed.items())

    for number, parts in enumerate(batches):
        with watching(setup, before):
            for index, part in enumerate(parts, number * len(parts)):
                plan.take(setup, step, index, part)
        weights = {name: keep(weight) for name, weight in model.named_parameters()}
        yield Cycle(updates, weights, {name: keep(each) for name, each in model.named_buffers()})
        updates = []


@dataclass
class Habits:
    """What a step does that depends on how its batch is cut."""

    precision: torch.dtype
    """The coarsest dtype that any module returned, which under autocast no weight has."""
    input_names: dict[str, str]
    random: list[str] = field(default_factory=list)
    """The modules whose own code draws random numbers."""
    random_step: bool = False
    """Whether numbers are also drawn outside of the modules."""
    batch_norms: list[str] = field(default_factory=list)


def habits_of(plan: Plan, step: StepFn, quiet: Iterable[str] = ()) -> Habits:
    """Watch one step of a new setup, with the `quiet` modules in eval mode."""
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

    def enter(path: str, module: nn.Module, _: Inputs) -> None:
        account()
        running.append(path)
        if uses_batch_statistics(module) and path not in habits.batch_norms:
            habits.batch_norms.append(path)

    def leave(output: Any) -> None:
        account()
        running.pop()
        habits.precision = coarsest([habits.precision, *tensors(output).values()])

    with plan.started() as setup:
        model, batch = unwrapped(setup.model), plan.batch(0)
        hold_in_eval_mode(model, quiet)
        habits = Habits(coarsest(model.parameters()), Inputs.of(batch).names(model))
        state = RandomState(plan.device)
        with hooked(model, enter, leave, always=True):  # A model may catch an error, and go on.
            plan.take(setup, step, 0, batch)
        account()
    return habits


def hold_in_eval_mode(model: nn.Module, paths: Iterable[str]) -> None:
    """For good, also against a step that calls `train()`. Their children are left as they are."""

    def hold(module: nn.Module, _: Any = None) -> None:
        if isinstance(module, nn.RNNBase):
            module.dropout = 0.0  # cuDNN has no backward pass in eval mode.
        elif isinstance(module, torch.jit.ScriptModule):
            module.eval()  # No hook has seen which of its children draw.
        else:
            module.training = False

    for path in paths:
        hold(module := module_named(model, path))
        nn.Module.register_forward_pre_hook(module, hold, prepend=True)


@dataclass
class WholeBatch:
    plan: Plan
    step_for: Callable[[int], StepFn]
    """Makes a new step that takes a batch in so many calls."""
    batches: Sequence[Any]
    parts: int
    split: InitVar[Split | None]
    habits: Habits
    quiet: list[str]
    """The modules that are held in eval mode in every run."""

    def __post_init__(self, split: Split | None) -> None:
        self.cut = [self._parts_of(batch, split) for batch in self.batches]
        self.split_by_user = split is not None
        self.rule = self.plan.rule(self.habits.precision)
        self.cycles = self.run([[batch] for batch in self.batches])
        if not any(dense(gradient).any() for gradient in _gradients(self.cycles).values()):
            raise Fault(
                "on whole batches no optimizer stepped with a gradient, so nothing can be compared",
                self.plan.locate(""),
                "the step calls no optimizer of the setup, the optimizer holds the parameters of "
                "another model, or a scaler skipped every step (lower its init_scale).",
            )

    def __getstate__(self) -> dict[str, Any]:
        """A rank needs only the parts. The whole batches may hold what cannot be pickled."""
        return vars(self) | {"batches": ()}

    def _parts_of(self, batch: Any, split: Split | None) -> list[Any]:
        if split is None:
            return equal_parts(batch, self.parts, self.plan.options.layout, self.habits.input_names)
        if len(found := list(attempt(split, batch, self.parts))) != self.parts:
            raise OptionError(f"split made {len(found)} parts of a batch. Return {self.parts}.")
        return found

    def run(
        self, batches: list[list[Any]], leaders: Sequence[Cycle] = (), move: Move = unmoved
    ) -> list[Cycle]:
        with self.plan.started() as setup:
            hold_in_eval_mode(model := unwrapped(setup.model), self.quiet)
            move(model)
            step = self.step_for(len(batches[0]))
            return list(run_cycles(self.plan, setup, step, batches, leaders))

    @cached_property
    def _noise(self) -> GradientNoise:
        whole = [[batch] for batch in self.batches]
        return GradientNoise(self.rule, lambda move: _gradients(self.run(whole, self.cycles, move)))

    def fault(self, number: int, actual: Cycle, when: str, otherwise: str) -> Fault | None:
        """The first way in which a cycle on parts differs from that on the whole batch."""
        expected, locate = self.cycles[number], self.plan.locate
        steps = [[update.optimizer for update in each.updates] for each in (actual, expected)]
        if steps[0] != steps[1]:
            return Fault(
                f"{when}, the optimizers that stepped are {steps[0]} instead of {steps[1]}",
                locate(""),
                "each optimizer must step once for a whole batch, after its last part.",
            )
        for turn, (ours, theirs) in enumerate(zip(actual.updates, expected.updates, strict=True)):
            if ours.rates != theirs.rates:
                return Fault(
                    f"{when}, the learning rates of {ours.optimizer} are {ours.rates} "
                    f"instead of {theirs.rates}",
                    locate(""),
                    "the scheduler steps more or less often than the optimizer, or the rate "
                    "depends on the number of parts.",
                )
            pair = ours.gradients, theirs.gradients
            if found := dict(differing(*pair, self.rule, self._noise, f"{number} {turn} ")):
                key, first = next(iter(found.items()))
                what = f"{when}, the gradient of {first.what}{and_others(found, theirs.gradients)}"
                path, cause = self._likely_cause(number, _factor(*pair), otherwise)
                return Fault(what, locate(key if path is None else path), cause, first.tolerance)
        for key, first in differing(actual.weights, expected.weights, self.rule):
            cause = (
                "the gradients agree, so something other than the optimizer changes this "
                "parameter, such as a moving average that is updated for each part."
            )
            return Fault(f"{when}, the parameter {first.what}", locate(key), cause, first.tolerance)
        return None

    def _likely_cause(
        self, number: int, factor: float | None, otherwise: str
    ) -> tuple[str | None, str]:
        """Why gradients differ, with the path of the module that is to blame, if one is."""
        if factor is not None:
            return None, (
                f"every gradient is {factor:.3g} times as large. Divide a loss that is a "
                f"mean by the {self.parts} parts exactly once, and one that is a sum not at all."
            )
        if norms := [path for path in self.habits.batch_norms if path not in self.quiet]:
            return norms[0], (
                "batch norm takes its statistics from each part by itself. Hold it in eval mode, "
                "or use GroupNorm or LayerNorm."
            )
        left = habits_of(self.plan, self.step_for(1), self.quiet)
        if left.random or left.random_step:
            return next(iter(left.random), None), (
                f"{'this module' if left.random else 'the step'} draws random numbers, and "
                "draws others for a part. Put the noise into the batch, or turn it off."
            )
        if tokens := self.tokens(number):
            return None, (
                f"the parts hold {tokens}, and a mean of their means weights each the same. Sum "
                "the loss and divide by the count in the whole batch, as "
                f"standard_step(weight=...) does. Otherwise: {otherwise}"
            )
        return None, otherwise

    def tokens(self, number: int) -> str | None:
        """The number of tokens in each part of a batch, if they are not the same."""
        sizes = [batch_size(part) for part in self.cut[number]]
        if not all(sizes) or self.plan.options.layout.get("batch_axis"):
            return None
        if len(set(sizes)) > 1:
            return f"{sizes} rows"
        for path, counts in token_counts(self.batches[number], sum(sizes)).items():
            totals = [int(each.sum()) for each in counts.chunk(self.parts)]
            if len(set(totals)) > 1:
                return f"{totals} tokens (by {path})"
        return None


def _gradients(cycles: list[Cycle]) -> Gradients:
    return {
        f"{number} {turn} {key}": gradient
        for number, cycle in enumerate(cycles)
        for turn, update in enumerate(cycle.updates)
        for key, gradient in update.gradients.items()
    }


def _factor(actual: Gradients, expected: Gradients) -> float | None:
    """What all the gradients are multiplied by, if that is the whole difference."""
    products = torch.zeros(2, 2, dtype=torch.float64)
    for key in actual.keys() & expected.keys():
        pair = torch.stack([numbers(dense(each[key])).flatten() for each in (actual, expected)])
        products += pair @ pair.T
    (ours, both), (_, theirs) = products.tolist()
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
