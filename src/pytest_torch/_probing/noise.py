"""Measure how far rounding alone moves a model's outputs. Nothing runs until a sample is drawn."""

import warnings
from collections.abc import Callable
from copy import copy
from functools import partial
from itertools import tee

import torch
from torch import Tensor

from pytest_torch._running.boundary import ModelError
from pytest_torch._running.precision import Jitter, float64
from pytest_torch._running.subject import Run, Setting, Subject, fact
from pytest_torch._values.compare import Difference, Rule, Samples, compare
from pytest_torch._values.tensors import has_float64
from pytest_torch._values.tree import Leaves, is_dense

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


def noise(subject: Subject, rule: Rule, run: Run | None = None) -> Callable[[], Samples]:
    """The outputs of a run under other rounding, for `compare` to draw on as it needs."""
    kind = (rule.precision, rule.same_dtype, rule.check != "autocast_parity")
    if run is not None:
        return partial(copy, tee(_samples(subject, run, *kind), 1)[0])
    return lambda: copy(_shared(subject, *kind))  # A copy of a tee starts from the first sample.


def differs(subject: Subject, actual: Leaves, rule: Rule) -> Difference | None:
    """How outputs differ from the example's, beyond rounding."""
    return compare(actual, subject.expected, rule, noise(subject, rule))


@fact
def _shared(subject: Subject, dtype: torch.dtype, same_dtype: bool, everything: bool) -> Samples:
    return tee(_samples(subject, subject.example, dtype, same_dtype, everything), 1)[0]


def _samples(
    subject: Subject, run: Run, dtype: torch.dtype, same_dtype: bool, everything: bool
) -> Samples:
    info = torch.finfo(dtype)
    low = info.bits < 32
    plans: list[tuple[Run, Setting, float]] = []
    # A float64 run would draw other random numbers, and their effect is not noise.
    widens = same_dtype and has_float64(subject.device) and not subject.draws_random_numbers
    if widens and subject.precision != torch.float64:
        wide = Run(run.inputs.cast(torch.float64), run.setting)
        plans.append((wide, partial(float64, subject.model, lean=True), _WEIGHT_OF_FLOAT64[low]))
    observer: Setting
    for seed, size in enumerate(_JITTER_SIZES[low]):
        jitter = Jitter(size * info.eps / 2, seed)
        inputs = run.inputs.map(partial(_jitter_input, jitter, everything))
        observer = partial(jitter.applied, subject.model, everything=everything)
        plans.append((Run(inputs, run.setting), observer, _WEIGHT_OF_JITTER[low] / size))
    for each, observer, weight in plans:
        try:
            with subject.at_rest(), warnings.catch_warnings(action="ignore"):
                sample = subject.run(each, observer)
        except ModelError:
            continue  # Fewer samples only make the tolerance tighter.
        yield sample, weight


def _jitter_input(jitter: Jitter, everything: bool, path: str, tensor: Tensor) -> Tensor:
    if not tensor.is_floating_point() or not is_dense(tensor):
        return tensor
    exact = tensor == tensor.round()  # Whole numbers may be masks.
    return jitter(path, tensor).where(~exact & (everything | (tensor.abs() < _LARGE_INPUT)), tensor)
