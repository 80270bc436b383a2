"""`from_lightning`, on real Lightning. The task test-sweep runs this file."""

import importlib
import pickle

import pytest
import torch
from torch import nn
from torch.nn import functional as F
from torch.optim import lr_scheduler
from training_subjects import fails, regressor, rows

from pytest_torch import (
    OptionError,
    assert_ddp_equivalent,
    assert_resume_equivalent,
    from_lightning,
    run_training,
)

lightning = pytest.importorskip("lightning")
pytestmark = pytest.mark.filterwarnings(
    "ignore::lightning.fabric.utilities.warnings.PossibleUserWarning"
)


class Plain(lightning.LightningModule):
    def __init__(self):
        super().__init__()
        self.net = regressor(nn.Dropout(0.2))

    def forward(self, x):
        return self.net(x)

    def training_step(self, batch, batch_idx):
        loss = F.mse_loss(self(batch[0]), batch[1])
        self.log_dict({"train_loss": loss})
        return {"loss": loss}

    def configure_optimizers(self):
        optimizer = torch.optim.AdamW(self.parameters(), 1e-2)
        return [optimizer], [lr_scheduler.StepLR(optimizer, 1, 0.5)]


class Scheduled(Plain):
    """Reads the trainer's counters, and uses the hooks around a step."""

    def training_step(self, batch, batch_idx):
        weight = 1 + self.global_step + 10 * self.current_epoch + 0.1 * batch_idx
        return super().training_step(batch, batch_idx)["loss"] * weight

    def on_before_optimizer_step(self, optimizer):
        self.net[0].bias.grad.zero_()

    def on_train_batch_end(self, outputs, batch, batch_idx):
        self.net[3].bias.data.mul_(0.9)

    def on_train_epoch_end(self):
        self.net[3].weight.data.mul_(0.9)

    def configure_optimizers(self):
        optimizer = torch.optim.SGD(self.parameters(), 0.01)
        steps = self.trainer.estimated_stepping_batches
        scheduler = lr_scheduler.OneCycleLR(optimizer, 0.01, total_steps=steps)
        return {
            "optimizer": optimizer,
            "lr_scheduler": {"scheduler": scheduler, "interval": "step"},
        }


class Plateau(Plain):
    def configure_optimizers(self):
        optimizer = torch.optim.SGD(self.parameters(), 0.1)
        scheduler = lr_scheduler.ReduceLROnPlateau(optimizer, patience=0, threshold=0.9)
        return {"optimizer": optimizer, "lr_scheduler": scheduler, "monitor": "train_loss"}


class Closure(Plain):
    def configure_optimizers(self):
        return torch.optim.LBFGS(self.parameters(), 0.1, max_iter=3)


class Manual(Plain):
    def __init__(self):
        super().__init__()
        self.automatic_optimization = False

    def training_step(self, batch):
        for optimizer in self.optimizers():
            with self.toggled_optimizer(optimizer):
                optimizer.zero_grad()
                loss = F.mse_loss(self(batch[0]), batch[1]) * (1 + self.global_step)
                self.manual_backward(loss)
                optimizer.step()
        self.lr_schedulers().step()
        self.log("last", loss)

    def configure_optimizers(self):
        optimizers = [torch.optim.SGD(self.net[index].parameters(), 0.01) for index in (0, 3)]
        return optimizers, [lr_scheduler.ExponentialLR(optimizers[0], 0.5)]


@pytest.mark.parametrize(
    ("module", "options"),
    [
        (Plain, {}),
        (Plain, {"precision": "bf16-mixed"}),
        (Scheduled, {"gradient_clip_val": 0.5}),
        (Scheduled, {"accumulate_grad_batches": 2}),
        (Plateau, {}),
        (Closure, {}),
        (Manual, {}),
    ],
)
def test_our_steps_give_the_weights_of_trainer_fit(module, options):
    data = torch.utils.data.DataLoader(rows(5), batch_size=None, generator=torch.Generator())
    make_setup, step = from_lightning(module, epoch_length=5, max_epochs=3, **options)
    run = run_training(make_setup, data, step, steps=15, seed=4)

    quiet = {"logger": False, "enable_checkpointing": False, "enable_progress_bar": False}
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(4)
        lightning.Trainer(max_epochs=3, accelerator="cpu", **quiet, **options).fit(
            fitted := module(), data
        )

    torch.testing.assert_close(run.setup.model.state_dict(), fitted.state_dict(), rtol=0, atol=0)
    assert len(run.losses) == 15


@pytest.mark.parametrize("module", [Scheduled, Plateau, Manual])
def test_a_module_resumes(module):
    make_setup, step = from_lightning(module, epoch_length=3)

    assert assert_resume_equivalent(make_setup, rows(), step).diverged_at is None


class Curriculum(Plain):
    seen = 0

    def training_step(self, batch, batch_idx):
        self.seen += 1
        return super().training_step(batch, batch_idx)["loss"] * self.seen


class SavedCurriculum(Curriculum):
    def on_save_checkpoint(self, checkpoint):
        checkpoint["seen"] = self.seen

    def on_load_checkpoint(self, checkpoint):
        self.seen = checkpoint["seen"]


def test_the_modules_checkpoint_hooks_count():
    make_setup, step = from_lightning(SavedCurriculum)
    assert_resume_equivalent(make_setup, rows(), step)

    make_setup, step = from_lightning(Curriculum)
    with fails("  not restored: seen"):
        assert_resume_equivalent(make_setup, rows(), step)


def test_the_other_package_name_and_other_classes():
    boring = importlib.import_module("pytorch_lightning.demos.boring_classes").BoringModel
    make_setup, step = from_lightning(boring)

    run_training(make_setup, torch.ones(4, 32), step, steps=2).assert_healthy()
    with pytest.raises(OptionError, match="got a Sequential"):
        from_lightning(regressor)[0]()


def test_ddp_drives_training_step():
    make_setup, step = from_lightning(Plain)

    assert_ddp_equivalent(make_setup, rows(), step)


def test_suites(write, run):
    write("""
        from lightning.pytorch.demos.boring_classes import BoringModel, ManualOptimBoringModel

        class Forgetful(BoringModel):
            def __init__(self):
                super().__init__()
                self.head = nn.Linear(2, 2)

            def forward(self, x):
                return self.head(self.layer(x))

            def configure_optimizers(self):
                return torch.optim.SGD(self.layer.parameters(), 0.1)

        TestOwnLoader = from_lightning(BoringModel)

        class TestRight(from_lightning(BoringModel, epoch_length=2)):
            checks = ("training", "optimizer_coverage", "resume", "accumulation")

            def make_inputs(self, make_tensor):
                return make_tensor(8, 32)

        TestManual = from_lightning(ManualOptimBoringModel)
        TestForgetful = from_lightning(Forgetful)
    """)

    result = run()

    result.stdout.fnmatch_lines(["*no optimizer holds head.weight, head.bias"])
    result.assert_outcomes(passed=6 + 7 + 2 + 5, skipped=4, failed=1)


def test_a_module_can_be_pickled_while_it_trains():
    make_setup, step = from_lightning(Plain)
    module = run_training(make_setup, rows(), step, steps=1).setup.model

    assert torch.equal(pickle.loads(pickle.dumps(module)).net[0].bias, module.net[0].bias)
