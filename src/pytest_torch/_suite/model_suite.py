"""ModelSuite: the class that users subclass, and the tests that it hands down."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any, ClassVar

import pytest
from torch import Tensor, nn

from pytest_torch._checks.graphs.export import require_batch
from pytest_torch._checks.outputs.golden import golden_file, matches_golden, note_unused
from pytest_torch._checks.table import TESTS
from pytest_torch._errors import SuiteError, as_list
from pytest_torch._suite import configs as _configs
from pytest_torch._suite.rules import check_definition

__tracebackhide__ = True

MakeTensor = Callable[..., Tensor]
_Test = Callable[["ModelSuite", int, str, MakeTensor, Any], None]


def _generated(test: str, body: Callable[["ModelSuite", str, nn.Module, Any], object]) -> _Test:
    def method(
        self: "ModelSuite",
        torch_seed: int,
        torch_device: str,
        make_tensor: MakeTensor,
        model_config: Any,
    ) -> None:
        body(self, test, *self._build(torch_device, make_tensor))

    method.__name__ = method.__qualname__ = f"test_{test}"
    method.__doc__ = TESTS[test].function.__doc__
    return method


def _plain(suite: "ModelSuite", test: str, model: nn.Module, *arguments: Any) -> None:
    TESTS[test].function(model, *arguments, **suite.options(test))


def _contract(suite: "ModelSuite", test: str, model: nn.Module, inputs: Any) -> None:
    TESTS[test].function(model, inputs, **suite.options(test)).raise_if_failed()


def _export(suite: "ModelSuite", test: str, model: nn.Module, inputs: Any) -> None:
    options = suite.options(test)
    if suite.dynamic_batch:
        require_batch(model, inputs, options.get("batch_axis"), 4)
    TESTS[test].function(model, inputs, **{"dynamic_batch": suite.dynamic_batch} | options)


def _spec(suite: "ModelSuite", test: str, model: nn.Module, inputs: Any) -> None:
    _plain(suite, test, model, inputs, suite.output_spec)


def _checkpoint(suite: "ModelSuite", test: str, model: nn.Module, inputs: Any) -> None:
    TESTS[test].function(suite.make_model, inputs, model=model, **suite.options(test))


def _with_loss(suite: "ModelSuite", test: str, model: nn.Module, inputs: Any, *more: Any) -> None:
    model.train()
    _plain(suite, test, model, inputs, partial(_loss, suite, inputs), *more)


def _loss(suite: "ModelSuite", inputs: Any, output: Any) -> Tensor:
    return suite.loss(output, inputs)


def _frozen(suite: "ModelSuite", test: str, model: nn.Module, inputs: Any) -> None:
    if not (patterns := as_list(suite.frozen_parameters())):
        pytest.skip("nothing is frozen in this configuration")
    _with_loss(suite, test, model, inputs, patterns)


class ModelSuite:
    """Say how to build a model and its inputs, and get a test for each check on each device."""

    checks: ClassVar[Sequence[str]] = ("contract", "compile", "export")
    check_options: ClassVar[Mapping[str, Mapping[str, Any]]] = {}
    dynamic_batch: ClassVar[bool] = False
    output_spec: ClassVar[Any] = None
    frozen: ClassVar[Sequence[str]] = ()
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
        cls._wired = frozenset(f"test_{test}" for test in TESTS) - vars(cls).keys()
        for test, wiring in TESTS.items():
            if (name := f"test_{test}") in cls._wired:
                author = cls._author(name)
                # An override goes when its check goes. A test that only shares the name stays.
                overrides = wiring.check in as_list(getattr(author, "checks", ()))
                dropped = overrides or author is ModelSuite
                listed = wiring.check in as_list(cls.checks)
                setattr(cls, name, vars(author)[name] if listed or not dropped else None)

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
        defaults = {"backend": "eager"} if test == "compile_parity" else {}
        return {**defaults, **self.check_options.get(test, {})}

    def _build(self, device: str, make_tensor: MakeTensor) -> tuple[nn.Module, Any]:
        model = self.make_model()
        if not isinstance(model, nn.Module):
            raise SuiteError(
                f"{type(self).__name__}.make_model returned {type(model).__name__}. "
                "Return a torch.nn.Module."
            )
        model.to(device)
        model.eval()
        if (inputs := self.make_inputs(make_tensor)) is None:
            raise SuiteError(f"{type(self).__name__}.make_inputs returned None. Return the inputs.")
        return model, inputs

    test_inference_contract = _generated("inference_contract", _contract)
    test_compile_parity = _generated("compile_parity", _plain)
    test_export_parity = _generated("export_parity", _export)
    test_torchscript_parity = _generated("torchscript_parity", _plain)
    test_onnx_parity = _generated("onnx_parity", _plain)
    test_aoti_parity = _generated("aoti_parity", _plain)
    test_autocast_parity = _generated("autocast_parity", _plain)
    test_output_spec = _generated("output_spec", _spec)
    test_checkpoint_roundtrip = _generated("checkpoint_roundtrip", _checkpoint)
    test_layout_invariance = _generated("layout_invariance", _plain)
    test_frozen = _generated("frozen", _frozen)
    test_gradients_finite = _generated("gradients_finite", _with_loss)
    test_all_params_receive_grad = _generated("all_params_receive_grad", _with_loss)
    test_loss_decreases = _generated("loss_decreases", _with_loss)
    test_overfits_one_batch = _generated("overfits_one_batch", _with_loss)

    def test_golden(
        self,
        torch_seed: int,
        torch_device: str,
        make_tensor: MakeTensor,
        model_config: Any,
        request: pytest.FixtureRequest,
    ) -> None:
        """Compare the outputs with `__golden__/<ClassName>.pt`."""
        name = type(self).__name__
        if self.configs:
            note_unused(request, name, [self.config_id(source) for source in self.configs])
            name += f"[{self.config_id(request.node.callspec.params['model_config'])}]"
        model, inputs = self._build(torch_device, make_tensor)
        matches_golden(model, inputs, golden_file(request, name), **self.options("golden"))
