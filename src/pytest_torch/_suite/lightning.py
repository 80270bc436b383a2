"""A suite from a LightningModule's own `training_step` and `configure_optimizers`.

`Trainer.fit` cannot be paused, so the loop is ours. The rest is Lightning's own: a real Trainer is
attached to the module, builds its optimizers, and runs the backward pass, clipping and their hooks.
"""

import inspect
import math
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from importlib import import_module
from typing import Any, ClassVar

from torch import Tensor, nn

from pytest_torch._context import note
from pytest_torch._errors import NotApplicable, OptionError, SuiteError, require_factory
from pytest_torch._running.boundary import relay
from pytest_torch._running.loop.plan import fresh
from pytest_torch._running.loop.setup import StepFn, TrainingSetup
from pytest_torch._suite.model_suite import MakeTensor, ModelSuite

__tracebackhide__ = True

_PACKAGES = ("lightning.pytorch", "pytorch_lightning")
_PLANNED_STEPS = 1000
"""The length of training that a schedule is told, when the user gives none. No check is longer."""
_QUIET = ("logger", "enable_checkpointing", "enable_progress_bar", "enable_model_summary")


class _Loop:
    """Gives a new module a trainer, takes its steps, and holds the counters of its checkpoint."""

    def __init__(self, module: Any, epoch_length: int | None, options: Mapping[str, Any]) -> None:
        homes = [k.__module__ for k in type(module).__mro__ if k.__name__ == "LightningModule"]
        package = next((p for p in _PACKAGES for home in homes if home.startswith(p)), None)
        if package is None:
            raise OptionError(
                f"from_lightning got a {type(module).__name__}. Pass the class of a "
                "LightningModule, or a function that builds one."
            )
        self.module, self.global_step, self.epoch = module, 0, 0
        self._logged: dict[str, Any] = {}
        planned = options.get("max_steps", -1)
        if planned < 0 and epoch_length and (options.get("max_epochs") or 0) > 0:
            updates = math.ceil(epoch_length / options.get("accumulate_grad_batches", 1))
            planned = updates * options["max_epochs"]
        counters = {
            "global_step": property(lambda _: self.global_step),
            "current_epoch": property(lambda _: self.epoch),
            "estimated_stepping_batches": planned if planned > 0 else _PLANNED_STEPS,
            "num_training_batches": epoch_length or math.inf,
        }
        kind = type("Trainer", (import_module(package).Trainer,), counters)
        module.trainer = relay(kind, **dict.fromkeys(_QUIET, False), accelerator="cpu", **options)
        self.trainer.strategy.connect(module)
        module.log = self._log
        relay(module.setup, "fit")
        relay(module.configure_model)

    @property
    def trainer(self) -> Any:
        """Only the module holds it, and leaves it out when it is copied or pickled."""
        return self.module.trainer

    def _log(self, name: str, value: Any, *_: Any, **__: Any) -> None:
        self._logged[name] = value.detach() if isinstance(value, Tensor) else value

    def _count(self, *_: Any) -> None:
        self.global_step += 1

    def state_dict(self) -> dict[str, Any]:
        saved = {"global_step": self.global_step, "epoch": self.epoch}
        checkpoint = saved | {"state_dict": self.module.state_dict()}
        relay(self.module.on_save_checkpoint, checkpoint)
        return {key: value for key, value in checkpoint.items() if key != "state_dict"}

    def load_state_dict(self, saved: dict[str, Any]) -> None:
        relay(self.module.on_load_checkpoint, saved | {"state_dict": self.module.state_dict()})
        self.global_step, self.epoch = saved["global_step"], saved["epoch"]

    def start(self, device: str) -> TrainingSetup:
        self.module.to(device)
        relay(self.trainer.strategy.setup_optimizers, self.trainer)
        for optimizer in (optimizers := self.trainer.optimizers):
            optimizer.register_step_post_hook(self._count)
        relay(self.module.on_fit_start)
        relay(self.module.on_train_start)
        schedulers = [config.scheduler for config in self.trainer.lr_scheduler_configs]
        alone = [each[0] if len(each) == 1 else each for each in (optimizers, schedulers)]
        return TrainingSetup(self.module, alone[0], alone[1], state={"lightning": self})

    def step(self, setup: TrainingSetup, batch: Any, parts: int) -> Any:
        """One step, where each of the trainer's batches comes in so many parts."""
        module, length = self.module, self.trainer.num_training_batches * parts
        self.epoch, index = map(int, divmod(setup.step_index, length))
        cycle, last = self.trainer.accumulate_grad_batches * parts, index + 1 == length
        if index == 0:
            relay(module.on_train_epoch_start)
        for hook in (module.on_before_batch_transfer, module.on_after_batch_transfer):
            batch = relay(hook, batch, 0)
        relay(module.on_train_batch_start, batch, index)
        self._logged.clear()
        outputs = []

        def closure() -> Any:
            outputs.append(self._training_step(setup.model, batch, index))
            if index % cycle == 0:
                relay(module.on_before_zero_grad, setup.optimizer)
                relay(module.optimizer_zero_grad, self.epoch, index, setup.optimizer)
            if (loss := _loss_in(outputs[-1])) is not None:
                relay(self.trainer.strategy.backward, loss := loss / cycle, setup.optimizer)
            return loss

        if not module.automatic_optimization:
            if module is not setup.model:
                raise OptionError("the ddp check cannot drive a module with manual optimization.")
            outputs.append(self._training_step(module, batch, index))
        elif last or (index + 1) % cycle == 0:
            relay(module.optimizer_step, self.epoch, index, module.optimizers(), closure)
            self._schedule("step", math.ceil((index + 1) / parts), outputs[0])
            if last:
                self._schedule("epoch", self.epoch + 1, outputs[0])
        else:
            closure()
        relay(module.on_train_batch_end, outputs[0], batch, index)
        if last:
            relay(module.on_train_epoch_end)
        return dict(self._logged) if (loss := _loss_in(outputs[0])) is None else loss

    def _training_step(self, model: nn.Module, batch: Any, index: int) -> Any:
        def forward(*_: Any) -> Any:
            del self.module.forward  # The step itself may call the real one.
            return _call_training_step(self.module, batch, index)

        with self.trainer.precision_plugin.train_step_context():
            if model is self.module:
                return _call_training_step(model, batch, index)
            self.module.forward = forward  # DDP prepares its reduction only around `forward`.
            return relay(model, batch)

    def _schedule(self, interval: str, count: int, output: Any) -> None:
        for config in self.trainer.lr_scheduler_configs:
            if config.interval != interval or count % config.frequency:
                continue
            metric = self._logged.get(config.monitor) if config.reduce_on_plateau else None
            if config.reduce_on_plateau and metric is None:
                note("from_lightning", f"the training loss stands in for {config.monitor}")
                metric = _loss_in(output).item()
            relay(self.module.lr_scheduler_step, config.scheduler, metric)


