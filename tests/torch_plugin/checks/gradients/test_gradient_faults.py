"""Wrong gradients beside things that look deliberate, losses that broadcast, and edge inputs."""

import pytest
import torch
from torch import nn
from torch.nn import functional as F
from torch.utils.checkpoint import checkpoint
from verdicts import layer, verdict

from pytest_torch import (
    CheckFailure,
    assert_all_params_receive_grad,
    assert_gradients_finite,
    assert_overfits_one_batch,
)
from pytest_torch._checks.gradients.dead_gradients import before_views
from pytest_torch._probing.slopes import Replay

pytestmark = pytest.mark.usefixtures("torch_seed")


def squares(output):
    return output.square().mean()


def around(function):
    middle = layer(lambda _, h: function(h))
    return layer(
        lambda m, x: m.head(m.middle(m.stem(x))),
        stem=nn.Linear(4, 6),
        middle=middle,
        head=nn.Linear(6, 2),
    )


class Sine(torch.autograd.Function):
    @staticmethod
    def forward(h, bug):
        return h.sin()

    @staticmethod
    def setup_context(ctx, inputs, output):
        ctx.save_for_backward(output if inputs[1] else inputs[0])

    @staticmethod
    def backward(ctx, grad):
        return grad * ctx.saved_tensors[0].cos(), None


class Binarise(torch.autograd.Function):
    @staticmethod
    def forward(ctx, h):
        return h.sign()

    @staticmethod
    def backward(ctx, grad):
        return grad


sine = Sine.apply
DISGUISES = {
    "a sign": lambda h, bug: sine(h, bug) * h.sign(),
    "a quantiser": lambda h, bug: sine(h + (h.round() - h).detach(), bug),
    "a surrogate": lambda h, bug: Binarise.apply(sine(h, bug)),
    "a cast and a checkpoint": lambda h, bug: checkpoint(
        lambda t: sine(t.float(), bug).to(t.dtype), h, use_reentrant=False
    ),
    "a reentrant checkpoint": lambda h, bug: checkpoint(sine, h, bug, use_reentrant=True),
}


@pytest.mark.parametrize("bug", [False, True])
@pytest.mark.parametrize("disguise", DISGUISES)
def test_a_custom_function_is_judged_alone(disguise, bug):
    model, forward = around(lambda h: DISGUISES[disguise](h, bug)), vars(Sine)["forward"]

    status, message = verdict("custom_functions", model, torch.randn(5, 4), squares)

    assert status == ("failed" if bug else "passed")
    assert ("the backward of Sine" if bug else "Sine agrees") in message
    assert vars(Sine)["forward"] is forward


def test_skipping_finite_differences_still_accepts_a_custom_backward():
    model, x = around(lambda h: sine(h, True)), torch.randn(5, 4)

    assert (
        verdict("custom_functions", model, x, squares, skip=["finite_differences"])[0] != "failed"
    )


def test_a_cast_under_a_checkpoint_does_not_stop_finite_differences():
    model = around(lambda h: DISGUISES["a cast and a checkpoint"](h, False))

    assert verdict("finite_differences", model, torch.randn(5, 4), squares)[0] == "passed"


def fake_quantised(h):
    scale = h.abs().max().detach() / 7
    scaled = h / scale
    return (scaled + (scaled.round() - scaled).detach()) * scale


def straight_through(h):
    return h + (h.round() - h).detach()


def detached_norm(h):
    return h / h.norm(dim=-1, keepdim=True).detach()


