"""In a module that is declared causal or given a causal mask, the future cannot reach the past.

Each such module is tested by itself, inside a run of the whole model, because an encoder
beside it may rightly see everything. Its time axis is not declared, so every axis is tried: the
module passes if along one of them the past affects the future and not the reverse.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

from pytest_torch._checks.relations import repeatable
from pytest_torch._errors import Fault, NotApplicable, NotChecked, Passed, Result
from pytest_torch._probing.masks import hides_the_future, is_mask_like
from pytest_torch._probing.time_axes import cuts, lenient, with_changed_steps
from pytest_torch._running.boundary import ModelError
from pytest_torch._running.harness import Run, Subject
from pytest_torch._running.locate import describe_call, first_divergence, summary
from pytest_torch._running.trace import Call, Trace
from pytest_torch._values.compare import Difference, Rule, compare
from pytest_torch._values.inputs import Inputs
from pytest_torch._values.tree import Tensors, is_dense, map_tensors

CAUSE = (
    "a causal mask that is missing or off by one, or padding on both sides of a convolution. "
    "If it is not meant to be causal, set causal=False."
)
_NEARLY_ALL = 0.9
"""A dense layer changes every value, but for a few that fall within the tolerance."""
_DECLARATIONS = ("is_causal", "causal")
_KEYS_AND_VALUES = ("k", "v", "key", "value", "keys", "values")


@dataclass(frozen=True)
class _Probe:
    """Change positions `start` to `stop` of an axis, and watch the other positions."""

    axis: int
    start: int
    stop: int


class _Replay(Trace):
    """Gives chosen calls the inputs that they had before, with some positions changed."""

    def __init__(self, model: nn.Module, calls: list[Call], probe: _Probe) -> None:
        super().__init__(model)
        self._chosen, self._probe = {call.key: call for call in calls}, probe

    def started(self, call: Call) -> Inputs | None:
        if call.key not in self._chosen:
            call.inputs = Inputs((), {})
            return None
        before = self._chosen[call.key]
        new = {
            path: _changed(before.inputs.tensors[path], self._probe) for path in _streams(before)
        }
        return _with(call.inputs, new)

    def ended(self, call: Call, output: object) -> None:
        if call.key in self._chosen:
            super().ended(call, output)


def _with(inputs: Inputs, new: Tensors) -> Inputs:
    """`Inputs.replace` would copy a cache, and the model would not see what the call adds to it."""

    def swapped(key: int | str, value: Any) -> Any:
        path = f"inputs[{key!r}]"
        holds = any(each.startswith(path) for each in new)
        return map_tensors(new.get, value, path) if holds else value

    args = tuple(swapped(*each) for each in enumerate(inputs.args))
    return Inputs(args, {key: swapped(key, value) for key, value in inputs.kwargs.items()})


def _streams(call: Call) -> list[str]:
    """The inputs that carry the sequence: the first, its repeats, and keys and values."""
    found = {
        p: t
        for p, t in call.inputs.tensors.items()
        if is_dense(t) and t.ndim > 1 and not is_mask_like(t)
    }
    if not found:
        return []
    first = next(iter(found.values()))
    names = call.inputs.names(call.module)
    return [
        path
        for path, tensor in found.items()
        if tensor.shape == first.shape
        and (names[path] in _KEYS_AND_VALUES or torch.equal(tensor, first))
    ]


def _changed(tensor: Tensor, probe: _Probe) -> Tensor:
    return with_changed_steps(tensor, probe.axis, probe.start, probe.stop)


def declares(module: nn.Module) -> bool:
    return any(getattr(module, name, None) is True for name in _DECLARATIONS)


def causal_modules(subject: Subject, inputs: Inputs, rule: Rule) -> Result:
    base = subject.trace(Run(inputs))
    masked = [call for call in base.calls if _told_to_be_causal(call)]
    # Of the calls that pass a mask on, the innermost is the one that must apply it.
    masked = [c for c in masked if not any(o is not c and o.within(c) for o in masked)]
    declared = [c for c in base.calls if c.parent and declares(c.module)]
    calls = [call for call in dict.fromkeys(declared + masked) if _streams(call)]
    if not calls:
        return NotApplicable("no module is declared to be causal, or given a causal mask")
    repeatable(subject)
    judged: list[str] = []
    while calls:
        # Calls of one shape share their runs, unless one lies inside another.
        shape = _stream(calls[0]).shape
        alike = [call for call in calls if _stream(call).shape == shape]
        group = [c for c in alike if not any(o is not c and o.within(c) for o in alike)]
        if _check_group(subject, Run(inputs), base, group, rule):
            judged += [call.path or "the model" for call in group]
        calls = [call for call in calls if call not in group]
    if not judged:
        return NotChecked("no causal module maps a sequence to one of the same length")
    return Passed(f"later steps of the inputs of {', '.join(dict.fromkeys(judged))}")


def _told_to_be_causal(call: Call) -> bool:
    """Whether a call gets `is_causal=True` or a triangular mask, for its only sequence."""
    if not _streams(call):
        return False
    names, found = call.inputs.names(call.module), call.inputs.tensors
    masks = [t for path, t in found.items() if "mask" in names[path] and hides_the_future(t)]
    others = [t for path, t in found.items() if path not in _streams(call) and not is_mask_like(t)]
    if any(t.shape == _stream(call).shape for t in others):
        return False
    flagged = any(call.inputs.kwargs.get(name) is True for name in _DECLARATIONS)
    return flagged or any(mask.shape[-1] in _stream(call).shape for mask in masks)


def _stream(call: Call) -> Tensor:
    return call.inputs.tensors[_streams(call)[0]]


def _check_group(subject: Subject, run: Run, base: Trace, calls: list[Call], rule: Rule) -> bool:
    shape = _stream(calls[0]).shape
    leaks: dict[Call, list[tuple[_Probe, Difference]]] = {call: [] for call in calls}
    separate = dict.fromkeys(calls, shape.count(1))
    undecided, judged = list(calls), False
    for axis in sorted(range(len(shape)), key=lambda axis: axis != 1):
        length = shape[axis]
        able = [call for call in undecided if length > 1 and _watched(call, axis)]
        if not able:
            continue
        judged = True
        futures = [_Probe(axis, cut, length) for cut in sorted(cuts(length))]
        backward = {probe: _effects(subject, run, able, probe, rule) for probe in futures}
        forward = _effects(subject, run, able, _Probe(axis, 0, length // 2), rule)
        for call in able:
            if found := [(p, effects[call]) for p, effects in backward.items() if call in effects]:
                leaks[call].append(found[len(found) // 2])
            elif call in forward:
                undecided.remove(call)
            else:
                separate[call] += 1
    for call in undecided:
        # With two axes that mix nothing, time may be one, and only the features are mixed.
        sizes = {n for tensor in run.inputs.tensors.values() for n in tensor.shape[:2]}
        timely = [leak for leak in leaks[call] if shape[leak[0].axis] in sizes]
        last_only = all(probe.axis == len(shape) - 1 for probe, _ in leaks[call])
        if leaks[call] and not (separate[call] > 1 and last_only and not _banded(leaks[call])):
            probe, found_ = (timely or leaks[call])[0]
            raise Fault(
                f"when positions from {probe.start} on change (axis {probe.axis} of a causal "
                f"module's input), its earlier {found_.what}",
                _leaking(subject, run, base, call, probe, found_),
                CAUSE,
                found_.tolerance,
            )
    return judged


def _banded(leaks: list[tuple[_Probe, Difference]]) -> bool:
    """A convolution reaches only its neighbours; a layer over features reaches all of them."""
    return any(difference.share < _NEARLY_ALL for _, difference in leaks)


def _watched(call: Call, axis: int) -> str | None:
    """The first output that has the input's positions on the same axis."""
    stream = _stream(call)
    for path, output in call.output.items():
        if output.ndim > axis and output.shape[axis] == stream.shape[axis]:
            return path
    return None


