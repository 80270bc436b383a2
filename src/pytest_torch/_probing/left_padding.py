"""Whether a model can take padding on the left, and whether its positions allow a shift."""

import inspect
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace

import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import PackedSequence

from pytest_torch._probing.padded import Padded
from pytest_torch._running.boundary import ModelError
from pytest_torch._running.subject import Run, Subject
from pytest_torch._values.compare import compare
from pytest_torch._values.tree import Leaves

_POSITIONS = "position_ids"
STRIDED = 2 / 3
"""An axis with a stride of two or more follows at most this share of a change in length."""


def needs_right_padding(left: Padded) -> str | None:
    """What the model does that only works with the real steps first."""
    subject, mask, inputs = left.subject, left.mask, left.base.inputs
    calls = subject.trace(left.base).calls
    if any(isinstance(each, PackedSequence) for call in calls for each in call.inputs.args):
        return "it packs its sequences"

    def same(keep: Tensor) -> bool:
        outputs: Leaves = subject.run(Run(mask.with_keep(inputs, keep)))
        return not compare(outputs, left.outputs, left.rule)

    if same(left.keep.flip(1)) and not same(torch.ones_like(left.keep)):
        return f"it reads {mask.name} only as lengths"
    if left.rows_alone:
        length = left.lengths[left.rows_alone[0]]
        cut = {call.key: call.output for call in subject.trace(left.alone(length)).calls}
        for call in calls:
            for path, part in cut.get(call.key, {}).items():
                sizes = zip(call.output.get(path, part).shape, part.shape, strict=False)
                if any(0 < a - b <= STRIDED * (left.sequence.length - length) for a, b in sizes):
                    return "it subsamples time"
    return None


def with_positions(left: Padded) -> Padded | None:
    """The same padding with positions that start at each sample's first real step.

    None if the model cannot be told them, and does not derive them from the padding. Positions
    that count from the start of the batch rightly change a shifted sample.
    """
    subject, mask = left.subject, left.mask
    given = [p for p, name in left.example.names(subject.model).items() if name == _POSITIONS]
    if given:
        batched = given[0] in left.sequence.inputs and given[0] in left.masks.batch_axes(
            left.example
        )
        return left if batched else None
    if not _takes_positions(subject.model) or (mask.batch_axis, mask.time_axis) != (0, 1):
        return left if _derives_positions(left) else None
    counts = (mask.form.keep.cumsum(1) - 1).clamp(min=0).to(subject.device)
    example = replace(left.example, kwargs=left.example.kwargs | {_POSITIONS: counts})
    path = next(path for path, tensor in example.tensors.items() if tensor is counts)
    sequence = replace(left.sequence, inputs=left.sequence.inputs | {path: (1,)})
    masks = replace(left.masks, added={path: 0})
    told = replace(left, example=example, sequence=sequence, masks=masks)
    try:
        still = subject.run(Run(told.base.inputs.replace({path: torch.zeros_like(counts)})))
        return told if compare(still, told.outputs, left.rule) else None
    except ModelError:
        return None


def _takes_positions(model: nn.Module) -> bool:
    forward = model.forward
    return inspect.ismethod(forward) and _POSITIONS in inspect.signature(forward).parameters


def _derives_positions(left: Padded) -> bool:
    """Whether the mask alone changes what some table is asked for."""
    unmasked = Run(left.mask.with_keep(left.base.inputs, torch.ones_like(left.keep)))
    lookups = [_lookups(left.subject, run) for run in (left.base, unmasked)]
    pairs = zip(*lookups, strict=False)
    return any(new.shape == old.shape and _moves_real(left, new, old) for new, old in pairs)


def _lookups(subject: Subject, run: Run) -> list[Tensor]:
    found: list[Tensor] = []

    @contextmanager
    def noting() -> Iterator[None]:
        with ExitStack() as undo:
            for table in subject.model.modules():
                if type(table).forward is nn.Embedding.forward:
                    hook = table.register_forward_pre_hook(lambda _, args: found.extend(args[:1]))
                    undo.enter_context(hook)
            yield

    subject.run(run, noting)
    return found


def _moves_real(left: Padded, new: Tensor, old: Tensor) -> bool:
    moved = (new != old).cpu()
    return bool((moved & left.keep if moved.shape == left.keep.shape else moved).any())
