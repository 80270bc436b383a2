"""A resumed run against an unbroken one."""

import random
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest
import torch
from torch import nn
from torch.optim import lr_scheduler, swa_utils
from training_subjects import fails, mse, regressor, rows, setup_of

import pytest_torch as pt
from pytest_torch import (
    OptionError,
    TrainingSetup,
    assert_resume_equivalent,
    load_training_state,
    save_training_state,
    standard_step,
    training_state,
)

STEP = standard_step(mse)


def full_setup():
    model = regressor(nn.Dropout(0.3))
    scaler = torch.amp.GradScaler("cpu", growth_interval=100)
    return setup_of(model, scaler=scaler, state={"average": swa_utils.AveragedModel(model)})


def averaging_step(setup, batch):
    loss = STEP(setup, batch)
    setup.state["average"].update_parameters(setup.model)
    return loss


def script_checkpoint(*forgotten):
    """Saving and loading as a training script does it by hand."""

    def parts(setup):
        found = {"model": setup.model, "optimizer": setup.optimizer, "scheduler": setup.scheduler}
        found |= {"scaler": setup.scaler, **setup.state}
        return {name: part for name, part in found.items() if part and name not in forgotten}

    def save(setup, path):
        states = {name: part.state_dict() for name, part in parts(setup).items()}
        torch.save((states, torch.get_rng_state()), path)

    def load(setup, path):
        states, generator = torch.load(path)
        for name, part in parts(setup).items():
            part.load_state_dict(states[name])
        if "random" not in forgotten:
            torch.set_rng_state(generator)

    return {"save": save, "load": load}


@pytest.mark.parametrize("checkpoint", [{}, script_checkpoint()], ids=["ours", "a script's"])
def test_a_complete_checkpoint_passes(checkpoint):
    report = assert_resume_equivalent(full_setup, rows(), averaging_step, **checkpoint)

    assert (report.resume_at, report.diverged_at) == (4, None)
    assert report.resumed.losses == report.continuous.losses[4:]
    assert [record.step for record in report.resumed.records] == [4, 5, 6, 7]


@pytest.mark.parametrize(
    ("forgotten", "what", "lost", "cause"),
    [
        ("model", "step 4 is the first*the loss", "0.weight", "the model's state_dict"),
        ("optimizer", "step 4 is the first*learning rate", "optimizer.*", "an optimizer's"),
        ("scheduler", "step 6 is the first*learning rate", "scheduler*last_epoch", "a scheduler's"),
        ("scaler", "the steps agree so far*_growth_tracker", "scaler", "the GradScaler's"),
        ("average", "the steps agree so far*average", "state*average", "an entry of setup.state"),
        # huggingface/transformers#17032
        ("random", "step 4 is the first*the loss", "the random state of torch", "training draws"),
    ],
)
def test_each_forgotten_part_is_named(forgotten, what, lost, cause):
    with fails(f"*resume at step 4, {what}*", f"  not restored: {lost}*", f"*cause: {cause}*"):
        assert_resume_equivalent(full_setup, rows(), averaging_step, **script_checkpoint(forgotten))


def with_scheduler(make):
    def make_setup():
        optimizer = torch.optim.SGD((model := regressor()).parameters(), 0.1, momentum=0.9)
        return model, optimizer, make(optimizer)

    return make_setup


def test_a_scheduler_that_starts_again_fails_before_its_rate_changes():
    slow = with_scheduler(lambda optimizer: lr_scheduler.StepLR(optimizer, 1000))

    with fails("*at the end scheduler*last_epoch* is 4 instead of 8"):
        assert_resume_equivalent(slow, rows(), STEP, **script_checkpoint("scheduler"))


