"""Faults that a fresh model's weights, or its layout, would hide."""

import pytest
import torch
from torch import nn
from verdicts import attend, layer, steps, verdict

pytestmark = pytest.mark.usefixtures("torch_seed")


def gated(branch, gate):
    return layer(lambda m, h: h + m.gate * m.branch(h), branch=branch, gate=nn.Parameter(gate))


def fading(branch):
    layers = [nn.Linear(4, 4) for _ in range(24)]
    return layer(lambda m, h: m.rest(m.branch(h)), branch=branch, rest=nn.Sequential(*layers))


HIDERS = {
    "zero gate": lambda branch: gated(branch, torch.zeros(())),
    "LayerScale": lambda branch: gated(branch, torch.full((4,), 1e-6)),
    "fading signal": fading,
}


@pytest.mark.parametrize("hider", HIDERS)
@pytest.mark.parametrize("bug", [False, True])
def test_mixing_is_found_behind_faint_weights_which_are_put_back(hider, bug):
    model = HIDERS[hider](layer(lambda _, h: h - h.mean(0 if bug else 1, keepdim=True)))
    before = {name: tensor.clone() for name, tensor in model.state_dict().items()}

    status, message = verdict("batch_invariance", model, torch.randn(5, 4))

    assert status == ("failed" if bug else "passed")
    assert "faint weights moved to a generic point" in message
    assert not bug or "module: branch" in message
    torch.testing.assert_close(dict(model.state_dict()), before, rtol=0, atol=0)


@pytest.mark.parametrize("hider", HIDERS)
def test_a_future_leak_is_found_behind_faint_weights(hider):
    model = HIDERS[hider](layer(lambda _, h: attend(h, steps(h) <= steps(h)[:, None] + 1)))

    assert verdict("causality", model, torch.randn(3, 6, 4), causal=True)[0] == "failed"


def test_a_frozen_zero_beside_weights_that_learn_is_part_of_the_design():
    model = gated(layer(lambda _, h: h.mean(0)), torch.zeros(()))
    model.gate.requires_grad_(False)

    status, _ = verdict(
        "batch_invariance", nn.Sequential(nn.Linear(4, 4), model).eval(), torch.randn(5, 4)
    )

    assert status == "passed"


def test_a_model_that_stays_deaf_is_not_checked():
    model = layer(lambda m, h: m.head(0 * h.softmax(0)), head=nn.Linear(4, 2))

    status, message = verdict("batch_invariance", model, torch.randn(5, 4))

    assert (status, "hardly depend on the inputs" in message) == ("not checked", True)


def recurrent(forward):
    return layer(forward, rnn=nn.GRU(4, 4), conv=nn.Conv1d(4, 4, 1))


