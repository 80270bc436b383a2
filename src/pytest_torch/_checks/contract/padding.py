"""Contract sub-check: neither what padded positions hold, nor how many there are, matters."""

import re
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, nullcontext
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

from pytest_torch._checks.declaring import sub_check
from pytest_torch._checks.judging import outputs, repeatable
from pytest_torch._errors import Fault, NotApplicable, NotChecked, OptionError, Passed, Result
from pytest_torch._probing.batch_axes import Batch, BatchAxis, batch_or_none
from pytest_torch._probing.divergence import diverging
from pytest_torch._probing.masks import Mask, PaddingMask, find_masks
from pytest_torch._probing.noise import noise
from pytest_torch._running.boundary import ModelError
from pytest_torch._running.locate import summary
from pytest_torch._running.subject import Run, Setting, Subject
from pytest_torch._values.compare import Rule, compare
from pytest_torch._values.inputs import Inputs
from pytest_torch._values.tree import Leaves, only_tensors

_CARRIED = re.compile(r"cache|past_|\b(state|mems)\b|\.layers\[")
"""Outputs that are state for the next call. They hold the padded positions too, and rightly."""


@sub_check("inference_contract", order=130, declared_by=["padding_mask"])
def padding_invariance(
    subject: Subject,
    *,
    padding_mask: PaddingMask = None,
    batch_axis: BatchAxis = None,
    rtol: float | None = None,
    atol: float | None = None,
) -> Result:
    """Padded positions do not reach the rest, even if the example has none."""
    if padding_mask is False:
        return NotApplicable("padding_mask=False")
    rule = subject.rule("batch_invariance", rtol, atol)
    outputs(subject)
    batch = batch_or_none(subject, batch_axis, rule)
    masks = find_masks(subject, padding_mask, next(iter(batch.inputs.values())) if batch else 0)
    if not masks:
        if padding_mask:
            raise OptionError("padding_mask=True, but no input is recognisably one. Give its name.")
        return NotApplicable("no input is recognisably a padding mask")
    repeatable(subject)
    for mask in masks:
        _check(subject, batch, mask, rule)
    return Passed(f"other padding under {', '.join(mask.name for mask in masks)}")


