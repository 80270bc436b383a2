"""In which direction of time a model's inputs reach its outputs."""

from dataclasses import dataclass

from torch import Tensor

from pytest_torch._context import Tolerance
from pytest_torch._probing.carried import carried_outputs
from pytest_torch._probing.masks import Masks
from pytest_torch._probing.sequences import Sequence, perturbed
from pytest_torch._running.subject import Run, Subject
from pytest_torch._values.compare import Difference, Rule, all_nan, compare, largest, ordinary
from pytest_torch._values.inputs import Inputs
from pytest_torch._values.tree import only_tensors

SPREAD_OF_ROUNDING = 1e-4
"""As a share of the largest output. A convolution by FFT spreads rounding over all positions."""


@dataclass(frozen=True)
class Leak:
    cut: int
    """The first step that was changed."""
    changed: Inputs
    difference: Difference


@dataclass(frozen=True)
class Flow:
    leak: Leak | None
    """A change of later steps that reached earlier outputs."""
    forwards: bool
    """Whether, with no leak, earlier steps reach later outputs."""


def cuts(length: int) -> list[int]:
    """Two neighbours in the middle, since a leak within a chunk does not cross its border."""
    return list(
        dict.fromkeys(c for c in (length // 2, length // 2 + 1, 1, length - 1) if 0 < c < length)
    )


def with_changed_steps(tensor: Tensor, axis: int, start: int, stop: int) -> Tensor:
    changed = tensor.detach().clone()
    span = axis, start, stop - start
    changed.narrow(*span).copy_(perturbed(tensor).narrow(*span))
    return changed


def flow(subject: Subject, masks: Masks, sequence: Sequence, inputs: Inputs, rule: Rule) -> Flow:
    first = subject.expected if inputs is subject.inputs else subject.run(Run(inputs))
    before, length = only_tensors(first), sequence.length
    watched = sequence.outputs.keys() & before.keys() - carried_outputs(subject, masks)

    def effect(start: int, stop: int) -> Leak | None:
        lead = with_changed_steps(inputs.tensors[sequence.lead], sequence.axis, start, stop)
        changed = inputs.replace({sequence.lead: lead})
        after = subject.run(Run(changed))
        for path in [path for path in before if path in watched]:
            new, old = after[path], before[path]
            for axis in sequence.outputs[path]:
                rest = (axis, 0, start) if start else (axis, stop, length - stop)
                new, old = new.narrow(*rest), old.narrow(*rest)
            if not all_nan(old) and (
                found := compare({path: new}, {path: old}, lenient(rule, before[path]))
            ):
                return Leak(start, changed, found)
        return None

    leak = next(filter(None, (effect(cut, length) for cut in cuts(length))), None)
    return Flow(leak, not leak and bool(effect(0, length // 2)))


def lenient(rule: Rule, output: Tensor) -> Rule:
    if rule.tolerance(output.dtype) or rule.low or not output.is_floating_point():
        return rule
    atol = SPREAD_OF_ROUNDING * largest(output, ordinary(output))
    return Rule(rule.check, rule.precision, given=Tolerance(0, atol, "the size of its outputs"))
