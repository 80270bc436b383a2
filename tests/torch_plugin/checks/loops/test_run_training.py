"""The records of a run, and what can be asserted of them."""

import pytest
import torch
from training_subjects import fails, mse, regressor, rows, setup_of

from pytest_torch import OptionError, TrainingRun, run_training, standard_step


def trained(loss=mse, steps=6, **options):
    step = standard_step(loss, **options)
    return run_training(lambda: setup_of(regressor()), rows(1), step, steps=steps)


def test_records_hold_what_plain_torch_computes():
    def make_setup():
        return (model := regressor()), torch.optim.SGD(model.parameters(), 0.5)

    (record,) = run_training(make_setup, rows(), loss_fn=mse, steps=1, seed=3).records

    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(3)
        (loss := mse(model := regressor(), rows()[0])).backward()
    norm = float(torch.cat([p.grad.flatten() for p in model.parameters()]).norm())
    assert record.losses == {"loss": loss.item()}
    assert record.grad_norm == {"optimizer": pytest.approx(norm)}
    assert record.update_norm == {"optimizer": pytest.approx(norm / 2)}
    assert (record.lrs, record.skipped) == ({"optimizer": [0.5]}, False)


def test_an_update_is_what_its_own_optimizer_did():
    def make_setup():
        weights = list((model := regressor()).parameters())
        rates = {"idle": 0, "busy": 0.5}
        return model, {name: torch.optim.SGD(weights, rate) for name, rate in rates.items()}

    (record,) = run_training(make_setup, rows(), loss_fn=mse, steps=1).records

    assert record.update_norm == {"idle": 0, "busy": pytest.approx(record.grad_norm["busy"] / 2)}


def test_a_healthy_run_passes_every_assertion():
    run = trained(max_grad_norm=0.2).assert_healthy(max_grad_norm=0.2, min_relative_decrease=0.05)

    assert run.assert_lr([1e-2] * 3 + [1e-3]).assert_lr(lambda step: 10 ** -(2 + step // 3)) is run


def test_each_assertion_fails_at_its_step():
    with fails("at step 3, the learning rate of optimizer is 0.001 instead of 0.01*", "  > 3 *"):
        trained().assert_lr(lambda step: 1e-2)
    with fails("at step 0, the gradient norm of optimizer is *, above 0.01*"):
        trained().assert_healthy(max_grad_norm=0.01)
    with fails("at step 0, the gradient of 0.weight is not finite*"):
        trained(lambda *a: (mse(*a) * 0).sqrt()).assert_healthy()
    with fails("the loss did not fall by 99%*"):
        trained().assert_healthy(min_relative_decrease=0.99)
    with fails("no optimizer holds 0.weight, 0.bias*"):
        run_training(
            lambda: (m := regressor(), torch.optim.SGD(m[2].parameters())), rows(), loss_fn=mse
        ).assert_healthy()


def test_accumulation_skips_updates_by_design():
    run = trained(accumulation_steps=2).assert_no_skipped_updates(every=2)

    with fails("at step 0, no optimizer stepped*"):
        run.assert_no_skipped_updates(max_skipped=2)


@pytest.mark.parametrize("fused", [False, True])
def test_a_step_that_the_scaler_skips_is_recorded_as_skipped(fused):
    def make_setup():
        optimizer = torch.optim.Adam((model := regressor()).parameters(), fused=fused)
        return model, optimizer, None, torch.amp.GradScaler("cpu")

    x, y = rows()[0]
    run = run_training(make_setup, [(x, y * torch.inf), (x, y)], loss_fn=mse, steps=2)

    assert [(r.skipped, r.loss_scale) for r in run.records] == [(True, 2**15), (False, 2**15)]
    assert run.records[1].grad_norm["optimizer"] < 100


def test_a_run_without_records_cannot_pass_for_healthy():
    with pytest.raises(OptionError, match="only losses"):
        TrainingRun([1.0, 0.5]).assert_healthy()
