"""Join the outputs of a stream's chunks, so that they can be compared with one full call."""

from dataclasses import dataclass

import torch
from torch import Tensor


@dataclass(frozen=True)
class StreamingEquivalence:
    """How close a stream must be, and the frames that it may get wrong or leave out."""

    rtol: float | None = None
    atol: float | None = None
    skip_first: int = 0
    skip_last: int = 0
    """At the start and the end of each chunk."""
    skip_warmup: int = 0
    """At the start of the stream."""


def joined(
    parts: list[Tensor], whole: Tensor, axis: int, allowed: StreamingEquivalence
) -> Tensor | None:
    """The chunks as one tensor that has the full call's values in all skipped frames.

    None if no frame is left to compare. Chunks that do not add up are returned as they are.
    """
    pooled = len(parts) > 1 and all(part.shape == whole.shape for part in parts)
    if pooled or not all(-each.ndim <= axis < each.ndim for each in (whole, *parts)):
        return parts[-1]
    streamed, length = torch.cat(parts, axis), whole.shape[axis]
    if streamed.movedim(axis, 0).shape[1:] != whole.movedim(axis, 0).shape[1:]:
        return streamed
    first, last, sizes = allowed.skip_first, allowed.skip_last, [p.shape[axis] for p in parts]
    missing = length - sum(sizes)
    if missing == 0 or missing == allowed.skip_warmup:
        frames = torch.arange(missing, length, device="cpu")
        inside = torch.cat([torch.arange(n, device="cpu") for n in sizes])
        counts = torch.tensor(sizes, device="cpu")
        judged = (inside >= first) & (inside < counts.repeat_interleave(counts) - last)
    elif missing == len(parts) * (first + last):
        chunk = torch.repeat_interleave(torch.tensor(sizes, device="cpu"))
        frames = torch.arange(sum(sizes), device="cpu") + chunk * (first + last) + first
        judged = torch.ones_like(frames, dtype=torch.bool)
    else:
        return streamed
    judged &= frames >= allowed.skip_warmup
    if not judged.any():
        return None
    kept = streamed.index_select(axis, judged.nonzero()[:, 0])
    return whole.to(streamed.dtype).index_copy(axis, frames[judged], kept)
