"""A suite from a LightningModule's own `training_step` and `configure_optimizers`."""

from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import Any, ClassVar

from torch import Tensor, nn

from pytest_torch._errors import NotApplicable, OptionError, SuiteError, require_factory
from pytest_torch._running.boundary import relay
from pytest_torch._running.loop.lightning import (
    Progress,
    attach,
    call_training_step,
    lightning_step,
    loss_in,
    setup_of,
)
from pytest_torch._running.loop.plan import fresh
from pytest_torch._running.loop.setup import StepFn, TrainingSetup
from pytest_torch._suite.model_suite import MakeTensor, ModelSuite

__tracebackhide__ = True


class _AlsoAPair(type):
    """`make_setup, step = from_lightning(...)` gives what the functions of training take."""

    def __iter__(cls) -> Iterator[Any]:
        yield partial(cls().make_setup, "cpu")
        yield partial(lightning_step, 1)

    def __getitem__(cls, index: int) -> Any:
        return list(cls)[index]


class LightningSuite(ModelSuite, metaclass=_AlsoAPair):
    """The inputs are one batch, and the model's output is what `training_step` returns for it."""

    checks = ("training", "optimizer_coverage", "resume")
    _epoch_length: ClassVar[int | None] = None
    _trainer: ClassVar[Mapping[str, Any]] = {}

    def make_inputs(self, make_tensor: MakeTensor) -> Any:
        module: Any = self._bare_model()
        owner = next(kind for kind in type(module).__mro__ if "train_dataloader" in vars(kind))
        if owner.__name__ == "DataHooks":
            raise SuiteError(
                f"{type(module).__name__} has no train_dataloader. Subclass the result of "
                "from_lightning, and return one batch from make_inputs(self, make_tensor)."
            )
        return fresh(next(iter(relay(module.train_dataloader))), make_tensor(0).device)

    def call_model(self, model: Any, /, batch: Any) -> Any:
        if not model.automatic_optimization:
            raise NotApplicable(
                "with manual optimization, training_step returns no loss to train on"
            )
        return loss_in(call_training_step(model, batch, 0))

    def loss(self, output: Any, inputs: Any) -> Tensor:
        return output  # type: ignore[no-any-return]

    def make_optimizer(self, model: Any) -> Any:
        relay(model.trainer.strategy.setup_optimizers, model.trainer)
        return model.trainer.optimizers

    def make_setup(self, device: str) -> TrainingSetup:
        progress = self._attached()
        progress.module.to(device)
        return setup_of(progress)

    def make_step(self, accumulation_steps: int) -> StepFn:
        return partial(_step, accumulation_steps)

    def _attached(self) -> Progress:
        return attach(super()._bare_model(), self._epoch_length, self._trainer)

    def _bare_model(self) -> nn.Module:
        return self._attached().module  # type: ignore[no-any-return]

    def _inputs(self, make_tensor: MakeTensor) -> Any:
        return (super()._inputs(make_tensor),)  # One argument, whatever the batch is.


def _step(accumulation_steps: int, setup: TrainingSetup, inputs: tuple[Any]) -> Any:
    return lightning_step(accumulation_steps, setup, inputs[0])


def from_lightning(
    make_module: Callable[[], Any], *, epoch_length: int | None = None, **trainer: Any
) -> Any:
    """A `ModelSuite` to subclass. Other keywords go to Lightning's `Trainer`.

    Epochs end after `epoch_length` steps. Without it none does, and no epoch's scheduler steps.
    """
    require_factory(make_module, "make_module")
    if epoch_length is not None and epoch_length < 1:
        raise OptionError(f"epoch_length={epoch_length} holds no step. Give at least 1.")

    class FromLightning(LightningSuite):
        _epoch_length = epoch_length
        _trainer = trainer

        def make_model(self) -> nn.Module:
            return relay(make_module)  # type: ignore[no-any-return]

    return FromLightning
