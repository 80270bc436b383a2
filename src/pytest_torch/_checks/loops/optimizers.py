"""The optimizers hold each trainable parameter once, and a run shows what each step did."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase
from typing import Any

import torch
from torch import nn

from pytest_torch._checks.registry import Case
from pytest_torch._checks.runner import check, function_of
from pytest_torch._errors import (
    CheckFailure,
    Fault,
    OptionError,
    Passed,
    Result,
    as_list,
    did_you_mean,
)
from pytest_torch._probing.layout import Subject
from pytest_torch._running.boundary import relay
from pytest_torch._running.calling import original_of
from pytest_torch._running.locate import locate, owner_of
from pytest_torch._running.loop.plan import MakeSetup, Plan
from pytest_torch._running.loop.records import TrainingRun
from pytest_torch._running.loop.setup import BatchLoss, StepFn, chosen_step, named_optimizers
from pytest_torch._running.loop.watching import record_step
from pytest_torch._values.compare import listing


@function_of("optimizer_coverage")
def assert_optimizer_coverage(model: Any, optimizers: Any, **options: Any) -> None:
    """Each trainable parameter is in exactly one group of the optimizers."""
    _coverage(model, (), optimizers, **options)


def _suite_optimizers(case: Case) -> dict[str, Any]:
    return {"optimizers": relay(case.suite.make_optimizer, original_of(case.model))}


@check("optimizer_coverage", order=200, requires=["make_optimizer"], wire=_suite_optimizers)
def _coverage(
    subject: Subject, optimizers: Any, *, ignore: Sequence[str] = (), allow_frozen: bool = True
) -> Result:
    """Each trainable parameter is in exactly one group of the optimizers."""
    model, optimizers = subject.model, named_optimizers(optimizers)
    names = [name for name, _ in model.named_parameters(remove_duplicate=False)]
    for pattern in as_list(ignore):
        if not any(fnmatchcase(name, pattern) for name in names):
            raise OptionError(
                f"ignore={pattern!r} matches no parameter. {did_you_mean(pattern, names)}"
            )
    if faults := list(coverage_faults(model, optimizers, as_list(ignore), allow_frozen)):
        what = "\n  ".join(fault.what for fault in faults)
        return Fault(what, faults[0].module, faults[0].cause)
    groups = sum(len(optimizer.param_groups) for optimizer in optimizers.values())
    return Passed(f"{len(list(model.parameters()))} parameters against {groups} groups")


def coverage_faults(
    model: nn.Module,
    optimizers: dict[str, Any],
    ignore: Sequence[str] = (),
    allow_frozen: bool = True,
) -> Iterator[Fault]:
    places, held = defaultdict(list), {}
    for name, optimizer in optimizers.items():
        for index, group in enumerate(optimizer.param_groups):
            for tensor in group["params"]:
                places[id(tensor)].append(f"group {index} of {name}")
                held[id(tensor)] = tensor
    ignored = {
        id(parameter)
        for name, parameter in model.named_parameters(remove_duplicate=False)
        if any(fnmatchcase(name, pattern) for pattern in ignore)
    }
    judged = {name: p for name, p in model.named_parameters() if id(p) not in ignored}

    def fault(what: str, names: list[str], cause: str) -> Fault:
        return Fault(what, locate(model, owner_of(model, names[0])), cause)

    own = set(map(id, model.parameters()))
    strangers = [key for key in held if key not in own]
    missing = [name for name, p in judged.items() if p.requires_grad and id(p) not in places]
    if missing:
        cause = "a filter on names or types drops them, or their layer was added afterwards."
        if strangers:
            cause = "the layer was replaced, tied, resized or copied after the optimizer was built."
        yield fault(f"no optimizer holds {listing(missing, 8)}", missing, cause)
    if twice := [name for name, p in judged.items() if len(places.get(id(p), ())) > 1]:
        where = " and ".join(places[id(judged[twice[0]])])
        yield fault(
            f"each step updates {listing(twice, 8)} more than once: the first is in {where}",
            twice,
            "tied or shared weights that were collected once for each module that holds them.",
        )
    if strangers:
        shapes = [f"{tuple(held[key].shape)} in {places[key][0]}" for key in strangers]
        yield Fault(
            f"{len(strangers)} optimized tensors are not in the model: {listing(shapes)}",
            locate(model, model),
            "the optimizer was built for an earlier copy of a layer. If a loss has parameters of "
            "its own, pass it with the model in an nn.ModuleDict.",
        )
    frozen = [name for name, p in judged.items() if not p.requires_grad and id(p) in places]
    if frozen and not allow_frozen:
        cause = "the optimizer was given model.parameters() unfiltered."
        yield fault(f"an optimizer holds the frozen {listing(frozen, 8)}", frozen, cause)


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
        faults = coverage_faults(setup.model, setup.optimizers)
        run = TrainingRun(setup=setup, coverage_problems=[f"{f.what}: {f.cause}" for f in faults])
        try:
            for index in range(steps):
                record_step(plan, run, take, index, track_updates=track_updates)
        except Fault as fault:
            raise CheckFailure(f"{fault.what}\n  module: {fault.module}") from fault.__cause__
    return run
