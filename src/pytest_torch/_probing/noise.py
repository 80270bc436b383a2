"""Measure how far rounding alone moves outputs and gradients. Nothing runs until it is needed."""

import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from copy import copy
from functools import partial
from itertools import product, tee
from typing import TypeVar

import torch
from torch import Tensor, nn

from pytest_torch._running.boundary import ModelError
from pytest_torch._running.harness import Harness, Run, Setting
from pytest_torch._running.precision import Jitter, float64
from pytest_torch._running.store import Kept, is_large, keep, pieces
from pytest_torch._values.compare import Difference, Rule, Samples, compare, listing
from pytest_torch._values.inputs import Inputs
from pytest_torch._values.tensors import has_float64
from pytest_torch._values.tree import Leaves, is_dense, only_tensors

_WEIGHT_OF_FLOAT64 = {False: 16, True: 3}
"""How many times its distance from a float64 run an output may move, by whether the dtype has 16
bits. Another kernel sums in another order, which costs more digits in float32; in 16 bits, sums
are kept in float32."""
_WEIGHT_OF_JITTER = {False: 8, True: 3}
"""The same for a run whose values are all moved by half a unit in the last place."""
_JITTER_SIZES = {False: (4, 4, 8, 8, 16, 16, 32, 32), True: (1, 1, *[2] * 6, *[3] * 8)}
"""In half units of the last place. The larger sizes find the near ties that rounding may flip."""
_LARGE_INPUT = 16
"""Inputs from here on may be times or counts, which autocast need not round."""
T = TypeVar("T")
Move = Callable[[nn.Module], None]
Gradients = dict[str, Kept]

_MOVES = {False: ((4, 8.0), (16, 4.0), (64, 2.0)), True: ((1, 3.0), (2, 3.0))}
"""By whether the dtype has 16 bits: how many half ulps the weights move, and how often the effect
counts. A sum in another order costs a few ulps, and the larger moves find the ReLUs that it may
flip. In 16 bits an ulp is near 1%, so larger moves would excuse real faults."""


def noise(subject: Harness, rule: Rule, run: Run | None = None) -> Callable[[], Samples]:
    """The outputs of a run under other rounding, for `compare` to draw on as it needs."""
    run = run or subject.example
    everything = rule.check != "autocast_parity"
    key = (id(subject), rule.precision, rule.same_dtype, everything)
    samples: dict[object, Callable[[], Samples]] = run.noise
    return samples.setdefault(key, _replayable(_samples(subject, run, rule, everything)))


def _replayable(samples: Iterable[T]) -> Callable[[], Iterator[T]]:
    """Each sample is made when it is first needed, and once."""
    return partial(copy, tee(samples, 1)[0])  # A copy of a tee starts from the first sample.


def against_stored(
    subject: Harness, actual: Leaves, stored: Leaves, rule: Rule
) -> Difference | None:
    """Compare the example's outputs with values that cannot be made again.

    Today's noise is moved to lie around them. Unmoved, a real change would count as noise.
    """

    def samples() -> Samples:
        now, then = only_tensors(actual), only_tensors(stored)
        for sample, weight in noise(subject, rule)():
            shifted = {}
            for path, value in only_tensors(sample).items():
                if path in then and value.shape == then[path].shape == now[path].shape:
                    wide = torch.promote_types(value.dtype, torch.float64)
                    shifted[path] = then[path].to(wide) + (value.to(wide) - now[path].to(wide))
            yield shifted, weight

    return compare(actual, stored, rule, samples)


def _samples(subject: Harness, run: Run, rule: Rule, everything: bool) -> Samples:
    plans: list[tuple[Inputs, Setting, float]] = []
    # A float64 run would draw other random numbers, and their effect is not noise.
    widens = rule.same_dtype and has_float64(subject.device) and not subject.baseline.random_outputs
    if widens and subject.precision != torch.float64:
        wide = partial(float64, subject.model, lean=True)
        plans.append((run.inputs.cast(torch.float64), wide, _WEIGHT_OF_FLOAT64[rule.low]))
    for seed, size in enumerate(_JITTER_SIZES[rule.low]):
        jitter = Jitter(size * torch.finfo(rule.precision).eps / 2, seed)
        inputs = run.inputs.map(partial(_jitter_input, jitter, everything))
        jittered = partial(jitter.applied, subject.model, everything=everything)
        plans.append((inputs, jittered, _WEIGHT_OF_JITTER[rule.low] / size))
    for inputs, setting, weight in plans:
        with suppress(ModelError):  # Fewer samples only make the tolerance tighter.
            with subject.at_rest(), warnings.catch_warnings(action="ignore"):
                sample = subject.run(Run(inputs, run.setting), setting)
            yield sample, weight


