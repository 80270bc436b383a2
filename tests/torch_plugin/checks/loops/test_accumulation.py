"""Micro-batches against the whole batch."""

import copy

import pytest
import torch
from torch import nn
from torch.nn import functional as F
from training_subjects import (
    fails,
    mse,
    outcomes,
    padded,
    regressor,
    rows,
    setup_of,
    tagger,
    token_loss,
    tokens,
)

from pytest_torch import (
    OptionError,
    TrainingSetup,
    assert_accumulation_equivalent,
    split_batch,
    standard_step,
)
from pytest_torch._checks.loops.whole_batch import token_counts


def plain():
    return setup_of(regressor())


def loop(fault=None):
    """An accumulation loop as a script has it, with at most one fault."""

    def make_step(count):
        def step(setup, batch):
            setup.model.train()
            if fault == "zeroed each time":
                setup.optimizer.zero_grad()
            (mse(setup.model, batch) / (1 if fault == "not divided" else count)).backward()
            if fault == "clipped each time":
                nn.utils.clip_grad_norm_(setup.model.parameters(), 0.05)
            last = (setup.step_index + 1) % count == 0
            if last or fault == "stepped each time":
                setup.optimizer.step()
                setup.optimizer.zero_grad(set_to_none=False)
            if last or fault == "scheduled each time":
                setup.scheduler.step()

        return step

    return make_step


def test_a_correct_loop_passes_with_dropout_and_a_step_that_calls_train(device):
    assert_accumulation_equivalent(
        lambda: setup_of(regressor(nn.Dropout(0.5))), rows(), loop(), device=device
    )

    assert outcomes() == {"accumulation_equivalent": "passed", "unequal_tokens": "not applicable"}


@pytest.mark.parametrize(
    ("fault", "what", "cause"),
    [
        ("not divided", "the gradient of 0.weight", "every gradient is 4 times as large"),
        ("zeroed each time", "the gradient of 0.weight", "gradients are zeroed or clipped"),
        ("clipped each time", "the gradient of 0.weight", "gradients are zeroed or clipped"),
        ("stepped each time", "the optimizers that stepped", "each optimizer must step once"),
        ("scheduled each time", "the learning rates", "the scheduler steps"),
    ],
)
@pytest.mark.filterwarnings("ignore:Detected call of")
def test_each_fault_of_a_loop_is_named(fault, what, cause):
    with fails(f"*in 4 micro-batches, {what}*", f"*cause: {cause}*"):
        assert_accumulation_equivalent(plain, rows(), loop(fault))


def by_tokens(count):
    return standard_step(token_loss, accumulation_steps=count, weight=tokens, max_grad_norm=0.1)


def test_a_mean_of_token_means_fails():
    """huggingface/transformers#24725"""
    batch = padded(9, 8, 2, 3, 5, 5, 7, 1)
    with fails("*the gradient of*", "*the parts hold ?17, 5, 10, 8? tokens (by batch?'labels'?)*"):
        assert_accumulation_equivalent(lambda: setup_of(tagger()), batch, loss_fn=token_loss)

    assert_accumulation_equivalent(lambda: setup_of(tagger()), batch, by_tokens)
    assert outcomes()["unequal_tokens"] == "passed"


def test_a_batch_whose_parts_happen_to_be_even_does_not_hide_it():
    batch = padded(9, 1, 8, 2, 7, 3, 6, 4)
    with fails("*(unequal_tokens)*", "*the parts hold ?3, 7, 13, 17? tokens*"):
        assert_accumulation_equivalent(lambda: setup_of(tagger()), batch, loss_fn=token_loss)

    assert_accumulation_equivalent(lambda: setup_of(tagger()), batch, by_tokens)
    assert outcomes()["unequal_tokens"] == "passed"


def test_rows_of_one_length_leave_unequal_tokens_unchecked():
    assert_accumulation_equivalent(lambda: setup_of(tagger()), padded(*[5] * 8), loss_fn=token_loss)

    assert outcomes()["unequal_tokens"] == "not checked"


@pytest.mark.parametrize(
    ("tensor", "counts"),
    [
        ([[1, 1, 0], [1, 0, 0]], [2, 1]),
        ([[-100, 4, -100], [5, 6, 7]], [1, 3]),
        ([[4, 9, 9], [5, 6, 9]], [1, 2]),
        ([[2, 2, 4], [2, 6, 7]], [1, 2]),
        ([[3, 4, 5], [5, 6, 7]], None),
        ([[0.5, 2.0, 2.0], [0.1, 0.2, 2.0]], None),
    ],
)
def test_padding_is_read_from_masks_labels_and_pad_ids(tensor, counts):
    found = token_counts(torch.tensor(tensor), 2)

    assert [each.tolist() for each in found.values()] == ([counts] if counts else [])


def test_parts_with_unequal_rows():
    def split(batch, parts):
        return list(zip(*(tensor.split([1, 7]) for tensor in batch), strict=True))

    def by_rows(count):
        return standard_step(mse, accumulation_steps=count, weight=lambda batch: len(batch[0]))

    assert_accumulation_equivalent(plain, rows(), by_rows, accumulation_steps=2, split=split)
    with fails("*the parts hold ?1, 7? rows*"):
        assert_accumulation_equivalent(plain, rows(), loop(), accumulation_steps=2, split=split)


