"""ModelSuite: the class that users subclass, and the tests that it hands down."""

import hashlib
import inspect
import re
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any, ClassVar

import pytest
import torch
from torch import Tensor, nn

from pytest_torch._checks import registry
from pytest_torch._checks.registry import Case, Check
from pytest_torch._checks.report import ContractReport, conclude
from pytest_torch._checks.runner import report_of, run_check, size_of
from pytest_torch._checks.weights.golden import GoldenFile
from pytest_torch._context import current, note, threads_for
from pytest_torch._errors import CheckFailure, NotChecked, SuiteError, as_list
from pytest_torch._running.boundary import relay
from pytest_torch._running.calling import called, original_of, reset_state
from pytest_torch._running.locate import short_path
from pytest_torch._running.loop.saving import load_training_state, save_training_state
from pytest_torch._running.loop.setup import StepFn, TrainingSetup, standard_step
from pytest_torch._suite import configs as _configs
from pytest_torch._suite.rules import check_definition
from pytest_torch._values.inputs import Inputs

__tracebackhide__ = True

MakeTensor = Callable[..., Tensor]

_MORE_INPUTS = 2
"""Enough to show a training step that is repeated or left out, or a guard that fails each time."""


@cache
def generated(check: Check) -> Callable[..., None]:
    """A check's test method."""

    def test(
        self: "ModelSuite",
        torch_seed: int,
        torch_device: str,
        make_tensor: MakeTensor,
        model_config: Any,
        request: pytest.FixtureRequest | None = None,
    ) -> None:
        try:
            report = _run(self, check, torch_device, make_tensor, request)
        except NotChecked as reason:
            report = report_of(check, {check: reason}, self.options(check.name), "")
        device = torch.device(torch_device).type
        conclude(_without_expected_failures(report, self.expected_failures, device))

    if "golden_file" in check.supplied:
        test.__defaults__ = None  # pytest fills only a parameter that has no default.
    test.__name__ = test.__qualname__ = f"test_{check.name}"
    test.__doc__ = check.purpose
    return test


def _run(
    suite: "ModelSuite", check: Check, device: str, make_tensor: MakeTensor, request: Any
) -> ContractReport:
    model, inputs = suite._build(device, make_tensor)
    options = suite.options(check.name)
    current().layout = {**suite.input_layout, **_own_hook(suite, "unbatch", 1)}
    arguments = _own_hook(suite, "step", 3) if "step" in check.options else {}
    if "make_model" in check.supplied:
        arguments["make_model"] = suite._model
    if "golden_file" in check.supplied:
        arguments["golden_file"] = _suite_file(request, suite, check)
    if "loss_fn" in check.supplied or ("loss_fn" in check.options and suite._own("loss")):
        arguments["loss_fn"] = lambda output: relay(suite.loss, output, inputs)
    if "loss_fn" in check.supplied:
        model.train()

    def more_inputs() -> list[Any]:
        return [suite._inputs(make_tensor) for _ in range(_MORE_INPUTS)]

    if check.wire:
        arguments |= check.wire(Case(suite, model, inputs, options, device, more_inputs))
    with threads_for(size_of(model, Inputs.of(inputs))):
        if not check.builds_setups:
            return run_check(check, model, inputs, **arguments | options)
        del model  # Beside the models that such a check builds, this one may not fit.
        return run_check(check, suite.make_setup, [inputs, *more_inputs()], **arguments | options)


def _own_hook(suite: "ModelSuite", name: str, parameters: int) -> dict[str, Any]:
    """A method that ModelSuite does not have. One of another form is a helper of the suite's."""
    hook = getattr(suite, name, None)
    fits = callable(hook) and len(inspect.signature(hook).parameters) == parameters
    return {name: hook} if fits else {}


def _without_expected_failures(
    report: ContractReport, expected: Mapping[str, str], device: str
) -> ContractReport:
    """End the test as an xfail if all that failed was expected to. Passing instead is a failure."""
    status = {result.name: result.status for result in report.results}
    whole = next(each for each in ("fail", "pass", "skip") if each in status.values())
    keys = {
        n: key for n in (*status, report._check) for key in (n, f"{device}.{n}") if key in expected
    }
    for name, key in keys.items():
        if (whole if name == report._check else status[name]) == "pass":
            raise CheckFailure(f"{name} passes now. Remove {key!r} from expected_failures.")
    known = [each for each in report.failures if keys.keys() & {each.name, report._check}]
    if known and known == report.failures:
        pytest.xfail("; ".join(f"{name}: {expected[key]}" for name, key in keys.items()))
    report.results = [result for result in report.results if result not in known]
    return report


