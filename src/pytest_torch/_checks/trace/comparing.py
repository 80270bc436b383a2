"""Find the first line of a trace that differs from the stored one by more than rounding."""

import math
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import cast

import torch

from pytest_torch._checks.trace.lines import WHOLE, Key, Line, Phase, Record, by_key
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
_ZERO_IF_ABSENT = {
    "gradients": "{} {} gets a gradient",
    "weight updates": "the weights of {} {} move",
    "buffer updates": "the buffers of {} {} move",
}
_ULPS = {"gradients": 1e3, "output gradient": 1e3, "weight updates": 1e4, "buffer updates": 1e3}
_USUAL_ULPS = 100
"""In float32, of a line's norm. Within these, no noise is measured."""
_AFTER_AN_UPDATE = 10
"""Adam makes a full step of a gradient that is only rounding, so later phases differ more."""
_ROUNDS = 2
"""Of runs under other rounding. One near tie decides much, and each run flips it by chance."""


def distance(a: Line | None, b: Line | None) -> float:
    if a is None or b is None:
        line = cast(Line, a or b)
        return line.norm if line.kind in _ZERO_IF_ABSENT and not line.details else math.inf
    if (a.details, len(a.numbers)) != (b.details, len(b.numbers)):
        return math.inf
    return max((abs(x - y) for x, y in zip(a.numbers, b.numbers, strict=True)), default=0)


def _follows_an_update(line: Line) -> bool:
    return line.is_of_training and line.phase != "step 1"


def rounding(line: Line) -> float:
    ulps = _ULPS.get(line.kind, _USUAL_ULPS) * (_AFTER_AN_UPDATE if _follows_an_update(line) else 1)
    return line.norm * max(ulps * torch.finfo(torch.float32).eps, 2 * torch.finfo(line.dtype).eps)


class Renames:
    """How the stored modules are called now: by their weights and output, or else their path."""

    def __init__(self, stored: Iterable[Line], recorded: Iterable[Line]) -> None:
        then, now = _signatures(stored), _signatures(recorded)

        def same_values(old: str, new: str) -> bool:
            pairs = ((line, then[old].get(what)) for what, line in now[new].items())
            close = all(distance(a, b) <= _AFTER_AN_UPDATE * rounding(a) for a, b in pairs)
            return close and then[old].keys() == now[new].keys()

        def same_place(old: str, new: str) -> bool:
            return old == new and _shapes(then[old]) == _shapes(now[new])

        self._names = {path: path for path in then} if then.keys() == now.keys() else {}
        self.gone, self.new = ([p for p in side if p not in self._names] for side in (then, now))
        for tests in ((same_place, same_values), (same_values,), (same_place,)):
            for old in list(self.gone):
                if new := next((p for p in self.new if all(t(old, p) for t in tests)), None):
                    self._names[old] = new
                    self.gone.remove(old)
                    self.new.remove(new)

    def applied(self, stored: Iterable[Line]) -> dict[Key, Line]:
        kept = (line for line in stored if line.module not in self.gone)
        return by_key(replace(x, module=self._names.get(x.module, x.module)) for x in kept)

    def __str__(self) -> str:
        moved = [f"{old} is now {new}" for old, new in self._names.items() if old != new]
        parts = {"renamed": moved, "gone": self.gone, "new": self.new}
        return "; ".join(f"{word}: {listing(names)}" for word, names in parts.items() if names)


def _signatures(lines: Iterable[Line]) -> dict[str, dict[str, Line]]:
    found: dict[str, dict[str, Line]] = defaultdict(dict)
    for line in lines:
        if line.phase in (Phase.BUILT, Phase.EVAL) and line.what in ("weights", "output"):
            found[line.module][line.what] = line
    found.pop(WHOLE, None)
    return found


def _shapes(signature: dict[str, Line]) -> dict[str, str]:
    return {what: line.details if what == "weights" else "" for what, line in signature.items()}


