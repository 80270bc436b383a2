"""Neither what padded positions hold, nor how many there are, matters to the real ones.

Which values of an output are a sample's own is told by the output's shape when the batch is cut
to that sample's length. That holds for subsampled frames, attention maps and pooled results alike.
"""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, Literal

import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import PackedSequence

from pytest_torch._checks.relations import fault_of, outputs, under_each
from pytest_torch._checks.runner import sub_check
from pytest_torch._errors import Fault, NotApplicable, NotChecked, OptionError, Passed, Result
from pytest_torch._probing.batches import batch_axes, batch_or_none
from pytest_torch._probing.conditions import weights_and_attention
from pytest_torch._probing.conventions import PADDING_HINT, POSITION_IDS
from pytest_torch._probing.difference import Comparison, Keep, corner, fits_into
from pytest_torch._probing.layout import Subject
from pytest_torch._probing.masks import Mask, spread
from pytest_torch._probing.streams import state_outputs
from pytest_torch._probing.time_axes import time_along
from pytest_torch._running.boundary import ModelError
from pytest_torch._running.calling import forward_of
from pytest_torch._running.harness import Run
from pytest_torch._running.locate import first_nonfinite, summary
from pytest_torch._values.inputs import Inputs, parameters_of, perturbed
from pytest_torch._values.tree import Leaves, only_tensors

Side = Literal["right", "left"]
SIDES: tuple[Side, ...] = ("right", "left")
_MOST_LENGTHS = 4
"""Each length costs a run. The longest, the shortest, an odd and an even one are enough."""
_STRIDED = 2 / 3
"""An axis with a stride of two or more follows at most this share of a change in length."""