def _suite_file(request: pytest.FixtureRequest, suite: "ModelSuite", check: Check) -> GoldenFile:
    """The file of a suite's current config. Those whose config is gone are reported."""
    name, suffix = type(suite).__name__, ".pt"
    if check.name == "trace":  # Dropout draws other numbers on each kind of device.
        kind = torch.device(request.getfixturevalue("torch_device")).type
        suffix = ".trace" if kind == "cpu" else f".{kind}.trace"
    if not suite.configs:
        return golden_file(request, name, suffix)
    used = [_golden_path(request, f"{name}[{suite.config_id(c)}]{suffix}") for c in suite.configs]
    for path in sorted(set(used[0].parent.glob(f"{name}[[]*]{suffix}")) - set(used)):
        note(short_path(path), "no config has this ID, so delete the file")
    config = suite.config_id(request.node.callspec.params["model_config"])
    return golden_file(request, name, f"[{config}]{suffix}")


def golden_file(request: pytest.FixtureRequest, name: str, suffix: str) -> GoldenFile:
    """A test's file. When several tests share one, the first writes it and the others compare."""
    if marker := request.node.get_closest_marker("torch_golden"):
        name = str(*marker.args, *marker.kwargs.values())
    update = request.config.getoption("torch_update_golden")
    file = GoldenFile(_golden_path(request, name + suffix), update)
    if "torch_device" in request.fixturenames:
        file.device = torch.device(request.getfixturevalue("torch_device")).type
    if update:
        own: Path = request.getfixturevalue("tmp_path_factory").getbasetemp()
        # xdist gives each worker a folder inside that of the run.
        shared = own.parent if hasattr(request.config, "workerinput") else own
        file.first_version = shared / hashlib.sha256(bytes(file.path)).hexdigest() / "golden.pt"
    return file


def _golden_path(request: pytest.FixtureRequest, name: str) -> Path:
    return request.path.parent / "__golden__" / re.sub(r'[<>:"/\\|?*]', "_", name)