def _jitter_input(jitter: Jitter, everything: bool, path: str, tensor: Tensor) -> Tensor:
    if not tensor.is_floating_point() or not is_dense(tensor):
        return tensor
    exact = tensor == tensor.round()  # Whole numbers may be masks.
    return jitter(path, tensor).where(~exact & (everything | (tensor.abs() < _LARGE_INPUT)), tensor)


class GradientNoise:
    """The gradients that `run` gives after each of the moves."""

    def __init__(self, rule: Rule, run: Callable[[Move], Gradients]) -> None:
        self._runs = _replayable((run(move), weight) for move, weight in moves(rule))

    def samples(self, key: str, label: str) -> Samples:
        return (({label: dense(run[key])}, weight) for run, weight in self._runs() if key in run)


def unmoved(model: nn.Module) -> None:
    pass


def moves(rule: Rule, rounds: int = 1) -> Iterator[tuple[Move, float]]:
    """Ways to move a model's weights, each with the factor by which its effect counts as noise."""
    for turn, (size, weight) in product(range(rounds), _MOVES[rule.low]):
        jitter = Jitter(size * torch.finfo(rule.precision).eps / 2, size + turn)
        yield partial(_move, jitter), weight


def _move(jitter: Jitter, model: nn.Module) -> None:
    with torch.no_grad():
        for parameter in model.parameters():
            if not nn.parameter.is_lazy(parameter):
                parameter.copy_(jitter("", parameter))


def gradients_of(model: nn.Module) -> Gradients:
    return {name: keep(p.grad) for name, p in model.named_parameters() if p.grad is not None}


def dense(kept: Kept) -> Tensor:
    return kept.load().to_dense()


def differing(
    actual: Gradients,
    expected: Gradients,
    rule: Rule,
    noise: GradientNoise | None = None,
    prefix: str = "",
) -> Iterator[tuple[str, Difference]]:
    """Each tensor that differs, loaded one at a time. One that is absent counts as zeros.

    `prefix` comes before a key in the runs of `noise`.
    """
    for key in {**expected, **actual}:
        e = dense(expected[key]) if key in expected else torch.zeros_like(dense(actual[key]))
        a = dense(actual[key]) if key in actual else torch.zeros_like(e)
        samples = partial(noise.samples, prefix + key, key) if noise else tuple
        if _large_and_close(a, e, rule, samples):
            continue
        if found := compare({key: a}, {key: e}, rule, samples):
            yield key, found if key in actual else Difference(f"{key} is missing")


def _large_and_close(a: Tensor, e: Tensor, rule: Rule, samples: Callable[[], Samples]) -> bool:
    """`compare` would make several float64 copies of an embedding table. A measured tolerance
    depends only on the largest value, error and noise, so those can stand in for the tensors."""
    alike = (a.shape, a.dtype) == (e.shape, e.dtype)
    if not (alike and is_large(e) and e.is_floating_point()) or rule.tolerance(e.dtype):
        return False
    scale = torch.stack([piece.abs().max() for piece in pieces(e)]).max()

    def extremes(other: Tensor) -> Leaves:
        errors = [(x - y).abs().max() for x, y in zip(pieces(other), pieces(e), strict=True)]
        return {"": torch.stack([scale, torch.stack(errors).max()])}

    def noise() -> Samples:
        return ((extremes(t), weight) for sample, weight in samples() for t in sample.values())

    return not compare(extremes(a), {"": torch.stack([scale, scale * 0])}, rule, noise)


def and_others(found: dict[str, Difference], among: Gradients) -> str:
    if len(found) == 1:
        return ""
    return f"\n  {len(found)} of {len({*among, *found})} differ: {listing(list(found))}"