@dataclass
class Padded:
    """The example with its samples padded to different lengths, on one side."""

    subject: Subject
    mask: Mask
    side: Side
    gives_positions: bool = False
    """Whether the model is also given positions, which count from each sample's first step."""

    def __post_init__(self) -> None:
        subject, mask = self.subject, self.mask
        time = time_along(subject, mask.content, mask.time_axis)
        self.left = self.side == "left"
        self.lengths = mask.lengths_to_try()
        self.keep = time.before(self.lengths).flip([1] if self.left else [])
        self.pad = mask.pad_token(subject)
        found = only_tensors(subject.expected)
        rows = {path: 0 for path, t in found.items() if t.shape[:1] == (len(self.lengths),)}
        rows = batch.outputs if (batch := batch_or_none(subject)) else rows
        self.judged = {p: axis for p, axis in rows.items() if p not in state_outputs(subject)}
        """The outputs that belong to samples, with their batch axes."""
        masks = [mask, *(m for m in time.masks if m.path != mask.path)]
        self.time = replace(time, masks=masks, batch_axes=time.batch_axes | self.judged)

    def _arranged(self, *, left: bool) -> Inputs:
        """Each sample's real steps first or last. What goes along with them moves with them."""
        order = (~self.mask.form.keep).long().argsort(stable=True)
        rows = batch_axes(self.subject)
        if left:
            order = torch.stack([row.roll(-n) for row, n in zip(order, self.lengths, strict=True)])

        def arrange(path: str, tensor: Tensor) -> Tensor:
            axes = self.time.inputs.get(path, ())
            if len(axes) != 1 or path not in rows or tensor.shape[rows[path]] != len(order):
                return tensor
            return tensor.gather(axes[0], spread(order, tensor, rows[path], axes[0]))

        return self.time.example.map(arrange)

    def _with_positions(self, inputs: Inputs, keep: Tensor) -> Inputs:
        counts = (keep.cumsum(1) - 1).clamp(min=0).to(self.subject.device)
        more = {POSITION_IDS: counts} if self.gives_positions else {}
        return Inputs(inputs.args, inputs.kwargs | more)

    @cached_property
    def base(self) -> Run:
        inputs, content = self._arranged(left=self.left), self.mask.content
        for mask in self.time.masks:
            inputs = mask.with_keep(inputs, self.keep)
        if self.pad is not None:
            ids = inputs.tensors[content].where(self.mask.over_content(inputs, self.keep), self.pad)
            inputs = inputs.replace({content: ids})
        return Run(self._with_positions(inputs, self.keep))

    def changed(self, spared: Tensor) -> Run:
        """The base run, with other values at all positions but the `spared` ones."""
        inputs = self.base.inputs
        same = self.mask.over_content(self.base.inputs, spared)
        content = inputs.tensors[self.mask.content]
        if self.pad is not None:
            # A model may also find padding by its id, so the ids stay and their vectors move.
            tables: list[nn.Module] = []
            run = Run(inputs, partial(_other_vectors, self.subject.model, content, same, tables))
            self.subject.outputs(run)
            if tables:
                return run
        return Run(inputs.replace({self.mask.content: content.where(same, perturbed(content))}))

    @cached_property
    def scrambled(self) -> Run:
        return self.changed(self.keep)

    @cached_property
    def alone(self) -> dict[int, Run]:
        """The batch cut to the length of each padded sample, as far as the model takes that."""
        lengths = sorted(set(self.lengths))
        found = {}
        for length in sorted({*lengths[: _MOST_LENGTHS - 1], lengths[-1]} - {self.time.length}):
            inputs = self.time.window(0, length, self._arranged(left=False))
            inputs = self._with_positions(inputs, torch.ones_like(self.keep[:, :length]))
            if self.time.can_be_cut and self.subject.accepts(inputs) is not None:
                found[length] = Run(inputs)
        return found

    def _by_sample(self, path: str, tensor: Tensor) -> Tensor:
        """A view whose first axis is the samples, and whose second the rows of each."""
        moved = tensor.movedim(self.judged[path], 0)
        size = len(self.lengths)
        if self.mask.batch_axis > self.mask.time_axis:
            return torch.unflatten(moved, 0, (-1, size)).transpose(0, 1)
        return torch.unflatten(moved, 0, (size, -1))

    def _blocks(self, path: str, output: Tensor) -> Iterator[tuple[int, tuple[slice, ...]]]:
        """For each padded sample, the block of an output that is its own."""
        shape, full = self._by_sample(path, output).shape[1:], self.time.length
        for row, length in enumerate(self.lengths):
            part = self.subject.outputs(self.alone[length]) if length in self.alone else {}
            if path in part and part[path].ndim == output.ndim:
                sizes = list(self._by_sample(path, part[path]).shape[1:])
            elif self.time.can_be_cut or length == full or (full not in shape and len(shape) > 2):
                continue
            else:
                sizes = [length if n == full else n for n in shape]
            # On the left, a stride would put the frames of a sample elsewhere in its steps.
            if all(
                m == n or ((m, n) == (length, full) if self.left else m < n)
                for m, n in zip(sizes, shape, strict=True)
            ):
                yield row, corner(sizes, last=self.left)

    def lines_up(self) -> bool:
        """Whether the real positions can be found in any output."""
        return any(list(self._blocks(path, self.subject.expected[path])) for path in self.judged)

    def own_values(self, new: Leaves, old: Leaves, length: int | None = None) -> Leaves:
        """The old outputs, with new values for the padded samples, or for those of one length."""
        # On the left, an integer may be a position, which rightly moves if padding is cut off.
        paths = [p for p in self.judged if old[p].is_floating_point() or not (length and self.left)]
        kept = {path: old[path].clone(memory_format=torch.contiguous_format) for path in paths}
        for path in paths:
            if not length and new[path].shape != old[path].shape:
                return {path: new[path]}
            for row, block in self._blocks(path, old[path]):
                if length in (None, self.lengths[row]):
                    target, source = (self._by_sample(path, each[path]) for each in (kept, new))
                    target[row][block] = source[row][block]
        return kept

    def _activations(self, keep: Tensor, a: Tensor, e: Tensor) -> Iterator[tuple[Tensor, Tensor]]:
        """An activation's axes are unknown, so it agrees if it does under any reading of them."""
        if not fits_into(a, e) or not a.numel() or not a.ndim:
            return
        size = len(keep)
        axes = [0] if len(a) % size == len(e) % size == 0 else []  # Perhaps as (batch * time).
        axes += [1] if a.shape[1:2] == e.shape[1:2] == (size,) else []
        for axis in axes:
            part, whole = (t.movedim(axis, 0).unflatten(0, (size, -1)) for t in (a, e))
            whole = whole[corner(part.shape, last=self.left)]
            for time in [n for n in range(1, part.ndim) if part.shape[n] == self.time.length]:
                part = part.where(spread(keep, part, 0, time), whole)
            yield part[keep.any(1)], whole[keep.any(1)]

    def leak(self, run: Run) -> Comparison:
        """A run with other values at some positions, against the base run at the real ones."""
        keep = Keep(self.own_values, partial(self._activations, self.keep))
        return Comparison(self.subject, run, self.base, keep)

    def unlike_alone(self, padded: Run) -> Comparison | None:
        """The first length at which the samples of that length differ from a padded run."""
        for length, run in self.alone.items():
            rows = (self.keep.sum(1, keepdim=True) == length).expand_as(self.keep)
            keep = Keep(partial(self.own_values, length=length), partial(self._activations, rows))
            if (comparison := Comparison(self.subject, run, padded, keep)).difference:
                return comparison
        return None

    def alone_shows_all(self) -> bool:
        """Whether `unlike_alone` sees every real value of every padded sample."""
        floats = all(self.subject.expected[path].is_floating_point() for path in self.judged)
        unseen = set(self.lengths) - {self.time.length, *self.alone}
        return not (unseen or self.subject.baseline.random_outputs or (self.left and not floats))

    def without_padding(self, outputs: Leaves) -> Leaves:
        """The outputs of samples, with zeros at the padded steps."""
        found = {path: outputs[path] for path in self.judged if path in outputs}
        return {p: self.time.where(self.keep, p, t, torch.zeros_like(t)) for p, t in found.items()}

    def depends_on(self, inputs: Inputs) -> bool:
        return bool(Comparison(self.subject, Run(inputs), self.base).difference)