@pytest.mark.parametrize(
    ("function", "expected"),
    [
        (fake_quantised, "passed"),
        (lambda h: straight_through(h / h.abs().max().item()), "passed"),
        (lambda h: straight_through(h / (h.abs().max().item() / 7)), "passed"),
        (lambda h: h / (h.abs().max().item() + 1e-6), "failed"),
        (lambda h: h / (h.abs().max().item() / 7) + straight_through(h), "failed"),
        (
            lambda h: detached_norm(torch.fake_quantize_per_tensor_affine(h, 0.1, 0, -9, 9)),
            "failed",
        ),
        (lambda h: detached_norm(h) + F.one_hot(h.argmax(-1), 6), "failed"),
        (lambda h: detached_norm(h) * h.sign(), "failed"),
    ],
)
def test_only_rounding_the_rescaled_tensor_excuses_a_detached_scale(function, expected):
    status, message = verdict("finite_differences", around(function), torch.randn(5, 4), squares)

    assert (status, "middle" in message) == (expected, True)


def test_an_excused_module_does_not_excuse_the_one_around_it():
    inner = layer(lambda _, h: straight_through(h))
    outer = layer(lambda m, h: detached_norm(m.inner(h) + 0.3), inner=inner)
    model = nn.Sequential(nn.Linear(4, 6), outer, nn.Linear(6, 2))

    status, message = verdict("finite_differences", model, torch.randn(5, 4), squares)

    assert (status, "module: 1 (" in message) == ("failed", True)


def test_choices_are_held_as_they_first_were():
    held, first, second = Replay(), torch.tensor([[1.0, 2, 0]]), torch.tensor([[5.0, 4, 6]])
    with held.again():
        first.topk(2), first.argmax(1)

    with held.again():
        top, best = second.topk(2), second.argmax(1)

    assert (top.values.tolist(), top.indices.tolist(), best.item()) == ([[4, 5]], [[1, 0]], 1)


def test_a_tie_between_experts_does_not_stop_finite_differences():
    def forward(self, x):
        scores = self.router(x)
        tied = scores - scores.mean(-1, keepdim=True)
        return x.gather(1, tied.argmax(-1, keepdim=True)) * scores

    model = layer(forward, router=nn.Linear(4, 2, bias=False))
    model.router.weight.data[1] = model.router.weight.data[0]

    assert verdict("finite_differences", model, torch.randn(5, 4), squares)[0] == "passed"


TARGETS = torch.tensor([0.5, -2.0, 3.0, 1.0, 0.0])
LOSSES = {
    "a difference": (lambda y: (TARGETS - y).abs().mean(), "failed"),
    "torch's own": (lambda y: F.smooth_l1_loss(y, TARGETS), "failed"),
    "a column of targets": (lambda y: (y[:, 0] - TARGETS[:, None]).square().mean(), "failed"),
    "advantages": (lambda y: (y * TARGETS).mean(), "failed"),
    "paired": (lambda y: (y[:, 0] - TARGETS).abs().mean(), "passed"),
    "ranking": (lambda y: ((y - y[:, 0]) - (TARGETS[:, None] - TARGETS)).square().mean(), "passed"),
    "on purpose": (lambda y: (y - TARGETS[None]).abs().amin(1).mean(), "passed"),
    "one target for all": (lambda y: (y - torch.ones(5)).square().mean(), "passed"),
}


@pytest.mark.filterwarnings("ignore:Using a target size")
@pytest.mark.parametrize("kind", LOSSES)
def test_a_loss_pairs_each_prediction_with_its_target(kind):
    loss, expected = LOSSES[kind]

    assert verdict("pairing", nn.Linear(4, 1), torch.randn(5, 4), loss)[0] == expected


def test_a_broadcast_inside_the_model_is_found_too():
    model = layer(lambda m, x, y: (m.head(x) - y).square().mean(), head=nn.Linear(4, 1))

    status, message = verdict("pairing", model, (torch.randn(5, 4), TARGETS), lambda loss: loss)

    assert (status, "module: head" in message) == ("failed", True)


def spread(h, keep, eps):
    return (h.var(1, correction=0) + eps).sqrt()


def magnitude(h, keep, eps):
    return (h.square().sum((1, 2)) + eps).sqrt()


def guarded_mean(h, keep, eps):
    count = keep.sum(1, keepdim=True)
    return ((h * keep[..., None]).sum(1) / (count + eps)).where(count > 0, 0)