@pytest.mark.parametrize(
    "make",
    [
        lambda o: lr_scheduler.OneCycleLR(o, 0.1, total_steps=20),
        lambda o: lr_scheduler.LambdaLR(o, lambda step: min(1, step / 5)),
        lambda o: lr_scheduler.ReduceLROnPlateau(o, patience=0),
        lambda o: lr_scheduler.SequentialLR(
            o, [lr_scheduler.LinearLR(o), lr_scheduler.CosineAnnealingLR(o, 9)], [6]
        ),
    ],
)
def test_torchs_schedulers_resume(make):
    report = assert_resume_equivalent(with_scheduler(make), rows(), loss_fn=mse)

    assert len({record.lrs["optimizer"][0] for record in report.continuous.records}) > 1


def test_a_scheduler_may_be_rebuilt_from_the_step():
    make_setup = with_scheduler(lambda o: lr_scheduler.LambdaLR(o, lambda step: 1 / (1 + step)))
    checkpoint = script_checkpoint("scheduler", "random")

    def load(setup, path):
        checkpoint["load"](setup, path)
        rebuilt = lr_scheduler.LambdaLR(setup.optimizer, lambda step: 1 / (1 + step), last_epoch=3)
        setup.schedulers["scheduler"] = rebuilt

    report = assert_resume_equivalent(make_setup, rows(), STEP, save=checkpoint["save"], load=load)

    assert "the random state of torch differs" in report.state_differences


@pytest.mark.parametrize("draw", [random.random, np.random.rand], ids=["python", "numpy"])
def test_a_generator_that_seldom_matters_must_be_restored(draw):
    def loss(model, batch):
        return mse(model, batch) * (2 if draw() < 1e-9 else 1)

    assert_resume_equivalent(full_setup, rows(), loss_fn=loss)
    with fails("*at the end the random state of * differs"):
        assert_resume_equivalent(full_setup, rows(), loss_fn=loss, **script_checkpoint())


class Annealed(nn.Module):
    def __init__(self, saved):
        super().__init__()
        self.register_buffer("calls", torch.zeros(()), persistent=saved)

    def forward(self, x):
        self.calls += 1
        return x / (1 + float(self.calls))


def test_a_counter_outside_of_the_state_dict_is_traced_to_its_module():
    assert_resume_equivalent(lambda: setup_of(regressor(Annealed(True))), rows(), STEP)
    with fails("  not restored: 1.calls", "  module: 1 (Annealed, *", "*persistent buffer*"):
        assert_resume_equivalent(lambda: setup_of(regressor(Annealed(False))), rows(), STEP)


def test_a_save_that_disturbs_the_run_does_not_disturb_the_unbroken_one():
    def save(setup, path):
        setup.model.half().float()
        save_training_state(setup, path)

    with fails("*step 4 is the first to differ: the loss*"):
        assert_resume_equivalent(full_setup, rows(), STEP, save=save, load=load_training_state)


def test_an_unseeded_generator_is_not_blamed_on_the_checkpoint():
    def loss(model, batch):
        return mse(model, batch) * (1 + np.random.default_rng().random())

    with fails("*two unbroken runs with one seed differ: at step *"):
        assert_resume_equivalent(full_setup, rows(), loss_fn=loss)


def test_with_accumulation_the_checkpoint_follows_an_update():
    step = standard_step(mse, accumulation_steps=3)

    assert assert_resume_equivalent(full_setup, rows(), step).resume_at == 3
    with fails("  not restored: 0.weight.grad*", "*cause: gradients were waiting*"):
        assert_resume_equivalent(full_setup, rows(), step, resume_at=4)


@pytest.mark.parametrize(
    "data",
    [
        lambda: rows()[0],
        lambda: iter(rows()),
        lambda: lambda step: (torch.randn(8, 6), torch.randn(8, 2)),
        lambda: torch.utils.data.DataLoader(
            torch.utils.data.TensorDataset(*rows(1, 24)[0]), 8, shuffle=True
        ),
    ],
    ids=["one batch", "iterator", "function", "loader"],
)
def test_each_form_of_data(data, device):
    report = assert_resume_equivalent(full_setup, data(), loss_fn=mse, device=device)

    assert len(report.resumed.losses) == 4


