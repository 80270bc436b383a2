"""A model and its reference, ready to run side by side."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any

import torch
from torch import Tensor, nn

from pytest_torch._checks.relations import outputs
from pytest_torch._errors import Fault, OptionError
from pytest_torch._probing.layer_diffs import Layers, table
from pytest_torch._probing.layout import Subject
from pytest_torch._probing.noise import against_stored, moves, noise
from pytest_torch._running import weight_maps
from pytest_torch._running.boundary import ModelError
from pytest_torch._running.calling import selected
from pytest_torch._running.locate import locate, summary
from pytest_torch._running.trace import Call
from pytest_torch._values.compare import Difference, Rule, compare
from pytest_torch._values.inputs import Inputs
from pytest_torch._values.tensors import coarsest
from pytest_torch._values.tree import Leaves

Select = Callable[[Any], Any]


@dataclass(frozen=True)
class Sides:
    ours: Subject
    theirs: Subject
    rule: Rule
    module_map: Mapping[str, str]

    def layers(self, calls: Callable[[Subject], list[Call]] | None = None) -> Layers:
        record = calls or (lambda side: side.trace().calls)

        def noisy() -> Iterator[tuple[list[Call], float]]:
            for move, weight in moves(self.rule):
                with self.theirs.restoring():
                    move(self.theirs.model)
                    yield record(self.theirs), weight

        rule = replace(self.rule, same_dtype=False)
        return Layers(record(self.ours), record(self.theirs), rule, self.module_map, noisy)

    def located(self, layers: Layers, what: str, tolerance: str | None, cause: str) -> Fault:
        """A fault with the module where the two part, and the errors of the layers around it."""
        culprit = layers.culprit()
        rows = [row for row in layers.listed(leaf_only=True) if row.numel]
        if culprit is None or not (culprit.parent or len(rows) > 1):
            if len(layers.ours) > 1 and len(layers.theirs) > 1 and len(rows) < 2:
                cause += " To compare layers, pair them in module_map."
            return Fault(what, locate(self.ours.model, self.ours.model), cause, tolerance)
        row = layers.rows[culprit]
        blamed = culprit.parent if row.inputs_diverged and culprit.parent else culprit
        where = f"just before {row.name}" if row.inputs_diverged else f"in {row.name}"
        what = f"{what}\n  they part {where}:\n{table(rows, row)}"
        return Fault(what, locate(self.ours.model, blamed.module), cause, tolerance)


@dataclass(frozen=True)
class Pair:
    subject: Subject
    reference: nn.Module
    reference_inputs: Any = None
    weights: weight_maps.Weights | None = None
    module_map: Mapping[str, str] | None = None
    selects: tuple[Select | None, Select | None] = (None, None)

    def __post_init__(self) -> None:
        if self.reference is self.subject.model:
            raise OptionError("the reference is the model itself. Build it separately.")
        if self.weights is not None and not self.reference.state_dict():
            raise OptionError("weights needs a reference that is a module with weights.")

    @contextmanager
    def sides(self, change: Callable[[nn.Module], None] | None = None) -> Iterator[Sides]:
        """Both, after any change to the reference and with its weights carried over."""
        ours = self.subject
        held = chain(self.reference.parameters(), self.reference.buffers())
        device = next((tensor.device for tensor in held), ours.device)
        inputs = ours.inputs.to(device)
        if self.reference_inputs is not None:
            inputs = Inputs.of(self.reference_inputs)
        with ExitStack() as undo:
            undo.callback(ours.snapshot.restore)
            model, reference = map(selected, (ours.model, self.reference), self.selects)
            theirs = Subject(reference, inputs, device)
            undo.callback(theirs.snapshot.restore, thorough=True)
            if change:
                change(self.reference)
                theirs = Subject(reference, inputs, device)
            if self.weights is not None:
                weight_maps.load(self.weights, ours.model, self.reference)
            ours = ours.anew(model=model)
            precision = coarsest([ours.precision, theirs.precision])
            rule = replace(
                ours.rule, precision=precision, same_dtype=ours.precision == theirs.precision
            )
            yield Sides(ours, theirs, rule, self.module_map or {})


def reference_outputs(sides: Sides) -> Leaves:
    try:
        return outputs(sides.theirs)
    except ModelError as error:
        raise OptionError(
            f"the reference raised {summary(error)}. If it takes other inputs than the model, "
            "give reference_inputs."
        ) from error.error
    except Fault as fault:
        raise OptionError(f"in the reference, {fault.what}. Give one that works.") from None


def output_difference(sides: Sides) -> Difference | None:
    actual, expected = outputs(sides.ours), reference_outputs(sides)
    if not sides.theirs.parameters:
        return against_values(sides.ours, expected, replace(sides.rule, same_dtype=True))
    return compare(actual, expected, sides.rule, noise(sides.theirs, sides.rule))


def against_values(subject: Subject, expected: Leaves, rule: Rule) -> Difference | None:
    """Compare with outputs that cannot be made again, so the noise is that of the model."""
    actual = outputs(subject)
    expected = {path: _narrowed(leaf, actual.get(path)) for path, leaf in expected.items()}
    return against_stored(subject, actual, expected, rule)


def _narrowed(expected: Any, actual: Any) -> Any:
    """numpy computes in float64 unless it is told otherwise."""
    both = isinstance(expected, Tensor) and isinstance(actual, Tensor)
    wider = both and expected.dtype == torch.float64 and actual.is_floating_point()
    return expected.to(actual.dtype) if wider else expected
