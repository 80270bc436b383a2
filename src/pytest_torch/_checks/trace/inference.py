"""What a trace holds of a model in eval mode: its weights, and its calls on several inputs."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial
from itertools import islice
from typing import Any

import torch
from torch import Tensor, nn

from pytest_torch._checks.inference.contract import eval_mode, registration
from pytest_torch._checks.inference.default_device import default_device
from pytest_torch._checks.inference.parity import laid_out, transposed
from pytest_torch._checks.inference.state import no_input_mutation, no_state_mutation
from pytest_torch._checks.relations import verdict
from pytest_torch._checks.runner import size_of
from pytest_torch._checks.sequences.causality import Flow
from pytest_torch._checks.sequences.padding import SIDES, Padded
from pytest_torch._checks.sequences.streaming import streams_of
from pytest_torch._checks.trace.lines import WHOLE, Line, Phase, Record, measured, module_name
from pytest_torch._context import note
from pytest_torch._errors import Fault, NotChecked
from pytest_torch._probing.batches import RaggedBatch, batch_or_none
from pytest_torch._probing.conditions import faint_weights
from pytest_torch._probing.layout import Subject
from pytest_torch._probing.noise import Move
from pytest_torch._probing.streams import Step, Stream, can_feed, last_piece
from pytest_torch._running.boundary import ModelError, attempt
from pytest_torch._running.harness import Run
from pytest_torch._running.locate import crash, locate
from pytest_torch._running.settings import changed
from pytest_torch._running.trace import Call, Trace
from pytest_torch._values.inputs import Inputs
from pytest_torch._values.tree import Leaves, flatten, leaves, only_tensors, tensors

_OUTER_MODULES = 48
"""Of all phases but the main ones, only so many modules are kept, to keep the file short."""
_OWN_LINES = 4
"""Outputs that get a line of their own. The rest, such as the layers of a cache, share one."""

_MOST_VALUES_IN_16_BITS = 2**18
"""Weights and input values. Without kernels for it, bfloat16 takes 40 times as long as float32."""


class Fingerprints(Trace):
    """The first call of each module, as lines, and any gradient that arrives at its output."""

    def __init__(self, model: nn.Module, phase: str) -> None:
        super().__init__(model)
        self.phase = phase
        self.lines: list[Line] = []
        depths = sorted(path.count(".") for path, _ in model.named_modules())
        whole = phase in (Phase.EVAL, Phase.ENLARGED, "step 1") or len(depths) <= _OUTER_MODULES
        self._too_deep = math.inf if whole else max(1, depths[_OUTER_MODULES])

    def started(self, call: Call) -> None:
        given = flatten((*call.inputs.args, *call.inputs.kwargs.values()))
        self._add(call, "input", *islice(filter(Tensor.is_floating_point, given), 1))
        call.inputs = Inputs((), {})

    def ended(self, call: Call, output: Any) -> None:
        found = list(tensors(output).values())
        self._add(call, "output", *found[:2])
        computed = next((tensor for tensor in found if tensor.grad_fn), None)
        if computed is not None:
            computed.register_hook(partial(self._add, call, "output gradient"))

    def _add(self, call: Call, what: str, *found: Tensor | None) -> None:
        given = [tensor for tensor in found if tensor is not None]
        if not given or call.turn or not call.path or call.path.count(".") >= self._too_deep:
            return
        line = measured(self.phase, call.path, what, given, shapes=what == "output")
        line.callers = tuple(module_name(each.path) for each in call.callers)
        just_seen = what == "input" and self.lines and self.lines[-1].numbers == line.numbers
        if not just_seen:
            self.lines.append(line)

    def of(self, call: Callable[[], Leaves]) -> list[Line]:
        """The lines of one call. Its results decide, and the rest show where a change began."""
        try:
            results = list(only_tensors(call()).items())
        except ModelError as error:
            return [
                Line(self.phase, WHOLE, "raises", fault=crash(self.model, error, "the model", ""))
            ]
        named = {f"result: {path}": [tensor] for path, tensor in results[:_OWN_LINES]}
        if rest := [tensor for _, tensor in results[_OWN_LINES:]]:
            named["result: the other outputs"] = rest
        lines = [measured(self.phase, WHOLE, what, found) for what, found in named.items()]
        floats = [line for line in self.lines if "float" in line.details]
        # A class or a token hides all but the largest changes.
        if floats and not any(tensor.is_floating_point() for _, tensor in results):
            lines.append(replace(floats[-1], module=WHOLE, what="result: the last floats"))
        return self.lines + lines


def by_module(named: Iterable[tuple[str, Tensor]]) -> dict[str, list[Tensor]]:
    found = defaultdict(list)
    for name, tensor in named:
        found[name.rpartition(".")[0]].append(tensor)
    return found


def as_built(subject: Subject, move: Move) -> list[Line]:
    """The weights and the example's run, by which a module is known under another name."""
    model = subject.model
    with subject.restoring():
        saved = model.state_dict().keys()  # Other buffers are caches, which may come and go.
    buffers = [(name, buffer) for name, buffer in model.named_buffers() if name in saved]
    lines = [measured(Phase.BUILT, WHOLE, "inputs", list(subject.inputs.tensors.values()))]
    for path, found in by_module([*model.named_parameters(), *buffers]).items():
        lines.append(measured(Phase.BUILT, path, "weights", found))
    for path, found in by_module(model.named_parameters()).items():
        if frozen := sum(not parameter.requires_grad for parameter in found):
            lines.append(Line(Phase.BUILT, path, "frozen", f"{frozen} of {len(found)} parameters"))
    return lines + run_lines(Phase.EVAL, subject, subject.example, move)