@dataclass(eq=False)
class Change:
    """One line as it is now and as it was stored. Either may be absent."""

    now: Line | None
    then: Line | None
    allowed: float = 0.0

    @property
    def line(self) -> Line:
        return cast(Line, self.now or self.then)

    @property
    def differs(self) -> bool:
        return distance(self.now, self.then) > self.allowed

    @property
    def decides(self) -> bool:
        return self.line.kind not in _LOCATING and self.differs

    @property
    def is_gross(self) -> bool:
        return (
            self.line.kind in _RESULTS and distance(self.now, self.then) > _GROSS * self.line.norm
        )

    def __str__(self) -> str:
        now, then, kind = self.now, self.then, self.line.kind
        whose = "the model" if self.line.module == WHOLE else self.line.module
        name = self.line.what.partition(": ")[2]
        if kind == "inputs" and not then:
            return "this phase is new"
        if kind in ("raises", "fails"):
            gone = f"{name} no longer fails" if name else "the model no longer raises"
            return now.fault.what if now and now.fault else gone
        if kind in _ZERO_IF_ABSENT and not (now and then):
            return _ZERO_IF_ABSENT[kind].format(whose, "now" if now else "no longer")
        noun = {"weights": "weights or buffers", "frozen": "frozen part"}.get(kind, kind)
        named = {"result": name, "loss": f"the {name}", "group": f"group {name}"}
        subject = named.get(kind, f"the {noun} of {whose}")
        if not (now and then) or now.details != then.details:
            usual = {"mode": "training", "frozen": "none"}.get(kind, "absent")
            new, old = (each.details or "finite" if each else usual for each in (now, then))
            return f"{subject}: {new} instead of {old}"
        share = distance(now, then) / (max(then.norm, now.norm) or 1)
        norms = f"{then.norm:.6g} before, {now.norm:.6g} now"
        return f"{subject} changed by about {share:.2g} of the norm ({norms})"


def changes(lines: list[Line], stored: dict[Key, Line], record: Record, rule: Rule) -> list[Change]:
    """Those of the first phase in which a line that decides has changed, in the order they ran."""
    now, phases = by_key(lines), list(dict.fromkeys(line.phase for line in lines))
    found = [Change(now.get(key), stored.get(key)) for key in now | stored if key[0] in phases]
    limits = rule.tolerance(rule.precision)
    # The user's tolerance is for the model's own dtype, so it can only loosen a run in 16 bits.
    measures = limits is None or phases[0] in (Phase.AUTOCAST, Phase.BFLOAT16)
    for each in [each for each in found if each.line.numbers]:
        given = (limits.atol or 0) + (limits.rtol or 0) * each.line.norm if limits else 0
        each.allowed = max(given, rounding(each.line) if measures else 0)
    if any(each.differs and each.line.kind in _RESULTS for each in found):
        _require_repeatable(lines, record)
    precision = coarsest([torch.float32, *(line.dtype for line in lines)])
    for move, weight in moves(replace(rule, precision=precision), _ROUNDS if measures else 0):
        if not any(each.decides for each in found):
            break
        sample = by_key(record(move))
        # A line whose very shape depends on rounding, as a detector's boxes may, decides nothing.
        for each in [each for each in found if each.now or each.line.key in sample]:
            each.allowed = max(each.allowed, weight * distance(each.now, sample.get(each.line.key)))
    if changed := [each.line.phase for each in found if each.decides]:
        first = min(changed, key=phases.index)
        return [each for each in found if each.line.phase == first]
    if gross := next((each for each in found if each.is_gross), None):
        note("trace", f"{gross.line.phase}: {gross}, and rounding alone does as much")
    return []


def _require_repeatable(lines: list[Line], record: Record) -> None:
    """Numbers from a generator without a seed would count as noise, and excuse any change."""
    again = by_key(record(unmoved))
    for line in lines:
        if (change := Change(again.get(line.key), line)).is_gross and not _follows_an_update(line):
            cause = "a generator without a seed, such as numpy.random.default_rng(), or a global."
            raise Fault(f"{line.phase}: between two runs with one seed, {change}", None, cause)


def first_cause(found: list[Change]) -> tuple[Change, str]:
    """Of a phase's changes, the one that the others follow from, and the module behind it."""
    deciding = [each for each in found if each.decides]
    first = min(deciding, key=lambda c: (_ORDER.index(c.line.kind), c.line.module == WHOLE))

    def of(what: str) -> dict[str, Change]:
        return {c.line.module: c for c in found if c.line.what == what and c.now and c.then}

    if first.line.kind in _RESULTS:
        agreeing = {module for module, each in of("output").items() if not each.differs}
        fed_otherwise = {c.line.module for c in found if c.line.what == "input" and c.differs}
        for module, each in of("output").items():
            if agreeing.isdisjoint(callers := [module, *each.line.callers]):
                return each, next((path for path in callers if path not in fed_otherwise), WHOLE)
    own = of("output gradient").get(first.line.module)
    if first.line.kind == "gradients" and own and own.differs:
        # The module that bent a gradient is the last to have received a right one.
        arrivals = list(of("output gradient").values())
        if at := next(index for index, each in enumerate(arrivals) if each.differs):
            wrong, right = arrivals[at].line, arrivals[at - 1].line
            beside = [path for path in (right.module, *right.callers) if path not in wrong.callers]
            return arrivals[at], beside[-1] if beside else wrong.callers[0]
    return first, first.line.module