def test_a_run_that_proves_nothing_fails():
    with fails("*no optimizer stepped in 8 steps"):
        assert_resume_equivalent(full_setup, rows(), lambda setup, batch: mse(setup.model, batch))
    with fails("*is all NaN, so it proves nothing"):
        assert_resume_equivalent(
            lambda: setup_of(regressor()), rows(), loss_fn=lambda *a: mse(*a) * torch.nan
        )


def test_an_error_of_the_step_names_the_step_and_the_module():
    with fails("*step 2 raised RuntimeError*", "  module: 0 (Linear*"):
        assert_resume_equivalent(full_setup, [*rows(2), (torch.ones(8, 5), None)], STEP)


SHARED = regressor()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"make_setup": lambda: setup_of(SHARED)}, "same parameters twice"),
        ({"make_setup": regressor}, "returned a Sequential"),
        ({"make_setup": SHARED}, "Pass the function"),
        ({"data": []}, "holds no batch"),
        ({"resume_at": 8}, "a step on each side"),
        ({"save": print}, "both save"),
        ({"loss_fn": mse}, "give one of"),
    ],
)
def test_mistakes_are_refused(arguments, message):
    with pytest.raises(OptionError, match=message):
        assert_resume_equivalent(
            **{"make_setup": full_setup, "data": rows(), "step": STEP} | arguments
        )


def stored_setup():
    optimizer = torch.optim.SGD((model := nn.Linear(2, 1)).parameters(), 0.1, momentum=0.9)
    return TrainingSetup(model, optimizer, lr_scheduler.StepLR(optimizer, 2), state={"seen": 0})


def test_a_stored_training_state_of_version_1_loads(torch_seed):
    path = Path(__file__).parents[2] / "stored/v1/training_state.pt"
    setup = stored_setup()

    load_training_state(setup, path)

    assert setup.model.weight.tolist() == [[1.0, 2.0]]
    assert (setup.scheduler.last_epoch, setup.state["seen"]) == (3, 24)
    assert training_state(setup)["rng"]["python"] == random.Random(7).getstate()
    assert torch.load(path, weights_only=True)["format_version"] == 1


def test_a_training_state_that_does_not_fit_is_refused(tmp_path):
    setup, path = stored_setup(), tmp_path / "état 1.pt"
    save_training_state(setup, path)
    with pytest.raises(OptionError, match="holds the schedulers"):
        load_training_state(TrainingSetup(setup.model, setup.optimizer), path)

    torch.save({"format_version": 2}, path)
    with pytest.raises(OptionError, match="newer format"):
        load_training_state(setup, path)


def test_a_failed_save_leaves_the_older_file(tmp_path):
    setup, path = stored_setup(), tmp_path / "state.pt"
    save_training_state(setup, path)
    older = path.read_bytes()
    setup.state["handle"] = (n for n in ())

    with pytest.raises(TypeError):
        save_training_state(setup, path)

    assert [file.read_bytes() for file in tmp_path.iterdir()] == [older]


def small_setup(**state):
    model = nn.Linear(2, 2)
    return pt.TrainingSetup(model, torch.optim.SGD(model.parameters()), state=state)


def test_a_state_that_holds_objects_loads_only_when_it_is_trusted(tmp_path):
    path, loaded = tmp_path / "state.pt", small_setup()
    pt.save_training_state(small_setup(share=Fraction(1, 3)), path)

    with pytest.raises(pt.OptionError, match="give weights_only=False"):
        pt.load_training_state(loaded, path)
    pt.load_training_state(loaded, path, weights_only=False)

    assert loaded.state == {"share": Fraction(1, 3)}


def test_a_state_replaces_an_earlier_one_and_no_file_of_weights(tmp_path):
    path, setup = tmp_path / "state.pt", small_setup(share=Fraction(1, 3))
    for _ in range(2):
        pt.save_training_state(setup, path)
    torch.save(setup.model.state_dict(), path)

    for function in (pt.save_training_state, pt.load_training_state):
        with pytest.raises(pt.OptionError, match="is not a training state"):
            function(setup, path)
    assert torch.load(path).keys() == {"weight", "bias"}