def _check(subject: Subject, batch: Batch | None, mask: Mask, rule: Rule) -> None:
    length = mask.keep.shape[1]
    cut = length - max(1, length // 3)
    keep = mask.keep.clone()
    if keep.all():
        keep[::2, cut:] = False
    base, changed = _runs(subject, mask, keep)
    try:
        expected, actual = subject.run(base), subject.run(changed)
    except ModelError as error:
        raise NotChecked(f"the model refuses a padded {mask.name}: {summary(error)}") from error

    # The same samples, cut short and padded, also show which outputs have a time axis.
    short_keep = mask.keep & (torch.arange(length) < cut)
    padded = _runs(subject, mask, short_keep)[0]
    short = Run(_cut(subject, mask, padded.inputs, cut))
    try:
        long_outputs, short_outputs = subject.run(padded), only_tensors(subject.run(short))
    except ModelError:
        long_outputs, short_outputs = {}, {}
    judged = {}
    for path, whole in only_tensors(expected).items():
        if whole.ndim and (not batch or path in batch.outputs) and not _CARRIED.search(path):
            axis = batch.outputs[path] if batch else 0
            where = _real_positions(whole, short_outputs.get(path), axis, keep, cut)
            if where is not None:
                judged[path] = where, axis
    if not judged:
        raise NotChecked(f"no output lines up with the positions of {mask.name}")

    def expect(
        new: Leaves, old: Leaves, runs: tuple[Run, Run], real: Tensor, when: str, cause: str
    ) -> None:
        if found := compare(
            new, {path: old[path] for path in new}, rule, noise(subject, rule, runs[1])
        ):
            module = diverging(subject, *runs, rule, found.relative, partial(_align_real, real))
            advice = f" If {mask.name} is no padding mask, set padding_mask=False."
            raise Fault(f"when {when}, {found.what}", module, cause + advice, found.tolerance)

    real = {path: actual[path].where(where, expected[path]) for path, (where, _) in judged.items()}
    when = f"only positions that {mask.name} marks as padding change"
    expect(real, expected, (changed, base), keep, when, "a pooling or attention ignores the mask.")
    if short_outputs and short_keep.any(1).all():
        real = {}
        for path, (_, axis) in judged.items():
            whole, part = long_outputs[path], short_outputs[path]
            where = _real_positions(whole, part, axis, short_keep, cut)
            if where is not None and whole.shape[axis] == part.shape[axis]:
                real[path] = _embed(part, whole).where(where, whole)
        cause = "a mean divides by the padded length, or padded positions add a constant."
        expect(real, long_outputs, (short, padded), short_keep, "padding is cut off", cause)


def _runs(subject: Subject, mask: Mask, keep: Tensor) -> tuple[Run, Run]:
    """Two runs that differ only in what the padded positions hold."""
    inputs = mask.with_keep(subject.inputs, keep)
    content = inputs.tensors[mask.content]
    real = mask.spread(keep, content)
    configs = (getattr(module, "config", None) for module in subject.model.modules())
    pad_ids = [getattr(config, "pad_token_id", None) for config in configs]
    pad_id = next((each for each in pad_ids if isinstance(each, int)), None)
    setting: Setting = nullcontext
    if content.is_floating_point():
        generator = torch.Generator().manual_seed(0)
        other = content.flatten()[torch.randperm(content.numel(), generator=generator)]
        other = other.reshape(content.shape)
        other = other.where(other != content, content * 2 + 1)
    elif pad_id is not None:
        # transformers' models also find padding by its id, so the ids stay and their vectors move.
        other = content = content.where(real, pad_id)
        inputs = inputs.replace({mask.content: content})
        setting = partial(_other_embeddings, subject.model, content, real)
    else:
        seen = content.unique()
        other = seen[(torch.searchsorted(seen, content.contiguous()) + len(seen) // 2) % len(seen)]
    return Run(inputs), Run(inputs.replace({mask.content: content.where(real, other)}), setting)


@contextmanager
def _other_embeddings(model: nn.Module, ids: Tensor, real: Tensor) -> Iterator[None]:
    def move(module: nn.Module, args: Any, output: Tensor) -> Tensor:
        if not args or args[0].shape != ids.shape or not torch.equal(args[0], ids):
            return output
        return output.where(real[..., None], output[real][0].roll(1))

    with ExitStack() as undo:
        for module in model.modules():
            if isinstance(module, nn.Embedding):
                undo.enter_context(module.register_forward_hook(move))
        yield


def _cut(subject: Subject, mask: Mask, inputs: Inputs, length: int) -> Inputs:
    names = inputs.names(subject.model)
    size, full = mask.keep.shape

    def side(path: str) -> bool:
        return names[path].startswith(("decoder", "tgt"))

    def cut(path: str, tensor: Tensor) -> Tensor:
        if path == mask.path:
            return tensor.narrow(tensor.shape.index(full, 1), 0, length)
        if side(path) == side(mask.content):
            if mask.time_first and tensor.shape[:2] == (full, size):
                return tensor[:length]
            if tensor.shape[:2] == (size, full):
                return tensor[:, :length]
        return tensor

    return inputs.map(cut)


def _real_positions(
    whole: Tensor, short: Tensor | None, axis: int, keep: Tensor, cut: int
) -> Tensor | None:
    """Which values of an output belong to no padded position, or None if that is unknown."""
    size, length = keep.shape
    if short is None or short.ndim != whole.ndim:
        times = [a for a, n in enumerate(whole.shape) if n == length and a != axis]
        if whole.shape[axis] != size or not (times or whole.ndim <= 2):
            return None
    else:
        times = [a for a in range(whole.ndim) if whole.shape[a] != short.shape[a]]
        if times == [axis] == [0] and len(whole) == size * length:
            return keep.reshape(-1, *[1] * (whole.ndim - 1))
        if whole.shape[axis] != size or any(
            (whole.shape[a], short.shape[a]) != (length, cut) for a in times
        ):
            return None
    return _along(keep, whole.ndim, axis, times)


def _along(keep: Tensor, ndim: int, axis: int, times: list[int]) -> Tensor:
    where = torch.ones([1] * ndim, dtype=torch.bool)
    for time in times:
        shape = [1] * ndim
        shape[axis], shape[time] = keep.shape
        where = where & (keep if axis < time else keep.T).reshape(shape)
    return where


def _embed(part: Tensor, whole: Tensor) -> Tensor:
    embedded = whole.clone()
    embedded[tuple(slice(n) for n in part.shape)] = part
    return embedded


def _align_real(keep: Tensor, a: Tensor, e: Tensor) -> Iterator[tuple[Tensor, Tensor]]:
    """An activation's axes are unknown, so it agrees if it does under any reading of them."""
    size, length = keep.shape
    if a.ndim != e.ndim or any(m > n for m, n in zip(a.shape, e.shape, strict=True)):
        return
    if a.shape != e.shape and e.shape[0] == size * length:
        return
    a = _embed(a, e) if a.shape != e.shape else a
    if e.ndim and len(e) == size * length:
        yield a.where(keep.reshape(-1, *[1] * (e.ndim - 1)), e), e
    for axis in [axis for axis in range(min(2, e.ndim)) if e.shape[axis] == size]:
        times = [time for time, n in enumerate(e.shape) if n == length and time != axis]
        yield a.where(_along(keep, e.ndim, axis, times), e), e
