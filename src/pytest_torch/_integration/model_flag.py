"""Write the suite that `--torch-model` describes, and collect it as if it were a test file."""

import keyword
import pkgutil
import re
import sys
from collections.abc import Generator, Sequence
from functools import cached_property
from types import ModuleType

import pytest

from pytest_torch._checks.registry import self_sufficient_groups
from pytest_torch._errors import OptionError, known_names
from pytest_torch._integration import libraries

_NAME = "torch-model"
_FLOATS = ("float", "float32", "float64", "float16", "bfloat16", "double", "half", "complex64")
_INTEGERS = ("long", "int", "int64", "int32", "int16", "int8", "uint8")
_INPUT = re.compile(
    r"(?:(?P<name>\w+)=)?(?:(?P<dtype>[a-z]\w*):)?(?P<shape>[1-9]\d*(?:x[1-9]\d*)*)"
    r"(?::(?P<high>[1-9]\d*))?",
    re.ASCII,
)
_EXAMPLE = "4x3x32x32, or input_ids=long:4x16:1000,attention_mask=mask:4x16"


class _Generated(pytest.Module):
    source: str

    @cached_property
    def obj(self) -> ModuleType:
        for factory in self.config.getoption("torch_model"):
            try:
                if libraries.is_library_name(factory):
                    libraries.factories(factory)
                else:
                    pkgutil.resolve_name(":".join(split_factory(factory)))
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


def suite_source(factories: Sequence[str], inputs: str | None, checks: str | None) -> str:
    """A test file with one class for each `package.module:factory` or library model."""
    if not inputs and not all(map(libraries.is_library_name, factories)):
        raise OptionError(f"--torch-model needs --torch-model-inputs, such as {_EXAMPLE}.")
    names = [name.strip() for name in (checks or "contract,compile,export").split(",")]
    chosen = tuple(known_names(names, self_sufficient_groups(), "--torch-model-checks entry"))
    imports = dict.fromkeys(["import torch", "from pytest_torch import ModelSuite"])
    classes: dict[str, str] = {}
    for factory in dict.fromkeys(factories):
        if libraries.is_library_name(factory):
            name, model = factory.partition(":")[2], f"library_model({factory!r})"
            imports["from pytest_torch import library_inputs, library_model"] = None
        else:
            module, name = split_factory(factory)
            model = f"{module}.{name}()"
            imports[f"import {module}"] = None
        made = inputs_source(inputs) if inputs else f"library_inputs({factory!r}, make_tensor)"
        words = re.split(r"[\W_]", name)
        title = "Test" + "".join(word[:1].upper() + word[1:] for word in words)
        title += str(len(classes) + 1) if title in classes else ""
        classes[title] = (
            f"class {title}(ModelSuite):\n"
            f"    checks = {chosen!r}\n\n"
            f"    def make_model(self):\n        return {model}\n\n"
            f"    def make_inputs(self, make_tensor):\n        return {made}\n"
        ).replace("'", '"')
    return "\n".join(imports) + "\n\n\n" + "\n\n".join(classes.values())


def split_factory(factory: str) -> tuple[str, str]:
    module, _, name = factory.rpartition(":")
    if module.endswith(".py"):
        module = re.sub(r"[/\\]", ".", module.removeprefix("./").removesuffix(".py"))
    parts = f"{module}.{name}".split(".")
    if not all(part.isidentifier() and not keyword.iskeyword(part) for part in parts):
        raise OptionError(
            f"--torch-model={factory} is not of the form package.module:factory. "
            "The module must be importable from the current folder."
        )
    return module, name


def inputs_source(text: str) -> str:
    entries = [_entry(each.strip()) for each in text.split(",")]
    names = [name for name, _ in entries if name]
    if not names and len(entries) == 1:
        return entries[0][1]
    if names and len(set(names)) != len(entries):
        raise OptionError(f"in --torch-model-inputs={text}, give each input its own name, or none.")
    lines = "".join(f"            {f'{n!r}: ' if n else ''}{code},\n" for n, code in entries)
    return f"{{\n{lines}        }}" if names else f"(\n{lines}        )"


def _entry(text: str) -> tuple[str | None, str]:
    if not (match := _INPUT.fullmatch(text)):
        raise OptionError(
            f"{text!r} in --torch-model-inputs is not [NAME=][DTYPE:]SHAPE[:HIGH]. "
            f"Write {_EXAMPLE}."
        )
    shape, dtype, high = match["shape"].replace("x", ", "), match["dtype"], match["high"]
    known_names(dtype or (), (*_FLOATS, *_INTEGERS, "bool", "mask"), "dtype")
    if high and dtype not in _INTEGERS:
        raise OptionError(f"{text!r} has an upper bound but is no integer. Write long:SHAPE:HIGH.")
    if dtype == "mask":
        return match["name"], f"make_tensor({shape}, dtype=torch.long, low=1, high=2)"
    options = (f", dtype=torch.{dtype}" if dtype else "") + (f", high={high}" if high else "")
    return match["name"], f"make_tensor({shape}{options})"