class ModelSuite:
    """Say how to build a model and its inputs, and get a test for each check on each device."""

    checks: ClassVar[Sequence[str]] = ("contract", "compile", "export")
    check_options: ClassVar[Mapping[str, Mapping[str, Any]]] = {}
    input_layout: ClassVar[Mapping[str, Any]] = {}
    expected_failures: ClassVar[Mapping[str, str]] = {}
    dynamic_batch: ClassVar[bool] = False
    output_spec: ClassVar[Any] = None
    frozen: ClassVar[Sequence[str]] = ()
    old_checkpoint: ClassVar[Any] = None
    configs: ClassVar[Sequence[Any] | None] = ()
    config_overrides: ClassVar[Mapping[str, Any]] = {}
    config: Any = None

    _wired: ClassVar[frozenset[str]] = frozenset()
    """The test names that this class got from `__init_subclass__`, not from its author."""

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        if vars(cls).get("configs") is not None and not isinstance(cls.configs, property):
            cls.configs = _configs.sources(cls.configs, cls.__name__)
        check_definition(cls, ModelSuite)
        tests = {f"test_{name}": check for name, check in registry.checks().items()}
        cls._wired = frozenset(tests) - vars(cls).keys()
        for name, check in tests.items():
            if name in cls._wired:
                listed = check.group in as_list(cls.checks)
                if (author := cls._author(name)) is ModelSuite:
                    setattr(cls, name, generated(check) if listed else None)
                else:
                    # An override goes when its check goes. A test that only shares the name stays.
                    overrides = check.group in as_list(getattr(author, "checks", ()))
                    setattr(cls, name, vars(author)[name] if listed or not overrides else None)

    @classmethod
    def _author(cls, name: str) -> type:
        for base in cls.__mro__:
            written = name in vars(base) and name not in vars(base).get("_wired", ())
            if written and base is not ModelSuite:
                return base
        return ModelSuite

    def make_model(self) -> nn.Module:
        """Build a new model. The seed has been set."""
        raise SuiteError(f"{type(self).__name__} needs a method make_model(self).")

    def make_inputs(self, make_tensor: MakeTensor) -> Any:
        """A tensor, a tuple of positional arguments, or a dict of keyword arguments."""
        raise SuiteError(f"{type(self).__name__} needs a method make_inputs(self, make_tensor).")

    def loss(self, output: Any, inputs: Any) -> Tensor:
        """The scalar that the training and frozen checks minimise."""
        raise SuiteError(f"{type(self).__name__} needs a method loss(self, output, inputs).")

    def call_model(self, model: nn.Module, /, *args: Any, **kwargs: Any) -> Any:
        """How every check calls the model, such as through `encode` or `generate`."""
        return model(*args, **kwargs)

    def reset_model(self, model: nn.Module) -> None:
        """Clear the state that the model carries between calls. It runs before each call."""

    def make_reference(self) -> Any:
        """The implementation that the reference check compares the model with."""
        raise SuiteError(f"{type(self).__name__} needs a method make_reference(self).")

    def make_optimizer(self, model: nn.Module) -> Any:
        """One optimizer, a list of them, or a dict by name."""
        return torch.optim.AdamW([p for p in model.parameters() if p.requires_grad])

    def make_scheduler(self, optimizer: Any) -> Any:
        """The schedulers for what `make_optimizer` returned."""
        return None

    def make_setup(self, device: str) -> TrainingSetup:
        """A new model with its optimizers and schedulers. Add a scaler or other state here."""
        model = self._model()
        model.to(device)
        optimizer = relay(self.make_optimizer, original_of(model))
        return TrainingSetup(model, optimizer, relay(self.make_scheduler, optimizer))

    def make_step(self, accumulation_steps: int) -> StepFn:
        """A function `step(setup, batch)` that updates the model on every so many calls."""
        return standard_step(self._batch_loss, accumulation_steps=accumulation_steps)

    def save_training(self, setup: TrainingSetup, path: Path) -> None:
        """Write the checkpoint from which training resumes."""
        save_training_state(setup, path)

    def load_training(self, setup: TrainingSetup, path: Path) -> None:
        """Load that checkpoint into a new setup."""
        load_training_state(setup, path, weights_only=False)  # The check has just written it.

    def frozen_parameters(self) -> Sequence[str]:
        """Patterns of the parameters that training must leave alone."""
        return self.frozen

    def load_config(self, source: Any) -> Any:
        """Read a YAML or JSON file. Anything but a path is a config already."""
        return _configs.load(source)

    @classmethod
    def config_id(cls, source: Any) -> str:
        """A config's name in test IDs and golden files."""
        return _configs.default_id(source, cls.configs or ())

    def resolve_config(self, source: Any) -> Any:
        """A copy of the loaded config, with `config_overrides` applied."""
        loaded = self.load_config(source)
        return _configs.overridden(loaded, self.config_overrides, self.config_id(source))

    def options(self, test: str) -> dict[str, Any]:
        """The keyword arguments for the function behind a test, named without `test_`."""
        defaults = check.defaults if (check := registry.checks().get(test)) else {}
        return {**defaults, **self.check_options.get(test, {})}

    def _batch_loss(self, model: nn.Module, batch: Any) -> Tensor:
        return relay(self.loss, Inputs.of(batch).call(model), batch)

    def _own(self, hook: str) -> Any:
        """The method, if the suite has its own."""
        inherited = getattr(type(self), hook) is getattr(ModelSuite, hook)
        return None if inherited else getattr(self, hook)

    def _bare_model(self) -> nn.Module:
        model = self.make_model()
        if not isinstance(model, nn.Module):
            raise SuiteError(
                f"{type(self).__name__}.make_model returned {type(model).__name__}. "
                "Return a torch.nn.Module."
            )
        return model

    def _model(self) -> nn.Module:
        model = called(self._bare_model(), self._own("call_model"), self._own("reset_model"))
        reset_state(model)
        return model

    def _inputs(self, make_tensor: MakeTensor) -> Any:
        if (inputs := self.make_inputs(make_tensor)) is None:
            raise SuiteError(f"{type(self).__name__}.make_inputs returned None. Return the inputs.")
        return inputs

    def _build(self, device: str, make_tensor: MakeTensor) -> tuple[nn.Module, Any]:
        model = self._model()
        model.to(device)
        model.eval()
        return model, self._inputs(make_tensor)


for _check in filter(registry.is_built_in, registry.checks().values()):
    setattr(ModelSuite, f"test_{_check.name}", generated(_check))  # For super() in an override.
