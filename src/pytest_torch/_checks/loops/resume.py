"""A run that is saved, rebuilt, loaded and continued equals one that was never interrupted.

The resumed setup is built under another seed, as a new process may be. The verdict compares each
step and the state at the end, so a scheduler that was not restored fails before its rate changes.
The state just after loading, against that when saving, then says what the checkpoint lacks.
"""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import torch
from torch import Tensor

from pytest_torch._checks.loops.records import StepRecord, TrainingRun, recorded
from pytest_torch._checks.registry import suite_training
from pytest_torch._checks.runner import check
from pytest_torch._context import note
from pytest_torch._errors import Fault, OptionError, Passed, Result
from pytest_torch._running.boundary import ModelError, attempt
from pytest_torch._running.locate import crash
from pytest_torch._running.loop.plan import Plan
from pytest_torch._running.loop.saving import (
    Transfer,
    load_training_state,
    save_training_state,
    training_state,
)
from pytest_torch._running.loop.setup import (
    BatchLoss,
    StepFn,
    TrainingSetup,
    chosen_step,
    unwrapped,
)
from pytest_torch._running.state import own_attributes
from pytest_torch._running.store import Kept, keep
from pytest_torch._values.compare import EXACT, Difference, Rule, Samples, compare, listing
from pytest_torch._values.tree import PLAIN, Leaves, leaves

Key = tuple[str, str]
"""Of a value in a setup: its part in `_CAUSES`, and its name."""
Contents = dict[Key, Any]

