"""In a module that is meant to be causal, the future cannot reach the past.

Each such module is tested by itself, on the inputs that it got in a run of the whole model, because
an encoder beside it may rightly see everything. Its time axis is not declared, so every axis is
tried: the module passes if along one of them the past affects the future and not the reverse.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Any

import torch
from torch.nn import functional as F
from torch.overrides import TorchFunctionMode

from pytest_torch._checks.relations import fault_of
from pytest_torch._checks.sequences.attention import SOFTMAXES
from pytest_torch._errors import Fault, NotApplicable, NotChecked, Passed, Result
from pytest_torch._probing.conventions import CAUSAL_FLAGS, KEYS_AND_VALUES, declares_causal
from pytest_torch._probing.difference import Comparison
from pytest_torch._probing.layout import Subject
from pytest_torch._probing.masks import hides_the_future, is_mask_like
from pytest_torch._probing.time_axes import TimeAxis
from pytest_torch._running.boundary import ModelError, relay
from pytest_torch._running.harness import Run
from pytest_torch._running.locate import summary
from pytest_torch._running.trace import Call, Trace, has_own_code
from pytest_torch._values.tree import Tensors, is_dense

CAUSE = (
    "a causal mask that is missing or off by one, or padding on both sides of a convolution. "
    "If it is not meant to be causal, set causal=False."
)
_NEARLY_ALL = 0.9
"""A dense layer changes every value, but for a few that fall within the tolerance."""


class _Attentions(TorchFunctionMode):
    """Notes, for each call, whether each attention in its own code is triangular."""

    def __init__(self, trace: Trace) -> None:
        super().__init__()
        self._trace = trace
        self.triangular: dict[Call, list[bool]] = defaultdict(list)

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        result = relay(func, *args, **(kwargs or {}))
        if func in SOFTMAXES and is_dense(result):
            self.triangular[self._trace.open[-1]].append(hides_the_future(result != 0))
        elif func is F.scaled_dot_product_attention:
            named = dict(zip(("attn_mask", "dropout_p", "is_causal"), args[3:], strict=False))
            named |= kwargs or {}
            masked = (mask := named.get("attn_mask")) is not None and hides_the_future(mask)
            self.triangular[self._trace.open[-1]].append(bool(named.get("is_causal")) or masked)
        return result


def causal_modules(subject: Subject) -> Result:
    trace = Trace(subject.model)
    attentions = _Attentions(trace)
    watchers = [trace.recording, *([lambda: attentions] if has_own_code(subject.model) else [])]
    subject.run(Run(subject.layout.masks.unpadded(subject.inputs)), *watchers)
    calls = [call for call in trace.calls if _sequences(call)]
    masked = list(filter(_told_to_be_causal, calls))
    # Of the calls that pass a mask on, the innermost is the one that must apply it.
    masked = [c for c in masked if not any(o is not c and o.within(c) for o in masked)]
    meant = [c for c in calls if c in masked or (c.parent and declares_causal(c.module))]
    own = [c for c in calls if c not in meant and attentions.triangular.get(c) == [True]]
    judged = [call for call in meant if _is_judged(subject, call)]
    judged += [call for call in own if _keeps_its_triangle(subject, call)]
    if judged:
        names = dict.fromkeys(call.path or "the model" for call in judged)
        return Passed(f"later steps of the inputs of {', '.join(names)}")
    if meant:
        return NotChecked("no causal module maps a sequence to one of the same length")
    return NotApplicable("no module is declared to be causal, or given a causal mask")


def _sequences(call: Call) -> Tensors:
    """The inputs that carry the sequence: the first, its repeats, and keys and values."""
    found = call.inputs.tensors
    found = {p: t for p, t in found.items() if is_dense(t) and t.ndim > 1 and not is_mask_like(t)}
    first, names = next(iter(found.values()), None), call.inputs.names(call.module)
    return {
        path: tensor
        for path, tensor in found.items()
        if first is not None and tensor.shape == first.shape
        if names[path] in KEYS_AND_VALUES or torch.equal(tensor, first)
    }


def _told_to_be_causal(call: Call) -> bool:
    """Whether a call gets `is_causal=True` or a triangular mask, for its only sequence."""
    names, found, own = call.inputs.names(call.module), call.inputs.tensors, _sequences(call)
    shape = next(iter(own.values())).shape
    if any(t.shape == shape and not is_mask_like(t) for p, t in found.items() if p not in own):
        return False
    masks = [t for path, t in found.items() if "mask" in names[path] and hides_the_future(t)]
    flagged = any(call.inputs.kwargs.get(name) is True for name in CAUSAL_FLAGS)
    return flagged or any(mask.shape[-1] in shape for mask in masks)


def _axes(call: Call) -> Iterator[TimeAxis]:
    """Each axis of the sequence that an output has too, the usual one first."""
    lead, *twins = own = _sequences(call)
    for axis, size in sorted(enumerate(own[lead].shape), key=lambda each: each[0] != 1):
        fits = [path for path, t in call.output.items() if t.shape[axis : axis + 1] == (size,)]
        if size > 1 and fits:
            time = TimeAxis(call.inputs, lead, size, {lead: (axis,)}, twins=tuple(twins))
            yield replace(time, outputs={fits[0]: (axis,)})


def _is_judged(subject: Subject, call: Call) -> bool:
    alone, axes = subject.anew(call.inputs, call.module), list(_axes(call))
    leaks: list[tuple[TimeAxis, int, Comparison]] = []
    try:
        for time in axes:
            if found := time.first_leak(alone, alone.example):
                leaks.append((time, *found))
            elif time.remembers(alone, alone.example):
                return True
    except ModelError as error:
        raise NotChecked(f"{call.path} refuses changed activations: {summary(error)}") from error
    shape = next(iter(_sequences(call).values())).shape
    # With two axes that mix nothing, time may be one, and only the features are mixed.
    unmixed = shape.count(1) + len(axes) - len(leaks)
    if leaks and not (unmixed > 1 and all(_mixes_features(*each, len(shape)) for each in leaks)):
        sizes = {n for tensor in subject.inputs.tensors.values() for n in tensor.shape[:2]}
        raise _fault(call, *min(leaks, key=lambda each: each[0].length not in sizes))
    return bool(axes)


def _mixes_features(time: TimeAxis, cut: int, leak: Comparison, ndim: int) -> bool:
    """A convolution reaches only its neighbours; a layer over features reaches all of them."""
    share = leak.difference.share * time.length / cut if leak.difference else 0
    return time.axis == ndim - 1 and share >= _NEARLY_ALL


def _keeps_its_triangle(subject: Subject, call: Call) -> bool:
    """A module whose one attention is triangular mixes its steps in one direction only.

    Nobody said that it is causal, so its layers may do as they like, and only its own code counts.
    """
    shape = next(iter(_sequences(call).values())).shape
    if len(shape) != 3 or next(iter(call.output.values()), torch.empty(0)).shape[:-1] != shape[:-1]:
        return False
    alone = subject.anew(call.inputs, call.module)
    with suppress(ModelError):
        axes = [time for time in _axes(call) if time.axis < 2]
        flows = [
            (t, t.first_leak(alone, alone.example), t.remembers(alone, alone.example)) for t in axes
        ]
        if any(bool(leak) != forwards for _, leak, forwards in flows):
            return True
        for time, leak, _ in flows:
            if leak and leak[1].module() is call.module:
                cause = "its attention is triangular, and a reshape of the heads lacks a transpose."
                raise replace(
                    _fault(call, time, *leak), cause=f"{cause} If that is meant, set causal=False."
                )
    return False


def _fault(call: Call, time: TimeAxis, cut: int, leak: Comparison) -> Fault:
    when = f"when positions from {cut} on change (axis {time.axis} of a causal module's input)"
    fault = fault_of(leak, f"{when}, before them", CAUSE)
    fault.module = fault.module or call.module
    return fault
