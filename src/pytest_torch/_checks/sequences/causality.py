"""In a causal model or module, a later step does not reach an earlier output.

Each input that the main output follows is changed by itself, so a decoder is judged and its
encoder is not. A model that is causal in one way of running it must be so in all.

If the whole is not causal, each module that is meant to be is tested on the inputs that it got.
Its time axis is not declared, so it passes if it is causal along any axis.
"""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import cycle, islice
from typing import Any, cast

import torch
from torch import Tensor
from torch.nn import functional as F

from pytest_torch._checks.relations import (
    UNRESPONSIVE,
    AfterEachOperation,
    fault_of,
    outputs,
    under_each,
)
from pytest_torch._checks.runner import sub_check
from pytest_torch._checks.sequences.attention import SOFTMAXES
from pytest_torch._errors import Fault, NotApplicable, NotChecked, Passed, Result
from pytest_torch._probing.conditions import generic, ignores_inputs, weights_and_attention
from pytest_torch._probing.conventions import CAUSAL_FLAGS, KEYS_AND_VALUES, declares_causal
from pytest_torch._probing.difference import Comparison
from pytest_torch._probing.layout import Subject
from pytest_torch._probing.masks import is_mask_like
from pytest_torch._probing.time_axes import Axes, Cut, TimeAxis
from pytest_torch._running.boundary import ModelError
from pytest_torch._running.harness import Run
from pytest_torch._running.locate import summary
from pytest_torch._running.trace import Call, Trace, has_own_code
from pytest_torch._values.inputs import Inputs, parameters_of
from pytest_torch._values.tree import Tensors, is_dense

_CAUSE = (
    "a causal mask that is missing or off by one, or padding on both sides of a convolution. "
    "If it is not meant to be causal, set causal=False."
)
_NEARLY_ALL = 0.9
"""A dense layer changes every value, but for a few that fall within the tolerance."""