@pytest.mark.parametrize("eps", [0, 1e-6])
@pytest.mark.parametrize(
    ("pool", "bias", "edge"),
    [
        (magnitude, False, "zeros in x"),
        (guarded_mean, True, "all padding"),
        (spread, True, "one step"),
    ],
)
def test_a_nan_gradient_behind_a_finite_loss_is_found_at_each_edge(pool, bias, edge, eps):
    def forward(self, x, mask):
        drift = torch.arange(x.shape[1])[:, None] * bias
        return self.pool(self.stem(x + drift), mask)

    model = layer(forward, stem=nn.Linear(4, 6, bias), pool=layer(lambda _, h, k: pool(h, k, eps)))
    inputs = torch.randn(3, 7, 4), torch.ones(3, 7, dtype=torch.bool)

    status, message = verdict("edge_inputs", model, inputs, squares)

    assert (status, edge in message) == ("passed" if eps else "failed", True)
    assert eps or "module: pool" in message


@pytest.mark.parametrize("detached", [False, True])
def test_an_adapter_before_a_frozen_head_need_only_reach_what_the_head_allows(detached):
    def forward(self, x):
        change = self.up(self.down(x))
        return self.head(self.base(x) + (change * 0 if detached else change))

    head = nn.Sequential(nn.LayerNorm(12), nn.Linear(12, 3)).requires_grad_(False)
    parts = {"down": nn.Linear(8, 4), "up": nn.Linear(4, 12), "head": head}
    model = layer(forward, base=nn.Linear(8, 12).requires_grad_(False), **parts)
    arguments = model, torch.randn(6, 8), lambda y: F.cross_entropy(y, torch.arange(6) % 3)

    if detached:
        with pytest.raises(CheckFailure, match="did not fall"):
            assert_overfits_one_batch(*arguments)
    else:
        run = assert_overfits_one_batch(*arguments)
        assert 0.05 * run.initial < run.final < run.initial


@pytest.mark.parametrize(("name", "added"), [("shift", True), ("bias", False)])
def test_a_cancelled_parameter_is_excused_for_being_added_and_not_for_its_name(name, added):
    def forward(self, x):
        h, vector = x @ self.weight, getattr(self, name)
        h = h + vector if added else h * vector
        return ((h - h.mean(0)) / h.std(0)) @ self.weight.T

    parts = {"weight": nn.Parameter(torch.randn(4, 6)), name: nn.Parameter(torch.rand(6) + 1)}
    arguments = layer(forward, **parts), torch.randn(7, 4), squares

    if added:
        assert_all_params_receive_grad(*arguments)
    else:
        with pytest.raises(CheckFailure, match=r"only rounding noise .* bias"):
            assert_all_params_receive_grad(*arguments)


def test_norms_that_amplify_the_gradient_of_an_exact_zero_are_no_fault():
    model = nn.Sequential(nn.Linear(4, 4, bias=False), *(nn.LayerNorm(4) for _ in range(20)))
    loss = lambda y: (y - torch.arange(4)).square().mean()  # noqa: E731
    loss(model(torch.zeros(5, 4))).backward()
    assert not model[1].bias.grad.isfinite().all()

    assert verdict("edge_inputs", model, torch.randn(5, 4), loss)[0] == "passed"


def test_an_empty_parameter_gets_its_dtype_back_after_a_run_in_float64():
    def forward(self, x):
        return x @ torch.cat([self.weight, self.rest])

    parts = {"weight": nn.Parameter(torch.randn(4, 2)), "rest": nn.Parameter(torch.empty(0, 2))}
    model = layer(forward, **parts)

    assert verdict("finite_differences", model, torch.randn(5, 4), squares)[0] == "passed"
    assert model.rest.dtype == torch.float32


