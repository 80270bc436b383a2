"""Search for an input on which a port and R disagree, and replay what earlier searches stored."""

import json
from collections import Counter
from dataclasses import dataclass, field, replace
from typing import Any

from .._session.request import Runs
from .._store.files import Stored
from .._values import serialize, stored
from .._values.compare import check_selectors
from .._values.differences import Differences
from .._values.rules import Rules
from ..errors import EmptySearchError, RSnapshotError, UnsupportedValueError
from . import calling, codec, conditioning
from .asking import Asker, Question, shown_inputs
from .corpus import Corpus, Example, varied
from .generating import Drawn, Generator

__tracebackhide__ = True

DEFAULT_EXAMPLES = 500
_LEAST_ANSWERED = 0.1


@dataclass
class Search:
    """Implements `Producer`."""

    function: calling.Port
    generator: Generator
    rules: Rules
    check_warnings: bool
    examples: int
    seed: int
    account: str = ""
    """What the search tried, once it has run."""
    _found: Example | None = None
    _unchecked: dict[str, None] = field(default_factory=dict)

    def is_outdated(self, text: str) -> bool:
        search = json.loads(text)["search"]
        is_comparable = search["hypothesis"] == self.generator.version
        is_other = is_comparable and search["strategies"] != self.generator.fingerprint()
        return is_other or not search["passed"]

    def produce(self, runs: Runs, old: Stored) -> str:
        before = self._old_corpus(old)
        how = {
            "seed": self.seed,
            "strategies": self.generator.fingerprint(),
            "hypothesis": self.generator.version,
            "passed": True,
        }
        drawn = self.generator.draw(self.examples, self.seed)
        serialize.check_names(drawn[0])
        calling.require_signature(self.function, self.generator.fixed | drawn[0])
        shapes = {frozenset(each) for each in drawn}
        past, old_sample = (
            [example for example in examples if frozenset(example.drawn) in shapes]
            for examples in (before.counterexamples, before.sample)
        )
        if before.search.get("strategies") != how["strategies"] and not runs.only_checks:
            old_sample = []
        asker = Asker(runs)
        while True:
            was_shared = asker.is_shared
            corpus = self._search(asker, drawn, Corpus(dict(how), past, old_sample))
            if asker.is_shared == was_shared:
                break
        # Hypothesis also draws on the constants in the project's source, so any edit there would
        # otherwise replace the sample. And a check needs R's answers for the stored inputs.
        if old_sample and (before.search == how or runs.only_checks):
            if corpus.search["passed"] or runs.only_checks:
                corpus.sample = old_sample
        else:
            self._require_storable(corpus.sample)
        self._require_storable(corpus.counterexamples)
        return corpus.text()

    def replay(self, text: str, name: str, path: str) -> list[str]:
        """Fail unless the port agrees with each stored answer. Returns what went unchecked."""
        corpus = Corpus.parse(text)
        examples = sorted(corpus.counterexamples, key=lambda each: len(each.key)) + corpus.sample
        calling.require_signature(self.function, self.generator.fixed | examples[0].drawn)
        check_selectors([a.value for e in examples if (a := e.answer).value], self.rules)
        judged = [(e, *self._judge(self._question(e.drawn), e.answer, e)) for e in examples]
        if failures := [each for each in judged if each[2]]:
            example, result, found = min(failures, key=lambda f: (not f[0].in_r, len(f[0].key)))
            inputs = self.generator.fixed | example.drawn
            raise AssertionError(
                f"The port and R disagree in {name!r} ({path}), on {len(failures)} of "
                f"{len(examples)} stored inputs. The smallest is\n"
                f"{shown_inputs(inputs, example.in_r)}\n"
                f"{calling.both_results(example.answer, result)}\n"
                f"{found.report() if isinstance(found, Differences) else found}\n"
                + (
                    "Fix the port. If it need not take this input, narrow the strategy, and "
                    "delete the input's line from the file."
                    if example.in_r
                    else "Fix the port. To shrink the input, and to learn whether R's own answer "
                    "is steady there, run with --r-snapshot=record."
                )
            ) from result.error
        if self._found:
            raise AssertionError(
                f"The port disagreed with R in {name!r}, and agreed when it was called again with"
                f"\n{shown_inputs(self._found.drawn, self._found.in_r)}\n"
                "Make its result depend on its inputs alone."
            )
        return list(self._unchecked)

    def _old_corpus(self, old: Stored) -> Corpus:
        try:
            return Corpus.parse(old.text) if old.text else Corpus({}, [], [])
        except ValueError as error:
            raise RSnapshotError(
                f"The stored corpus cannot be read: {error}. To record over it would lose its "
                "counterexamples, so repair the file or delete it."
            ) from None

    def _search(self, asker: Asker, drawn: list[Drawn], old: Corpus) -> Corpus:
        """Also gives the examples of `old` today's answers."""
        self._found = None
        questions, reasons = [], Counter[str]()
        for each in drawn:
            try:
                questions.append((each, self._question(each)))
            except UnsupportedValueError as error:
                reasons[str(error)] += 1
        kept = [(example, self._question(example.drawn)) for example in old.examples()]
        answers = asker.all([question for _, question in (*kept, *questions)])
        fresh = [
            (Example(d, r), q) for (d, q), r in zip(questions, answers[len(kept) :], strict=True)
        ]
        reasons.update(example.r["error"] for example, _ in fresh if "error" in example.r)
        _require_answers(len(drawn), reasons)
        for (example, question), r in zip(kept, answers, strict=False):
            example.r = r
            if example.slack or example.in_r:
                example.slack = conditioning.slack(asker, question, example.answer, self.rules)
        self._found = next((e for e, q in kept if e.in_r and self._fails(asker, e, q)), None)
        agreed, first = [], None
        for example, question in fresh:
            if not self._judge(question, example.answer, example)[1]:
                agreed.append(example)
            elif not (first or self._found):
                if self._fails(asker, example, question):
                    first = example
                else:
                    agreed.append(example)
        unsteady = sum(bool(example.slack) for example, _ in fresh)
        counterexamples = list(old.counterexamples)
        if not self._found:
            others = (e for e, q in kept if not e.in_r and self._fails(asker, e, q))
            if found := self._smallest(asker, first) if first else next(others, None):
                self._found = self._counterexample(asker, found.drawn)
                counterexamples.append(self._found)
        self.account = (
            f"{len(drawn)} inputs, of which {reasons.total()} were refused and {unsteady} "
            f"ill-conditioned; {'a disagreement' if self._found else 'no disagreement'}"
        )
        return Corpus(old.search | {"passed": not self._found}, counterexamples, varied(agreed))

    def _smallest(self, asker: Asker, first: Example) -> Example:
        def fails(drawn: Drawn) -> bool:
            try:
                question = self._question(drawn)
            except UnsupportedValueError:
                return False
            return self._fails(asker, Example(drawn, asker.known(question)), question)

        return replace(
            first, drawn=self.generator.shrink(fails, self.examples, self.seed) or first.drawn
        )

    def _counterexample(self, asker: Asker, drawn: Drawn) -> Example:
        question = self._question(drawn)
        r = asker.alone(question)
        slack = conditioning.slack(asker, question, stored.answer(r), self.rules)
        return Example(drawn, r, slack, asker.in_r(question))

    def _fails(self, asker: Asker, example: Example, question: Question) -> bool:
        """Whether the port is to blame. Gives the example the slack that this took to decide."""
        if not (found := self._judge(question, example.answer, example)[1]):
            return False
        example.r = asker.alone(question)
        if isinstance(found, Differences) and not found.structure:
            example.slack = conditioning.slack(asker, question, example.answer, self.rules)
            return not example.slack or bool(self._judge(question, example.answer, example)[1])
        return True

    def _question(self, drawn: Drawn) -> Question:
        inputs = self.generator.fixed | drawn
        return Question(inputs, serialize.inputs(inputs))

    def _judge(
        self, question: Question, answer: stored.Answer, example: Example
    ) -> tuple[calling.Call, str | Differences | None]:
        result = calling.call(self.function, *question, quietly=True)
        found = calling.disagreement(answer, result, example.rules(self.rules), self.check_warnings)
        if isinstance(found, Differences) and found.unchecked:
            self._unchecked = self._unchecked or dict.fromkeys(found.unchecked)
        return result, found or None

    def _require_storable(self, examples: list[Example]) -> None:
        for example in examples:
            for name, encoded in json.loads(example.key).items():
                original: Any = example.drawn[name]
                try:
                    back = codec.decode(encoded)
                except (TypeError, ValueError) as error:
                    raise codec.unstorable(original) from error
                is_same = serialize.inputs({name: back}) == serialize.inputs({name: original})
                if type(back) is not type(original) or not is_same:
                    raise codec.unstorable(original)


def _require_answers(count: int, refusals: Counter[str]) -> None:
    if count - refusals.total() < _LEAST_ANSWERED * count:
        [(reason, times)] = refusals.most_common(1)
        raise EmptySearchError(
            f"R refused {refusals.total()} of {count} generated inputs, so the search tested next "
            f"to nothing. {times} times the reason was: {reason}\n"
            "Correct the R code, or narrow the strategies to what it takes."
        )