@contextmanager
def _other_vectors(
    model: nn.Module, ids: Tensor, same: Tensor, tables: list[nn.Module]
) -> Iterator[None]:
    """Move the vectors of these very ids, and list the tables that look them up."""

    def move(module: nn.Module, args: Any, output: Any) -> Tensor | None:
        if args and isinstance(args[0], Tensor) and isinstance(output, Tensor):
            for tokens, kept in ((ids, same), (ids.transpose(0, 1), same.transpose(0, 1))):
                if output.shape[:-1] == tokens.shape and args[0].long().equal(tokens.long()):
                    tables.append(module)
                    return output.where(kept[..., None], perturbed(output))
        return None

    with ExitStack() as undo:
        for module in model.modules():
            if isinstance(module, nn.Embedding):
                undo.enter_context(module.register_forward_hook(move))
        yield


@sub_check(
    "inference_contract",
    order=130,
    declared_by=["padding_mask", "padding_side"],
    choices={"padding_side": SIDES},
)
def padding_invariance(subject: Subject, *, padding_side: Side | None = None) -> Result:
    """Padding on either side does not reach the real positions, even if the example has none."""
    if (stated := subject.options.layout.get("padding_mask")) is False:
        return NotApplicable("padding_mask=False")
    outputs(subject)
    if not (masks := subject.layout.masks.readings):
        if stated:
            raise OptionError("padding_mask=True, but no input is recognisably one. Give its name.")
        for path, name in subject.inputs.names(subject.model).items():
            if PADDING_HINT.search(name) and path in batch_axes(subject):
                advice = f"Declare padding_mask={name!r}, or padding_mask=False"
                return NotChecked(f"{name} may mark padding. {advice}")
        return NotApplicable("no input marks padding")

    def judge(each: Subject) -> Result:
        return Passed("; ".join(_best_reading(each, readings, padding_side) for readings in masks))

    return under_each(weights_and_attention(subject), judge)


def _best_reading(subject: Subject, readings: list[Mask], side: Side | None) -> str:
    verdicts: list[Fault | NotChecked] = []
    for mask in readings:
        try:
            return _both_sides(subject, mask, side, doubtful=len(readings) > 1)
        except (Fault, NotChecked) as verdict:
            verdicts.append(verdict)
        except ModelError as error:
            verdicts.append(NotChecked(f"the model refuses a padded {mask.name}: {summary(error)}"))
    raise min(verdicts, key=lambda verdict: not isinstance(verdict, Fault))


def _both_sides(subject: Subject, mask: Mask, stated: Side | None, *, doubtful: bool) -> str:
    usual: Side = stated or ("right" if mask.form.keep[:, 0].all() else "left")
    if not (padded := Padded(subject, mask, usual)).lines_up():
        raise NotChecked(f"no output lines up with the positions of {mask.name}")
    if doubtful and not padded.leak(padded.changed(~padded.keep)).difference:
        raise NotChecked(f"no output depends on {mask.content}")
    tried = [_one_side(padded, usual=True)]
    if not stated and not mask.form.counts:
        other = Padded(subject, mask, "right" if padded.left else "left")
        try:
            tried.append(_one_side(other, usual=False))
        except ModelError:
            tried.append(f"not on the {other.side}, which the model refuses")
        except Fault as fault:
            if not (why := other.left and _needs_right_padding(other)):
                fault.cause += f" If the model is only for padding on the {usual}, "
                fault.cause += f"set padding_side={usual!r}."
                raise
            tried.append(f"not on the left, since {why}")
    return f"{mask.name} with lengths {padded.lengths}: {', '.join(tried)}"


