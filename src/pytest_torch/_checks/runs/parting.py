"""Find the first step, or the first value at the end, at which a resumed run differs."""

from collections.abc import Callable, Iterator

from pytest_torch._errors import Fault
from pytest_torch._running.locate import describe, owner_of
from pytest_torch._running.loop.contents import GRADIENTS, RANDOM, UNSAVED, Contents
from pytest_torch._running.loop.records import TrainingRun
from pytest_torch._running.loop.setup import unwrapped
from pytest_torch._values.compare import Difference, Rule, compare
from pytest_torch._values.tree import Leaves

__tracebackhide__ = True

_REPEATABLE = 1e-3
"""Two unbroken runs whose losses part by a larger share differ by more than kernels' rounding."""
_NOISE_WEIGHT = 8.0
"""One repeat is one sample of a nondeterministic kernel's noise, and may be a small one."""


def module_of(run: TrainingRun, key: str) -> str | None:
    model = unwrapped(run.setup.model)
    return describe(model, owner_of(model, key))


def _observed(run: TrainingRun, step: int) -> Leaves:
    record = next(record for record in run.records if record.step == step)
    rates = {
        f"the learning rate of {name}, group {group}": rate
        for name, rates in record.lrs.items()
        for group, rate in enumerate(rates)
    }
    losses = {f"the {name}": loss for name, loss in record.losses.items()}
    counts = {f"the number of steps of {name}": n for name, n in record.optimizer_steps.items()}
    return rates | losses | counts | {"the loss scale": record.loss_scale}


def differences(
    actual: Contents, expected: Contents, rule: Rule, other: Callable[[], Contents] = dict
) -> Iterator[tuple[str, Difference]]:
    for name in {**expected, **actual}:
        if name not in actual or name not in expected:
            yield name, Difference(f"{name} is {'missing' if name in expected else 'new'}")
        elif expected[name].part == RANDOM:
            if actual[name] != expected[name]:
                yield name, Difference(f"{name} differs")
        elif not actual[name].is_filed_as(expected[name]):

            def noise(name: str = name) -> list[tuple[Leaves, float]]:
                return [({name: e.value}, _NOISE_WEIGHT) for e in [other().get(name)] if e]

            ours, theirs = ({name: each[name].value} for each in (actual, expected))
            if found := compare(ours, theirs, rule, noise):
                yield name, found


def first_parting(
    continuous: TrainingRun,
    end: Contents,
    resumed: TrainingRun,
    resumed_end: Contents,
    idle: set[str],
    rule: Rule,
    repeat: Callable[[], tuple[TrainingRun, Contents]],
) -> tuple[str, str | None, str | None] | None:
    """What first differs between the two runs, its tensor in the model, and the tolerance."""

    def again() -> tuple[TrainingRun, Contents]:
        run, contents = repeat()
        for index in range(len(run.records)):
            found = compare(_observed(run, index), _observed(continuous, index), rule)
            if found and found.relative > _REPEATABLE:
                raise Fault(
                    f"two unbroken runs with one seed differ: at step {index}, {found.what}",
                    module_of(run, ""),
                    "a generator that is not seeded, such as numpy.random.default_rng(), or state "
                    "that the step or the data keeps between runs. Put it into setup.state.",
                )
        return run, contents

    for record in resumed.records:
        step = record.step
        ours, theirs = _observed(resumed, step), _observed(continuous, step)
        noise = lambda step=step: [(_observed(again()[0], step), _NOISE_WEIGHT)]  # noqa: E731
        if found := compare(ours, theirs, rule, noise):
            return f"step {step} is the first to differ: {found.what}", None, found.tolerance
    actual, expected = (
        {n: e for n, e in each.items() if e.part not in (UNSAVED, GRADIENTS) and n not in idle}
        for each in (resumed_end, end)
    )
    for name, found in differences(actual, expected, rule, lambda: again()[1]):
        what = f"the steps agree so far, but at the end {found.what}"
        return what, (expected | actual)[name].key, found.tolerance
    return None
