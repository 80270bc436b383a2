"""The model behaves as it did when its trace was recorded."""

import os
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from pytest_torch._checks.registry import Case
from pytest_torch._checks.relations import outputs
from pytest_torch._checks.runner import check, function_of, sub_check
from pytest_torch._checks.trace.comparing import Renames, changes, distance, first_cause, rounding
from pytest_torch._checks.trace.inference import as_built, facts, records
from pytest_torch._checks.trace.lines import (
    NOT_FINITE,
    WHOLE,
    Key,
    Line,
    Phase,
    Record,
    by_key,
    is_trace,
    module_name,
    read_trace,
    write_trace,
)
from pytest_torch._checks.trace.training import Training, training_lines
from pytest_torch._checks.weights.golden import UPDATE, GoldenFile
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
from pytest_torch._values.compare import listing, ordinary
from pytest_torch._values.inputs import Inputs
from pytest_torch._values.tree import is_dense, tensors

_WRITTEN_WITH = Phase.LAYOUT, WHOLE, "written with"


def _suite_training(case: Case) -> dict[str, Any]:
    suite, batches = case.suite, [case.inputs, *case.more_inputs()]
    step = suite.make_step(1) if suite._own("loss") or suite._own("make_step") else _step(None)
    transfers = (suite.save_training, suite.load_training) if suite._own("save_training") else ()
    return {"training": Training(suite.make_setup, batches, step, *transfers)}


def _step(loss_fn: LossFn | None) -> StepFn:
    loss = loss_fn or _stand_in_loss
    return standard_step(lambda model, batch: relay(loss, Inputs.of(batch).call(model)))


def _stand_in_loss(output: Any) -> Tensor:
    """For a suite that has none: the distance of every output from a fixed pattern."""
    loss = torch.zeros((), device="cpu")
    for tensor in filter(is_dense, tensors(output).values()):
        if tensor.requires_grad and tensor.is_floating_point() and tensor.numel():
            target = torch.arange(tensor.numel(), device="cpu").cos().view(tensor.shape).to(tensor)
            loss = loss + (tensor.where(ordinary(tensor.detach()), 0) - target).square().mean()
    return loss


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
        weights = [parameter for parameter in model.parameters() if parameter.requires_grad]
        return TrainingSetup(model, torch.optim.AdamW(weights))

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
    later = records(subject, step)
    if any(parameter.requires_grad for parameter in subject.parameters):
        later = chain(later, [partial(training_lines, subject, training, steps)])
    if golden_file.update:
        stored = read_trace(path) if path.is_file() and is_trace(path) else {}
        lines = as_built(subject, unmoved) + [line for each in later for line in each(unmoved)]
        _write(subject, path, lines, stored)
        return Passed(f"nothing, as {name} was written", shares={"lines": lines})
    if not path.is_file():
        cause = f"it is new. Run with {UPDATE}, and commit it."
        return Fault(f"{name} does not exist", subject.model, cause)
    lines = _compare(subject, path, later)
    phases = len({line.phase for line in lines})
    return Passed(f"{len(lines)} lines in {phases} phases against {name}", shares={"lines": lines})


@sub_check("trace")
def training_steps(subject: Subject, lines: list[Line]) -> Result:
    """The trace holds training steps and a reload, and not the error that ended them."""
    if not (training := [line for line in lines if line.is_of_training]):
        return NotApplicable("no parameter is trainable")
    for line in training:
        if line.fault:
            return NotChecked(f"{line.phase}: {line.fault.what}")
    return Passed("its steps and a reload")


def _write(subject: Subject, path: Path, lines: list[Line], stored: dict[Key, Line]) -> None:
    setting = Line(*_WRITTEN_WITH, f"torch {torch.__version__}, seed {current().seed}")
    kept = by_key([*lines, *facts(subject), setting])
    for key, line in kept.items():
        old = stored.get(key)
        serious = line.kind in ("loss", "gradients") or (line.kind == "result" and old)
        if serious and NOT_FINITE in line.details and not (old and NOT_FINITE in old.details):
            what = f"{line.phase}: {line.what} has NaN, so {short_path(path)} was not written"
            cause = "a fault that the training check can find."
            raise Fault(what, _module(subject, line.module), cause)
        # Lines that only rounding has moved stay, so that a pull request shows what has changed.
        if old and distance(line, old) <= rounding(line):
            kept[key] = old
    write_trace(path, kept)


def _compare(subject: Subject, path: Path, later: Iterable[Record]) -> list[Line]:
    stored, everything = read_trace(path), list[Line]()
    first: Record = partial(as_built, subject)
    renames = Renames(stored.values(), built := first(unmoved))
    stored, replaced = renames.applied(stored.values()), [*renames.gone, *renames.new]
    if (Phase.STATEFUL, WHOLE, "inputs") not in stored:
        # A model that left no state behind gave the example's outputs after any other input.
        stored |= by_key(
            replace(x, phase=Phase.STATEFUL) for x in stored.values() if x.phase == Phase.EVAL
        )

    def fault(what: str, module: Any, tolerance: str | None = None) -> Fault:
        setting = f" (they were {then.details})" if (then := stored.get(_WRITTEN_WITH)) else ""
        cause = f"the model changed, or torch or the seed did{setting}."
        lines = [what, str(renames), _changed_fact(subject, stored), f"against {short_path(path)}"]
        advice = f"If that was meant, run with {UPDATE}."
        return Fault("\n  ".join(filter(None, lines)), module, f"{cause} {advice}", tolerance)

    for record in chain([first], later):
        everything += (lines := built if record is first else record(unmoved))
        lines = [line for line in lines if line.module not in renames.new]
        if lines[0].phase == Phase.ENLARGED and replaced:
            note("trace", f"'{Phase.ENLARGED}' was not compared, as other modules get other values")
        elif found := changes(lines, stored, record, subject.rule):
            change, blamed = first_cause(found)
            line = change.line
            if blamed == WHOLE and replaced:
                blamed = ".".join(os.path.commonprefix([p.split(".")[:-1] for p in replaced]))
            if line.what == "output gradient" and not has_own_code(_module(subject, blamed)):
                blamed = line.callers[0]  # torch's own layers pass a gradient on as they should.
            module = line.fault.module if line.fault else _module(subject, blamed)
            measurable = line.norm and change.now and change.then
            tolerance = f"{change.allowed / line.norm:.2g} of the norm" if measurable else None
            raise fault(f"{line.phase}: {change}", module, tolerance)
    ran = {Phase.LAYOUT, Phase.STATEFUL, *(line.phase for line in everything)}
    if lost := sorted({line.phase for line in stored.values()} - ran):
        raise fault(f"these phases no longer run: {listing(lost)}", subject.model)
    if str(renames):
        note("trace", f"the model computes the same, and {renames}. Run with {UPDATE}")
    return everything


def _changed_fact(subject: Subject, stored: dict[Key, Line]) -> str:
    """Such as the module that makes the model no longer causal."""
    found = facts(subject)
    subject.layout.guesses.clear()
    for line in found:
        if (then := stored.get(line.key)) and then.details != line.details:
            return f"now {line.details}, and before {then.details}"
    return ""


def _module(subject: Subject, path: str) -> nn.Module:
    """The module at a path, or the nearest that is left of it."""
    modules = {module_name(each): module for each, module in subject.model.named_modules()}
    while module_name(path) not in modules:
        path = path.rpartition(".")[0]
    module: nn.Module = modules[module_name(path)]
    return module
