"""The checks as plain functions: their options, results, and what they leave behind."""

from collections import namedtuple

import pytest
import torch
from torch import nn

import pytest_torch as pt
from pytest_torch import CheckFailure, OptionError, Probabilities, TensorSpec


def build():
    return nn.Sequential(nn.Linear(5, 16), nn.BatchNorm1d(16), nn.Dropout(), nn.Linear(16, 2))


def loss(output):
    return (output - 1).pow(2).mean()


class Function(nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function
        self.eval()

    def forward(self, *args):
        return self.function(*args)


@pytest.fixture
def x(make_tensor):
    return make_tensor(4, 5)


@pytest.fixture
def model(x):
    return build().to(x.device).eval()


@pytest.mark.parametrize(
    "check",
    [
        lambda model, x: pt.check_inference_contract(model, x, dtypes=["bfloat16", torch.float64]),
        pt.assert_autocast_parity,
        lambda model, x: pt.assert_torchscript_parity(model, x, mode="script"),
        lambda model, x: pt.assert_checkpoint_roundtrip(build, x, model=model),
        lambda model, x: pt.assert_checkpoint_roundtrip(
            build, x, model=model, format="safetensors"
        ),
        lambda model, x: pt.assert_all_params_receive_grad(model, x, loss),
        lambda model, x: pt.assert_overfits_one_batch(model, x, loss),
    ],
)
def test_a_check_leaves_weights_gradients_and_modes_as_they_were(model, x, check):
    def state():
        grads = [parameter.grad for parameter in model.parameters()]
        return [tensor.clone() for tensor in (x, *model.state_dict().values(), *grads)]

    loss(model(x)).backward()
    before = state()

    check(model, x)

    torch.testing.assert_close(state(), before, rtol=0, atol=0)
    assert not any(module.training for module in model.modules())


def test_gradients_finite_returns_the_loss_and_leaves_the_gradients(model, x):
    expected = loss(model(x))
    (gradient,) = torch.autograd.grad(expected, model[0].weight)

    assert pt.assert_gradients_finite(model, x, loss) == expected
    torch.testing.assert_close(model[0].weight.grad, gradient)


@pytest.mark.parametrize("scale", [1e-6, 1, 1e4])
def test_the_same_small_fault_is_found_at_every_scale(x, scale):
    right = Function(lambda x: (x.sin() * scale, x * 1e6))
    wrong = Function(lambda x: ((x.sin() + 1e-3 * x.mean(0)) * scale, x * 1e6))

    assert pt.check_inference_contract(right, x).ok
    with pytest.raises(CheckFailure, match=r"output\[0\] differs"):
        pt.check_inference_contract(wrong, x)


def test_the_report_lists_each_sub_check(x):
    report = pt.check_inference_contract(
        nn.Softmax(0).eval(), x, skip=["deterministic"], raise_on_failure=False
    )

    assert [failure.name for failure in report.failures] == ["batch_invariance"]
    assert "[SKIP] deterministic: listed in skip\n[FAIL] batch_invariance" in report.format()
    with pytest.raises(AssertionError):
        report.raise_if_failed()


def test_a_stated_batch_axis_wins_over_probing(make_tensor):
    model, x = Function(lambda x: x.cumsum(0)), make_tensor(4, 4, 3)

    assert pt.check_inference_contract(model, x).ok
    with pytest.raises(CheckFailure, match="batch_invariance"):
        pt.check_inference_contract(model, x, batch_axis=0)
    with pytest.raises(OptionError, match="does not give one batch size"):
        pt.check_inference_contract(model, x, batch_axis=3)


def test_device_parity_compares_with_each_stated_device(x):
    calls = []
    model = Function(lambda x: x + (calls.append(1) or len(calls) > 1))

    options = {"devices": ["cpu"], "device_rtol": 0, "device_atol": 0}

    with pytest.raises(CheckFailure, match="on cpu, output differs"):
        pt.check_inference_contract(model, x, checks=["device_parity"], **options)


def test_export_returns_the_program_and_runs_more_inputs(model, x):
    program = pt.assert_export_parity(model, x, torch.cat([x, x]), dynamic_batch=True)

    assert program.module()(x[:3]).shape == (3, 2)
    with pytest.raises(CheckFailure, match=r"on more_inputs\[0\]"):
        pt.assert_export_parity(model, x, torch.cat([x, x]))


def test_the_second_input_can_be_skipped(x):
    model = Function(lambda x: x * float(x[0, 0]))

    pt.assert_torchscript_parity(model, x, skip=["second_input"])
    with pytest.raises(CheckFailure):
        pt.assert_torchscript_parity(model, x)


def test_a_tie_that_loading_breaks_is_found(x):
    saved = nn.Sequential(nn.Linear(5, 5), nn.Linear(5, 5)).to(x.device)
    saved[1].weight = saved[0].weight

    with pytest.raises(CheckFailure, match="share memory in only one"):
        pt.assert_checkpoint_roundtrip(
            lambda: nn.Sequential(nn.Linear(5, 5), nn.Linear(5, 5)), x, model=saved
        )


def test_training_stops_at_its_verdict_and_honours_the_options(model, x):
    run = pt.assert_overfits_one_batch(model, x, loss, target_loss=0.5)

    assert run.initial > run.losses[-2] > 0.5 >= run.final
    assert (
        run.summary(2) == f"step 0: {run.initial:.4g}, step {len(run.losses) - 1}: {run.final:.4g}"
    )
    with pytest.raises(CheckFailure, match="step 2: "):
        pt.assert_overfits_one_batch(model, x, loss, steps=2, lr=1e-3)
    with pytest.raises(CheckFailure, match="did not fall"):
        pt.assert_loss_decreases(model, x, loss, optimizer=lambda p: torch.optim.SGD(p, 0))
    with pytest.raises(CheckFailure, match="the loss became"):
        pt.assert_overfits_one_batch(model, x, loss, optimizer=lambda p: torch.optim.SGD(p, 1e6))


@pytest.mark.parametrize("constant", [-1, 0, 1])
@pytest.mark.parametrize("check", [pt.assert_loss_decreases, pt.assert_overfits_one_batch])
def test_a_constant_loss_is_not_at_its_floor(model, x, check, constant):
    with pytest.raises(CheckFailure, match="did not fall"):
        check(model, x, lambda output: 0 * output.sum() + constant)


def test_a_model_that_reads_only_the_shared_first_token_is_not_at_its_floor(x):
    x[:, 0] = 1
    model = Function(lambda x: model.head(x[:, :1]))
    model.head = nn.Linear(1, 4).to(x.device)
    labels = torch.arange(4, device=x.device)

    with pytest.raises(CheckFailure, match="did not fall"):
        pt.assert_overfits_one_batch(model, x, lambda y: nn.functional.cross_entropy(y, labels))


def test_unused_and_zero_parameters_can_be_allowed(x):
    model = Function(lambda x: model.used(x) + 0 * model.muted(x))
    model.used, model.muted, model.spare = (nn.Linear(5, 2).to(x.device) for _ in range(3))

    pt.assert_all_params_receive_grad(model, x, loss, ignore=["spare.*"], allow_zero=True)
    with pytest.raises(CheckFailure, match=r"a zero gradient .* muted"):
        pt.assert_all_params_receive_grad(model, x, loss, ignore="spare.*")
    with pytest.raises(OptionError, match="leaves no parameter"):
        pt.assert_all_params_receive_grad(model, x, loss, ignore="*")


def test_frozen_buffers_can_be_left_out(model, x):
    model[1].requires_grad_(False)

    pt.assert_frozen(model, x, loss, "1.*", check_buffers=False)
    with pytest.raises(CheckFailure, match=r"changed the frozen 1\.running_mean"):
        pt.assert_frozen(model, x, loss, "1.*")


def test_a_spec_binds_symbols_across_a_nested_output():
    output = namedtuple("Output", "a b")([torch.ones(2, 7, 3), 1], torch.full((2, 4), 0.25).log())
    spec = {"a": [TensorSpec(("B", ..., "C")), None], "b": Probabilities(("B", None), log=True)}

    assert pt.assert_output_spec(output, spec) == {"B": 2, "C": 3}


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        (TensorSpec(("N", "N")), "has shape"),
        (TensorSpec(("B", 3)), "B=5"),
        (TensorSpec((2, ..., 3, 1)), "has shape"),
        (TensorSpec(dtype=(torch.long, torch.half)), "has dtype"),
        (TensorSpec(max=0.4), "above max"),
        (TensorSpec(min=0.6), "below min"),
        (Probabilities(), "it sums to 1 along dim 0"),
        ({"logits": TensorSpec()}, "has no 'logits'"),
        ([TensorSpec()], "instead of a sequence"),
    ],
)
def test_each_part_of_a_spec_can_fail(spec, message):
    with pytest.raises(CheckFailure, match=message):
        pt.assert_output_spec(torch.full((2, 3), 0.5), spec, B=5)
