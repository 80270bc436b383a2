"""Measure how far rounding alone moves gradients, by moving the weights in their last digits."""

from collections.abc import Callable, Iterator
from functools import partial

import torch
from torch import Tensor, nn

from pytest_torch._running.precision import Jitter
from pytest_torch._running.store import Kept, is_large, keep, pieces
from pytest_torch._values.compare import Difference, Rule, Samples, compare, listing
from pytest_torch._values.tree import Leaves

Move = Callable[[nn.Module], None]
Gradients = dict[str, Kept]

_MOVES = {False: ((4, 8.0), (16, 4.0), (64, 2.0)), True: ((1, 3.0), (2, 3.0))}
"""By whether the dtype has 16 bits: how many half ulps the weights move, and how often the effect
counts. A sum in another order costs a few ulps, and the larger moves find the ReLUs that it may
flip. In 16 bits an ulp is near 1%, so larger moves would excuse real faults."""


class GradientNoise:
    """Runs under other rounding. Each is made when it is first needed, and once."""

    def __init__(self, rule: Rule, run: Callable[[Move], Gradients]) -> None:
        self._rule, self._run = rule, run
        self._runs: dict[int, Gradients] = {}

    def samples(self, key: str, label: str) -> Samples:
        for index, (move, weight) in enumerate(moves(self._rule)):
            if index not in self._runs:
                self._runs[index] = self._run(move)
            if key in self._runs[index]:
                yield {label: dense(self._runs[index][key])}, weight


def moves(rule: Rule) -> Iterator[tuple[Move, float]]:
    """Ways to move a model's weights, each with the factor by which its effect counts as noise."""
    for size, weight in _MOVES[rule.low]:
        yield partial(_move, Jitter(size * torch.finfo(rule.precision).eps / 2, size)), weight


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
