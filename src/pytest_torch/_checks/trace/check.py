"""The model behaves as it did when its trace was recorded."""

import os
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from pytest_torch._checks.registry import Case
from pytest_torch._checks.relations import outputs
from pytest_torch._checks.runner import check, function_of, sub_check
from pytest_torch._checks.trace.comparing import (
    Renames,
    changes,
    distance,
    first_cause,
    rounding,
    words,
)
from pytest_torch._checks.trace.inference import (
    ENLARGED,
    EVAL,
    LAYOUT,
    STATEFUL,
    Record,
    facts,
    records,
    run_lines,
    weights,
)
from pytest_torch._checks.trace.lines import (
    NOT_FINITE,
    WHOLE,
    Key,
    Line,
    cell,
    is_trace,
    read_trace,
    write_trace,
)
from pytest_torch._checks.trace.training import TRAINED, Training, stand_in_loss, training_lines
from pytest_torch._checks.weights.golden import GoldenFile
from pytest_torch._context import current, note
from pytest_torch._errors import (
    Fault,
    NotApplicable,
    NotChecked,
    OptionError,
    Passed,
    Result,
    require_factory,
)
from pytest_torch._probing.layout import Subject
from pytest_torch._probing.noise import unmoved
from pytest_torch._probing.streams import Step
from pytest_torch._running.boundary import relay
from pytest_torch._running.locate import short_path
from pytest_torch._running.loop.setup import StepFn, TrainingSetup, standard_step
from pytest_torch._running.optimise import LossFn
from pytest_torch._running.state import seeded
from pytest_torch._running.trace import has_own_code
from pytest_torch._values.compare import listing
from pytest_torch._values.inputs import Inputs

_UPDATE = "--torch-update-golden"


def _suite_training(case: Case) -> dict[str, Any]:
    suite = case.suite
    step = suite.make_step(1) if suite._own("loss") or suite._own("make_step") else _step(None)
    transfers = (suite.save_training, suite.load_training) if suite._own("save_training") else ()
    return {
        "training": Training(suite.make_setup, [case.inputs, *case.more_inputs()], step, *transfers)
    }


def _step(loss_fn: LossFn | None) -> StepFn:
    def loss(model: nn.Module, batch: Any) -> Tensor:
        return relay(loss_fn or stand_in_loss, Inputs.of(batch).call(model))

    return standard_step(loss)


@function_of("trace")
def assert_trace(
    make_model: Callable[[], nn.Module],
    inputs: Any,
    path: str | os.PathLike[str],
    *,
    update: bool = False,
    loss_fn: LossFn | None = None,
    **options: Any,
) -> None:
    """Compare how a model behaves with a trace file, or with `update` write the file."""
    require_factory(make_model, "make_model")

    def make_setup() -> TrainingSetup:
        model = relay(make_model)
        return TrainingSetup(
            model, torch.optim.AdamW([p for p in model.parameters() if p.requires_grad])
        )

    with seeded(current().seed or 0):
        model = make_model()
        model.to(next((t.device for t in Inputs.of(inputs).tensors.values()), "cpu")).eval()
        file = GoldenFile(Path(path), update)
        _trace(model, inputs, file, Training(make_setup, [inputs], _step(loss_fn)), **options)


@check("trace", order=85, needs=[outputs], tolerance=True, reads_layout=True, wire=_suite_training)
def _trace(
    subject: Subject,
    golden_file: GoldenFile,
    training: Training,
    *,
    steps: int = 3,
    step: Step | None = None,
) -> Result:
    """The model runs, trains and reloads as `__golden__/<ClassName>.trace` has recorded."""
    if steps < 1:
        raise OptionError(f"steps={steps} would train nothing. Give at least 1.")
    path, name = golden_file.path, short_path(golden_file.path)
    if not golden_file.update and not path.is_file():
        return Fault(
            f"{name} does not exist",
            subject.model,
            f"it is new. Run with {_UPDATE}, and commit it.",
        )
    exists = path.is_file() and (not golden_file.update or is_trace(path))
    stored = read_trace(path) if exists else {}
    first: list[Record] = [
        partial(weights, subject),
        partial(run_lines, EVAL, subject, subject.example),
    ]
    trains = any(parameter.requires_grad for parameter in subject.parameters)
    last: list[Record] = [partial(training_lines, subject, training, steps)] if trains else []
    recorded = ((each, each(unmoved)) for each in chain(first, records(subject, step), last))
    if golden_file.update:
        lines = _write(subject, path, [line for _, each in recorded for line in each], stored)
        return Passed(f"nothing, as {name} was written", shares={"lines": lines})
    lines = _compare(subject, name, recorded, stored)
    phases = len({line.phase for line in lines})
    return Passed(f"{len(lines)} lines in {phases} phases against {name}", shares={"lines": lines})


