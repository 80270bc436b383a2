"""A trace fails on the first thing that a change does otherwise, and on nothing else."""

import codecs
import itertools
import re
import shutil
from pathlib import Path

import pytest
import torch
from planted_faults import BATCH, FAULTS, TIME, WIDTH
from torch import nn
from verdicts import layer

import pytest_torch as pt
from pytest_torch._context import current

STORED = Path(__file__).parents[2] / "stored"


@pytest.fixture
def trace(tmp_path, make_tensor):
    x = make_tensor(BATCH, TIME, WIDTH)

    def trace(make, **options):
        pt.assert_trace(make, x, tmp_path / "a modèl.trace", **options)

    trace.path = tmp_path / "a modèl.trace"
    return trace


def around(make_middle):
    def make():
        model = nn.Sequential()
        model.stem, model.middle = nn.Linear(WIDTH, WIDTH), make_middle()
        model.head = nn.Linear(WIDTH, 3)
        return model

    return make


def function(of):
    return around(lambda: layer(lambda self, h: of(h)))


@pytest.mark.parametrize(
    ("changed", "message"),
    [
        (lambda h: -h.tanh(), "eval: the output of middle changed"),
        (lambda h: h.tanh().flip(-1), "eval: the output of middle changed"),
        (lambda h: h.tanh().roll(1, 0), "eval: the output of middle changed"),
        (lambda h: 1.001 * h.tanh(), "eval: the output of middle changed by about 0.001 of"),
        (lambda h: h.tanh().squeeze(), r"one step on axis 0: the output of middle: float32\["),
        (lambda h: h.tanh().view(BATCH, -1, WIDTH), "one step on axis 0: "),
        (
            lambda h: h.tanh().detach() + h - h.detach(),
            "step 1: the output gradient of stem changed",
        ),
    ],
)
def test_a_change_is_found_where_it_begins(trace, changed, message):
    trace(function(torch.tanh), update=True)
    trace(function(torch.tanh))

    with pytest.raises(pt.CheckFailure, match=rf"(?s)^trace: {message}.*  module: middle \("):
        trace(function(changed))


@pytest.mark.parametrize("fault", [f for f in FAULTS if f.check == "contract"])
def test_each_planted_fault_of_the_contract_is_a_change(trace, fault):
    def make(bug):
        return lambda: nn.Sequential(fault(bug), nn.Linear(WIDTH, WIDTH))

    trace(make(bug=False), update=True)
    trace(make(bug=False))

    with pytest.raises(pt.CheckFailure):
        trace(make(bug=True))


def test_a_failure_names_the_module_that_now_looks_ahead(trace):
    trace(function(lambda h: h.cumsum(1)), update=True)

    with pytest.raises(pt.CheckFailure, match="now middle looks ahead, and before the model is"):
        trace(function(lambda h: h.flip(1).cumsum(1)))


def positions(h):
    return torch.arange(1001, 1001 + TIME, device=h.device)[:, None].float()


@pytest.mark.parametrize(
    ("right", "wrong", "message"),
    [
        (
            lambda h: h + positions(h).cos().to(h.dtype),
            lambda h: h + positions(h).cos(),
            "in bfloat16: the model raised",
        ),
        (
            lambda h: h * (positions(h) * 1).cos().to(h.dtype),
            lambda h: h * (positions(h) @ torch.ones(1, 1, device=h.device)).cos().to(h.dtype),
            "under autocast: the output of middle changed",
        ),
    ],
)
@pytest.mark.parametrize("options", [{}, {"rtol": 1e-3}])
def test_a_change_that_shows_only_in_16_bits(trace, torch_device, right, wrong, message, options):
    if torch_device != "cpu":
        pytest.skip("these runs are recorded on the CPU")
    trace(function(right), update=True)
    trace(function(lambda h: right(h * 3 / 3)), **options)

    with pytest.raises(pt.CheckFailure, match=message):
        trace(function(wrong), **options)


