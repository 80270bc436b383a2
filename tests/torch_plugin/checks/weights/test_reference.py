"""A port against its reference."""

import copy

import numpy as np
import pytest
import torch
from torch import nn
from torch.nn import functional as F
from training_subjects import fails, outcomes, regressor

from pytest_torch import OptionError, assert_matches_reference, localize_divergence

pytestmark = pytest.mark.usefixtures("torch_seed")

X = torch.randn(3, 5, 16, generator=torch.Generator().manual_seed(0))
ROWS = X[0, :, :6]


class Block(nn.Module):
    """A port of nn.TransformerEncoderLayer with separate projections, and at most one fault."""

    def __init__(self, fault):
        super().__init__()
        self.fault = fault
        self.q, self.k, self.v, self.o = (nn.Linear(16, 16) for _ in range(4))
        self.ln_a = nn.LayerNorm(16, eps=1e-3 if fault == "eps" else 1e-5)
        self.up = nn.Linear(16, 32)
        self.act = nn.GELU("tanh" if fault == "gelu" else "none")
        self.down = nn.Linear(32, 16)
        self.ln_b = nn.LayerNorm(16)

    def forward(self, x):
        q, k, v = (f(x).unflatten(-1, (2, 8)).transpose(1, 2) for f in (self.q, self.k, self.v))
        k = k.detach() if self.fault == "detach" else k
        mixed = F.scaled_dot_product_attention(
            q, k, v, scale=0.25 if self.fault == "scale" else None
        )
        x = self.ln_a(x + self.o(mixed.transpose(1, 2).flatten(2)))
        return self.ln_b(x + self.down(self.act(self.up(x))))


def port(fault=None):
    return nn.Sequential(Block(None), Block(fault)).eval()


def reference():
    layer = nn.TransformerEncoderLayer(16, 2, 32, activation="gelu", batch_first=True)
    model = nn.TransformerEncoder(layer, 2, enable_nested_tensor=False)
    for parameter in model.parameters():
        if parameter.ndim > 1:
            nn.init.xavier_uniform_(parameter)
    return model.eval()


WEIGHTS = {
    "*.q.*": ("layers.*.self_attn.in_proj_*", lambda fused: fused.chunk(3)[0]),
    "*.k.*": ("layers.*.self_attn.in_proj_*", lambda fused: fused.chunk(3)[1]),
    "*.v.*": ("layers.*.self_attn.in_proj_*", lambda fused: fused.chunk(3)[2]),
    "*.o.*": "layers.*.self_attn.out_proj.*",
    "*.up.*": "layers.*.linear1.*",
    "*.down.*": "layers.*.linear2.*",
    "*.ln_a.*": "layers.*.norm1.*",
    "*.ln_b.*": "layers.*.norm2.*",
}


def test_a_correct_port_passes_and_both_are_left_alone(device):
    models = port().to(device), reference().to(device)
    before = [copy.deepcopy(model.state_dict()) for model in models]

    assert_matches_reference(*models, X.to(device), weights=WEIGHTS)

    assert outcomes() == dict.fromkeys(
        ["matches_reference", "other_weights", "same_gradients"], "passed"
    )
    torch.testing.assert_close([m.state_dict() for m in models], before, rtol=0, atol=0)
    assert all(p.grad is None for model in models for p in model.parameters())


@pytest.mark.parametrize(
    ("fault", "where", "module"),
    [
        ("eps", "in 1.ln_a", "1.ln_a (LayerNorm"),
        ("gelu", "just before 1.down", "1 (Block"),  # vllm-project/vllm#3411
        ("scale", "just before 1.ln_a", "1 (Block"),
    ],
)
def test_the_layer_where_they_part_is_shown(fault, where, module):
    with fails(
        "*against the reference, output differs*",
        f"  they part {where}:",
        "*layer*error*",
        f"  > {where.split()[-1]} *differs*",
        f"  module: {module}*",
    ):
        assert_matches_reference(port(fault), reference(), X, weights=WEIGHTS)


def test_a_detach_shows_only_in_the_gradients():
    with fails("*(same_gradients): the gradient for*", "  module: 1 (Block*", "*detach()*"):
        assert_matches_reference(port("detach"), reference(), X, weights=WEIGHTS)


def test_swapped_norms_show_once_the_weights_have_moved():
    swapped = WEIGHTS | {"*.ln_a.*": "layers.*.norm2.*", "*.ln_b.*": "layers.*.norm1.*"}

    with fails("*(other_weights): once the reference's weights have moved*"):
        assert_matches_reference(port(), reference(), X, weights=swapped)


