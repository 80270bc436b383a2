"""Search for an input on which a port and R disagree, and replay what earlier searches stored."""

import json
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from .._session.request import Runs
from .._store import counterexamples as stored_counterexamples
from .._store.files import Stored
from .._values import advice, serialize, stored
from .._values.compare import check_selectors
from .._values.differences import PORT, Differences
from ..errors import EmptySearchError, RSnapshotError, UnsupportedValueError
from . import calling, codec, conditioning
from .asking import Asker, Question
from .corpus import Corpus, Example, varied
from .generating import Drawn, Generator
from .judging import Judge, Outcome, Verdict, coverage
from .pasting import shown_inputs

__tracebackhide__ = True

DEFAULT_EXAMPLES = 500
_LEAST_ANSWERED = 0.1


@dataclass
class Search:
    """Implements `Producer`. `inherited` gives the counterexamples that lie in other files."""

    judge: Judge
    generator: Generator
    examples: int
    seed: int
    inherited: Callable[[Stored], list[dict[str, Any]]]
    account: str = ""
    """What the search tried, once it has run."""
    interruption: BaseException | None = None
    """What cut the shrinking short. It is to be raised once the finding is stored."""
    _found: Example | None = None
    _knows_in_vain: bool = False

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
        self._require_signatures(drawn[0])
        shapes = {frozenset(each): each for each in drawn}
        past, set_aside = _fitted(before.counterexamples, shapes)
        old_sample = [example for example in before.sample if frozenset(example.drawn) in shapes]
        if before.search.get("strategies") != how["strategies"] and not runs.only_checks:
            old_sample = []
        asker = Asker(runs)
        while True:
            was_shared = asker.is_shared
            corpus = self._search(asker, drawn, Corpus(dict(before.search), past, old_sample))
            if asker.is_shared == was_shared or self.interruption:
                break
        corpus.search, corpus.set_aside = how | corpus.search, set_aside
        # Hypothesis also draws on the constants in the project's source, so any edit there would
        # otherwise replace the sample. And a check needs R's answers for the stored inputs.
        is_telling = any(self.judge.outcome(each) is Outcome.VALUE for each in old_sample)
        if is_telling and ((before.search == how and not self._found) or runs.only_checks):
            corpus.sample = old_sample
        self._require_storable(corpus.examples())
        return corpus.text()

    def replay(self, text: str, name: str, path: str) -> Differences:
        """Fail unless the port agrees with each stored answer. Returns what went unproved."""
        judge, corpus = self.judge, Corpus.parse(text)
        examples = sorted(corpus.counterexamples, key=lambda each: len(each.key)) + corpus.sample
        self._require_signatures(examples[0].drawn)
        check_selectors([a.value for e in examples if (a := e.answer).value], judge.rules)
        judged = [(e, judge.verdict(e, judge.question(e.drawn))) for e in examples]
        if failures := [each for each in judged if each[1].problem]:
            example, verdict = min(failures, key=lambda f: (not f[0].in_r, len(f[0].key)))
            raise AssertionError(
                f"The port and R disagree in {name!r} ({path}), on {len(failures)} of "
                f"{len(examples)} stored inputs. The smallest is\n{self._told(example, verdict)}"
            ) from verdict.call.error
        if self._found:
            raise AssertionError(
                f"The port disagreed with R in {name!r}, and agreed when it was called again with"
                f"\n{shown_inputs(self._found.drawn, self._found.in_r)}\n"
                "Make its result depend on its inputs alone."
            )
        outcomes = [(example, judge.outcome(example)) for example in examples]
        if not any(outcome is Outcome.VALUE for _, outcome in outcomes):
            raise EmptySearchError(
                f"The search {name!r} tested nothing. Its stored inputs are {coverage(outcomes)}. "
                "Correct the R code, the strategies or known=, and record it again."
            )
        found = [v.problem for _, v in judged if isinstance(v.problem, Differences)]
        return self._unproved(found, corpus, path)

    def _require_signatures(self, drawn: Drawn) -> None:
        calling.require_signature(self.judge.function, self.judge.fixed | drawn)
        if self.judge.known is not None:
            calling.require_signature(self.judge.known, self.judge.fixed | drawn, "known=")

    def _told(self, example: Example, verdict: Verdict) -> str:
        call, problem = verdict
        if isinstance(problem, Differences) and example.answer.value:
            problem = advice.report(example.answer.value, call.value, problem)
        step = (
            "Fix the port. To go on to the next difference, describe this one in known=."
            if example.in_r
            else "Fix the port. To shrink the input, and to learn whether R's own answer is "
            "steady there, run with --r-snapshot=record."
        )
        inputs = shown_inputs(self.judge.fixed | example.drawn, example.in_r)
        return "\n".join([inputs, calling.both_results(example.answer, call), str(problem), step])

    def _unproved(self, comparisons: list[Differences], corpus: Corpus, path: str) -> Differences:
        whole = Differences(self.judge.rules, PORT)
        whole.compared = sum(each.compared for each in comparisons)
        whole.nulls = [p for p in comparisons[0].nulls if all(p in c.nulls for c in comparisons)]
        whole.uncompared = comparisons[0].uncompared
        whole.unchecked = next((each.unchecked for each in comparisons if each.unchecked), [])
        if corpus.set_aside:
            whole.unchecked.append(
                f"{path} has counterexamples for the inputs {sorted(corpus.set_aside[0].drawn)}, "
                'which the test no longer has. Under "set_aside" there, rename those inputs or '
                "delete the lines, and run with --r-snapshot=auto."
            )
        if self._knows_in_vain:
            whole.unchecked.append(
                f"The port agrees with R on every input that known= left out of {path}. "
                "If the difference is mended, remove known=."
            )
        return whole

    def _old_corpus(self, old: Stored) -> Corpus:
        try:
            found = stored_counterexamples.in_text(old.text or "{}") + self.inherited(old)
            examples = {each.key: each for each in map(Example.from_fields, found)}
        except (ValueError, LookupError, TypeError, AttributeError) as error:
            raise RSnapshotError(
                f"The stored corpus cannot be read: {error}. To record over it would lose its "
                "counterexamples, so repair the file or delete it."
            ) from None
        try:
            corpus = Corpus.parse(old.text or "")
        except ValueError:  # There is none yet, or it is a merge, whose sample is drawn anew.
            corpus = Corpus({}, [], [])
        return replace(corpus, counterexamples=list(examples.values()))

    def _search(self, asker: Asker, drawn: list[Drawn], old: Corpus) -> Corpus:
        """Also gives the examples of `old` today's answers."""
        judge = self.judge
        questions, reasons = [], Counter[str]()
        for each in drawn:
            try:
                questions.append((each, judge.question(each)))
            except UnsupportedValueError as error:
                reasons[str(error)] += 1
        kept = [(example, judge.question(example.drawn)) for example in old.examples()]
        answers = asker.all([question for _, question in (*kept, *questions)])
        fresh = [
            (Example(d, r), q) for (d, q), r in zip(questions, answers[len(kept) :], strict=True)
        ]
        outcomes = [(example, judge.outcome(example)) for example, _ in fresh]
        reasons.update(e.r["error"] for e, outcome in outcomes if outcome is Outcome.REFUSED)
        _require_answers(len(drawn), reasons)
        for (example, question), r in zip(kept, answers, strict=False):
            example.r = r
            example.in_r = example.in_r and asker.in_r(question)
            if example.slack or example.in_r:
                example.slack = conditioning.slack(asker, question, example.answer, judge.rules)
        self._found = next((e for e, q in kept if e.in_r and self._fails(asker, e, q)), None)
        is_settled = self._found is not None and not old.search.get("interrupted")
        agreed: list[tuple[Example, str]] = []
        failures: list[Drawn] = []
        try:
            for (example, question), pair in zip(fresh, outcomes, strict=True):
                if not judge.verdict(example, question).problem:
                    agreed.append(pair)
                elif not (failures or is_settled):
                    if self._fails(asker, example, question):
                        failures.append(example.drawn)
                    else:
                        agreed.append(pair)
            if failures:
                self._shrink(asker, failures)
        except BaseException as interruption:
            if not failures:
                raise
            self.interruption = interruption
            failures = [min(failures, key=lambda each: len(repr(each)))]
        if not (failures or self._found):
            others = (e.drawn for e, q in kept if not e.in_r and self._fails(asker, e, q))
            failures = [first] if (first := next(others, None)) is not None else []
        counterexamples = {example.key: example for example in old.counterexamples}
        if failures:
            self._found = self._counterexample(asker, failures[-1])
            counterexamples[self._found.key] = self._found
        elif judge.known and not self._found:
            known = ((e, q) for e, q in (*kept, *fresh) if judge.outcome(e) is Outcome.KNOWN)
            self._knows_in_vain = not any(judge.hold_against_r(*each).problem for each in known)
        self._give_account(len(drawn), outcomes)
        ending = {"passed": not self._found} | ({"interrupted": True} if self.interruption else {})
        return Corpus(ending, list(counterexamples.values()), varied(agreed))

    def _give_account(self, count: int, outcomes: list[tuple[Example, Outcome]]) -> None:
        parts = {
            "that could not be passed to R": count - len(outcomes),
            "ill-conditioned": sum(bool(example.slack) for example, _ in outcomes),
        }
        told = [f"{count} inputs: {coverage(outcomes)}"]
        told += [f"{number} {what}" for what, number in parts.items() if number]
        self.account = "; ".join([*told, "a disagreement" if self._found else "no disagreement"])
        if self._found and self.interruption:
            self.account += (
                f", not fully shrunk:\n{shown_inputs(self._found.drawn, self._found.in_r)}"
            )

    def _shrink(self, asker: Asker, failures: list[Drawn]) -> None:
        """Add each further failure as it is confirmed, so that an interruption loses none.

        To confirm one takes R dozens of runs. So all are confirmed only if the smallest input
        that differs at all turns out to be ill-conditioned.
        """
        differing: list[Drawn] = []

        def asked(drawn: Drawn) -> tuple[Example, Question] | None:
            try:
                question = self.judge.question(drawn)
            except UnsupportedValueError:
                return None
            return Example(drawn, asker.known(question)), question

        def differs(drawn: Drawn) -> bool:
            if found := bool((pair := asked(drawn)) and self.judge.verdict(*pair).problem):
                differing.append(drawn)
            return found

        def fails(drawn: Drawn) -> bool:
            if found := bool((pair := asked(drawn)) and self._fails(asker, *pair)):
                failures.append(drawn)
            return found

        self.generator.shrink(differs, self.examples, self.seed)
        if differing and not fails(differing[-1]):
            self.generator.shrink(fails, self.examples, self.seed)

    def _counterexample(self, asker: Asker, drawn: Drawn) -> Example:
        question = self.judge.question(drawn)
        r = asker.alone(question)
        slack = conditioning.slack(asker, question, stored.answer(r), self.judge.rules)
        return Example(drawn, r, slack, asker.in_r(question))

    def _fails(self, asker: Asker, example: Example, question: Question) -> bool:
        """Whether the port is to blame. Gives the example the slack that this took to decide."""
        if not (found := self.judge.verdict(example, question).problem):
            return False
        example.r = asker.alone(question)
        if isinstance(found, Differences) and not found.structure:
            example.slack = conditioning.slack(asker, question, example.answer, self.judge.rules)
            return not example.slack or bool(self.judge.verdict(example, question).problem)
        return True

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


def _fitted(
    examples: list[Example], shapes: dict[frozenset[str], Drawn]
) -> tuple[list[Example], list[Example]]:
    """The counterexamples that fit today's inputs, after following one renamed, and the others."""
    fitting, others = {}, []
    for example in examples:
        drawn = example.drawn
        if len(shapes) == 1:
            [today] = shapes.values()
            gone, new = [*drawn.keys() - today.keys()], [*today.keys() - drawn.keys()]
            if len(gone) == len(new) == 1 and type(drawn[gone[0]]) is type(today[new[0]]):
                drawn = {new[0] if name in gone else name: part for name, part in drawn.items()}
        if frozenset(drawn) in shapes:
            example = Example(drawn, example.r, example.slack, example.in_r)
            fitting[example.key] = example
        else:
            others.append(example)
    return list(fitting.values()), others


def _require_answers(count: int, refusals: Counter[str]) -> None:
    if count - refusals.total() < _LEAST_ANSWERED * count:
        [(reason, times)] = refusals.most_common(1)
        raise EmptySearchError(
            f"R refused {refusals.total()} of {count} generated inputs, so the search tested next "
            f"to nothing. {times} times the reason was: {reason}\n"
            "Correct the R code, or narrow the strategies to what it takes."
        )
