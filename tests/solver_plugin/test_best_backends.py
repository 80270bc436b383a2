"""For each best-answer rule, a backend with that fault fails a case that expects nothing."""

from dataclasses import replace

import msgspec
import pytest

from pytest_conda_solvers import models
from pytest_conda_solvers._cases.paths import bundled_suite
from pytest_conda_solvers._cases.suite import load_suite
from pytest_conda_solvers._judging.harness import Harness
from pytest_conda_solvers._judging.settings import RunSettings
from pytest_conda_solvers._oracle.best import RULES
from pytest_conda_solvers._solving.outcome import Solved
from pytest_conda_solvers._solving.registry import Registry
from pytest_conda_solvers._specs import spec_of


class Wrapper:
    """py-rattler, with its answer open to a change. A changed request that fails is dropped."""

    def __init__(self):
        self._real = Registry().get("py-rattler")

    def __getattr__(self, name):
        return getattr(self._real, name)

    def solve(self, stage):
        answer = self._real.solve(stage)
        others = map(self._real.solve, self.other_stages(stage, answer))
        return next((other for other in others if isinstance(other, Solved)), answer)

    def other_stages(self, stage, answer):
        return ()


def below(stage, dists):
    return (replace(stage, pins=(*stage.pins, f"{d.name} <{d.version}")) for d in dists)


def is_requested(stage, dist):
    return any(spec_of(text).name == dist.name for text in stage.add)


class SettlesForAnOlderRequest(Wrapper):
    def other_stages(self, stage, answer):
        return below(stage, [d for d in answer.final_state if is_requested(stage, d)])


class TakesAnOlderDependency(Wrapper):
    def other_stages(self, stage, answer):
        return below(stage, [d for d in answer.final_state if not is_requested(stage, d)])


class KeepsWhatItTried(Wrapper):
    """Installs the dependencies of a record that it has rejected."""

    def other_stages(self, stage, answer):
        chosen = {dist.name for dist in answer.final_state}
        tried = (text for package in self.packages for text in models.listed(package.depends))
        left_over = (text for text in tried if spec_of(text).name not in chosen)
        return (replace(stage, add=(*stage.add, text)) for text in left_over)


class IgnoresStrictPriority(Wrapper):
    def other_stages(self, stage, answer):
        given = msgspec.structs.replace(stage.input, channel_priority="disabled")
        return [replace(stage, input=given)]


class LinksAlphabetically(Wrapper):
    def solve(self, stage):
        answer = super().solve(stage)
        return replace(answer, link=tuple(sorted(answer.link)), ordered=True)


FAULTY = {
    "newest": SettlesForAnOlderRequest,
    "swap": TakesAnOlderDependency,
    "needless": KeepsWhatItTried,
    "priority": IgnoresStrictPriority,
    "order": LinksAlphabetically,
}


def verdicts(backend, oracle):
    with Harness(RunSettings(in_process=True)) as harness:
        for entry in load_suite(bundled_suite() / "best-answers.yaml"):
            expects_nothing = entry.spec.output == type(entry.spec.output)()
            if expects_nothing and not entry.known_fault("py-rattler"):
                backend.packages = entry.spec.input.packages
                yield harness.run(
                    msgspec.structs.replace(entry.spec, oracle=oracle), backend
                ).verdict


def test_the_wrapper_alone_passes():
    assert {verdict.passed for verdict in verdicts(Wrapper(), "best")} == {True}


@pytest.mark.parametrize("rule", RULES)
def test_only_best_catches_the_backend_that_breaks(rule):
    found = {each.rule for v in verdicts(FAULTY[rule](), "best") for each in v.shortfalls}

    assert rule in found
    assert {verdict.passed for verdict in verdicts(FAULTY[rule](), "valid")} == {True}
