"""A function that streams gives the results of a function that takes the whole sequence."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import zip_longest
from typing import Any

import torch
from torch import Tensor

from pytest_torch._checks.report import CheckResult, ContractReport
from pytest_torch._checks.sequences.streaming import streaming_equivalence
from pytest_torch._context import note
from pytest_torch._errors import OptionError, known_names
from pytest_torch._probing.streams import feed
from pytest_torch._values.compare import Rule, compare, given_tolerance
from pytest_torch._values.inputs import perturbed
from pytest_torch._values.tensors import coarsest
from pytest_torch._values.tree import Leaves, leaves, map_tensors, only_tensors, tensors

CHUNK_SIZES = (1, 7, 32)
CHECKS = ("chunked", "reset", "isolation")
_CAUSES = {
    "chunked": "a state that keeps the wrong steps, or positions that restart with each chunk.",
    "reset": "reset or init_state leaves a part of the state as it was.",
    "isolation": "state that is shared between streams, such as a buffer or a default argument.",
}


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


Equivalences = StreamingEquivalence | Mapping[Any, StreamingEquivalence] | None


def _without_skipped(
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


class StreamingReport(ContractReport):
    def __init__(self, checks: list[CheckResult]) -> None:
        super().__init__(checks)
        self.checks, self._check = checks, "streaming_equivalence"


def assert_streaming_equivalent(
    full_runner: Any,
    streaming_runner: Any,
    inputs: Any = None,
    *,
    chunk_sizes: Sequence[int] = CHUNK_SIZES,
    reset: Callable[[], Any] | None = None,
    init_state: Callable[[], Any] | None = None,
    equivalence: Equivalences = None,
    seq_dim: int = 1,
    combine: Callable[[list[Any]], Any] | None = None,
    other_inputs: Any = None,
    checks: Sequence[str] = CHECKS,
    raise_on_failure: bool = True,
    **model_options: Any,
) -> StreamingReport | None:
    """Compare two runners on some inputs, or call it as `(model, inputs, **model_options)`."""
    own = (chunk_sizes, reset, init_state, equivalence, seq_dim, combine, checks, raise_on_failure)
    if inputs is None:
        if (
            own != (CHUNK_SIZES, None, None, None, 1, None, CHECKS, True)
            or other_inputs is not None
        ):
            raise OptionError(
                "these options are for two runners. For a model, give step or pieces."
            )
        streaming_equivalence(full_runner, streaming_runner, **model_options)
        return None
    if model_options:
        raise OptionError(f"{', '.join(model_options)} is for a model, and not for two runners.")
    if reset is None and init_state is None:
        raise OptionError(
            "a stream needs a known start. Give reset if the runner keeps its state, "
            "or init_state if it takes and returns one."
        )
    if (
        not chunk_sizes
        or min(chunk_sizes) < 1
        or not known_names(checks, CHECKS, "streaming check")
    ):
        raise OptionError("give at least one check, and chunk sizes of 1 or more.")
    runner = _Runner(streaming_runner, reset, init_state, seq_dim)
    others = map_tensors(_changed, inputs, "") if other_inputs is None else other_inputs
    found: dict[str, str | None] = {}
    with torch.no_grad():
        if "chunked" in checks:
            runner.start()
            whole = leaves(full_runner(_copied(inputs)))
            for size in chunk_sizes:
                chunks, allowed = runner.streamed(size, inputs), _for(equivalence, size)
                found[f"chunked[{size}]"] = _unlike_whole(chunks, whole, seq_dim, combine, allowed)
        size = min(chunk_sizes)
        allowed, first = _for(equivalence, size), leaves(runner.streamed(size, inputs))
        if "reset" in checks:
            found["reset"] = _unlike(leaves(runner.streamed(size, inputs)), first, allowed)
        if "isolation" in checks:
            runner.streamed(size, others)
            beside = [others] if init_state else []
            again = runner.streamed(size, inputs, *beside)
            found["isolation"] = _unlike(leaves(again), first, allowed)
    report = StreamingReport([_line(name, what) for name, what in found.items()])
    if raise_on_failure:
        report.raise_if_failed()
    return report


def _line(name: str, what: str | None) -> CheckResult:
    if what is None:
        return CheckResult(name, "pass")
    return CheckResult(name, "fail", what, _CAUSES[name.partition("[")[0]])


def _for(equivalence: Equivalences, size: int) -> StreamingEquivalence:
    if isinstance(equivalence, Mapping):
        equivalence = equivalence.get(size, equivalence.get("default"))
    return equivalence or StreamingEquivalence()


def _changed(_: str, tensor: Tensor) -> Tensor:
    return perturbed(tensor) if tensor.ndim > 1 else tensor


def _copied(value: Any) -> Any:
    return map_tensors(lambda _, tensor: tensor.clone(), value, "")


@dataclass(frozen=True)
class _Runner:
    run: Callable[..., Any]
    reset: Callable[[], Any] | None
    init_state: Callable[[], Any] | None
    axis: int

    def start(self) -> None:
        if self.reset:
            self.reset()

    def _stream(self, inputs: Any, size: int) -> Iterator[Any]:
        found = tensors(inputs, "")
        lengths = {p: t.shape[self.axis] for p, t in found.items() if -t.ndim <= self.axis < t.ndim}
        if not lengths:
            raise OptionError(f"no input has an axis {self.axis}. Set seq_dim to the axis of time.")
        if size >= (length := next(iter(lengths.values()))):
            note(f"chunked[{size}]", f"the input has {length} steps, so this is one chunk")

        def step(start: int, stop: int, state: Any) -> tuple[list[Any], Any]:
            cut = {
                p: found[p].narrow(self.axis, start, stop - start)
                for p in lengths
                if lengths[p] == length
            }
            chunk = _copied(map_tensors(cut.get, inputs, ""))
            output, state = self.run(chunk, state) if self.init_state else (self.run(chunk), None)
            return [_copied(output)], state

        return feed(step, [*range(0, length, size), length], self.init_state and self.init_state())

    def streamed(self, size: int, *inputs: Any) -> list[Any]:
        """The outputs of the first stream's chunks. Several streams take turns."""
        self.start()
        turns = zip_longest(*(self._stream(each, size) for each in inputs), fillvalue=[])
        return [output for first, *_ in turns for output in first]


def _unlike_whole(
    chunks: list[Any],
    whole: Leaves,
    axis: int,
    combine: Callable[[list[Any]], Any] | None,
    allowed: StreamingEquivalence,
) -> str | None:
    pieces = [
        leaves(each) for each in ([combine(chunks)] if combine else chunks) if each is not None
    ]
    actual = dict(pieces[-1]) if pieces else {}
    for path, tensor in only_tensors(whole).items():
        if parts := [piece[path] for piece in pieces if isinstance(piece.get(path), Tensor)]:
            actual[path] = _without_skipped(parts, tensor, axis, allowed)
            if actual[path] is None:
                return f"the skipped frames leave nothing of {path} to compare"
    return _unlike(actual, whole, allowed)


def _unlike(actual: Leaves, expected: Leaves, allowed: StreamingEquivalence) -> str | None:
    limits = given_tolerance(allowed.rtol, allowed.atol)
    rule = Rule(
        "batch_invariance", coarsest(only_tensors(expected).values()), given=limits, lenient=True
    )
    found = compare(actual, expected, rule)
    return "\n  tolerance: ".join(filter(None, (found.what, found.tolerance))) if found else None