def test_a_change_behind_a_weight_of_zero_is_found(trace):
    def gated(activation):
        return around(
            lambda: layer(
                lambda self, h: h + self.gate * activation(h), gate=nn.Parameter(torch.zeros(1))
            )
        )

    trace(gated(torch.tanh), update=True)

    with pytest.raises(pt.CheckFailure, match="faint weights moved: the output of middle"):
        trace(gated(torch.sin))


def test_rounding_is_no_change_and_an_update_leaves_it_out_of_the_diff(trace):
    def make(activation):
        parts = nn.Linear, nn.BatchNorm1d  # The norm leaves the bias only noise as its gradient.
        return around(
            lambda: nn.Sequential(layer(activation), parts[0](WIDTH, WIDTH), parts[1](TIME))
        )

    trace(make(lambda self, h: h.tanh()), update=True)
    before = [line for line in trace.path.read_text().splitlines() if line.startswith("eval")]
    other = make(lambda self, h: 2 * (2 * h).sigmoid() - 1)

    trace(other)
    trace(other, update=True)

    assert [
        line for line in trace.path.read_text().splitlines() if line.startswith("eval")
    ] == before


def test_numbers_without_a_seed_are_not_taken_for_rounding(trace):
    counter = itertools.count()
    unseeded = function(lambda h: h * 10 ** next(counter))
    trace(function(torch.tanh), update=True)

    with pytest.raises(pt.CheckFailure, match="eval: between two runs with one seed"):
        trace(unseeded)


def separate():
    first, second = (nn.Linear(WIDTH, WIDTH, bias=False) for _ in range(2))
    return layer(lambda self, h: self.a(h) * self.b(h).sigmoid(), a=first, b=second)


def renamed():
    first, second = (nn.Linear(WIDTH, WIDTH, bias=False) for _ in range(2))
    return layer(lambda self, h: self.b(h) * self.gate(h).sigmoid(), b=first, gate=second)


def fused(order=1):
    both = nn.Linear(WIDTH, 2 * WIDTH, bias=False)
    return layer(
        lambda self, h: nn.functional.glu(self.both(h).roll(WIDTH * (order < 0), -1)), both=both
    )


@pytest.mark.parametrize(
    ("make", "said"),
    [
        (renamed, "renamed: middle.a is now middle.b, middle.b is now middle.gate"),
        (fused, "gone: middle.a, middle.b; new: middle.both"),
    ],
)
def test_a_renamed_or_fused_module_is_reported_and_passes(trace, make, said):
    trace(around(separate), update=True)

    trace(around(make))

    assert any(said in each.message for each in current().outcomes if each.status == "note")


def test_a_wrong_fusion_fails(trace):
    trace(around(separate), update=True)

    with pytest.raises(pt.CheckFailure, match=r"(?s)new: middle.both.*module: middle \("):
        trace(around(lambda: fused(-1)))


