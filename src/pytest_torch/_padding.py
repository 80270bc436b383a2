"""Contract sub-check: neither what padded positions hold, nor how many there are, matters."""

import re
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, nullcontext
from dataclasses import dataclass
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

from ._batch_axes import Batch
from ._compare import Rule, compare
from ._errors import CannotRun, Fault, OptionError, did_you_mean
from ._inputs import Inputs, is_binary
from ._subject import Run, Setting, Subject
from ._tree import Leaves, only_tensors

PaddingMask = str | bool | None
_CERTAIN = re.compile(r"(?:(.*)_)?(?:attention|key_padding|(?<!key_)padding|pad)_mask")
_POSSIBLE = re.compile(r"(?:(src|tgt|input|token|seq|valid|attn|text)_)?mask|valid|is_pad(?:ding)?")
_NOT_CONTENT = re.compile(r"mask|label|target|position|type_ids")


@dataclass(frozen=True)
class Mask:
    path: str
    name: str
    keep: Tensor
    """(batch, time), true at real positions."""
    keep_value: bool
    content: str
    """The path of the input whose positions it marks."""
    time_first: bool

    def with_keep(self, inputs: Inputs, keep: Tensor) -> Inputs:
        mask = inputs.tensors[self.path]
        values = (keep == self.keep_value).reshape(mask.shape).to(mask.device, mask.dtype)
        return inputs.replace({self.path: values})

    def spread(self, keep: Tensor, content: Tensor) -> Tensor:
        keep = keep.T if self.time_first else keep
        return keep.reshape(*keep.shape, *[1] * (content.ndim - 2)).to(content.device)


def find_masks(subject: Subject, stated: PaddingMask = None, axis: int = 0) -> list[Mask]:
    """The inputs that are padding masks by name, shape and values, or the one that is stated."""
    names = subject.inputs.names(subject.model)
    if isinstance(stated, str):
        name = stated.removeprefix("~")
        paths = [path for path in names if name in (path, names[path])]
        if not paths:
            hint = did_you_mean(name, filter(None, names.values()))
            raise OptionError(f"padding_mask names {name!r}, which is not an input. {hint}")
        if mask := _read(subject, names, paths[0], axis, stated == name):
            return [mask]
        raise OptionError(
            f"padding_mask names {name!r}, which is not a (batch, time) tensor of zeros and ones "
            "beside an input that starts with the same two axes."
        )
    likely = [p for p, n in names.items() if _CERTAIN.fullmatch(n) or _POSSIBLE.fullmatch(n)]
    return [mask for path in likely if (mask := _read(subject, names, path, axis, None))]


def _read(
    subject: Subject, names: dict[str, str], path: str, axis: int, keep_value: bool | None
) -> Mask | None:
    found, name = subject.inputs.tensors, names[path]
    mask = found[path]
    if mask.ndim < 2 or mask.numel() != len(mask) * max(mask.shape[1:]) or not is_binary(mask):
        return None
    ones = mask.reshape(len(mask), -1).bool().cpu()
    certain = keep_value is not None or bool(_CERTAIN.fullmatch(name))
    if keep_value is None:
        keep_value = _keep_value(name, ones, certain)
    if keep_value is None or ones.shape[1] < 2:
        return None
    prefix = match[1] if (match := _CERTAIN.fullmatch(name) or _POSSIBLE.fullmatch(name)) else None
    others = [p for p in found if p != path and not _NOT_CONTENT.search(names[p])]
    owned = [p for p in others if prefix and names[p].startswith(prefix)]
    for other in owned or others:
        content = found[other]
        # A plain "mask" beside (batch, features) more likely marks allowed actions.
        if certain or content.ndim > 2 or not content.is_floating_point():
            for time_first in (axis == 1, axis != 1):
                if content.shape[:2] == (ones.T if time_first else ones).shape:
                    return Mask(path, name, ones == keep_value, keep_value, other, time_first)
    return None


def _keep_value(name: str, ones: Tensor, certain: bool) -> bool | None:
    """Which value marks real positions, as far as the name and the example tell."""
    if name.endswith("attention_mask"):
        return True
    if name.endswith("key_padding_mask"):
        return False
    if ((ones[:, 1:] != ones[:, :-1]).sum(1) > 1).any():
        return None
    triangular = torch.equal(ones, torch.ones_like(ones).tril()) or torch.equal(
        ones, torch.ones_like(ones).triu(1)
    )
    if triangular and not certain:
        return None
    full = {value for value in (True, False) if (ones == value).all(1).any()}
    starts = {value for value in (True, False) if (ones[:, 0] == value).all()}
    votes = full or starts
    return votes.pop() if len(votes) == 1 else None


def padding_invariance(
    subject: Subject, batch: Batch | None, stated: PaddingMask, rule: Rule
) -> None:
    if stated is False:
        raise CannotRun("padding_mask=False")
    masks = find_masks(subject, stated, next(iter(batch.inputs.values())) if batch else 0)
    if not masks:
        if stated:
            raise OptionError("padding_mask=True, but no input is recognisably one. Give its name.")
        raise CannotRun("no input is recognisably a padding mask")
    for mask in masks:
        _check(subject, batch, mask, rule)


def _check(subject: Subject, batch: Batch | None, mask: Mask, rule: Rule) -> None:
    length = mask.keep.shape[1]
    cut = length - max(1, length // 3)
    keep = mask.keep.clone()
    if keep.all():
        keep[::2, cut:] = False
    base, changed = _runs(subject, mask, keep)
    try:
        expected, actual = subject.run(base), subject.run(changed)
    except Exception as error:
        raise CannotRun(
            f"the model refuses a padded {mask.name}: {type(error).__name__}"
        ) from error

    # The same samples, cut short and padded, also show which outputs have a time axis.
    short_keep = mask.keep & (torch.arange(length) < cut)
    padded = _runs(subject, mask, short_keep)[0]
    short = Run(_cut(subject, mask, padded.inputs, cut))
    try:
        long_outputs, short_outputs = subject.run(padded), only_tensors(subject.run(short))
    except Exception:
        long_outputs, short_outputs = {}, {}
    judged = {}
    for path, whole in only_tensors(expected).items():
        if whole.ndim and (not batch or path in batch.outputs):
            axis = batch.outputs[path] if batch else 0
            where = _real_positions(whole, short_outputs.get(path), axis, keep, cut)
            if where is not None:
                judged[path] = where, axis
    if not judged:
        raise CannotRun(f"no output lines up with the positions of {mask.name}")

    def expect(
        new: Leaves, old: Leaves, runs: tuple[Run, Run], real: Tensor, when: str, cause: str
    ) -> None:
        if found := compare(
            new, {path: old[path] for path in new}, rule, subject.noise(rule, runs[1])
        ):
            module = subject.diverging(*runs, rule, found.relative, partial(_align_real, real))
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
