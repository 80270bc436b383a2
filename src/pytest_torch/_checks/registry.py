"""What a check says about itself, and the one list of all checks, from which the rest derives."""

import inspect
import pkgutil
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache, cached_property
from importlib import import_module
from operator import attrgetter
from types import ModuleType
from typing import Any

from torch import nn

from pytest_torch._context import current
from pytest_torch._errors import OptionError, Result, known_names
from pytest_torch._probing.layout import LAYOUT_OPTIONS


@dataclass(frozen=True)
class Case:
    """One test of a suite, just before its check runs."""

    suite: Any
    model: nn.Module
    inputs: Any
    options: Mapping[str, Any]
    device: str = "cpu"
    more_inputs: Callable[[], list[Any]] = list
    """Draws further inputs, as the suite made the first."""


@dataclass(frozen=True, eq=False)
class Check:
    """A check, or with `parents` a sub-check. `docs/torch/own-checks.md` explains the fields."""

    name: str
    body: Callable[..., Result]
    parents: Sequence[str] = ()
    group: str = ""
    order: int = 1000
    needs: Sequence[Callable[[Any], object]] = ()
    choices: Mapping[str, Collection[str]] = field(default_factory=dict)
    declared_by: Sequence[str] = ()
    tolerance: str | None = None
    reads_layout: bool = False
    builds_setups: bool = False
    """Its body gets a `Plan` in place of a subject, and its function `make_setup` and `data`."""
    umbrella: bool = False
    wire: Callable[[Case], Mapping[str, Any]] | None = None
    requires: Sequence[str] = ()
    reads: Sequence[str] = ()
    defaults: Mapping[str, Any] = field(default_factory=dict)
    more_options: Callable[[Any], Collection[str] | None] | None = None

    @property
    def purpose(self) -> str:
        return (inspect.getdoc(self.body) or "").partition("\n")[0]

    @cached_property
    def signature(self) -> inspect.Signature:
        """The body's, without the subject."""
        whole = inspect.signature(self.body)
        return whole.replace(parameters=list(whole.parameters.values())[1:])

    @property
    def supplied(self) -> list[str]:
        """The parameters that a suite fills."""
        parameters = self.signature.parameters.values()
        return [each.name for each in parameters if each.kind is each.POSITIONAL_OR_KEYWORD]

    @property
    def required(self) -> list[str]:
        """The methods and attributes that a suite must define for it."""
        return [*(["loss"] if "loss_fn" in self.supplied else []), *self.requires]

    @property
    def sub_checks(self) -> list["Check"]:
        return _in_order(each for each in _DECLARED.values() if self.name in each.parents)

    @cached_property
    def own_options(self) -> dict[str, Any]:
        parameters = self.signature.parameters.values()
        return {each.name: each.default for each in parameters if each.kind is each.KEYWORD_ONLY}

    @property
    def options(self) -> dict[str, Any]:
        """Its keywords, its sub-checks' and those that the runner resolves, with their defaults."""
        found = dict.fromkeys(("rtol", "atol") if self.tolerance else ())
        found |= dict.fromkeys(LAYOUT_OPTIONS if self.reads_layout else ())
        found |= {"device": "cpu", "seed": 0} if self.builds_setups else {}
        for sub_check in self.sub_checks:
            found |= {"skip": ()} | sub_check.own_options
        return self.own_options | found | self.own_options

    def selection(self, options: Mapping[str, Any]) -> tuple[list["Check"], list[str]]:
        """The sub-checks that the options ask for and the names to skip. Refuses unknown names."""
        parts = {each.name: each for each in self.sub_checks}
        for each in (self, *parts.values()):
            for option, names in each.choices.items():
                if options.get(option) is not None:
                    known_names(options[option], names, f"{self.name} {option}")
        what = f"sub-check of {self.name}"
        skipped = known_names(options.get("skip") or (), parts, what)
        listed = options.get("checks")
        chosen = known_names(parts if listed is None else listed, parts, what)
        if self.umbrella and not set(chosen) - set(skipped):
            raise OptionError("checks and skip leave no sub-check to run. Select at least one.")
        return [each for name, each in parts.items() if name in chosen], skipped


_DECLARED: dict[tuple[str, tuple[str, ...]], Check] = {}


def register(new: Check) -> None:
    if not new.name.isidentifier() or not new.purpose:
        raise OptionError(
            f"the check {new.name!r} needs a name that is an identifier, and a docstring "
            "whose first line says what it guards."
        )
    if not is_built_in(new):
        known_names(new.parents, checks(), f"check for the sub-check {new.name}:")
    for old in _DECLARED.values():
        siblings = set(old.parents) & set(new.parents) or not (old.parents or new.parents)
        if old.name == new.name and siblings and _home(old) != _home(new):
            raise OptionError(f"{_home(old)} is already called {new.name!r}. Choose another name.")
    _DECLARED[new.name, tuple(new.parents)] = new


def _home(check: Check) -> str:
    return f"{check.body.__module__}.{check.body.__qualname__}"


def is_built_in(check: Check) -> bool:
    return check.body.__module__.startswith(f"{__package__}.")


@cache
def built_in_modules() -> list[ModuleType]:
    package = import_module(str(__package__))
    found = pkgutil.walk_packages(package.__path__, f"{__package__}.")
    return [import_module(each.name) for each in found]


def declared() -> list[Check]:
    """Every check and sub-check, in the order in which they run."""
    built_in_modules()
    return _in_order(_DECLARED.values())


def _in_order(found: Iterable[Check]) -> list[Check]:
    return sorted(found, key=attrgetter("order", "name"))


def checks() -> dict[str, Check]:
    return {each.name: each for each in declared() if not each.parents}


def named_check(name: str) -> Check:
    return _DECLARED[name, ()]


def groups() -> list[str]:
    """The names that a suite's `checks` may hold."""
    return list(dict.fromkeys(each.group for each in checks().values()))


def self_sufficient_groups() -> list[str]:
    """Those that need nothing but a model and its inputs."""
    needy = [c for c in checks().values() if c.required or set(c.supplied) - {"make_model"}]
    return [group for group in groups() if all(each.group != group for each in needy)]


def tolerance_keys() -> list[str]:
    return list(dict.fromkeys(each.tolerance for each in declared() if each.tolerance))


def suite_training(case: Case) -> dict[str, Any]:
    """What a suite gives a check that builds setups. Its step holds the loss."""
    return {"loss_fn": None, "device": case.device, "seed": current().seed or 0}
