"""What a trace holds of a model in eval mode: its weights, and its calls on several inputs."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial
from itertools import chain, islice
from typing import Any

from torch import Tensor, nn

from pytest_torch._checks.inference.contract import eval_mode, registration
from pytest_torch._checks.inference.default_device import default_device
from pytest_torch._checks.inference.parity import laid_out, transposed
from pytest_torch._checks.inference.state import no_input_mutation, no_state_mutation
from pytest_torch._checks.relations import verdict
from pytest_torch._checks.sequences.streaming import streams_of
from pytest_torch._checks.trace.lines import WHOLE, Line, cell, measured
from pytest_torch._errors import Fault, NotChecked
from pytest_torch._probing.batch_axes import batch_or_none
from pytest_torch._probing.batches import RaggedBatch
from pytest_torch._probing.conditions import faint_weights
from pytest_torch._probing.layout import Subject
from pytest_torch._probing.noise import Move
from pytest_torch._probing.padded import SIDES, padded_by
from pytest_torch._probing.streams import Step, Stream, can_feed, last_piece
from pytest_torch._running.boundary import ModelError
from pytest_torch._running.harness import Run
from pytest_torch._running.locate import crash, relative_error, visible_error
from pytest_torch._running.trace import Call, Trace
from pytest_torch._values.inputs import Inputs
from pytest_torch._values.tree import Leaves, flatten, leaves, only_tensors, tensors

BUILT, EVAL, ENLARGED, LAYOUT = "model", "eval", "eval with faint weights moved", "layout"
STATEFUL = "after other inputs"
MOST_CALLS = 48
"""Of all phases but the main ones, only the outer modules are kept, to keep the file short."""
_OWN_LINES = 4
"""Outputs that get a line of their own. The rest, such as the layers of a cache, share one."""

Record = Callable[[Move], list[Line]]
"""Records phases, perhaps after the weights were moved by the size of a rounding error."""


class Fingerprints(Trace):
    """The first call of each module, as lines. An input that was just seen is left out."""

    def __init__(self, model: nn.Module, phase: str, most: int | None = None) -> None:
        super().__init__(model)
        depths = sorted(path.count(".") for path, _ in model.named_modules())
        self._too_deep = max(1, depths[most]) if most and len(depths) > most else math.inf
        self._phase, self.recorded, self._last = phase, list[Line](), tuple[float, ...]()

    def started(self, call: Call) -> None:
        given = flatten((*call.inputs.args, *call.inputs.kwargs.values()))
        if (
            line := self.line(call, "input", filter(Tensor.is_floating_point, given))
        ) and line.numbers != self._last:
            self.recorded.append(line)
            self._last = line.numbers
        call.inputs = Inputs((), {})

    def ended(self, call: Call, output: Any) -> None:
        if line := self.line(call, "output", tensors(output).values()):
            self.recorded.append(line)
            self._last = line.numbers

    def line(self, call: Call, what: str, found: Iterable[Tensor]) -> Line | None:
        if call.turn or not call.path or call.path.count(".") >= self._too_deep:
            return None
        if not (first := list(islice(found, 2 if what == "output" else 1))):
            return None
        line = measured(self._phase, call.path, what, first, shapes=what == "output")
        return replace(line, callers=tuple(cell(each.path) or WHOLE for each in call.callers))


def by_module(named: Iterable[tuple[str, Tensor]]) -> dict[str, list[Tensor]]:
    found = defaultdict(list)
    for name, tensor in named:
        found[name.rpartition(".")[0]].append(tensor)
    return found


def weights(subject: Subject, move: Move) -> list[Line]:
    model, found = subject.model, list(subject.inputs.tensors.values())
    with subject.restoring():
        move(model)
        saved = model.state_dict().keys()  # Other buffers are caches, which may come and go.
        buffers = [(name, buffer) for name, buffer in model.named_buffers() if name in saved]
        held = by_module(chain(model.named_parameters(), buffers))
        lines = [measured(BUILT, path, "weights", each) for path, each in held.items()]
    for path, each in by_module(model.named_parameters()).items():
        if frozen := sum(not parameter.requires_grad for parameter in each):
            lines.append(
                Line(BUILT, cell(path) or WHOLE, "frozen", f"{frozen} of {len(each)} parameters")
            )
    return [measured(BUILT, WHOLE, "inputs", found), *lines]


def calls(
    phase: str, model: nn.Module, call: Callable[[Fingerprints], Any], most: int | None = MOST_CALLS
) -> list[Line]:
    """The lines of one call. Only the results decide, and the others show where a change began."""
    trace = Fingerprints(model, phase, most)
    try:
        results = only_tensors(call(trace))
    except ModelError as error:
        fault = crash(model, error, "the model", "")
        return [Line(phase, WHOLE, "raises", fault=fault)]
    found = list(results.items())
    lines = [measured(phase, WHOLE, f"result: {path}", [t]) for path, t in found[:_OWN_LINES]]
    if rest := [tensor for _, tensor in found[_OWN_LINES:]]:
        lines.append(measured(phase, WHOLE, "result: the other outputs", rest))
    if not any(tensor.is_floating_point() for tensor in results.values()):
        # A class or a token hides all but the largest changes.
        last = [
            line for line in trace.recorded if line.what == "output" and "float" in line.details
        ]
        lines += [replace(line, module=WHOLE, what="result: the last floats") for line in last[-1:]]
    return trace.recorded + lines


def run_lines(
    phase: str,
    subject: Subject,
    run: Run,
    move: Move,
    kept: Callable[[Leaves], Leaves] = dict,
) -> list[Line]:
    @contextmanager
    def moved() -> Iterator[None]:
        move(subject.model)
        yield

    def call(trace: Fingerprints) -> Leaves:
        return kept(subject.run(run, moved, trace.recording))

    found = list(run.inputs.tensors.values())
    most = None if phase in (EVAL, ENLARGED) else MOST_CALLS
    return [measured(phase, WHOLE, "inputs", found), *calls(phase, subject.model, call, most)]


def contract(subject: Subject, _: Move) -> list[Line]:
    """The sub-checks that cost at most two calls, and see what no output shows."""
    parameters = sum(each.numel() for each in subject.parameters)
    lines = [Line("contract", WHOLE, "parameters", str(parameters))]
    for part in (eval_mode, registration, no_state_mutation, no_input_mutation, default_device):
        with subject.restoring():
            if isinstance(found := verdict(part, subject), Fault):
                lines.append(Line("contract", WHOLE, f"fails: {part.__name__}", fault=found))
    return lines


def other_runs(subject: Subject) -> Iterator[tuple[str, Run]]:
    """Runs that need no knowledge of the layout."""
    inputs = subject.inputs
    faint = faint_weights(subject)

    @contextmanager
    def enlarged() -> Iterator[None]:
        for parameter, values in faint:
            parameter.data = values.clone()
        yield

    if faint:
        yield ENLARGED, Run(inputs, enlarged)
    for axis, size, group in islice(inputs.axes(), 3):
        if size > 1:
            yield f"one step on axis {axis}", Run(inputs.narrowed(axis, 1, group))
    varied = next(inputs.variants())
    earlier = [*varied.shortened()[:1], varied] if subject.baseline.changes else []

    @contextmanager
    def noting_state(longer: Inputs) -> Iterator[None]:
        yield
        if subject.snapshot.touched() and not any(each is longer for each in earlier):
            earlier.append(longer)

    for axis, choices in enumerate(inputs.lengthened()):
        if axis and choices:
            yield f"longer on axis {axis}", Run(choices[-1], partial(noting_state, choices[-1]))

    @contextmanager
    def history() -> Iterator[None]:
        for each in earlier:
            with suppress(ModelError):
                subject.call(each)
        yield

    if earlier:  # The runs above have been made by now.
        yield STATEFUL, Run(inputs, history)
    if any(t.is_floating_point() and t.ndim > 1 for t in inputs.tensors.values()):
        yield "with other strides", Run(inputs, prepare=partial(laid_out, transposed))


def records(subject: Subject, step: Step | None) -> Iterator[Record]:
    """Those after the first call. The layout is only probed once the others have agreed."""
    yield partial(contract, subject)
    for phase, run in other_runs(subject):
        yield partial(run_lines, phase, subject, run)
    if isinstance(batch := batch_or_none(subject), RaggedBatch):
        yield partial(run_lines, "the first sample alone", subject, Run(batch.take((0,))))
    for mask in subject.layout.masks.likeliest:
        for side in SIDES[: 1 if mask.form.counts else 2]:
            padded = padded_by(subject, mask, side)
            phase = cell(f"padded on the {side} in {mask.name}")
            yield partial(run_lines, phase, subject, padded.base, kept=padded.without_padding)
    streams = streams_of(subject, step)
    ways = [(s, s.mixed_cuts) for s in streams] + [(s, s.single_cuts) for s in streams]
    for stream, cuts in islice((way for way in ways if can_feed(subject, *way)), 1):
        yield partial(_streamed, subject, stream, cuts)


def _streamed(subject: Subject, stream: Stream, cuts: tuple[int, ...], move: Move) -> list[Line]:
    def call(trace: Fingerprints) -> Leaves:
        move(subject.model)
        return leaves(last_piece(subject, stream, cuts, trace))

    return calls("fed in pieces", subject.model, call)


def facts(subject: Subject) -> list[Line]:
    """What the probes learn. A change in it explains a failure, and is none by itself."""
    layout, lines = subject.layout, []
    with suppress(NotChecked):
        layout.batch  # noqa: B018  (reading it notes the guess)
    layout.masks, layout.streams  # noqa: B018
    for time in layout.timelines[:1]:
        base = Run(layout.masks.unpadded(subject.inputs))
        leak = time.leak(subject, base, time.length // 2)
        before = {call.key: call.output for call in subject.trace(base).calls if not call.turn}
        for call in subject.trace(leak.run).calls:
            firsts = zip(call.output.values(), before.get(call.key, {}).values(), strict=False)
            pairs = [
                pair
                for a, e in islice(firsts, 1)
                for pair in time.up_to(time.length // 2).activations(a, e)
            ]
            if len(call.callers) < 4 and pairs:
                ahead = relative_error(*pairs[0]) > visible_error(1, subject.precision)
                lines.append(
                    Line(
                        LAYOUT,
                        cell(call.path) or WHOLE,
                        "time",
                        "looks ahead" if ahead else "is causal",
                    )
                )
    guesses = layout.guesses.items()
    return lines + [Line(LAYOUT, WHOLE, option, cell(guess)) for option, guess in guesses]
