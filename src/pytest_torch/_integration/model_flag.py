"""Collect the suite that `--torch-model` describes, as if it were a test file."""

import importlib
import sys
from collections.abc import Generator
from functools import cached_property, reduce
from types import ModuleType

import pytest

from pytest_torch._errors import OptionError, require_torch
from pytest_torch._integration.command_line import split_factory, suite_source
from pytest_torch._integration.sources import find_source, is_library_name

_NAME = "torch-model"


def _require(factory: str) -> None:
    if is_library_name(factory):
        find_source(factory)
    else:
        module, name = split_factory(factory)
        reduce(getattr, name.split("."), importlib.import_module(module))


class _Generated(pytest.Module):
    source: str

    @cached_property
    def obj(self) -> ModuleType:
        require_torch()
        for factory in self.config.getoption("torch_model"):
            try:
                _require(factory)
            except (ImportError, AttributeError, OptionError) as error:
                reason = str(error).removesuffix(".")
                raise self.CollectError(f"--torch-model={factory}: {reason}.") from None
        generated = ModuleType("torch_model")
        exec(compile(self.source, f"<{_NAME}>", "exec"), vars(generated))
        return generated


class ModelFlag:
    def __init__(self, config: pytest.Config) -> None:
        option = config.option
        self._source = suite_source(
            option.torch_model, option.torch_model_inputs, option.torch_model_checks
        )
        if config.args_source is not config.ArgsSource.ARGS:
            config.args = []
        folder = str(config.invocation_params.dir)
        sys.path.insert(0, folder)
        config.add_cleanup(lambda: sys.path.remove(folder))

    @pytest.hookimpl(wrapper=True)
    def pytest_make_collect_report(
        self, collector: pytest.Collector
    ) -> Generator[None, pytest.CollectReport, pytest.CollectReport]:
        report = yield
        if isinstance(collector, pytest.Session):
            path = collector.config.invocation_params.dir / _NAME
            module = _Generated.from_parent(collector, path=path, nodeid=_NAME)
            module.source = self._source
            report.result.append(module)
        return report

    def pytest_terminal_summary(self, terminalreporter: "pytest.TerminalReporter") -> None:
        if terminalreporter.config.getoption("torch_model_print"):
            terminalreporter.section("the suite, to paste into a test file")
            terminalreporter.line(self._source)
