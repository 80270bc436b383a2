"""The reference page of the checks, written from what they declare."""

import inspect
from collections.abc import Iterable, Iterator

import pytest_torch
from pytest_torch._checks import registry
from pytest_torch._checks.registry import Check

_INTRODUCTION = """\
# pytest-torch: checks

`pytest --torch-list-checks` writes this page. A suite names a check in `checks`, and gives options
under the test's name in `check_options`. The [reference](reference.md) explains how they judge.
"""


def markdown() -> str:
    checks = registry.checks().values()
    parts = [each for each in registry.declared() if each.parents]
    return "\n".join(
        [
            _INTRODUCTION,
            *_table("Check", "Test", "What it guards", "The suite defines", "Options"),
            *(
                _row(f"`{c.group}`", f"`{c.name}`", c.purpose, _code(c.required), _options(c))
                for c in checks
            ),
            "\n## Sub-checks\n",
            "List a name in its test's `skip` option to leave it out.\n",
            *_table("Test", "Sub-check", "What it guards", "Must run if you give"),
            *(
                _row(_code(c.parents), f"`{c.name}`", c.purpose, _code(c.declared_by))
                for c in _by_test(parts)
            ),
            "\n## Functions\n",
            "Call these in a test of your own.\n",
            *_table("Function", "What it does"),
            *_functions(),
            "\n## Keys of tolerances\n",
            f"{_code(registry.tolerance_keys())}.\n",
        ]
    )


def _functions() -> Iterator[str]:
    for name in pytest_torch.__all__:
        if inspect.isfunction(function := getattr(pytest_torch, name)):
            whole = inspect.signature(function).parameters.values()
            bare = [each.replace(annotation=each.empty, default=each.empty) for each in whole]
            purpose = (inspect.getdoc(function) or "").partition("\n")[0]
            yield _row(f"`{name}{inspect.Signature(bare)}`", purpose)


def _by_test(parts: list[Check]) -> list[Check]:
    tests = list(registry.checks())
    return sorted(parts, key=lambda part: tests.index(part.parents[0]))


def _options(check: Check) -> str:
    return _code(f"{name}={value!r}" for name, value in {**check.options, **check.defaults}.items())


def _code(names: Iterable[str]) -> str:
    return ", ".join(f"`{name}`" for name in names)


def _row(*cells: str) -> str:
    return f"| {' | '.join(cells)} |"


def _table(*heads: str) -> list[str]:
    return [_row(*heads), _row(*["---"] * len(heads))]
