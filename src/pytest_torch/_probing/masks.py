"""Recognise padding masks among the inputs, and which of their values marks padding."""

import re
from dataclasses import dataclass

import torch
from torch import Tensor

from pytest_torch._errors import OptionError, did_you_mean
from pytest_torch._running.subject import Subject
from pytest_torch._values.inputs import Inputs, is_binary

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
