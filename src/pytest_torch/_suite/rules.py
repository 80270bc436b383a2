"""Refuse a suite that would test less than its author thinks.

What is wrong in any class is refused when the class is defined. What a subclass could still put
right is refused when pytest collects the class.
"""

import difflib
import inspect
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import pytest

from pytest_torch._checks import registry
from pytest_torch._checks.registry import Check
from pytest_torch._errors import (
    ConfigError,
    OptionError,
    SuiteError,
    as_list,
    did_you_mean,
    known_names,
)
from pytest_torch._probing.layout import LAYOUT_OPTIONS
from pytest_torch._running.boundary import ModelError, attempt
from pytest_torch._values.tolerances import DEVICES

__tracebackhide__ = True


@contextmanager
def _naming(suite: type) -> Iterator[None]:
    try:
        yield
    except OptionError as error:
        raise SuiteError(f"{suite.__name__}: {error}") from None


def check_definition(suite: Any, base: Any) -> None:
    with _naming(suite):
        known_names(suite.checks, registry.groups(), "check")
        _check_spelling(suite, base)
        if suite.__name__.startswith("Test") and getattr(suite, "__test__", True):
            _check_requirements(suite, base)
        for test, options in _table(suite, "check_options").items():
            _check_options(suite, test, options)


def check_collected(suite: Any, base: Any) -> None:
    with _naming(suite):
        _check_requirements(suite, base)
        if not any(callable(getattr(suite, n)) for n in dir(suite) if n.startswith("test")):
            groups = ", ".join(registry.groups())
            raise OptionError(f"there is no test to run. List checks from: {groups}.")
        tests = [getattr(suite, f"test_{name}", None) for name in registry.checks()]
        generated = any(test and test.__module__ == base.__module__ for test in tests)
        for name, more in (("make_model", ""), ("make_inputs", ", make_tensor")):
            if generated and getattr(suite, name) is getattr(base, name):
                raise OptionError(f"it needs a method {name}(self{more}).")
        _check_tables(suite)
        _check_configs(suite)
    read = {name for check in _listed(suite) for name in check.reads}
    for name, group in {n: c.group for c in registry.checks().values() for n in c.reads}.items():
        if vars(suite).get(name) and name not in read:
            message = f"{suite.__name__} sets {name}, which has no effect. Add {group!r} to checks."
            warnings.warn(pytest.PytestCollectionWarning(message), stacklevel=1)


def _listed(suite: type) -> list[Check]:
    groups = as_list(getattr(suite, "checks", ()))
    return [check for check in registry.checks().values() if check.group in groups]


def _served_by(suite: type, table: str) -> set[Check]:
    """A base class may hold a table for the checks of all its subclasses."""
    family = [next(each for each in suite.__mro__ if table in vars(each))]
    for member in family:
        family += member.__subclasses__()
    return {check for member in family for check in _listed(member)}


def _table(suite: type, name: str) -> Mapping[str, Any]:
    if isinstance(table := getattr(suite, name), property):
        return {}  # Only an instance can read it.
    if not isinstance(table, Mapping):
        raise OptionError(f"{name} is {table!r}. Give a dict.")
    return table


def _check_tables(suite: type) -> None:
    known_names(_table(suite, "input_layout"), LAYOUT_OPTIONS, "key of input_layout:")
    for test in _table(suite, "check_options"):
        if (check := registry.checks()[test]) not in _served_by(suite, "check_options"):
            raise OptionError(
                f"check_options has {test!r}, but its check is not listed. "
                f"Add {check.group!r} to checks, or remove the options."
            )
    for key in _table(suite, "expected_failures"):
        device, dot, name = str(key).rpartition(".")
        known_names(device if dot else (), DEVICES, "device in expected_failures:")
        checks = _served_by(suite, "expected_failures")
        names = {each.name for check in checks for each in (check, *check.sub_checks)}
        known_names(name, names, "test or sub-check of the listed checks in expected_failures:")


def _check_requirements(suite: Any, base: Any) -> None:
    for check in _listed(suite):
        for name, *others in (names.split(" or ") for names in check.required):
            if all(getattr(suite, n, None) is getattr(base, n, None) for n in [name, *others]):
                unset = getattr(base, name, None)
                wanted = f"a {name.rpartition('_')[2]}. Set {name} in the class"
                if callable(unset):
                    wanted = f"a method {name}({', '.join(inspect.signature(unset).parameters)})"
                raise OptionError(
                    f"the {check.group} check needs {' or '.join([wanted, *others])}."
                )
        if check.more_options:
            check.more_options(suite)  # Refuses a malformed setting.


def _check_spelling(suite: type, base: type) -> None:
    known = [name for name in inspect.get_annotations(base) if not name.startswith("_")]
    own = vars(suite)
    for name in sorted(own.keys() - vars(base).keys()):
        close = difflib.get_close_matches(name, known, 1, 0.9)
        if close and close[0] not in own and not name.startswith("_") and not callable(own[name]):
            raise OptionError(f"{name!r} is not a setting. Did you mean {close[0]!r}?")


def _check_options(suite: Any, test: str, options: Any) -> None:
    if test not in (checks := registry.checks()):
        tests = [name for name, check in checks.items() if check.group == test]
        hint = f"Use {' or '.join(map(repr, tests))}." if tests else did_you_mean(test, checks)
        raise OptionError(f"check_options has the unknown test {test!r}. {hint}")
    if not isinstance(options, Mapping):
        raise OptionError(f"check_options[{test!r}] is {options!r}. Give a dict of options.")
    check = checks[test]
    more = check.more_options(suite) if check.more_options else ()
    known_names(options, [*check.options, *(options if more is None else more)], f"{test} option")
    check.selection(options)


def _check_configs(suite: Any) -> None:
    if suite.config_overrides and not suite.configs:
        raise OptionError("config_overrides has nothing to apply to. Set configs as well.")
    seen: dict[str, Any] = {}
    for source in suite.configs or ():
        if (name := suite.config_id(source)) in seen:
            raise OptionError(
                f"the configs {seen[name]!s:.80} and {source!s:.80} are both called {name!r}. "
                "Remove one, or tell them apart in config_id."
            )
        seen[name] = source
        try:
            attempt(attempt(suite).resolve_config, source)
        except ConfigError as error:
            raise OptionError(str(error)) from None
        except ModelError:
            continue  # The suite's own loader may need a fixture. If not, its tests fail.