@dataclass(frozen=True)
class Flow:
    """Which steps reach which along an axis, in one way of running a model."""

    subject: Subject
    time: TimeAxis
    base: Run
    masking: str = ""
    unmasked: Run | None = None
    """Masking the last step shows in no earlier one, so this run can stand in for the base."""

    def __str__(self) -> str:
        return " and ".join(filter(None, (self.subject.label, self.masking))) or "the example"

    @property
    def changed(self) -> str:
        names = self.time.example.names(self.subject.model)
        return " and ".join(names[path] or path for path in (self.time.lead, *self.time.twins))

    def keeping(self, steps: Tensor, base: Run | None = None) -> Comparison:
        """The outputs at some steps, when all the others change."""
        run = Run(self.time.redraw_but(steps, self.base.inputs))
        return Comparison(self.subject, run, base or self.base, self.time.only(steps))

    @cached_property
    def leak(self) -> tuple[int, Comparison] | None:
        """A step from which on the inputs reach earlier outputs."""
        before, length = self.time.before, self.time.length
        # Two neighbours in the middle, since a leak within a chunk does not cross its border.
        cuts = [
            *dict.fromkeys(n for n in (length // 2, length // 2 + 1, 1, length - 1) if n < length)
        ]
        at_once = (self.keeping(before(each), self.unmasked) for each in self._by_sample(cuts))
        if self.unmasked and not any(each.difference for each in at_once):
            return None
        singly = ((cut, self.keeping(before(cut))) for cut in cuts)
        return next((each for each in singly if each[1].difference), None)

    @cached_property
    def remembers(self) -> bool:
        """Whether earlier steps reach later outputs."""
        return bool(self.keeping(~self.time.before(self.time.length // 2)).difference)

    def _by_sample(self, cuts: list[int]) -> list[Cut]:
        """All the cuts in as few runs as can hold them, with another in each sample."""
        found = self.base.inputs.tensors | self.subject.expected
        rows = self.time.batch_axes
        paths = [self.time.lead, *self.time.twins, *self.time.outputs]
        sizes = {found[path].shape[rows[path]] if path in rows else 0 for path in paths}
        if len(sizes) > 1 or not (size := sizes.pop()):
            return list(cuts)
        turns = cycle(cuts)
        return [list(islice(turns, size)) for _ in range(0, len(cuts), size)]

    def fault(self, cause: str) -> Fault:
        assert self.leak is not None
        cut, comparison = self.leak
        when = f"when {self.changed} changed from step {cut} on (axis {self.time.axis}), before it"
        when = f"with {self}, {when}" if self.subject.label or self.masking else when
        with self.subject.applied():
            fault = fault_of(comparison, when, cause)
        fault.module = fault.module or self.subject.model
        return fault


@sub_check("inference_contract", order=140, declared_by=["causal"])
def causality(subject: Subject, *, causal: bool | None = None) -> Result:
    """In a causal model or module, a later position does not reach an earlier one."""
    if causal is False:
        return NotApplicable("causal=False")
    outputs(subject)
    whole = _whole_model(subject, declared=bool(causal) or declares_causal(subject.model))
    if isinstance(whole, Fault | Passed):
        return whole
    subject.layout.guesses.clear()
    if isinstance(_modules(subject), NotApplicable):
        return whole
    return under_each(weights_and_attention(subject), _modules)


def _whole_model(subject: Subject, *, declared: bool) -> Result:
    if not (timelines := subject.layout.timelines):
        reason = "no output has an entry for each step of an input"
        return NotChecked(reason) if declared else NotApplicable(reason)
    leads = list(dict.fromkeys(time.lead for time in timelines))
    tried = []
    # Inputs that share their steps are changed together, and one by one only after a leak.
    if len(leads) > 1 and all(time.inputs == timelines[0].inputs for time in timelines):
        causal, ways = _ways(subject, replace(timelines[0], twins=tuple(leads[1:])))
        if causal and not any(way.leak for way in ways):
            leads, tried = [], [_tried(ways)]
    for lead in leads:
        # Of several axes the best counts. One along which nothing is mixed excuses no leak.
        causal, ways = max(
            (_ways(subject, time) for time in timelines if time.lead == lead),
            key=lambda each: (bool(each[0]), any(way.leak for way in each[1])),
        )
        if causal or (declared and ways):
            if leaking := next((way for way in ways if way.leak), None):
                cause = (
                    f"the model is causal with {causal}, so the two paths build different masks."
                )
                return leaking.fault(cause if causal else _CAUSE)
            tried.append(_tried(ways))
    if not tried:
        return NotApplicable("the model is not causal as a whole. If it should be, set causal=True")
    if ignores_inputs(generic(subject)):
        return NotChecked(UNRESPONSIVE)
    return Passed(". ".join(tried))


def _tried(ways: list[Flow]) -> str:
    listed = "; ".join(map(str, ways))
    return f"later steps of {ways[0].changed} on axis {ways[0].time.axis}, with {listed}"


def _ways(subject: Subject, time: TimeAxis) -> tuple[Flow | None, list[Flow]]:
    """The first way of running the model in which it is causal, and all that it accepts."""
    causal, ways = None, list[Flow]()
    plain = Run(subject.layout.masks.unpadded(subject.inputs))
    for each in weights_and_attention(subject):
        for masking, base in [("", plain), *_maskings(subject, time, plain.inputs)]:
            with each.applied(), suppress(ModelError):  # The model needs its mask, for one.
                way = Flow(each, time, base, masking, None if any(w.leak for w in ways) else plain)
                if not way.leak and not causal and way.remembers:
                    causal = way
                ways.append(way)
    return causal, ways


def _maskings(subject: Subject, time: TimeAxis, inputs: Inputs) -> Iterator[tuple[str, Run]]:
    """Kernels often take another path when something is padded, or no mask is given."""
    for mask in time.masks:
        keep = torch.ones_like(mask.form.keep)
        keep[-1, -1] = False
        yield f"padding in {mask.name}", Run(mask.with_keep(inputs, keep))
        taken = parameters_of(subject.model).get(mask.name)
        if taken and taken.default is None and not mask.form.square:
            yield f"no {mask.name}", Run(inputs.replace({mask.path: cast(Tensor, None)}))


def _modules(subject: Subject) -> Result:
    trace = Trace(subject.model)
    triangular: dict[Call, list[bool]] = defaultdict(list)

    def note_attention(function: Any, args: Any, kwargs: Any, result: Any) -> None:
        if function in SOFTMAXES and is_dense(result):
            triangular[trace.open[-1]].append(_hides_the_future(result != 0))
        elif function is F.scaled_dot_product_attention:
            named = dict(zip(("attn_mask", "_", "is_causal"), args[3:], strict=False)) | kwargs
            masked = (mask := named.get("attn_mask")) is not None and _hides_the_future(mask)
            triangular[trace.open[-1]].append(bool(named.get("is_causal")) or masked)

    watch = [partial(AfterEachOperation, note_attention)] if has_own_code(subject.model) else []
    subject.run(Run(subject.layout.masks.unpadded(subject.inputs)), trace.recording, *watch)
    calls = list(filter(_sequences, trace.calls))
    masked = list(filter(_is_told_to_be_causal, calls))
    # Of the calls that pass a mask on, the innermost is the one that must apply it.
    masked = [c for c in masked if not any(o is not c and o.within(c) for o in masked)]
    meant = [c for c in calls if c in masked or (c.parent and declares_causal(c.module))]
    own = [c for c in calls if c not in meant and triangular[c] == [True]]
    judged = [call for call in meant if _judge_declared(subject, call)]
    judged += [call for call in own if _judge_triangular(subject, call)]
    if names := dict.fromkeys(call.path or "the model" for call in judged):
        return Passed(f"later steps of the inputs of {', '.join(names)}")
    if meant:
        return NotChecked("no causal module maps a sequence to one of the same length")
    return NotApplicable("no module is declared to be causal, or given a causal mask")


def _hides_the_future(tensor: Tensor) -> bool:
    """Whether the last two axes are a mask that shows each position only itself and its past."""
    if tensor.ndim < 2 or not tensor.shape[-1] == tensor.shape[-2] > 2 or not tensor.numel():
        return False
    past = torch.ones(tensor.shape[-2:], dtype=torch.bool, device=tensor.device).tril()
    alike = ((tensor == 0) == past).flatten(-2)
    return bool((alike.all(-1) | ~alike.any(-1)).any()) and is_mask_like(tensor)


def _sequences(call: Call) -> Tensors:
    """The inputs that carry the sequence: the first, its repeats, and keys and values."""
    found, names = call.inputs.tensors, call.inputs.names(call.module)
    found = {p: t for p, t in found.items() if is_dense(t) and t.ndim > 1 and not is_mask_like(t)}
    return {
        path: tensor
        for first in islice(found.values(), 1)
        for path, tensor in found.items()
        if tensor.shape == first.shape and (names[path] in KEYS_AND_VALUES or tensor.equal(first))
    }


def _shape(call: Call) -> torch.Size:
    return next(iter(_sequences(call).values())).shape


def _is_told_to_be_causal(call: Call) -> bool:
    """Whether a call gets `is_causal=True` or a triangular mask, for its only sequence."""
    names = call.inputs.names(call.module)
    found = call.inputs.tensors
    own = _sequences(call)
    shape = _shape(call)
    if any(t.shape == shape and not is_mask_like(t) for p, t in found.items() if p not in own):
        return False
    masks = [t for path, t in found.items() if "mask" in names[path] and _hides_the_future(t)]
    flagged = any(call.inputs.kwargs.get(name) is True for name in CAUSAL_FLAGS)
    return flagged or any(mask.shape[-1] in shape for mask in masks)


def _flows(subject: Subject, call: Call) -> Iterator[Flow]:
    """For a module by itself, each axis that an output has too, the usual one first."""
    alone = subject.anew(call.inputs, call.module)
    alone.label = f"{call.path} by itself" if call.path else ""
    lead, *twins = _sequences(call)
    for axis, size in sorted(enumerate(_shape(call)), key=lambda each: each[0] != 1):
        fits = [path for path, t in call.output.items() if t.shape[axis : axis + 1] == (size,)]
        if size > 1 and fits:
            axes: Axes = dict.fromkeys([lead, *twins], (axis,))
            time = TimeAxis(call.inputs, lead, size, axes, {fits[0]: (axis,)})
            yield Flow(alone, replace(time, twins=tuple(twins)), alone.example)


def _judge_declared(subject: Subject, call: Call) -> bool:
    flows, shape = list(_flows(subject, call)), _shape(call)
    try:
        if any(not flow.leak and flow.remembers for flow in flows):
            return True
    except ModelError as error:
        raise NotChecked(f"{call.path} refuses changed activations: {summary(error)}") from error
    leaking = [flow for flow in flows if flow.leak]
    # With two axes that mix nothing, time may be one, and only the features are mixed.
    unmixed = shape.count(1) + len(flows) - len(leaking)
    if leaking and not (unmixed > 1 and all(_mixes_features(f, len(shape)) for f in leaking)):
        sizes = {n for tensor in subject.inputs.tensors.values() for n in tensor.shape[:2]}
        likeliest = min(leaking, key=lambda flow: flow.time.length not in sizes)
        raise likeliest.fault(_CAUSE)
    return bool(flows)


def _mixes_features(flow: Flow, ndim: int) -> bool:
    """A convolution reaches only its neighbours; a layer over features reaches all of them."""
    if flow.time.axis != ndim - 1 or not flow.leak or not (found := flow.leak[1].difference):
        return False
    return found.share * flow.time.length / flow.leak[0] >= _NEARLY_ALL


def _judge_triangular(subject: Subject, call: Call) -> bool:
    """A module whose one attention is triangular mixes its steps in one direction only.

    Nobody said that it is causal, so its layers may do as they like, and only its own code counts.
    """
    shape = _shape(call)
    output = next(iter(call.output.values()), torch.empty(0))
    if len(shape) != 3 or output.shape[:-1] != shape[:-1]:
        return False
    with suppress(ModelError):
        flows = [flow for flow in _flows(subject, call) if flow.time.axis < 2]
        if any(bool(flow.leak) != flow.remembers for flow in flows):
            return True
        for flow in flows:
            if flow.leak and flow.leak[1].module() is call.module:
                raise flow.fault(
                    "its attention is triangular, and a reshape of the heads lacks a transpose. "
                    "If that is meant, set causal=False.",
                )
    return False
