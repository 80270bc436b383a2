"""A run that is saved, rebuilt, loaded and continued equals one that was never interrupted.

The resumed setup is built under another seed, as a new process may be. The verdict compares each
step and the state at the end, so a scheduler that was not restored fails before its rate changes.
The state just after loading, against that when saving, then says what the checkpoint lacks.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import torch

from pytest_torch._checks.registry import suite_training
from pytest_torch._checks.runner import check
from pytest_torch._context import note
from pytest_torch._errors import Fault, Location, OptionError, Passed, Result
from pytest_torch._running.boundary import ModelError, attempt
from pytest_torch._running.locate import crash, locate, owner_of
from pytest_torch._running.loop.plan import Plan
from pytest_torch._running.loop.records import TrainingRun
from pytest_torch._running.loop.saving import (
    GRADIENTS,
    MODEL,
    RANDOM,
    UNSAVED,
    Contents,
    contents_of,
    load_training_state,
    save_training_state,
)
from pytest_torch._running.loop.setup import (
    BatchLoss,
    StepFn,
    TrainingSetup,
    chosen_step,
    unwrapped,
)
from pytest_torch._running.loop.watching import record_step
from pytest_torch._values.compare import EXACT, Difference, Rule, compare, listing
from pytest_torch._values.tree import Leaves

Transfer = Callable[[TrainingSetup, Path], Any]

_CAUSES = {
    MODEL: "the model's state_dict() is not saved, or not all of it is loaded.",
    "optimizer": "an optimizer's state_dict() is not saved and loaded, or the load is undone, as "
    "by a scheduler that is built after it.",
    "scheduler": "a scheduler's state_dict() is not saved and loaded.",
    "scaler": "the GradScaler's state_dict() is not saved and loaded.",
    "state": "an entry of setup.state is not saved and loaded.",
    RANDOM: "training draws from a generator whose state is not saved and loaded.",
    UNSAVED: "the model keeps state outside of state_dict(). Make it a persistent buffer, or "
    "return it from get_extra_state().",
    GRADIENTS: "gradients were waiting for an optimizer step. Save just after one (resume_at=).",
}
_REPEATABLE = 1e-3
"""Two unbroken runs whose losses part by a larger share differ by more than kernels' rounding."""
_NOISE_WEIGHT = 8.0
"""One repeat is one sample of a nondeterministic kernel's noise, and may be a small one."""


@dataclass
class ResumeReport:
    resume_at: int
    continuous: TrainingRun
    resumed: TrainingRun
    state_differences: list[str]
    """What was not restored, although the resumed run did not depend on it."""
    diverged_at: int | None


@check(
    "resume_equivalent",
    group="resume",
    order=210,
    requires=["loss or make_step"],
    wire=lambda case: (
        suite_training(case)
        | {"step": case.suite.make_step(1)}
        | {"save": case.suite.save_training, "load": case.suite.load_training}
    ),
    tolerance=True,
    builds_setups=True,
)
def assert_resume_equivalent(
    plan: Plan,
    step: StepFn | None = None,
    *,
    loss_fn: BatchLoss | None = None,
    steps: int = 8,
    resume_at: int | None = None,
    save: Transfer | None = None,
    load: Transfer | None = None,
) -> Result:
    """Saving, rebuilding, loading and going on equals a run that was never interrupted."""
    if not 0 < (steps // 2 if resume_at is None else resume_at) < steps:
        raise OptionError(f"resume_at must leave a step on each side, and steps={steps}.")
    if (save is None) != (load is None):
        raise OptionError("give both save(setup, path) and load(setup, path), or neither.")
    take = chosen_step(step, loss_fn)
    plan = plan.reading(steps)
    rule = plan.rule(torch.float32)

    def unbroken() -> tuple[TrainingRun, Contents]:
        with plan.started() as setup:
            return _trained(plan, setup, take, range(steps)), contents_of(setup)

    continuous, end = unbroken()
    stepped = [record.step + 1 for record in continuous.records if not record.skipped]
    if not stepped:
        cause = "the step calls no optimizer of the setup, or a scaler skipped every step."
        return Fault(f"no optimizer stepped in {steps} steps", module_of(continuous, ""), cause)
    # With accumulation, a checkpoint belongs just after an update.
    at = resume_at or min(
        [each for each in stepped if each < steps] or [1], key=lambda each: abs(each - steps // 2)
    )
    if plan.holds_much():
        continuous.setup = None
    with TemporaryDirectory() as folder:
        path = Path(folder, "checkpoint.pt")
        with plan.started() as setup:
            _trained(plan, setup, take, range(at))
            saved = contents_of(setup)
            _transfer("saving", save or save_training_state, setup, path)
        del setup
        with plan.started(offset=1) as setup:
            _transfer(
                "loading", load or partial(load_training_state, weights_only=False), setup, path
            )
            loaded = contents_of(setup)
            resumed = _trained(plan, setup, take, range(at, steps))
            resumed_end = contents_of(setup)

    entries = saved | loaded
    idle = {name for name, e in saved.items() if e.part == RANDOM and e == end.get(name)}
    lost = dict(differences(loaded, saved, Rule(rule.check, rule.precision, given=EXACT)))
    found = first_parting(continuous, end, resumed, resumed_end, idle, rule, cache(unbroken))
    if not continuous.records[at - 1].skipped:  # Its gradients wait only to be zeroed.
        lost = {name: d for name, d in lost.items() if entries[name].part != GRADIENTS}
    if found is None:
        if unused := [name for name in lost if name not in idle]:
            note("resume_equivalent", f"not restored, without effect so far: {listing(unused)}")
        report = ResumeReport(at, continuous, resumed, [d.what for d in lost.values()], None)
        return Passed(f"{steps} steps, resumed after {at}", report)
    what, key, tolerance = found
    parts: dict[str, list[str]] = {part: [] for part in _CAUSES}
    for name in lost:
        if name not in idle:
            parts[entries[name].part].append(name)
    lines = [f"not restored: {listing(names)}" for names in parts.values() if names]
    part = next((part for part, names in parts.items() if names), None)
    keys = [entries[name].key for name in parts.get(part or "", ())]
    return Fault(
        "\n  ".join([f"after a resume at step {at}, {what}", *lines]),
        module_of(resumed, next(filter(None, [*keys, key]), "")),
        _CAUSES.get(part or "")
        or "all of the setup was restored, so the step or the data keeps state of its own, such "
        "as a counter or a generator, or saving disturbs the setup. Put it into setup.state.",
        tolerance,
    )


def _trained(plan: Plan, setup: TrainingSetup, step: StepFn, indexes: range) -> TrainingRun:
    run = TrainingRun(setup=setup)
    for index in indexes:
        record_step(plan, run, step, index)
    return run


def _transfer(doing: str, function: Transfer, setup: TrainingSetup, path: Path) -> None:
    try:
        attempt(function, setup, path)
    except ModelError as error:
        cause = "the setup holds what cannot be saved, or a new setup does not fit what was."
        raise crash(unwrapped(setup.model), error, f"{doing} the checkpoint", cause) from error


def module_of(run: TrainingRun, key: str) -> Location | None:
    model = unwrapped(run.setup.model)
    return locate(model, owner_of(model, key))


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