def run_lines(
    phase: str, subject: Subject, run: Run, move: Move, kept: Callable[[Leaves], Leaves] = dict
) -> list[Line]:
    trace = Fingerprints(subject.model, phase)

    @contextmanager
    def moved() -> Iterator[None]:
        move(subject.model)
        yield

    inputs = measured(phase, WHOLE, "inputs", list(run.inputs.tensors.values()))
    return [inputs, *trace.of(lambda: kept(subject.run(run, moved, trace.recording)))]


def _contract(subject: Subject, _: Move) -> list[Line]:
    """The sub-checks that cost at most two calls, and see what no output shows."""
    parameters = sum(each.numel() for each in subject.parameters)
    lines = [Line("contract", WHOLE, "parameters", str(parameters))]
    for part in (eval_mode, registration, no_state_mutation, no_input_mutation, default_device):
        with subject.restoring():
            if isinstance(found := verdict(part, subject), Fault):
                lines.append(Line("contract", WHOLE, f"fails: {part.__name__}", fault=found))
    return lines


def _other_runs(subject: Subject) -> Iterator[tuple[str, Run]]:
    """Runs that need no knowledge of the layout."""
    inputs, faint = subject.inputs, faint_weights(subject)
    varied = next(inputs.variants())
    earlier = [*varied.shortened()[:1], varied] if subject.baseline.changes else []

    @contextmanager
    def enlarged() -> Iterator[None]:
        for parameter, values in faint:
            parameter.data = values.clone()
        yield

    @contextmanager
    def noting_state(longer: Inputs) -> Iterator[None]:
        yield
        if subject.snapshot.touched() and not any(each is longer for each in earlier):
            earlier.append(longer)

    @contextmanager
    def history() -> Iterator[None]:
        for each in earlier:
            with suppress(ModelError):
                subject.call(each)
        yield

    if faint:
        yield Phase.ENLARGED, Run(inputs, enlarged)
    for axis, size, group in islice(inputs.axes(), 3):
        if size > 1:
            yield f"one step on axis {axis}", Run(inputs.narrowed(axis, 1, group))
    for axis, choices in enumerate(inputs.lengthened()):
        if axis and choices:
            yield f"longer on axis {axis}", Run(choices[-1], partial(noting_state, choices[-1]))
    if earlier:  # The runs above have been made by now.
        yield Phase.STATEFUL, Run(inputs, history)
    if any(t.is_floating_point() and t.ndim > 1 for t in inputs.tensors.values()):
        yield "with other strides", Run(inputs, prepare=partial(laid_out, transposed))