def _effects(
    subject: Subject, run: Run, calls: list[Call], probe: _Probe, rule: Rule
) -> dict[Call, Difference]:
    """The calls whose outputs change at positions that the probe left alone."""
    replay = _Replay(subject.model, calls, probe)
    try:
        subject.run(run, replay.recording)
    except ModelError as error:
        raise NotChecked(f"the model refuses changed activations: {summary(error)}") from error
    after = {call.key: call.output for call in replay.calls}
    effects = {}
    for call in calls:
        if (path := _watched(call, probe.axis)) and path in after.get(call.key, {}):
            old = call.output[path]
            kept = (
                (0, probe.start)
                if probe.start
                else (probe.stop, old.shape[probe.axis] - probe.stop)
            )
            pair = [{path: t.narrow(probe.axis, *kept)} for t in (after[call.key][path], old)]
            if found := compare(pair[0], pair[1], lenient(rule, old)):
                effects[call] = found
    return effects


def _leaking(
    subject: Subject, run: Run, base: Trace, call: Call, probe: _Probe, found: Difference
) -> str | None:
    """The innermost module of a causal call through which the future reaches the past."""
    stream = _stream(call)
    new = {path: _changed(call.inputs.tensors[path], probe) for path in _streams(call)}

    class Changed(Trace):
        def started(self, each: Call) -> Inputs | None:
            inputs = each.inputs = _with(each.inputs, new) if each.key == call.key else each.inputs
            super().started(each)
            return inputs

    changed = Changed(subject.model)
    subject.run(run, changed.recording)
    twin = next(each for each in changed.calls if each.key == call.key)
    changed.calls = [each for each in changed.calls if each.within(twin)]
    align = partial(align_past, stream.shape[probe.axis], probe.start)
    inner = first_divergence(changed, base, relative=found.relative, align=align)
    return describe_call(subject.model, inner or call)


def align_past(length: int, cut: int, a: Tensor, e: Tensor) -> Iterator[tuple[Tensor, Tensor]]:
    if a.shape == e.shape and length in a.shape:
        for axis in [axis for axis, size in enumerate(a.shape) if size == length]:
            a, e = a.narrow(axis, 0, cut), e.narrow(axis, 0, cut)
        yield a, e
