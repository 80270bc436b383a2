"""A function that streams gives the results of a function that takes the whole sequence."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise, zip_longest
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

_CHUNK_SIZES = (1, 7, 32)
_CAUSES = {
    "chunked": "a state that keeps the wrong steps, or positions that restart with each chunk.",
    "reset": "reset or init_state leaves a part of the state as it was.",
    "isolation": "state that is shared between streams, such as a buffer or a default argument.",
}
_CHECKS = tuple(_CAUSES)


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


class StreamingReport(ContractReport):
    def __init__(self, checks: list[CheckResult]) -> None:
        super().__init__(checks)
        self.checks, self._check = checks, "streaming_equivalence"


def assert_streaming_equivalent(
    full_runner: Any,
    streaming_runner: Any,
    inputs: Any = None,
    *,
    chunk_sizes: Sequence[int] = _CHUNK_SIZES,
    reset: Callable[[], Any] | None = None,
    init_state: Callable[[], Any] | None = None,
    equivalence: StreamingEquivalence | Mapping[Any, StreamingEquivalence] | None = None,
    seq_dim: int = 1,
    combine: Callable[[list[Any]], Any] | None = None,
    other_inputs: Any = None,
    checks: Sequence[str] = _CHECKS,
    raise_on_failure: bool = True,
    **model_options: Any,
) -> StreamingReport | None:
    """Compare two runners on some inputs, or call it as `(model, inputs, **model_options)`."""
    if inputs is None:
        plain = (chunk_sizes, seq_dim, checks) == (_CHUNK_SIZES, 1, _CHECKS)
        more = reset or init_state or equivalence or combine or other_inputs is not None
        if more or not (plain and raise_on_failure):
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
    checks = known_names(checks, _CHECKS, "streaming check")
    if not checks or min(chunk_sizes, default=0) < 1:
        raise OptionError("give at least one check, and chunk sizes of 1 or more.")
    if other_inputs is None:
        other_inputs = map_tensors(lambda _, t: perturbed(t) if t.ndim > 1 else t, inputs, "")
    restart = reset or (lambda: None)
    results: list[CheckResult] = []

    def streamed(size: int, *each: Any) -> list[Any]:
        """The outputs of the first stream's chunks. Several streams take turns."""
        restart()
        running = [_chunks(streaming_runner, init_state, one, seq_dim, size) for one in each]
        return [first for first, *_ in zip_longest(*running, fillvalue=...) if first is not ...]

    def judge(name: str, size: int, chunks: list[Any], expected: Leaves) -> None:
        allowed = _equivalence_for(size, equivalence)
        cause = _CAUSES[name]
        if name == "chunked":
            name = f"chunked[{size}]"
            joined = [combine(chunks)] if combine else chunks
            pieces = [leaves(each) for each in joined if each is not None]
            what = _unlike_whole(pieces, expected, seq_dim, allowed)
        else:
            what = _unlike(leaves(chunks), expected, allowed)
        results.append(
            CheckResult(name, "fail", what, cause) if what else CheckResult(name, "pass")
        )

    with torch.no_grad():
        if "chunked" in checks:
            restart()
            whole = leaves(full_runner(_copied(inputs)))
            for size in chunk_sizes:
                judge("chunked", size, streamed(size, inputs), whole)
        first = leaves(streamed(size := min(chunk_sizes), inputs))
        if "reset" in checks:
            judge("reset", size, streamed(size, inputs), first)
        if "isolation" in checks:
            streamed(size, other_inputs)
            beside = [other_inputs] if init_state else []
            judge("isolation", size, streamed(size, inputs, *beside), first)
    report = StreamingReport(results)
    if raise_on_failure:
        report.raise_if_failed()
    return report


def _equivalence_for(size: int, given: Any) -> StreamingEquivalence:
    if isinstance(given, Mapping):
        given = given.get(size, given.get("default"))
    return given or StreamingEquivalence()


def _copied(value: Any) -> Any:
    return map_tensors(lambda _, tensor: tensor.clone(), value, "")


def _chunks(runner: Any, init_state: Any, inputs: Any, axis: int, size: int) -> Iterator[Any]:
    found = {path: t for path, t in tensors(inputs, "").items() if -t.ndim <= axis < t.ndim}
    if not found:
        raise OptionError(f"no input has an axis {axis}. Set seq_dim to the axis of time.")
    if size >= (length := next(iter(found.values())).shape[axis]):
        note(f"chunked[{size}]", f"the input has {length} steps, so this is one chunk")
    found = {path: t for path, t in found.items() if t.shape[axis] == length}

    def step(start: int, stop: int, state: Any) -> tuple[Any, Any]:
        cut = {path: t.narrow(axis, start, stop - start) for path, t in found.items()}
        chunk = _copied(map_tensors(lambda path, t: cut.get(path, t), inputs, ""))
        output, state = runner(chunk, state) if init_state else (runner(chunk), None)
        return _copied(output), state

    return feed(step, [*range(0, length, size), length], init_state and init_state())


def _unlike_whole(
    chunks: list[Leaves], whole: Leaves, axis: int, allowed: StreamingEquivalence
) -> str | None:
    actual = dict(chunks[-1]) if chunks else {}
    for path, tensor in only_tensors(whole).items():
        parts = [chunk[path] for chunk in chunks if isinstance(chunk.get(path), Tensor)]
        pooled = len(parts) != 1 and all(part.shape == tensor.shape for part in parts)
        if not pooled and all(-each.ndim <= axis < each.ndim for each in (tensor, *parts)):
            actual[path] = _without_skipped(parts, tensor, axis, allowed)
            if actual[path] is None:
                return f"the skipped frames leave nothing of {path} to compare"
        elif parts:
            actual[path] = parts[-1]
    return _unlike(actual, whole, allowed)


def _without_skipped(
    parts: list[Tensor], whole: Tensor, axis: int, allowed: StreamingEquivalence
) -> Tensor | None:
    """The chunks as one tensor that has the full call's values in all skipped frames.

    None if no frame is left to compare. Chunks that do not add up are returned as they are.
    """
    first, last = allowed.skip_first, allowed.skip_last
    streamed = torch.cat(parts, axis)
    missing = whole.shape[axis] - streamed.shape[axis]
    if streamed.movedim(axis, 0).shape[1:] != whole.movedim(axis, 0).shape[1:]:
        return streamed
    frames: list[int | None] = []  # For each frame of the whole, the one of the stream to judge.
    starts = list(accumulate((part.shape[axis] for part in parts), initial=0))
    if missing in (0, allowed.skip_warmup):
        frames += [None] * missing
        for a, b in pairwise(starts):
            frames += [n if a + first <= n < b - last else None for n in range(a, b)]
    elif missing == len(parts) * (first + last):
        for a, b in pairwise(starts):
            frames += [*[None] * first, *range(a, b), *[None] * last]
    else:
        return streamed
    judged = {at: n for at, n in enumerate(frames) if n is not None and at >= allowed.skip_warmup}
    if not judged:
        return None
    target, source = torch.tensor([list(judged), list(judged.values())], device="cpu")
    return whole.to(streamed.dtype).index_copy(axis, target, streamed.index_select(axis, source))


def _unlike(actual: Leaves, expected: Leaves, allowed: StreamingEquivalence) -> str | None:
    limits = given_tolerance(allowed.rtol, allowed.atol)
    precision = coarsest(only_tensors(expected).values())
    found = compare(
        actual, expected, Rule("batch_invariance", precision, given=limits, lenient=True)
    )
    return "\n  tolerance: ".join(filter(None, (found.what, found.tolerance))) if found else None
