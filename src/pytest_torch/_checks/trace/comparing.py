"""Find the first line of a trace that differs from the stored one by more than rounding."""

import math
from collections import defaultdict
from collections.abc import Callable, Container, Iterable
from dataclasses import dataclass, replace
from typing import cast

import torch

from pytest_torch._checks.trace.inference import BUILT, EVAL, Record
from pytest_torch._checks.trace.lines import WHOLE, Key, Line
from pytest_torch._checks.trace.training import TRAINED
from pytest_torch._context import note
from pytest_torch._errors import Fault
from pytest_torch._probing.noise import moves, unmoved
from pytest_torch._values.compare import Rule, listing
from pytest_torch._values.tensors import coarsest

_ORDER = (
    *("inputs", "raises", "weights", "frozen", "fails", "parameters", "mode", "output", "result"),
    *("loss", "output gradient", "gradients", "group", "weight updates", "buffer updates"),
)
"""The kinds of lines, as things happen in a phase."""
_LOCATING = ("input", "output", "output gradient")
"""A module may do its work in another way, as long as the results and gradients stay."""
_RESULTS = ("result", "loss")
_GROSS = 0.05
"""Of a result's norm. Rounding moves a sound model by far less."""
_ZERO_IF_ABSENT = ("gradients", "weight updates", "buffer updates")
_ULPS = {"gradients": 1e3, "output gradient": 1e3, "weight updates": 1e4, "buffer updates": 1e3}
_USUAL_ULPS = 100
"""In float32, of a line's norm. Within these, no noise is measured."""
_AFTER_AN_UPDATE = 10
"""Adam makes a full step of a gradient that is only rounding, so later phases differ more."""
_ROUNDS = 2
"""Of runs under other rounding. One near tie decides much, and each run flips it by chance."""


@dataclass(frozen=True)
class Change:
    now: Line | None
    then: Line | None
    allowed: float = 0.0

    @property
    def line(self) -> Line:
        return cast(Line, self.now or self.then)


def distance(a: Line | None, b: Line | None) -> float:
    if a is None or b is None:
        line = cast(Line, a or b)
        zero = line.kind in _ZERO_IF_ABSENT and not line.details
        return line.numbers[0] if zero and line.numbers else math.inf
    if (a.details, len(a.numbers)) != (b.details, len(b.numbers)):
        return math.inf
    return max((abs(x - y) for x, y in zip(a.numbers, b.numbers, strict=True)), default=0)


def _follows_an_update(line: Line) -> bool:
    return line.phase.startswith(("step", TRAINED)) and line.phase != "step 1"


def rounding(line: Line) -> float:
    ulps = _ULPS.get(line.kind, _USUAL_ULPS) * (_AFTER_AN_UPDATE if _follows_an_update(line) else 1)
    share = max(ulps * torch.finfo(torch.float32).eps, 2 * torch.finfo(line.dtype).eps)
    return share * line.numbers[0] if line.numbers else 0


@dataclass
class Renames:
    """How the modules of the stored trace are called now."""

    new_names: dict[str, str]
    gone: list[str]
    new: list[str]

    @classmethod
    def between(cls, stored: Iterable[Line], recorded: Iterable[Line]) -> "Renames":
        """A module is known by its weights and its output, or else by its path and shapes."""
        then, now = _signatures(stored), _signatures(recorded)
        names = {path: path for path in then} if then.keys() == now.keys() else {}

        def pair(alike: Callable[[Line, Line], bool], *, anywhere: bool) -> None:
            free = [path for path in now if path not in names.values()]
            for old in [path for path in then if path not in names]:
                for path in free if anywhere else [old] if old in free else []:
                    if then[old].keys() == now[path].keys() and all(
                        alike(line, then[old][what]) for what, line in now[path].items()
                    ):
                        names[old] = path
                        free.remove(path)
                        break

        for anywhere in (False, True):
            pair(lambda a, b: distance(a, b) <= _AFTER_AN_UPDATE * rounding(a), anywhere=anywhere)
        pair(lambda a, b: a.what != "weights" or a.details == b.details, anywhere=False)
        gone = [path for path in then if path not in names]
        return cls(names, gone, [path for path in now if path not in names.values()])

    def applied(self, stored: Iterable[Line]) -> dict[Key, Line]:
        kept = (line for line in stored if line.module not in self.gone)
        renamed = (
            replace(line, module=self.new_names.get(line.module, line.module)) for line in kept
        )
        return {line.key: line for line in renamed}

    def __str__(self) -> str:
        moved = [f"{old} is now {new}" for old, new in self.new_names.items() if old != new]
        parts = {"renamed": moved, "gone": self.gone, "new": self.new}
        return "; ".join(f"{word}: {listing(names)}" for word, names in parts.items() if names)


def _signatures(lines: Iterable[Line]) -> dict[str, dict[str, Line]]:
    found: dict[str, dict[str, Line]] = defaultdict(dict)
    for line in lines:
        if (line.phase, line.what) in (
            (BUILT, "weights"),
            (EVAL, "output"),
        ) and line.module != WHOLE:
            found[line.module][line.what] = line
    return found