@pytest.mark.parametrize(("last", "outcome"), [(torch.clone, "passed"), (torch.detach, "failed")])
def test_the_gradient_of_a_large_weight_is_counted_whole(last, outcome):
    class Twice(nn.Linear):
        """A reentrant checkpoint makes the weight's gradient arrive in two parts."""

        def forward(self, x):
            y = checkpoint(super().forward, super().forward(x).tanh(), use_reentrant=True)
            return y / last(y.norm(dim=-1, keepdim=True))

    found = verdict("finite_differences", Twice(600, 600), torch.randn(4, 600), squares)
    assert found[0] == outcome


def test_a_growing_rate_saves_steps_and_is_not_used_beside_a_stated_one():
    arguments = around(torch.tanh), torch.randn(5, 4), lambda y: squares(y - 3)

    quick, fixed = (assert_overfits_one_batch(*arguments, lr=lr).losses for lr in (None, 1e-2))

    assert quick[:2] == fixed[:2]
    assert len(quick) < len(fixed) / 2


@pytest.mark.parametrize(
    ("loss", "message"),
    [
        (lambda y: squares(y.detach()), "has no gradient"),
        (lambda y: squares(y) / 0, "the loss is inf"),
        (lambda y: (y * 0).sum().sqrt(), "not finite, first in SqrtBackward0"),
        (lambda y: y.exp().add_(1).sum(), "the backward pass raised"),
    ],
)
def test_a_fault_of_the_loss_is_not_blamed_on_a_module(loss, message):
    with pytest.raises(CheckFailure, match=f"{message}.*\n  module: none, it is in the loss"):
        assert_gradients_finite(around(torch.tanh), torch.randn(5, 4), loss)


def test_the_loss_of_a_model_without_custom_functions_sees_only_its_own_weights():
    model = nn.Linear(4, 2)
    nn.init.zeros_(model.weight), nn.init.constant_(model.bias, 0.5)

    def loss(probabilities):
        return F.binary_cross_entropy(probabilities, torch.ones_like(probabilities))

    assert verdict("custom_functions", model, 9 * torch.randn(5, 4), loss)[0] == "not applicable"


def test_a_growing_rate_does_not_make_up_for_a_factor_that_starves_the_model():
    x, labels = torch.randn(4, 4), torch.arange(4) % 2

    def train(factor):
        model = around(torch.tanh)
        assert_overfits_one_batch(model, x, lambda y: F.cross_entropy(y * factor, labels))

    train(1)
    with pytest.raises(CheckFailure, match="did not fall far enough"):
        train(1e-4)


class HalvedCheckpoint(torch.autograd.Function):
    @staticmethod
    def forward(ctx, h, rnn):
        ctx.h, ctx.rnn = h.detach().requires_grad_(), rnn
        return rnn(h)[0]

    @staticmethod
    @torch.enable_grad()
    def backward(ctx, grad):
        ctx.rnn(ctx.h)[0].backward(grad)
        return ctx.h.grad / 2, None


def test_a_function_that_is_handed_a_layer_is_judged():
    model = around(lambda h: HalvedCheckpoint.apply(h, model.rnn))
    model.rnn = nn.GRU(6, 6)

    assert verdict("custom_functions", model, torch.randn(5, 4), squares)[0] == "failed"


@pytest.mark.filterwarnings("ignore:.*torch.jit.script")
def test_the_parameters_of_a_scripted_model_are_judged():
    model = torch.jit.script(nn.Sequential(nn.Linear(4, 6), nn.BatchNorm1d(6), nn.Linear(6, 2)))
    x = torch.randn(5, 4)

    assert_all_params_receive_grad(model, x, squares)
    with pytest.raises(CheckFailure, match="a zero gradient"):
        assert_all_params_receive_grad(model, x, lambda y: 0 * y.sum())


def test_slices_that_are_joined_again_lead_to_their_source_once():
    h = source = torch.randn(6, requires_grad=True).softmax(0)
    for _ in range(5):
        h = torch.cat([h[1:], h[:1]])

    assert before_views(h.grad_fn) == [source.grad_fn]