def test_a_map_with_gaps_or_wrong_shapes():
    with fails("*weights gives no value to 0.up.weight, 0.up.bias, 1.up.weight, 1.up.bias"):
        weights = {key: rule for key, rule in WEIGHTS.items() if key != "*.up.*"}
        assert_matches_reference(port(), reference(), X, weights=weights)
    with fails("*gives 0.up.weight the shape (16, 32), and the model has (32, 16)"):
        weights = WEIGHTS | {"*.up.*": "layers.*.linear2.*"}
        assert_matches_reference(port(), reference(), X, weights=weights)


@pytest.mark.parametrize(
    ("rules", "message"),
    [
        ({"*.up.*": "layers.*.liner1.*"}, "Did you mean 'layers.0.linear1.weight'"),
        ({"*.gate.*": "layers.*.linear1.*"}, "applies to none"),
        ({"*.up.*": ("a", "b")}, "names and then a function"),
    ],
)
def test_a_wrong_rule_is_refused(rules, message):
    with pytest.raises(OptionError, match=message):
        assert_matches_reference(port(), reference(), X, weights=WEIGHTS | rules)


def test_a_function_may_fold_a_batch_norm_and_gradients_follow_it():
    theirs = nn.Sequential(nn.Linear(6, 4), nn.BatchNorm1d(4)).eval()

    def fold(state, mean=1):
        scale = state["1.weight"] / (state["1.running_var"] + 1e-5).sqrt()
        bias = (state["0.bias"] - mean * state["1.running_mean"]) * scale + state["1.bias"]
        return {"weight": state["0.weight"] * scale[:, None], "bias": bias}

    assert_matches_reference(nn.Linear(6, 4), theirs, ROWS, weights=fold)
    assert outcomes()["same_gradients"] == "passed"
    with fails("*(other_weights)*"):
        assert_matches_reference(nn.Linear(6, 4), theirs, ROWS, weights=lambda s: fold(s, mean=0))


