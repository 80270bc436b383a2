"""Compare two runs of a model within measured noise, and find the module at which they part."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import cached_property

from torch import Tensor, nn

from pytest_torch._errors import NotChecked
from pytest_torch._probing.noise import noise
from pytest_torch._running.harness import Harness, Run
from pytest_torch._running.locate import Align, first_divergence, same_shape
from pytest_torch._values.compare import Difference, Rule, compare, numbers
from pytest_torch._values.tree import Leaves

ALL_RANDOM = "every output depends on random numbers, which other sizes change"


@dataclass(frozen=True)
class Keep:
    """The part of a run that must stay as it is in the base run."""

    outputs: Callable[[Leaves, Leaves], Leaves]
    """From the outputs of both runs to those that are judged. The part that must stay is written
    over the base's values, so that tolerances come from the whole output."""
    activations: Align = same_shape
    lenient: bool = False


@dataclass(frozen=True)
class Comparison:
    subject: Harness
    run: Run
    base: Run | None = None
    """The example by default."""
    keep: Keep | None = None
    """Everything by default."""
    rule: Rule | None = None
    reference: Harness | None = None
    """Another model, for the base run."""

    @cached_property
    def difference(self) -> Difference | None:
        reference, keep = self.reference or self.subject, self.keep
        base, rule = self.base or reference.example, self.rule or self.subject.rule
        actual = self.subject.outputs(self.run)
        if keep is None:
            return compare(actual, reference.outputs(base), rule, noise(reference, rule, base))
        kept = keep.outputs(actual, reference.outputs(base))
        # Every run starts from one seed, so inputs of the same shapes get the same random numbers.
        resized = self.run.inputs.summary() != base.inputs.summary()
        return differs(reference, kept, base, replace(rule, lenient=keep.lenient), resized=resized)

    def module(self) -> nn.Module | None:
        """Where the runs part."""
        return first_divergence(
            self.subject.trace(self.run),
            (self.reference or self.subject).trace(self.base),
            relative=self.difference.relative if self.difference else 1,
            precision=(self.rule or self.subject.rule).precision,
            align=self.keep.activations if self.keep else same_shape,
        )


def differs(
    subject: Harness, kept: Leaves, base: Run, rule: Rule, *, resized: bool
) -> Difference | None:
    """How some outputs differ from the base run's. Inputs of other sizes draw other numbers."""
    random = subject.baseline.random_outputs if resized else set()
    if kept and not (kept := {path: leaf for path, leaf in kept.items() if path not in random}):
        raise NotChecked(ALL_RANDOM)
    expected = subject.outputs(base)
    return compare(kept, {path: expected[path] for path in kept}, rule, noise(subject, rule, base))


def fits_into(part: Tensor, whole: Tensor) -> bool:
    return part.ndim == whole.ndim and all(map(int.__le__, part.shape, whole.shape))


def corner(sizes: Iterable[int], *, last: bool = False) -> tuple[slice, ...]:
    """The index of the first, or the last, so many entries of each axis."""
    return tuple(slice(-size, None) if last and size else slice(size) for size in sizes)


def written(part: Tensor, whole: Tensor, *, last: bool = False) -> Tensor:
    """A copy of `whole` that has `part` in its first or last corner."""
    whole = whole.to(part.dtype, copy=True)
    whole[corner(part.shape, last=last)] = part
    return whole


def closest(readings: list[Tensor], target: Tensor) -> Tensor:
    if len(readings) == 1:
        return readings[0]
    return min(readings, key=lambda each: float((numbers(each) - numbers(target)).abs().nansum()))
