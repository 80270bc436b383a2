"""pytest's nodes for a suite: one module for the file, and one fresh class for each entry."""

import importlib.util
from collections.abc import Iterator
from functools import cache
from importlib.machinery import SourceFileLoader
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

import pytest

from .._cases.suite import TEST_FUNCTIONS, Entry, load_suite
from .._errors import SuiteError
from .run import ENTRY, RUN, UNBOUND

_BASE_NAME = "pytest_conda_solvers.base_tests.install"
_BASE_PATH = str(Path(__file__).parent.parent / "base_tests" / "install.py")


class _CompileOnce(SourceFileLoader):
    @cache  # noqa: B019
    def get_code(self, fullname: str) -> CodeType | None:
        return super().get_code(fullname)


def _fresh_base_module() -> ModuleType:
    loader = _CompileOnce(_BASE_NAME, _BASE_PATH)
    spec = importlib.util.spec_from_file_location(_BASE_NAME, _BASE_PATH, loader=loader)
    assert spec is not None
    module = importlib.util.module_from_spec(spec)
    loader.exec_module(module)
    return module


def claim(path: Path, parent: pytest.Collector, named: bool) -> "SolverSuite | None":
    """Return a node for the file, unless it is YAML of some other kind."""
    loaded: list[Entry] | SuiteError | None
    try:
        loaded = load_suite(
            path, parent.config.stash[RUN].settings.registry.name_problem, named=named
        )
    except SuiteError as error:
        # Raised here, it would be reported against the folder and hide the files next to it.
        loaded = error
    return None if loaded is None else SolverSuite.from_parent(parent, path=path, loaded=loaded)


class SolverSuite(pytest.Module):
    def __init__(self, *, loaded: list[Entry] | SuiteError, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self._loaded = loaded
        self.obj = ModuleType(self.path.stem)

    def collect(self) -> Iterator[pytest.Collector]:
        if isinstance(self._loaded, SuiteError):
            raise self.CollectError(str(self._loaded))
        for entry in self._loaded:
            node = SolverCase.from_parent(self, name=entry.class_name)
            node.stash[ENTRY] = entry
            node.extra_keyword_matches.add(entry.spec.id)
            node.obj = _fresh_base_module().TestBasic
            node.obj.__name__ = node.obj.__qualname__ = entry.class_name
            yield node


class SolverCase(pytest.Class):
    def reportinfo(self) -> tuple[Path, int, str]:
        entry = self.stash[ENTRY]
        return entry.path, entry.line - 1, entry.class_name

    def collect(self) -> Iterator[pytest.Item | pytest.Collector]:
        own = self.stash[ENTRY].spec.test_function
        for name in dict.fromkeys([*TEST_FUNCTIONS, own]):
            if name != own:
                yield UnboundMethod.from_parent(self, name=name)
                continue
            method = getattr(self.obj, name)
            for item in self.ihook.pytest_pycollect_makeitem(collector=self, name=name, obj=method):
                # Reports and editors then lead to the entry, not to the base class.
                item.reportinfo = self.reportinfo
                yield item


class UnboundMethod(pytest.Item):
    """A method that is not the entry's test function. It is only there to be deselected.

    A plain item costs a tenth of a ``Function``, which would resolve fixtures for nothing.
    """

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.stash[UNBOUND] = True

    def runtest(self) -> None:
        pytest.fail(f"{self.name} is not this entry's test_function", pytrace=False)
