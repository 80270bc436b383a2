"""Refuse a suite that would test less than its author thinks.

What is wrong in any class is refused when the class is defined. What a subclass could still put
right is refused when pytest collects the class.
"""

import difflib
import inspect
import warnings
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import pytest
import torch

from pytest_torch._checks.contract.contract import selected
from pytest_torch._checks.outputs.output_spec import symbols
from pytest_torch._checks.table import CHECKS, TESTS
from pytest_torch._errors import (
    ConfigError,
    OptionError,
    SuiteError,
    as_list,
    did_you_mean,
    known_names,
)

__tracebackhide__ = True

_SET_BY_THE_SUITE = {"model", "update"}
_SERVES = {"dynamic_batch": "export", "output_spec": "output_spec", "frozen": "frozen"}


@contextmanager
def _naming(suite: type) -> Iterator[None]:
    try:
        yield
    except OptionError as error:
        raise SuiteError(f"{suite.__name__}: {error}") from None


def check_definition(suite: Any, base: Any) -> None:
    with _naming(suite):
        checks = known_names(suite.checks, CHECKS, "check")
        _check_spelling(suite, base)
        for check in ("training", "frozen"):
            if check in checks and suite.loss is base.loss:
                raise OptionError(f"the {check} check needs a method loss(self, output, inputs).")
        if "output_spec" in checks and suite.output_spec is None:
            raise OptionError(
                "the output_spec check needs a spec. Set output_spec = TensorSpec(...)."
            )
        if "output_spec" in checks and not isinstance(suite.output_spec, property):
            symbols(suite.output_spec)
        if isinstance(suite.check_options, property):
            return
        for test, options in suite.check_options.items():
            _check_options(suite, test, options)
        own = vars(suite)
        if "check_options" in own and ("checks" in own or suite.__name__.startswith("Test")):
            _require_listed(suite.check_options, checks)


def check_collected(suite: Any, base: Any) -> None:
    with _naming(suite):
        checks = as_list(suite.checks)
        if not any(callable(getattr(suite, n)) for n in dir(suite) if n.startswith("test")):
            raise OptionError(f"there is no test to run. List checks from: {', '.join(CHECKS)}.")
        generated = any(getattr(suite, f"test_{t}") is getattr(base, f"test_{t}") for t in TESTS)
        for name, more in (("make_model", ""), ("make_inputs", ", make_tensor")):
            if generated and getattr(suite, name) is getattr(base, name):
                raise OptionError(f"it needs a method {name}(self{more}).")
        if isinstance(suite.check_options, Mapping):
            # A base class may hold options for the checks of all its subclasses.
            holder = next(each for each in suite.__mro__ if "check_options" in vars(each))
            _require_listed(suite.check_options, list(_listed_below(holder)))
        if suite.config_overrides and not suite.configs:
            raise OptionError("config_overrides has nothing to apply to. Set configs as well.")
        _check_configs(suite)
    for name, check in _SERVES.items():
        if vars(suite).get(name) and check not in checks:
            message = f"{suite.__name__} sets {name}, which has no effect. Add {check!r} to checks."
            warnings.warn(pytest.PytestCollectionWarning(message), stacklevel=1)


def _listed_below(suite: type) -> Iterator[str]:
    yield from as_list(getattr(suite, "checks", ()))
    for subclass in suite.__subclasses__():
        yield from _listed_below(subclass)


def _require_listed(options: Mapping[str, Any], checks: list[str]) -> None:
    for test in options:
        if (check := TESTS[test].check) not in checks:
            raise OptionError(
                f"check_options has {test!r}, but its check is not listed. "
                f"Add {check!r} to checks, or remove the options."
            )


def _check_spelling(suite: type, base: type) -> None:
    known = [name for name in inspect.get_annotations(base) if not name.startswith("_")]
    own = vars(suite)
    for name in sorted(own.keys() - vars(base).keys()):
        close = difflib.get_close_matches(name, known, 1, 0.9)
        if close and close[0] not in own and not name.startswith("_") and not callable(own[name]):
            raise OptionError(f"{name!r} is not a setting. Did you mean {close[0]!r}?")


def _keywords(function: Callable[..., Any]) -> set[str]:
    parameters = inspect.signature(function).parameters.values()
    return {each.name for each in parameters if each.kind is each.KEYWORD_ONLY}


def _check_options(suite: Any, test: str, options: Any) -> None:
    if test not in TESTS:
        tests = [name for name, wiring in TESTS.items() if wiring.check == test]
        hint = f"Use {' or '.join(map(repr, tests))}." if tests else did_you_mean(test, TESTS)
        raise OptionError(f"check_options has the unknown test {test!r}. {hint}")
    if not isinstance(options, Mapping):
        raise OptionError(f"check_options[{test!r}] is {options!r}. Give a dict of options.")
    known = _keywords(TESTS[test].function) - _SET_BY_THE_SUITE
    if test == "compile_parity":
        known |= _keywords(torch.compile)
    elif test == "output_spec":
        stated = suite.output_spec is not None and not isinstance(suite.output_spec, property)
        known |= symbols(suite.output_spec) if stated else set(options)
    known_names(options, known, f"{test} option")
    for option, names in TESTS[test].choices.items():
        if options.get(option) is not None:
            known_names(options[option], names, f"{test} {option}")
    if test == "inference_contract":
        selected(options.get("checks"), options.get("skip", ()))


def _check_configs(suite: Any) -> None:
    seen: dict[str, Any] = {}
    for source in suite.configs or ():
        if (name := suite.config_id(source)) in seen:
            raise OptionError(
                f"the configs {seen[name]!s:.80} and {source!s:.80} are both called {name!r}. "
                "Remove one, or tell them apart in config_id."
            )
        seen[name] = source
        try:
            suite().resolve_config(source)
        except ConfigError as error:
            raise OptionError(str(error)) from None
        except Exception:
            continue  # The suite's own loader may need a fixture. If not, its tests fail.