class Square(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        ctx.save_for_backward(x)
        return x * x

    @staticmethod
    def backward(ctx, gradient):
        return gradient * ctx.saved_tensors[0]


class Squaring(nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, x):
        return self.function(x)


def test_a_wrong_backward_is_located_without_a_map():
    theirs = regressor(Squaring(torch.square))
    ours = copy.deepcopy(theirs)
    assert_matches_reference(ours, theirs, ROWS)
    ours[1].function = Square.apply

    with fails("*the gradient for the reference's 0.bias*", "  module: 1 (Squaring*"):
        assert_matches_reference(ours, theirs, ROWS)
    with fails("*the gradient for inputs?0? differs*"):
        assert_matches_reference(Square.apply, torch.square, ROWS)
    assert_matches_reference(ours, theirs, ROWS, skip=["same_gradients"])


def test_references_that_are_values_or_numpy():
    model = nn.Linear(6, 2)
    weight, bias = (p.detach().double().numpy() for p in model.parameters())
    exact = ROWS.double().numpy() @ weight.T + bias

    assert_matches_reference(model, exact, ROWS)
    assert_matches_reference(model, lambda x: np.asarray(x) @ weight.T + bias, ROWS)
    assert_matches_reference(model, exact[0], ROWS, select=lambda output: output[0])
    with fails("*output differs by up to 0.001 *", "*A reference that is a module shows where."):
        assert_matches_reference(model, exact + 1e-3, ROWS)
    with fails("*output differs by up to 0.001 *"):
        assert_matches_reference(model, lambda x: exact + 1e-3, ROWS)


def test_an_approximate_port_needs_its_own_tolerance_for_gradients():
    arguments = (port("gelu"), reference(), X)

    assert_matches_reference(*arguments, weights=WEIGHTS, atol=1e-2)
    assert outcomes()["same_gradients"] == "not checked"
    assert_matches_reference(*arguments, weights=WEIGHTS, atol=1e-2, grad_atol=0.1)
    assert outcomes()["same_gradients"] == "passed"


@pytest.mark.parametrize("dtype", [torch.float64, torch.bfloat16])
def test_the_coarser_dtype_sets_the_tolerance(dtype):
    options = {"weights": WEIGHTS, "reference_inputs": X}
    assert_matches_reference(port().to(dtype), reference(), X.to(dtype), **options)

    with fails("*against the reference*"):
        broken = WEIGHTS | {"*.k.*": WEIGHTS["*.q.*"]}
        assert_matches_reference(
            port().to(dtype), reference(), X.to(dtype), **options | {"weights": broken}
        )


def test_other_containers_and_training_mode_are_explained():
    lstm = nn.LSTM(6, 2)
    with fails("*structure differs*", "*select and reference_select*"):
        assert_matches_reference(lambda x: lstm(x)[0], lstm, ROWS)
    assert_matches_reference(lambda x: lstm(x)[0], lstm, ROWS, reference_select=lambda o: o[0])

    theirs = regressor(nn.Dropout()).eval()
    with fails("  module: 1 (Dropout*", "*Call eval() on both*"):
        assert_matches_reference(copy.deepcopy(theirs).train(), theirs, ROWS)
    with pytest.raises(OptionError, match="the model itself"):
        assert_matches_reference(theirs, theirs, ROWS)


def test_localize_divergence_reports_each_layer():
    ours = regressor()
    theirs = copy.deepcopy(ours)
    assert not localize_divergence(ours, theirs, ROWS).diverged
    theirs[0].bias.data[3] += 0.5

    report = localize_divergence(ours, theirs, ROWS)

    assert [(x.name, x.diverged, x.inputs_diverged) for x in report.layers] == [
        ("0", True, False),
        ("1", True, True),
        ("2", True, True),
    ]
    assert (report.first.max_abs, report.first.n_bad) == (pytest.approx(0.5), 5)
    assert not localize_divergence(ours, theirs, ROWS, atol=1).diverged
    assert localize_divergence(ours, theirs, ROWS, leaf_only=False).layers[-1].name == "<root>"
    with fails("0 (Linear) differs first. The cause is inside it.", "  > 0 (Linear)  0.5 *"):
        report.raise_if_diverged()


def test_a_difference_after_the_last_layer_is_not_lost():
    ours = regressor()
    theirs = nn.Sequential(*copy.deepcopy(ours), Squaring(torch.neg))

    assert localize_divergence(ours, theirs, ROWS).first.name == "<root>"


def test_layers_are_paired_by_weights_by_place_and_by_the_users_map():
    ours = regressor()
    theirs = nn.Sequential(nn.Identity(), copy.deepcopy(ours))

    def twins(**options):
        return [x.note for x in localize_divergence(ours, theirs, ROWS, **options).layers]

    assert twins() == ["against 1.0", "against 1.1", "against 1.2"]
    for parameter in theirs.parameters():
        parameter.data += 1
    assert twins(module_map={"": "1"})[:3] == ["against 1.0", "against 1.1", "against 1.2"]
    with pytest.raises(OptionError, match="unknown module in module_map"):
        twins(module_map={"9": "1"})


def test_a_model_that_raises_is_not_a_report():
    with pytest.raises(RuntimeError, match="shapes cannot be multiplied"):
        localize_divergence(regressor(), nn.Linear(5, 2), ROWS)


@pytest.mark.parametrize("as_function", [False, True])
def test_a_float64_model_of_tokens_is_held_to_float64(as_function):
    model, tokens = nn.Embedding(9, 4).double().eval(), torch.arange(6).view(2, 3)

    def given(factor):
        value = model(tokens).detach() * factor
        return (lambda _: value) if as_function else value

    assert_matches_reference(model, given(1), tokens)
    with pytest.raises(AssertionError, match="against the reference"):
        assert_matches_reference(model, given(1 + 3e-7), tokens)


def test_a_port_may_load_its_weights_through_data():
    class Port(nn.Linear):
        def _load_from_state_dict(self, state, prefix, *_):
            for name, parameter in self.named_parameters():
                parameter.data.copy_(state[prefix + name])

    assert_matches_reference(Port(6, 2).eval(), nn.Linear(6, 2).eval(), ROWS, weights={})


def test_reference_select_gets_the_stored_value_itself():
    class Result(tuple):
        def __new__(cls, logits, steps):
            return super().__new__(cls, (logits, steps))

    model = nn.Linear(6, 2).eval()

    assert_matches_reference(model, Result(model(ROWS), 1), ROWS, reference_select=lambda r: r[0])


def test_a_broken_backward_fails_against_a_function_without_gradients():
    class Overwrites(nn.Linear):
        def forward(self, x):
            return super().forward(x).exp().mul_(2)

    model = Overwrites(6, 2).eval()

    with pytest.raises(AssertionError, match="with gradients on, the model raised"):
        assert_matches_reference(model, lambda x: model(x).detach(), ROWS)
