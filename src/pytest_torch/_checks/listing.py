"""The reference page of the checks, written from what they declare."""

import inspect
import re
from collections.abc import Callable, Iterable
from typing import Any

import pytest_torch
from pytest_torch._checks import registry
from pytest_torch._checks.registry import Check
from pytest_torch._checks.runner import check_of

_INTRODUCTION = """\
# pytest-torch: checks

`pytest --torch-list-checks` writes this page. Each heading is a name for a suite's `checks`. Its
tests follow, each with its sub-checks. `check_options` takes options under the test's name: its
own, those of its sub-checks, and `skip` to leave sub-checks out. *tolerance* stands for
[`rtol` and `atol`](reference.md#tolerances), *layout* for the keys of
[`input_layout`](hooks.md#state-the-layout), and *setup* for `device` and `seed`. A function takes
a model, its inputs and the options, unless other parameters are shown.
"""


def markdown() -> str:
    public = [getattr(pytest_torch, name) for name in pytest_torch.__all__]
    functions = {check_of(each): each for each in public if inspect.isfunction(each)}
    lines = [_INTRODUCTION]
    for group in registry.groups():
        lines.append(f"## `{group}`\n")
        for check in [each for each in registry.checks().values() if each.group == group]:
            lines.append(_described(check, functions.get(check)))
    return "\n".join([*lines, f"## Keys of tolerances\n\n{_code(registry.tolerance_keys())}.\n"])


def _described(check: Check, function: Callable[..., Any] | None) -> str:
    shared = {
        "tolerance": check.tolerance,
        "layout": check.reads_layout,
        "setup": check.builds_setups,
    }
    facts = {
        "Needs": _code(check.required),
        "Options": ", ".join(filter(None, [_options(check), *(k for k in shared if shared[k])])),
        "Function": _call(function) if function else "",
    }
    words = [f"{label}: {text}." for label, text in facts.items() if text]
    lines = [" ".join([f"`{check.name}`: {check.purpose}", *words]), ""]
    for part in check.sub_checks:
        first = next(name for name in registry.checks() if name in part.parents) == check.name
        about = [part.purpose, *([f"Options: {_options(part)}."] if _options(part) else [])]
        lines.append(f"- `{part.name}`{': ' + ' '.join(about) if first else ''}")
    return "\n".join([*lines, ""] if check.sub_checks else lines)


def _call(function: Callable[..., Any]) -> str:
    """With its first parameters, where they are not a model and its inputs."""
    check = check_of(function)
    options = check.options if check else {}
    parameters = inspect.signature(function).parameters.values()
    names = [re.split("[:=]", str(each))[0] for each in parameters if each.name not in options]
    usual = names == ["model", "inputs"]
    return f"`{function.__name__}`" if usual else f"`{function.__name__}({', '.join(names)})`"


def _options(check: Check) -> str:
    options = {**check.own_options, **check.defaults}
    return _code(f"{name}={value!r}" for name, value in options.items() if name != "skip")


def _code(names: Iterable[str]) -> str:
    return ", ".join(f"`{name}`" for name in names)