def _one_side(padded: Padded, *, usual: bool) -> str:
    mask, side = padded.mask, padded.side
    if not padded.lines_up():
        return f"not on the {side}, where no output lines up"
    told = _told_positions(padded)
    both = f"other values on the {side} and each sample alone"
    # Other values in the padding, against no padding at all, would show either fault.
    with suppress(ModelError, NotChecked):
        if padded.alone_shows_all() and not padded.unlike_alone(told.scrambled):
            return both
    _require_no_nan(padded)
    advice = f" If {mask.name} does not mark padding, set padding_mask=False."
    if (leak := padded.leak(padded.scrambled)).difference:
        # A model may read its result at the end where its samples start, as BERT does.
        but_edge = padded.keep.clone()
        but_edge[:, 0 if padded.left else -1] = True
        if not usual and not padded.leak(padded.changed(but_edge)).difference:
            return f"on the {side}, but for the outermost position, which the model reads"
        # The token for padding may have a vector of zeros, on which the model may rely.
        if padded.pad is None or not padded.alone or padded.unlike_alone(padded.base):
            when = f"when only positions that {mask.name} marks as padding change, on the {side}"
            cause = f"a pooling, a convolution or attention ignores the mask.{advice}"
            fault = fault_of(leak, when, cause)
            # A sample alone shows which activations are its own, whatever their strides.
            with suppress(NotChecked):
                alone = not padded.left and padded.unlike_alone(padded.scrambled)
                fault.module = (alone and alone.module()) or fault.module
            raise fault
    with suppress(ModelError, NotChecked):
        if told.alone and (not padded.left or _positions_follow_padding(told)):
            if alone := told.unlike_alone(told.base):
                cause = "positions count the padding" if padded.left else "a mean divides by it"
                cause += f", or padded positions add a constant.{advice}"
                raise fault_of(alone, f"when padding is cut off the {side}", cause)
            return both
    return f"other values on the {side}"


def _require_no_nan(padded: Padded) -> None:
    subject, found = padded.subject, padded.subject.outputs(padded.base)
    zeros = {path: torch.zeros_like(found[path]) for path in padded.judged}
    for path, values in padded.own_values(found, zeros).items():
        if values.isnan().any() and not subject.expected[path].isnan().any():
            raise Fault(
                f"with padding on the {padded.side}, {path} is NaN at real positions",
                first_nonfinite(subject.trace(padded.base)),
                "a softmax over a row that is all masked, whose NaN spreads to the other rows.",
            )


def _told_positions(padded: Padded) -> Padded:
    """Padding on the left moves a sample, so a model that takes positions is given them."""
    model, mask = padded.subject.model, padded.mask
    given = padded.subject.inputs.names(model).values()
    takes = POSITION_IDS in parameters_of(model) and POSITION_IDS not in given
    gives = padded.left and takes and (mask.batch_axis, mask.time_axis) == (0, 1)
    return replace(padded, gives_positions=True) if gives else padded


def _positions_follow_padding(left: Padded) -> bool:
    """Whether the model is told where each sample starts, or derives that from the mask.

    Positions that count from the start of the batch rightly change a shifted sample.
    """
    subject, inputs = left.subject, left.base.inputs
    for path, name in inputs.names(subject.model).items():
        if name == POSITION_IDS and left.gives_positions:
            return left.depends_on(inputs.replace({path: torch.zeros_like(inputs.tensors[path])}))
        if name == POSITION_IDS:
            return path in left.time.inputs and path in batch_axes(subject)

    def lookups(run: Run) -> list[Tensor]:
        calls = subject.trace(run).calls
        tables = [call for call in calls if forward_of(call.module) is nn.Embedding.forward]
        return [indexes.cpu() for call in tables for indexes in call.inputs.args[:1]]

    unmasked = Run(left.mask.with_keep(inputs, torch.ones_like(left.keep)))
    pairs = zip(lookups(left.base), lookups(unmasked), strict=False)
    moved = [new != old for new, old in pairs if new.shape == old.shape]
    return any((m & left.keep if m.shape == left.keep.shape else m).any() for m in moved)


def _needs_right_padding(left: Padded) -> str | None:
    """What the model does that only works with the real steps first."""
    calls = left.subject.trace(left.base).calls
    masked = partial(left.mask.with_keep, left.base.inputs)
    if any(isinstance(each, PackedSequence) for call in calls for each in call.inputs.args):
        return "it packs its sequences"
    if not left.depends_on(masked(left.keep.flip(1))) and left.depends_on(masked(left.keep | True)):
        return f"it reads {left.mask.name} only as lengths"
    for length, alone in list(left.alone.items())[-1:]:
        cut = {call.key: call.output for call in left.subject.trace(alone).calls}
        for call in calls:
            for path, part in cut.get(call.key, {}).items():
                sizes = zip(call.output.get(path, part).shape, part.shape, strict=False)
                if any(0 < a - b <= _STRIDED * (left.time.length - length) for a, b in sizes):
                    return "it subsamples time"
    return None