def test_batch_norm_is_named():
    with fails("  module: 1 (BatchNorm1d*", "*batch norm takes its statistics*"):
        assert_accumulation_equivalent(
            lambda: setup_of(regressor(nn.BatchNorm1d(16))), rows(), loop()
        )


class Noisy(nn.Module):
    def forward(self, x):
        return x + torch.randn(x.shape[1])


def test_noise_that_eval_mode_does_not_stop_is_named():
    with fails("  module: 1 (Noisy*", "*this module draws random numbers*"):
        assert_accumulation_equivalent(lambda: setup_of(regressor(Noisy())), rows(), loop())


def test_an_average_that_moves_with_each_micro_batch_is_found_in_the_weights():
    def make_setup():
        student = regressor()
        teacher = copy.deepcopy(student).requires_grad_(False)
        return setup_of(nn.ModuleDict({"student": student, "teacher": teacher}))

    def make_step(count, always):
        inner = standard_step(lambda m, b: mse(m["student"], b), accumulation_steps=count)

        def step(setup, batch):
            inner(setup, batch)
            if always or (setup.step_index + 1) % count == 0:
                pairs = zip(*(each.parameters() for each in setup.model.values()), strict=True)
                for student, teacher in pairs:
                    teacher.lerp_(student.detach(), 0.1)

        return step

    assert_accumulation_equivalent(make_setup, rows(), lambda count: make_step(count, False))
    with fails("*batch 1 *the parameter teacher.0.weight differs*", "*moving average*"):
        assert_accumulation_equivalent(make_setup, rows(), lambda count: make_step(count, True))


def under_autocast(model, batch):
    with torch.autocast("cpu", torch.bfloat16):
        return mse(model, batch)


def fused_with_scaler():
    optimizer = torch.optim.Adam((model := regressor()).parameters(), fused=True)
    return TrainingSetup(model, optimizer, scaler=torch.amp.GradScaler("cpu"))


def sparse():
    model = nn.Sequential(nn.Embedding(20, 20, sparse=True))
    return model, torch.optim.SparseAdam(model.parameters())


def recurrent_loss(model, batch):
    return F.mse_loss(model(batch[0][:, :, None])[0][:, -1], batch[1])


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    ("make_setup", "data", "loss"),
    [
        (plain, rows(), under_autocast),
        (fused_with_scaler, rows(), mse),
        (sparse, padded(*[9] * 8), token_loss),
        (lambda: setup_of(nn.GRU(1, 2, 2, batch_first=True, dropout=0.5)), rows(), recurrent_loss),
        # The bias before a softmax over its own axis has a gradient of pure noise.
        (
            lambda: setup_of(nn.Sequential(nn.Linear(6, 1), nn.Softmax(1), nn.Linear(1, 2))),
            [(torch.linspace(-2, 3, 240).view(8, 5, 6).sin(), torch.rand(8, 5, 2))],
            mse,
        ),
    ],
    ids=["autocast", "scaler", "sparse", "rnn dropout", "zero gradient"],
)
def test_rounding_is_no_fault_and_a_factor_still_is(make_setup, data, loss, seed):
    assert_accumulation_equivalent(make_setup, data, loss_fn=loss, cycles=3, seed=seed)

    def heavier(count):
        return standard_step(
            lambda *a: loss(*a) * (1.5 if count > 1 else 1), accumulation_steps=count
        )

    with fails("*every gradient is 1.5 times as large*"):
        assert_accumulation_equivalent(make_setup, data, heavier, seed=seed)


def test_one_wrong_value_in_a_large_gradient_is_found():
    def make_setup():
        return setup_of(nn.Sequential(nn.Linear(6, 2**16), nn.Tanh(), nn.Linear(2**16, 2)))

    def with_a_slip(count):
        def loss(model, batch):
            return mse(model, batch) + (count > 1) * 1e-4 * model[0].weight[-1, -1]

        return standard_step(loss, accumulation_steps=count)

    assert_accumulation_equivalent(make_setup, rows(), loss_fn=mse, cycles=1)
    with fails("*0.weight differs by up to 0.0001 in 1 of 393216 values*"):
        assert_accumulation_equivalent(make_setup, rows(), with_a_slip, cycles=1)


def test_an_optimizer_of_another_model_proves_nothing():
    with fails("*no optimizer stepped with a gradient*"):
        assert_accumulation_equivalent(
            lambda: (regressor(), torch.optim.SGD(regressor().parameters())), rows(), loss_fn=mse
        )


def test_split_batch_cuts_what_has_the_batchs_rows():
    parts = split_batch({"x": torch.arange(4), "table": torch.ones(3), "name": "a"}, 2)

    assert [(p["x"].tolist(), len(p["table"]), p["name"]) for p in parts] == [
        ([0, 1], 3, "a"),
        ([2, 3], 3, "a"),
    ]
    with pytest.raises(OptionError, match="7 rows does not make 2 equal parts"):
        split_batch(torch.ones(7), 2)


class Fused(nn.Module):
    def forward(self, x):
        raise NotImplementedError


class FallingBack(nn.Module):
    def __init__(self):
        super().__init__()
        self.fused = Fused()

    def forward(self, x):
        try:
            return self.fused(x)
        except NotImplementedError:
            return F.dropout(x, 0.5, self.training) + F.dropout(x, 0.5, self.training)


def test_dropout_is_found_after_an_error_that_the_model_catches():
    assert_accumulation_equivalent(lambda: setup_of(regressor(FallingBack())), rows(), loss_fn=mse)

    assert outcomes()["accumulation_equivalent"] == "passed"