_CAUSES = {
    "model": "the model's state_dict() is not saved, or not all of it is loaded.",
    "optimizer": "an optimizer's state_dict() is not saved and loaded, or the load is undone, as "
    "by a scheduler that is built after it.",
    "scheduler": "a scheduler's state_dict() is not saved and loaded.",
    "scaler": "the GradScaler's state_dict() is not saved and loaded.",
    "state": "an entry of setup.state is not saved and loaded.",
    "random": "training draws from a generator whose state is not saved and loaded.",
    "unsaved": "the model keeps state outside of state_dict(). Make it a persistent buffer, or "
    "return it from get_extra_state().",
    "gradients": "gradients were waiting for an optimizer step. Save just after one (resume_at=).",
}
_ALL_RESTORED = (
    "all of the setup was restored, so the step or the data keeps state of its own, such as a "
    "counter or a generator, or saving disturbs the setup. Put it into setup.state."
)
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
    plan, rule = plan.reading(steps), plan.rule(torch.float32)

    def unbroken() -> tuple[TrainingRun, Contents]:
        with plan.started() as setup:
            return recorded(plan, setup, take, range(steps)), _contents(setup)

    continuous, end = unbroken()
    if plan.holds_much():
        continuous.setup = None
    if not (stepped := [record.step + 1 for record in continuous.records if not record.skipped]):
        cause = "the step calls no optimizer of the setup, or a scaler skipped every step."
        return Fault(f"no optimizer stepped in {steps} steps", plan.locate(""), cause)
    # With accumulation, a checkpoint belongs just after an update.
    at = resume_at or min(sorted({*stepped} - {steps}) or [1], key=lambda n: abs(n - steps // 2))
    with TemporaryDirectory() as folder:
        path = Path(folder, "checkpoint.pt")
        with plan.started() as setup:
            recorded(plan, setup, take, range(at))
            saved = _contents(setup)
            _transfer("saving", save or save_training_state, setup, path)
        del setup
        with plan.started(offset=1) as setup:
            load = load or partial(load_training_state, weights_only=False)
            _transfer("loading", load, setup, path)
            loaded = _contents(setup)
            resumed = recorded(plan, setup, take, range(at, steps))
            resumed_end = _contents(setup)

    # After an update, gradients wait only to be zeroed.
    keys = [key for key in saved | loaded if key[0] != "gradients" or at not in stepped]
    lost = dict(_differences(keys, loaded, saved, replace(rule, given=EXACT)))
    idle = {key for key in saved if key[0] == "random" and saved[key] == end.get(key)}
    missed = [key for key in lost if key not in idle]

    @cache
    def repeat() -> tuple[TrainingRun, Contents]:
        run, contents = unbroken()
        _require_repeatable(plan, run, continuous, rule)
        return run, contents

    for record in resumed.records:
        if found := _step_difference(record, continuous, rule, lambda: [repeat()[0]]):
            return _fault(plan, at, f"step {record.step} is the first to differ:", found, missed)
    # What no checkpoint holds counts only through its effect.
    keys = [k for k in end | resumed_end if k[0] not in ("unsaved", "gradients") and k not in idle]
    for (_, name), found in _differences(keys, resumed_end, end, rule, lambda: repeat()[1]):
        return _fault(plan, at, "the steps agree so far, but at the end", found, missed, name)
    if missed:
        names = listing([name for _, name in missed])
        note("resume_equivalent", f"not restored, without effect so far: {names}")
    report = ResumeReport(at, continuous, resumed, [each.what for each in lost.values()], None)
    return Passed(f"{steps} steps, resumed after {at}", report)


def _transfer(doing: str, function: Transfer, setup: TrainingSetup, path: Path) -> None:
    try:
        attempt(function, setup, path)
    except ModelError as error:
        cause = "the setup holds what cannot be saved, or a new setup does not fit what was."
        raise crash(unwrapped(setup.model), error, f"{doing} the checkpoint", cause) from error


def _fault(
    plan: Plan, at: int, when: str, found: Difference, lost: list[Key], name: str = ""
) -> Fault:
    lines = [f"after a resume at step {at}, {when} {found.what}"]
    parts = [part for part in _CAUSES if part in dict(lost)]
    names = [[each for its, each in lost if its == part] for part in parts]
    lines += [f"not restored: {listing(each)}" for each in names]
    cause, name = (_CAUSES[parts[0]], names[0][0]) if lost else (_ALL_RESTORED, name)
    return Fault("\n  ".join(lines), plan.locate(name), cause, found.tolerance)


def _require_repeatable(plan: Plan, run: TrainingRun, earlier: TrainingRun, rule: Rule) -> None:
    for record in run.records:
        if (found := _step_difference(record, earlier, rule)) and found.relative > _REPEATABLE:
            raise Fault(
                f"two unbroken runs with one seed differ: at step {record.step}, {found.what}",
                plan.locate(""),
                "a generator that is not seeded, such as numpy.random.default_rng(), or state "
                "that the step or the data keeps between runs. Put it into setup.state.",
            )


def _step_difference(
    record: StepRecord, run: TrainingRun, rule: Rule, again: Callable[[], list[TrainingRun]] = list
) -> Difference | None:
    def noise() -> Samples:
        return [(_observed(each.records[record.step]), _NOISE_WEIGHT) for each in again()]

    return compare(_observed(record), _observed(run.records[record.step]), rule, noise)


def _observed(record: StepRecord) -> Leaves:
    rates = {
        f"the learning rate of {name}, group {group}": rate
        for name, rates in record.lrs.items()
        for group, rate in enumerate(rates)
    }
    losses = {f"the {name}": loss for name, loss in record.losses.items()}
    counts = {f"the number of steps of {name}": n for name, n in record.optimizer_steps.items()}
    return rates | losses | counts | {"the loss scale": record.loss_scale}


def _differences(
    keys: list[Key],
    actual: Contents,
    expected: Contents,
    rule: Rule,
    repeat: Callable[[], Contents] = dict,
) -> Iterator[tuple[Key, Difference]]:
    def leaf(contents: Contents) -> Leaves:
        value = contents.get(key)
        return {name: value.load() if isinstance(value, Kept) else value}

    for key in keys:
        (part, name), ours, theirs = key, actual.get(key), expected.get(key)
        if key not in actual or key not in expected:
            yield key, Difference(f"{name} is {'missing' if key in expected else 'new'}")
        elif isinstance(ours, Kept) and isinstance(theirs, Kept) and ours.is_filed_as(theirs):
            continue
        elif found := compare(
            leaf(actual), leaf(expected), rule, lambda: [(leaf(repeat()), _NOISE_WEIGHT)]
        ):
            yield key, Difference(f"{name} differs") if part == "random" else found


def _contents(setup: TrainingSetup) -> Contents:
    return {
        (part, path): keep(leaf) if isinstance(leaf, Tensor) else leaf
        for part, name, value in _entries(setup)
        for path, leaf in leaves(value, name, copies=False).items()
    }


def _entries(setup: TrainingSetup) -> Iterator[tuple[str, str, Any]]:
    model, state = unwrapped(setup.model), training_state(setup)
    names = {id(p): name for name, p in model.named_parameters()}
    for name, value in state["model"].items():
        yield "model", name, value
    for name, optimizer in setup.optimizers.items():
        for number, group in enumerate(optimizer.param_groups):
            yield "optimizer", f"{name}.param_groups[{number}]", group | {"params": None}
            for index, p in enumerate(group["params"]):
                key = names.get(id(p), f"{number}.{index}")
                yield "optimizer", f"{name}.state[{key}]", optimizer.state.get(p, {})
    for name, saved in state["schedulers"].items():
        yield "scheduler", name, _without_counters(saved)
    yield "scaler", "scaler", state["scaler"]
    yield "state", "state", state["state"]
    for name, saved in state["rng"].items():
        digest = hash(bytes(saved.tolist()) if isinstance(saved, Tensor) else repr(saved))
        yield "random", f"the random state of {name}", digest
    for name, parameter in model.named_parameters():
        if parameter.grad is not None:
            yield "gradients", f"{name}.grad", parameter.grad
    for path, module in model.named_modules():
        for name, value in (dict(module.named_buffers("", False)) | own_attributes(module)).items():
            key = f"{path}.{name}".lstrip(".")
            if isinstance(value, (*PLAIN, Tensor)) and key not in state["model"]:
                yield "unsaved", key, value


def _without_counters(saved: Any) -> Any:
    """A scheduler's state without its private counters, which `last_epoch=` rightly starts anew."""
    if isinstance(saved, list):
        return [_without_counters(each) for each in saved]
    if not isinstance(saved, Mapping):
        return saved
    return {
        key: _without_counters(value)
        for key, value in saved.items()
        if not (str(key).startswith("_") and isinstance(value, PLAIN))
    }