def changes(
    lines: list[Line], stored: dict[Key, Line], record: Record, rule: Rule, new: Container[str]
) -> list[Change]:
    """Those of the first phase in which a line that decides has changed, in the order they ran."""
    now = {line.key: line for line in lines if line.module not in new}
    phases = list(dict.fromkeys(line.phase for line in lines))
    keys = [*now, *(key for key in stored if key[0] in phases and key not in now)]
    limits = rule.tolerance(rule.precision)

    def allowed(line: Line) -> float:
        if limits and line.numbers:
            return (limits.atol or 0) + (limits.rtol or 0) * line.numbers[0]
        return rounding(line)

    found = [Change(now.get(key), stored.get(key)) for key in keys]
    found = [replace(each, allowed=allowed(each.line)) for each in found]
    precision = coarsest([torch.float32, *(line.dtype for line in lines)])
    roundings = moves(replace(rule, precision=precision), 0 if limits else _ROUNDS)
    if any(each.line.kind in _RESULTS for each in _beyond(found)):
        _require_repeatable(lines, record)
    while deciding := [each for each in _beyond(found) if each.line.kind not in _LOCATING]:
        if not (moved := next(roundings, None)):
            first = min(phases.index(each.line.phase) for each in deciding)
            return [each for each in found if each.line.phase == phases[first]]
        sample = {line.key: line for line in record(moved[0])}
        found = [_with_noise(each, sample.get(each.line.key), moved[1]) for each in found]
    for each in found:
        if (
            each.line.kind in _RESULTS
            and distance(each.now, each.then) > _GROSS * each.line.numbers[0]
        ):
            note("trace", f"{each.line.phase}: {words(each)}, and rounding alone does as much")
            break
    return []


def _require_repeatable(lines: list[Line], record: Record) -> None:
    """Numbers from a generator without a seed would count as noise, and excuse any change."""
    again = {line.key: line for line in record(unmoved)}
    for line in [line for line in lines if line.kind in _RESULTS and not _follows_an_update(line)]:
        if distance(line, again.get(line.key)) > _GROSS * line.numbers[0]:
            what = f"between two runs with one seed, {words(Change(again.get(line.key), line))}"
            cause = "a generator without a seed, such as numpy.random.default_rng(), or a global."
            raise Fault(f"{line.phase}: {what}", None, cause)


def _with_noise(change: Change, sample: Line | None, weight: float) -> Change:
    """A line whose very shape depends on rounding, as a detector's boxes may, decides nothing."""
    if change.now is None and sample is None:
        return change
    return replace(change, allowed=max(change.allowed, weight * distance(change.now, sample)))


def _beyond(found: Iterable[Change]) -> list[Change]:
    return [each for each in found if distance(each.now, each.then) > each.allowed]


def first_cause(found: list[Change]) -> tuple[Change, str]:
    """Of a phase's changes, the one that the others follow from, and the module behind it."""
    differing = _beyond(found)
    deciding = [each for each in differing if each.line.kind not in _LOCATING]
    first = min(
        deciding, key=lambda each: (_ORDER.index(each.line.kind), each.line.module == WHOLE)
    )
    both = [each for each in found if each.now and each.then]
    if first.line.kind in _RESULTS:
        outputs = [each for each in both if each.line.what == "output"]
        agreeing = {each.line.module for each in outputs if each not in differing}
        fed_otherwise = {each.line.module for each in differing if each.line.what == "input"}
        for each in outputs:
            line = each.line
            if line.module not in agreeing and not agreeing.intersection(line.callers):
                callers = [line.module, *line.callers]
                return each, next((path for path in callers if path not in fed_otherwise), WHOLE)
    if first.line.kind == "gradients":
        # The module that bent a gradient is the last to have received a right one.
        arrivals = [each for each in both if each.line.what == "output gradient"]
        own = next((each for each in arrivals if each.line.module == first.line.module), None)
        if own in differing and (
            at := min(arrivals.index(each) for each in arrivals if each in differing)
        ):
            wrong, right = arrivals[at].line, arrivals[at - 1].line
            beside = [path for path in (right.module, *right.callers) if path not in wrong.callers]
            return arrivals[at], beside[-1] if beside else wrong.callers[0]
    return first, first.line.module


def words(change: Change) -> str:
    now, then, line = change.now, change.then, change.line
    whose = "the model" if line.module == WHOLE else line.module
    name = line.what.partition(": ")[2]
    if line.kind == "inputs" and not then:
        return "this phase is new"
    if line.kind in ("raises", "fails"):
        gone = f"{name} no longer fails" if name else "the model no longer raises"
        return now.fault.what if now and now.fault else gone
    if line.kind in _ZERO_IF_ABSENT and not (now and then):
        part = line.kind.split()[0].removesuffix("s") + "s"
        if line.kind == "gradients":
            return f"{whose} {'now gets' if now else 'no longer gets'} a gradient"
        return f"the {part} of {whose} {'now move' if now else 'no longer move'}"
    subject = {"result": name, "loss": f"the {name}", "group": f"group {name}"}.get(line.kind)
    kind = {"weights": "weights or buffers", "frozen": "frozen part"}.get(line.kind, line.kind)
    subject = subject or f"the {kind} of {whose}"
    if not (now and then) or now.details != then.details:
        usual = {"mode": "training", "frozen": "none"}.get(line.kind, "absent")
        new, old = (each.details or "finite" if each else usual for each in (now, then))
        return f"{subject}: {new} instead of {old}"
    share = distance(now, then) / (max(then.numbers[0], now.numbers[0]) or 1)
    norms = f"{then.numbers[0]:.6g} before, {now.numbers[0]:.6g} now"
    return f"{subject} changed by about {share:.2g} of the norm ({norms})"
