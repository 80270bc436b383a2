"""Contract sub-check: in a module that declares itself causal, the future cannot reach the past.

Each such module is tested by itself, inside a run of the whole model, because an encoder
beside it may rightly see everything. Its time axis is not declared, so every axis is tried: the
module passes if along one of them the past affects the future and not the reverse.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import torch
from torch import Tensor, nn

from pytest_torch._checks.declaring import sub_check
from pytest_torch._checks.judging import repeatable
from pytest_torch._context import Tolerance
from pytest_torch._errors import Fault, NotApplicable, NotChecked, Passed, Result
from pytest_torch._probing.masks import find_masks
from pytest_torch._running.boundary import ModelError
from pytest_torch._running.locate import describe_call, first_divergence, summary
from pytest_torch._running.subject import Run, Subject
from pytest_torch._running.trace import Call, Trace
from pytest_torch._values.compare import Difference, Rule, compare, largest, ordinary
from pytest_torch._values.inputs import Inputs, is_binary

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
        return call.inputs.replace(new)

    def ended(self, call: Call, output: object) -> None:
        if call.key in self._chosen:
            super().ended(call, output)


def _streams(call: Call) -> list[str]:
    """The inputs that carry the sequence: the first, its repeats, and keys and values."""
    found = {p: t for p, t in call.inputs.tensors.items() if t.ndim > 1 and not is_binary(t)}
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
    changed = tensor.detach().clone()
    if probe.axis < tensor.ndim and probe.stop <= tensor.shape[probe.axis]:
        part = changed.narrow(probe.axis, probe.start, probe.stop - probe.start)
        if tensor.is_floating_point():
            noise = torch.randn(part.shape, generator=torch.Generator().manual_seed(0))
            part += noise.to(part) * tensor.std()
        else:
            seen = tensor.unique()
            part.copy_(seen[(torch.searchsorted(seen, part.contiguous()) + 1) % len(seen)])
    return changed


def _declares(module: nn.Module) -> bool:
    return any(getattr(module, name, None) is True for name in _DECLARATIONS)


@sub_check("inference_contract", order=140, declared_by=["causal"])
def causality(
    subject: Subject,
    *,
    causal: bool | None = None,
    rtol: float | None = None,
    atol: float | None = None,
) -> Result:
    """In a causal module, a later position does not reach an earlier one."""
    rule = subject.rule("batch_invariance", rtol, atol)
    if causal is False:
        raise NotApplicable("causal=False")
    model = subject.model
    declared = [model] if causal else [module for module in model.modules() if _declares(module)]
    if not declared:
        raise NotApplicable("no module declares is_causal = True")
    repeatable(subject)
    # A row that is all padding attends to everything, rightly.
    inputs = subject.inputs
    for mask in find_masks(subject):
        inputs = mask.with_keep(inputs, torch.ones_like(mask.keep))
    base = subject.trace(Run(inputs))
    calls = [call for call in base.calls if call.module in declared and _streams(call)]
    judged = False
    while calls:
        # Calls of one shape share their runs, unless one lies inside another.
        shape = _stream(calls[0]).shape
        alike = [call for call in calls if _stream(call).shape == shape]
        group = [c for c in alike if not any(o is not c and o.within(c) for o in alike)]
        judged |= _check_group(subject, Run(inputs), base, group, rule)
        calls = [call for call in calls if call not in group]
    if not judged:
        raise NotChecked("no causal module maps a sequence to one of the same length")
    return Passed(f"changed positions in {len(declared)} causal modules")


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
        futures = [_Probe(axis, cut, length) for cut in sorted({1, length // 2, length - 1})]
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
                "a causal mask that is missing or off by one, or padding on both sides of a "
                "convolution. If the module is not causal, set causal=False.",
                found_.tolerance,
            )
    return judged


def _banded(leaks: list[tuple[_Probe, Difference]]) -> bool:
    """A convolution reaches only its neighbours; a layer over features reaches all of them."""
    return any(difference.share < 0.9 for _, difference in leaks)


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
            if found := compare(pair[0], pair[1], _lenient(rule, old)):
                effects[call] = found
    return effects


def _lenient(rule: Rule, output: Tensor) -> Rule:
    """A convolution by FFT spreads rounding errors over all positions."""
    if rule.given or rule.low or not output.is_floating_point():
        return rule
    atol = 1e-4 * largest(output, ordinary(output))
    return Rule(rule.check, rule.precision, given=Tolerance(0, atol, "the size of its outputs"))


def _leaking(
    subject: Subject, run: Run, base: Trace, call: Call, probe: _Probe, found: Difference
) -> str | None:
    """The innermost module of a causal call through which the future reaches the past."""
    stream = _stream(call)
    new = {path: _changed(call.inputs.tensors[path], probe) for path in _streams(call)}

    class Changed(Trace):
        def started(self, each: Call) -> Inputs | None:
            inputs = each.inputs = each.inputs.replace(new) if each.key == call.key else each.inputs
            super().started(each)
            return inputs

    changed = Changed(subject.model)
    subject.run(run, changed.recording)
    twin = next(each for each in changed.calls if each.key == call.key)
    changed.calls = [each for each in changed.calls if each.within(twin)]
    align = partial(_align_past, stream.shape[probe.axis], probe.start)
    inner = first_divergence(changed, base, relative=found.relative, align=align)
    return describe_call(subject.model, inner or call)


def _align_past(length: int, cut: int, a: Tensor, e: Tensor) -> Iterator[tuple[Tensor, Tensor]]:
    if a.shape == e.shape and length in a.shape:
        for axis in [axis for axis, size in enumerate(a.shape) if size == length]:
            a, e = a.narrow(axis, 0, cut), e.narrow(axis, 0, cut)
        yield a, e