@sub_check("trace")
def training_steps(subject: Subject, lines: list[Line]) -> Result:
    """The trace holds training steps and a reload, and not the error that ended them."""
    phases = [line for line in lines if line.phase.startswith(("step", TRAINED))]
    for line in phases:
        if line.fault:
            return NotChecked(f"{line.phase}: {line.fault.what}")
    return (
        Passed("its steps and a reload") if phases else NotApplicable("no parameter is trainable")
    )


def _write(subject: Subject, path: Path, lines: list[Line], stored: dict[Key, Line]) -> list[Line]:
    for line in lines:
        old = stored.get(line.key)
        serious = line.kind in ("loss", "gradients") or (line.kind == "result" and old)
        if serious and NOT_FINITE in line.details and not (old and NOT_FINITE in old.details):
            what = f"{line.phase}: {line.what} has NaN, so {short_path(path)} was not written"
            raise Fault(
                what, _module(subject, line.module), "a fault that the training check can find."
            )
    written_by = Line(
        LAYOUT, WHOLE, "written with", f"torch {torch.__version__}, seed {current().seed}"
    )
    # Lines that only rounding has moved stay, so that a pull request shows what has changed.
    kept = [
        old if (old := stored.get(line.key)) and distance(line, old) <= rounding(line) else line
        for line in [*lines, *facts(subject), written_by]
    ]
    write_trace(path, {line.key: line for line in kept}.values())
    return lines


def _compare(
    subject: Subject,
    name: str,
    recorded: Iterator[tuple[Record, list[Line]]],
    stored: dict[Key, Line],
) -> list[Line]:
    first = list(islice(recorded, 2))
    renames = Renames.between(stored.values(), [line for _, lines in first for line in lines])
    stored = renames.applied(stored.values())
    everything: list[Line] = []

    def fault(what: str, module: Any, tolerance: str | None = None) -> Fault:
        then = stored.get((LAYOUT, WHOLE, "written with"))
        before = f" (they were {then.details})" if then else ""
        cause = f"the model changed, or torch or the seed did{before}."
        lines = [
            what,
            *filter(None, [str(renames), _changed_fact(subject, stored)]),
            f"against {name}",
        ]
        return Fault(
            "\n  ".join(lines), module, f"{cause} If that was meant, run with {_UPDATE}.", tolerance
        )

    for record, lines in chain(first, recorded):
        everything += lines
        if lines[0].phase == STATEFUL and (STATEFUL, WHOLE, "inputs") not in stored:
            # A model that left no state behind gave the example's outputs after any other input.
            again = [
                replace(line, phase=STATEFUL) for line in stored.values() if line.phase == EVAL
            ]
            stored |= {line.key: line for line in again}
        if lines[0].phase == ENLARGED and (renames.gone or renames.new):
            note("trace", f"{ENLARGED!r} was not compared, as other modules get other values")
        elif found := changes(lines, stored, record, subject.rule, renames.new):
            change, path = first_cause(found)
            line, others = change.line, [*renames.gone, *renames.new]
            path = _common_parent(others) if path == WHOLE and others else path
            if line.what == "output gradient" and not has_own_code(_module(subject, path)):
                path = line.callers[0]  # torch's own layers pass a gradient on as they should.
            module = line.fault.module if line.fault else _module(subject, path)
            share = change.allowed / line.numbers[0] if line.numbers and line.numbers[0] else 0
            tolerance = f"{share:.2g} of the norm" if share and change.now and change.then else None
            raise fault(f"{line.phase}: {words(change)}", module, tolerance)
    if lost := sorted(
        {key[0] for key in stored} - {line.phase for line in everything} - {LAYOUT, STATEFUL}
    ):
        raise fault(f"these phases no longer run: {listing(lost)}", subject.model)
    if str(renames):
        note("trace", f"the model computes the same, and {renames}. Run with {_UPDATE}")
    return everything


def _changed_fact(subject: Subject, stored: dict[Key, Line]) -> str:
    """Such as the first module that is no longer causal."""
    found = facts(subject)
    subject.layout.guesses.clear()
    for line in found:
        if (then := stored.get(line.key)) and then.details != line.details:
            whose = "" if line.what != "time" else f"{line.module} "
            return f"now {whose}{line.details}, and before {whose}{then.details}"
    return ""


def _common_parent(paths: list[str]) -> str:
    return ".".join(os.path.commonprefix([path.split(".")[:-1] for path in paths])) or WHOLE


def _module(subject: Subject, path: str) -> nn.Module:
    """The module at a path, or the nearest that is left of it."""
    modules: dict[str, nn.Module] = {
        cell(each): module for each, module in subject.model.named_modules()
    }
    while path not in modules:
        path = path.rpartition(".")[0]
    return modules[path]
