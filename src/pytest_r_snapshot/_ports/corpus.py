"""The snapshot of a search: inputs with R's answers, one to a line."""

import itertools
import json
import re
from collections import defaultdict
from dataclasses import dataclass, field, replace
from typing import Any, Self

from .._session import changes
from .._session.request import Change
from .._store.metadata import FORMAT_VERSION
from .._values import stored
from .._values.rules import Place, Rules
from . import codec

SAMPLE_SIZE = 200
SAMPLE_BYTES = 90_000
_NUMBER = re.compile(r"-?[\d.]+(?:e[-+]\d+)?")
_TRAITS = ("null", "NA", "nan", "inf", "e+", "e-", "-", ".5", "[]")
_dump = json.JSONEncoder(ensure_ascii=False, separators=(",", ":")).encode


@dataclass(slots=True)
class Example:
    drawn: dict[str, Any]
    """The generated inputs. Those that the test fixes are not stored."""
    r: dict[str, Any]
    """R's answer, as R wrote it."""
    slack: dict[Place, float] = field(default_factory=dict)
    in_r: str = ""
    """The inputs as R code, for a counterexample."""
    _key: str = ""

    @classmethod
    def from_fields(cls, fields: dict[str, Any]) -> Self:
        drawn = {name: codec.decode(value) for name, value in fields["inputs"].items()}
        slack = {tuple(place): size for place, size in fields.get("slack", ())}
        return cls(drawn, fields["r"], slack, fields.get("inputs_in_r", ""))

    @property
    def answer(self) -> stored.Answer:
        return stored.answer(self.r)

    @property
    def key(self) -> str:
        """The inputs as JSON."""
        self._key = self._key or _dump({n: codec.encode(self.drawn[n]) for n in sorted(self.drawn)})
        return self._key

    def line(self) -> str:
        more = {"slack": list(self.slack.items()), "inputs_in_r": self.in_r}
        rest = {"r": self.r} | {key: value for key, value in more.items() if value}
        return f'{{"inputs":{self.key},{_dump(rest)[1:]}'

    def rules(self, rules: Rules) -> Rules:
        return replace(rules, slack=self.slack) if self.slack else rules


@dataclass
class Corpus:
    search: dict[str, Any]
    """How the sample was drawn."""
    counterexamples: list[Example]
    sample: list[Example]
    set_aside: list[Example] = field(default_factory=list)
    """Counterexamples whose inputs have other names than the test's."""

    @classmethod
    def parse(cls, text: str) -> Self:
        """Raises ValueError if the text is no corpus."""
        fields = json.loads(text)
        try:
            lists = fields["counterexamples"], fields["sample"], fields.get("set_aside", [])
            return cls(dict(fields["search"]), *(list(map(Example.from_fields, x)) for x in lists))
        except (LookupError, TypeError, AttributeError, StopIteration) as error:
            raise ValueError(f"its content is malformed ({error!r})") from None

    def text(self) -> str:
        def block(examples: list[Example]) -> str:
            lines = ",\n".join(f"    {example.line()}" for example in examples)
            return f"[\n{lines}\n  ]" if lines else "[]"

        aside = f'  "set_aside": {block(self.set_aside)},\n' if self.set_aside else ""
        return (
            f'{{\n  "format_version": {FORMAT_VERSION},\n  "search": {json.dumps(self.search)},\n'
            f'  "counterexamples": {block(self.counterexamples)},\n{aside}'
            f'  "sample": {block(self.sample)}\n}}\n'
        )

    def examples(self) -> list[Example]:
        return self.counterexamples + self.sample


def varied(outcomes: list[tuple[Example, str]]) -> list[Example]:
    """A bounded sample that takes from each sort of example in turn, so that rare sorts stay.

    It starts with the longest example of each outcome, whatever the bound.
    """
    sorts = defaultdict(list)
    longest = sorted(outcomes, key=lambda pair: len(pair[0].key))
    first = {outcome: example for example, outcome in longest}
    for example, outcome in {example.key: (example, each) for example, each in outcomes}.values():
        if example.key == first[outcome].key:
            continue
        key, numbers = example.key, _NUMBER.findall(example.key)
        has_ties = len(set(numbers)) < len(numbers)
        traits = (trait in key for trait in _TRAITS)
        sorts[len(key).bit_length(), has_ties, outcome, *example.r, *traits].append(example)
    sample = list(first.values())
    size = sum(len(example.line().encode()) for example in sample)
    for example in filter(None, itertools.chain(*itertools.zip_longest(*sorts.values()))):
        cost = len(example.line().encode()) + len("    ,\n")
        if size + cost <= SAMPLE_BYTES:
            sample.append(example)
            size += cost
        if len(sample) == SAMPLE_SIZE:
            break
    return sample


def change(rules: Rules, old_text: str, new_text: str) -> Change:
    old, new = Corpus.parse(old_text), Corpus.parse(new_text)
    before = {example.key: example for example in old.examples()}
    now = {example.key: example for example in new.examples()}
    moved = {
        key: changes.of_answer(example.rules(rules), example.answer, now[key].answer)
        for key, example in before.items()
        if key in now and example.r != now[key].r
    }

    def told(reports: dict[str, str]) -> str:
        if not (keys := [key for key in reports if reports[key]]):
            return ""
        first = min(keys, key=len)
        count = f"R's answer differs for {len(keys)} of {len(before)} inputs"
        return f"{count}. For {first:.300}:\n{reports[first]}"

    known = {example.key for example in old.counterexamples}
    news = [
        f"A new counterexample: {e.key:.300}" for e in new.counterexamples if e.key not in known
    ]
    if before.keys() != now.keys() or old.search != new.search:
        added, dropped = len(now.keys() - before.keys()), len(before.keys() - now.keys())
        news.append(f"Searched anew: {added} inputs added, {dropped} dropped.")
    summary = told({key: found.summary for key, found in moved.items()})
    is_rounding = bool(moved) and not news and all(found.is_rounding for found in moved.values())
    drift = told({key: found.drift for key, found in moved.items()})
    return Change("\n".join(filter(None, [summary, *news])), drift, is_rounding)