def _in_16_bits(subject: Subject) -> Iterator[Record]:
    if subject.device.type != "cpu" or subject.precision != torch.float32:
        return
    if size_of(subject.model, subject.inputs) > _MOST_VALUES_IN_16_BITS:
        note("trace", "the model is too large for its runs in bfloat16 to be recorded")
        return

    @contextmanager
    def lowered(phase: str) -> Iterator[None]:
        if phase == Phase.BFLOAT16:
            attempt(subject.model.to, torch.bfloat16)
        # Which kernels oneDNN has in 16 bits depends on the processor.
        without_onednn = changed(torch.backends.mkldnn, "enabled", False)
        with without_onednn, torch.autocast("cpu", torch.bfloat16, enabled=phase == Phase.AUTOCAST):
            yield

    def floats(found: Leaves) -> Leaves:
        """In 16 bits, too many classes and tokens are near ties."""
        return {path: t for path, t in only_tensors(found).items() if t.is_floating_point()}

    cast = subject.inputs.cast(torch.bfloat16)
    for phase, inputs in ((Phase.AUTOCAST, subject.inputs), (Phase.BFLOAT16, cast)):
        yield partial(run_lines, phase, subject, Run(inputs, partial(lowered, phase)), kept=floats)


def records(subject: Subject, step: Step | None) -> Iterator[Record]:
    """Those after `as_built`. The layout is only probed once the others have agreed."""
    yield partial(_contract, subject)
    for phase, run in _other_runs(subject):
        yield partial(run_lines, phase, subject, run)
    yield from _in_16_bits(subject)
    if isinstance(batch := batch_or_none(subject), RaggedBatch):
        yield partial(run_lines, "the first sample alone", subject, Run(batch.take((0,))))
    for mask in subject.layout.masks.likeliest:
        for side in SIDES[: 1 if mask.form.counts else 2]:
            padded = Padded(subject, mask, side)
            phase = f"padded on the {side} in {mask.name}"
            yield partial(run_lines, phase, subject, padded.base, kept=padded.without_padding)
    streams = streams_of(subject, step)
    ways = [(s, s.mixed_cuts) for s in streams] + [(s, s.single_cuts) for s in streams]
    for stream, cuts in islice((way for way in ways if can_feed(subject, *way)), 1):
        yield partial(_streamed, subject, stream, cuts)


def _streamed(subject: Subject, stream: Stream, cuts: tuple[int, ...], move: Move) -> list[Line]:
    trace = Fingerprints(subject.model, "fed in pieces")
    move(subject.model)  # last_piece puts the model back.
    return trace.of(lambda: leaves(last_piece(subject, stream, cuts, trace)))


def facts(subject: Subject) -> list[Line]:
    """What the probes learn. A change in it explains a failure, and is none by itself."""
    layout, lines = subject.layout, []
    with suppress(NotChecked):
        layout.batch  # noqa: B018  (reading it notes the guess)
    layout.masks, layout.streams  # noqa: B018
    with suppress(NotChecked, ModelError):
        time, whole = layout.time, Run(layout.masks.unpadded(subject.inputs))
        fact = "the model is causal"
        if (leak := Flow(subject, time, whole).keeping(time.before(time.length // 2))).difference:
            first = locate(subject.model, leak.module())
            fact = f"{(first and first.path) or 'the model'} looks ahead"
        lines.append(Line(Phase.LAYOUT, WHOLE, "time", fact))
    return lines + [
        Line(Phase.LAYOUT, WHOLE, option, guess) for option, guess in layout.guesses.items()
    ]