AVERAGED = """
import copy

class TestIt(Base):
    checks = ("trace",)

    def make_model(self):
        model = nn.Sequential()
        model.fc, model.norm = nn.Linear(6, 3), nn.BatchNorm1d(3)
        return nn.ModuleDict({"net": model, "ema": copy.deepcopy(model).requires_grad_(False)})

    def call_model(self, model, x):
        return model["net"](x)

    def make_optimizer(self, model):
        return torch.optim.SGD(model["net"].parameters(), lr=0.1, momentum=0.9)

    def make_scheduler(self, optimizer):
        return torch.optim.lr_scheduler.ExponentialLR(optimizer, 0.5)

    def make_step(self, accumulation_steps):
        usual = super().make_step(accumulation_steps)

        def step(setup, batch):
            loss = usual(setup, batch)
            states = (setup.model.get_submodule(name).state_dict() for name in ("ema", "net"))
            for (key, mine), theirs in zip(next(states).items(), next(states).values()):
                if mine.is_floating_point():
                    mine.lerp_(theirs, 0.1)
            return loss

        return step
"""


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (
            "mine.is_floating_point()",
            "key.endswith(('weight', 'bias'))",
            "step 1: the buffers of ema.norm no longer move",
        ),
        (
            "optimizer, 0.5",
            "optimizer, 0.60",
            "step 2: group 0 of optimizer: SGD * lr=0.06 * instead of * lr=0.05 *",
        ),
        (
            ".requires_grad_(False)",
            "",
            "model: the frozen part of ema.fc: none instead of 2 of 2 parameters",
        ),
        (
            "    def call_model",
            "    loss = lambda *args: 2 * Base.loss(*args)\n    def call_model",
            "step 1: the loss changed by *",
        ),
        (
            "    def call_model",
            "    save_training = load_training = lambda *_: None\n    def call_model",
            "trained and reloaded: the output of net.fc changed *",
        ),
    ],
)
def test_a_suites_own_training_is_recorded(write, run, old, new, message):
    write(AVERAGED)
    run().stdout.fnmatch_lines(["trace: *TestIt*.trace does not exist", "*--torch-update-golden*"])
    run("--torch-update-golden").assert_outcomes(passed=1)
    run("--torch-strict").assert_outcomes(passed=1)

    write(AVERAGED.replace(old, new))

    run().stdout.fnmatch_lines([f"trace: {message}"])


def test_training_that_raises_is_not_passed_over_in_silence(write, run):
    write("""
        class TestIt(Base):
            checks = ("trace",)

            def loss(self, output, inputs):
                return output.sum() / output.item()
    """)

    result = run("--torch-update-golden", "--torch-strict")

    result.stdout.fnmatch_lines(["trace (training_steps): not checked: step 1: the step raised *"])


def test_an_update_stores_no_nan_and_replaces_no_other_file(trace):
    trace(function(torch.tanh), update=True)
    before = trace.path.read_bytes()
    with pytest.raises(pt.CheckFailure, match=r"has NaN, so .* was not written"):
        trace(function(lambda h: h.sqrt().where(h > 0, h)), update=True)
    assert trace.path.read_bytes() == before

    for text, message in (("notes", "is not a trace"), ("# pytest-torch trace, format 2", "newer")):
        trace.path.write_text(text)
        for update in (True, False):
            with pytest.raises(pt.OptionError, match=message):
                trace(function(torch.tanh), update=update)
        assert trace.path.read_text() == text


def test_the_file_is_sorted_text_that_may_be_saved_as_on_windows(trace):
    trace(function(torch.tanh), update=True)
    text = trace.path.read_text()
    keys = [re.split(r" \| ", line)[:3] for line in text.splitlines()[2:]]
    assert keys == sorted(keys)

    trace.path.write_bytes(codecs.BOM_UTF8 + text.replace("\n", "\r\n").encode())
    trace(function(torch.tanh))

    trace.path.write_text(text + "<<<<<<< HEAD\n")
    with pytest.raises(pt.OptionError, match=rf":{len(keys) + 3} is damaged, as by a merge"):
        trace(function(torch.tanh))


def test_a_stored_trace_still_holds(pytester, run, device):
    if device != "cpu":
        pytest.skip("the sample was recorded on a CPU")
    shutil.copytree(STORED / "trace-v1", pytester.path, dirs_exist_ok=True)

    run("suite.py", "--torch-strict").assert_outcomes(passed=1)


def test_outputs_at_padded_steps_are_not_recorded_for_a_batch_of_fixed_size(tmp_path):
    def filling(value):
        def forward(self, x, attention_mask):
            return self.head(x.view(3, 8, 4)).where(attention_mask[..., None], value)

        return lambda: layer(forward, head=nn.Linear(4, 2))

    inputs = torch.arange(96.0).view(3, 8, 4).sin(), torch.ones(3, 8, dtype=torch.bool)
    pt.assert_trace(filling(0), inputs, tmp_path / "a.trace", update=True)

    pt.assert_trace(filling(1), inputs, tmp_path / "a.trace")
