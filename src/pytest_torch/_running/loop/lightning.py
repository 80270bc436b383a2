"""Take the steps of a LightningModule one at a time, as `Trainer.fit` would.

`fit` cannot be paused, so the loop is ours. The rest is Lightning's own: a real Trainer is attached
to the module, reads `configure_optimizers`, and runs the backward pass, clipping and their hooks.
"""

import inspect
from collections.abc import Mapping
from contextlib import ExitStack
from importlib import import_module
from typing import Any

from torch import Tensor, nn

from pytest_torch._context import note
from pytest_torch._errors import OptionError
from pytest_torch._running.boundary import relay
from pytest_torch._running.loop.setup import TrainingSetup, unwrapped

_PACKAGES = ("lightning.pytorch", "pytorch_lightning")
_PLANNED_STEPS = 1000
"""The length of training that a schedule is told, when the user gives none. No check is longer."""


class Progress:
    """What Lightning keeps in a checkpoint beside the weights, optimizers and schedulers."""

    def __init__(self, module: Any) -> None:
        self.module = module
        self.global_step = self.epoch = 0
        self.logged: dict[str, Any] = {}

    def log(self, name: str, value: Any, *_: Any, **__: Any) -> None:
        self.logged[name] = value.detach() if isinstance(value, Tensor) else value

    def count(self, *_: Any) -> None:
        self.global_step += 1

    def state_dict(self) -> dict[str, Any]:
        saved = {"global_step": self.global_step, "epoch": self.epoch}
        checkpoint = saved | {"state_dict": self.module.state_dict()}
        relay(self.module.on_save_checkpoint, checkpoint)
        return {key: value for key, value in checkpoint.items() if key != "state_dict"}

    def load_state_dict(self, saved: dict[str, Any]) -> None:
        relay(self.module.on_load_checkpoint, saved | {"state_dict": self.module.state_dict()})
        self.global_step, self.epoch = saved["global_step"], saved["epoch"]


def attach(module: Any, epoch_length: int | None, options: Mapping[str, Any]) -> Progress:
    """Give a new module a trainer, so that `self.log`, `self.trainer` and its counters work."""
    homes = [kind.__module__ for kind in type(module).__mro__ if kind.__name__ == "LightningModule"]
    package = next((p for p in _PACKAGES for home in homes if home.startswith(p)), None)
    if package is None:
        raise OptionError(
            f"from_lightning got a {type(module).__name__}. Pass the class of a LightningModule, "
            "or a function that builds one."
        )
    progress = Progress(module)
    planned = options.get("max_steps", -1)
    if planned < 0 and epoch_length and (options.get("max_epochs") or 0) > 0:
        updates = -(-epoch_length // options.get("accumulate_grad_batches", 1))
        planned = updates * options["max_epochs"]
    counters = {
        "global_step": property(lambda _: progress.global_step),
        "current_epoch": property(lambda _: progress.epoch),
        "estimated_stepping_batches": planned if planned > 0 else _PLANNED_STEPS,
        "num_training_batches": epoch_length or float("inf"),
    }
    kind = type("Trainer", (import_module(package).Trainer,), counters)
    quiet = dict.fromkeys(("logger", "enable_checkpointing", "enable_progress_bar"), False)
    trainer = relay(kind, **quiet, enable_model_summary=False, accelerator="cpu", **options)
    trainer.strategy.connect(module)
    module.trainer, module.log = trainer, progress.log
    relay(module.setup, "fit")
    relay(module.configure_model)
    return progress


def setup_of(progress: Progress) -> TrainingSetup:
    module, trainer = progress.module, progress.module.trainer
    relay(trainer.strategy.setup_optimizers, trainer)
    for optimizer in trainer.optimizers:
        optimizer.register_step_post_hook(progress.count)
    relay(module.on_fit_start)
    relay(module.on_train_start)
    schedulers = [config.scheduler for config in trainer.lr_scheduler_configs]
    alone = [each[0] if len(each) == 1 else each for each in (trainer.optimizers, schedulers)]
    return TrainingSetup(module, alone[0], alone[1], state={"lightning": progress})


def loss_in(output: Any) -> Any:
    return output.get("loss") if isinstance(output, Mapping) else output


def lightning_step(parts: int, setup: TrainingSetup, batch: Any) -> Any:
    """One step, where each of the trainer's batches comes in so many parts."""
    module: Any = unwrapped(setup.model)
    progress: Progress = setup.state["lightning"]
    length = module.trainer.num_training_batches * parts
    progress.epoch, index = map(int, divmod(setup.step_index, length))
    cycle, last = module.trainer.accumulate_grad_batches * parts, index + 1 == length
    if index == 0:
        relay(module.on_train_epoch_start)
    batch = relay(
        module.on_after_batch_transfer, relay(module.on_before_batch_transfer, batch, 0), 0
    )
    relay(module.on_train_batch_start, batch, index)
    progress.logged.clear()
    if module.automatic_optimization:
        updates = last or (index + 1) % cycle == 0
        output = _optimize(setup, batch, index, cycle, updates=updates)
        if updates:
            _schedule(progress, "step", -(-(index + 1) // parts), output)
        if last:
            _schedule(progress, "epoch", progress.epoch + 1, output)
    elif module is setup.model:
        output = _training_step(setup.model, batch, index)
    else:
        raise OptionError("the ddp check cannot drive a module with manual optimization.")
    relay(module.on_train_batch_end, output, batch, index)
    if last:
        relay(module.on_train_epoch_end)
    loss = loss_in(output)
    return dict(progress.logged) if loss is None else loss


def _optimize(setup: TrainingSetup, batch: Any, index: int, cycle: int, *, updates: bool) -> Any:
    module: Any = unwrapped(setup.model)
    trainer, epoch = module.trainer, module.current_epoch
    outputs = []

    def closure() -> Tensor | None:
        outputs.append(_training_step(setup.model, batch, index))
        if index % cycle == 0:
            relay(module.on_before_zero_grad, setup.optimizer)
            relay(module.optimizer_zero_grad, epoch, index, setup.optimizer)
        if (loss := loss_in(outputs[-1])) is None:
            return None
        share: Tensor = loss / cycle
        relay(trainer.strategy.backward, share, setup.optimizer)
        return share

    if updates:
        relay(module.optimizer_step, epoch, index, module.optimizers(), closure)
    else:
        closure()
    return outputs[0]


def _training_step(model: nn.Module, batch: Any, index: int) -> Any:
    module: Any = unwrapped(model)
    with ExitStack() as undo:
        undo.enter_context(module.trainer.precision_plugin.train_step_context())
        if module is model:
            return call_training_step(module, batch, index)

        def forward(*_: Any) -> Any:
            del module.forward  # The step itself may call the real one.
            return call_training_step(module, batch, index)

        module.forward = forward  # DDP prepares its reduction only around a call of `forward`.
        return relay(model, batch)


def call_training_step(module: Any, batch: Any, index: int) -> Any:
    takes_index = len(inspect.signature(module.training_step).parameters) > 1
    return relay(module.training_step, batch, *[index] * takes_index)


def _schedule(progress: Progress, interval: str, count: int, output: Any) -> None:
    module = progress.module
    for config in module.trainer.lr_scheduler_configs:
        if config.interval != interval or count % config.frequency:
            continue
        metric = progress.logged.get(config.monitor) if config.reduce_on_plateau else None
        if config.reduce_on_plateau and metric is None:
            note("from_lightning", f"the training loss stands in for {config.monitor}")
            metric = float(loss_in(output).detach())
        relay(module.lr_scheduler_step, config.scheduler, metric)