def _call_training_step(module: Any, batch: Any, index: int) -> Any:
    if len(inspect.signature(module.training_step).parameters) > 1:
        return relay(module.training_step, batch, index)
    return relay(module.training_step, batch)


def _loss_in(output: Any) -> Any:
    return output.get("loss") if isinstance(output, Mapping) else output


class _AlsoAPair(type):
    """`make_setup, step = from_lightning(...)` gives what the functions of training take."""

    def __iter__(cls) -> Iterator[Any]:
        yield partial(cls().make_setup, "cpu")
        yield _step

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
            raise NotApplicable("with manual optimization, training_step has no loss to train on")
        return _loss_in(_call_training_step(model, batch, 0))

    def loss(self, output: Any, inputs: Any) -> Tensor:
        return output  # type: ignore[no-any-return]

    def make_optimizer(self, model: Any) -> Any:
        relay(model.trainer.strategy.setup_optimizers, model.trainer)
        return model.trainer.optimizers

    def make_setup(self, device: str) -> TrainingSetup:
        return self._loop().start(device)

    def make_step(self, accumulation_steps: int) -> StepFn:
        return lambda setup, inputs: _step(setup, inputs[0], accumulation_steps)

    def _loop(self) -> _Loop:
        return _Loop(super()._bare_model(), self._epoch_length, self._trainer)

    def _bare_model(self) -> nn.Module:
        return self._loop().module  # type: ignore[no-any-return]

    def _inputs(self, make_tensor: MakeTensor) -> Any:
        return (super()._inputs(make_tensor),)  # One argument, whatever the batch is.


def _step(setup: TrainingSetup, batch: Any, parts: int = 1) -> Any:
    return setup.state["lightning"].step(setup, batch, parts)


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
