"""Record one cycle of training: the steps that together consume one whole batch.

A run that is compared with another *follows* it: once its own gradients are written down, its
optimizers step with the other run's. Adam would turn the rounding noise in a gradient that is
really zero into a full-sized update, and two correct runs would part. Following keeps their
weights identical, so each later gradient, and the weights themselves, can be compared tightly.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from torch import Tensor

from pytest_torch._running.loop.plan import Plan
from pytest_torch._running.loop.setup import TrainingSetup, unwrapped
from pytest_torch._running.loop.steps import StepFn
from pytest_torch._running.loop.watching import learning_rates, watching
from pytest_torch._running.store import Kept, keep
from pytest_torch._values.tree import Tensors

__tracebackhide__ = True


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