LAYOUTS = {
    "nothing tells": (lambda m, x: m.rnn(x)[0], "not checked"),
    "pooled over axis 0": (lambda m, x: m.rnn(x)[0][-1], "passed"),
    "pooled over axis 1": (lambda m, x: m.rnn(x)[0][:, -1], "failed"),
    "a convolution takes axis 0": (lambda m, x: m.rnn(m.conv(x.mT).mT)[0], "failed"),
    "a convolution takes axis 1": (
        lambda m, x: m.conv(m.rnn(x)[0].permute(1, 2, 0)),
        "not checked",
    ),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_the_outputs_and_layers_tell_a_forgotten_batch_first(layout):
    forward, expected = LAYOUTS[layout]

    assert verdict("batch_invariance", recurrent(forward), torch.randn(5, 7, 4))[0] == expected


@pytest.mark.parametrize(("axis", "expected"), [(0, "failed"), (1, "passed")])
def test_another_input_tells_a_forgotten_batch_first(axis, expected):
    model = recurrent(lambda m, x, age: m.rnn(x + age.unsqueeze(1 - axis)[..., None])[0])
    x = torch.randn(5, 7, 4)

    assert verdict("batch_invariance", model, (x, torch.rand(x.shape[axis])))[0] == expected


@pytest.mark.parametrize(("time", "expected"), [(1, "failed"), (0, "passed")])
def test_the_loss_tells_a_forgotten_batch_first(time, expected):
    model, x = recurrent(LAYOUTS["nothing tells"][0]), torch.randn(5, 7, 4)

    status, _ = verdict("batch_invariance", model, x, loss_fn=lambda y: y.select(time, -1).sum())

    assert status == expected


@pytest.mark.parametrize("bug", [False, True])
def test_a_table_that_a_long_input_rebuilds_for_good(bug):
    def forward(self, x):
        if x.shape[1] > self.longest or not bug:
            self.longest = max(8, x.shape[1])
        return x + (steps(x) / self.longest)[:, None]

    status, message = verdict("no_hidden_state", layer(forward, longest=8), torch.randn(3, 6, 4))

    assert (status, "longer input" in message) == ("failed" if bug else "passed", True)


@pytest.mark.parametrize("bug", [False, True])
def test_a_call_in_eval_mode_that_ends_the_noise_of_training(bug):
    def forward(self, x):
        spread = self.spread * self.training
        self.spread, self.calls = spread if bug else self.spread, self.calls + 1
        return self.head(x + spread * torch.randn_like(x))

    model = layer(forward, spread=0.5, calls=0, head=nn.Linear(4, 2))

    assert verdict("trains_after_inference", model, torch.randn(3, 4))[0] == (
        "failed" if bug else "passed"
    )


def test_a_model_that_keeps_state_may_need_gradients_in_training():
    def forward(self, x):
        self.calls += 1
        y = self.head(x)
        if self.training:
            y = y + torch.autograd.grad(y.sum(), self.head.bias, retain_graph=True)[0]
        return y

    model = layer(forward, calls=0, head=nn.Linear(4, 2))

    assert verdict("trains_after_inference", model, torch.randn(3, 4))[0] == "passed"


WEIGHTS = {
    "over keys": (lambda s, v: s.softmax(-1) @ v, "passed"),
    "transposed": (lambda s, v: torch.bmm(s.softmax(1).transpose(1, 2), v), "passed"),
    "over queries": (
        lambda s, v: nn.functional.dropout(s.softmax(1), training=False) @ v,
        "failed",
    ),
    "normalised again": (
        lambda s, v: nn.functional.normalize(s.softmax(1), 1, -1) @ v,
        "not applicable",
    ),
}


@pytest.mark.parametrize("kind", WEIGHTS)
def test_attention_weights_sum_to_one_over_the_keys(kind):
    weigh, expected = WEIGHTS[kind]
    model = layer(lambda _, h: weigh(h @ h.roll(1, -1).mT, h))

    assert verdict("attention_weights", model, torch.randn(3, 6, 4))[0] == expected


@pytest.mark.parametrize(("axis", "expected"), [(-1, "passed"), (-2, "failed")])
def test_attention_is_judged_over_more_keys_than_bfloat16_can_count(axis, expected):
    model = layer(lambda _, h: (h @ h.roll(1, -1).mT).softmax(axis) @ h)

    assert verdict("attention_weights", model, torch.randn(2, 257, 4).bfloat16())[0] == expected


TABLES = {
    "a slice": (lambda table, n: table[:n], "passed"),
    "an index": (lambda table, n: table[n], "failed"),
    "a slice of the wrong axis": (lambda table, n: table[:, None][:1, :n], "failed"),
}


@pytest.mark.parametrize("kind", TABLES)
def test_each_step_gets_its_own_row_of_a_table_of_positions(kind):
    rows, expected = TABLES[kind]
    model = layer(lambda m, h: attend(h + rows(m.pe, h.shape[1])), pe=nn.Buffer(torch.randn(20, 4)))

    assert verdict("position_tables", model, torch.randn(3, 6, 4))[0] == expected


def test_a_signal_that_fades_below_float16_is_not_blamed_on_the_dtype():
    model = nn.Sequential(*(nn.Linear(4, 4, bias=False) for _ in range(4))).eval()
    for each in model:
        nn.init.orthogonal_(each.weight, 1e-3)

    assert verdict("dtype_parity", model, torch.randn(5, 4), dtypes=[torch.float16])[0] == "passed"


def test_weights_that_overflow_when_scaled_are_left_as_they_are():
    model = gated(layer(lambda m, h: m.mix(h * 1e-6), mix=nn.Linear(5, 5, False)), torch.zeros(()))

    assert verdict("batch_invariance", model.half(), torch.randn(4, 5).half())[0] == "passed"


def test_a_tied_weight_is_not_scaled_to_where_the_model_refuses_it():
    def forward(self, x):
        odds = (self.coder(x).tanh() @ self.coder.weight).exp()
        return torch.distributions.Bernoulli(odds / (1 + odds), validate_args=True).probs

    model = layer(forward, coder=nn.Linear(5, 8))

    assert verdict("batch_invariance", model, torch.randn(4, 5) / 1000)[0] == "passed"


def test_a_write_to_the_input_through_numpy_is_laid_to_the_module_that_made_it():
    def centred(self, x):
        values = x.numpy()
        values -= 1
        return torch.from_numpy(values)

    model = nn.Sequential(layer(centred), nn.Linear(5, 3)).eval()

    assert "module: 0 (Layer" in verdict("no_input_mutation", model, torch.randn(4, 5))[1]
