"""A green run has checked what the user asked for, and can say what that was."""

import random

import pytest
import torch
from planted_faults import BATCH, FAULTS, TIME, WIDTH
from torch import nn

import pytest_torch as pt
from pytest_torch._checks import runner
from pytest_torch._running.harness import fact


class Pooled(nn.Module):
    def forward(self, x, attention_mask):
        return (x * attention_mask[..., None]).sum().reshape(1, 1, 1).expand(7, 7, 7)


@pytest.mark.parametrize(
    ("name", "options", "advice"),
    [
        ("causality", {"causal": True}, "You declared causal=True"),
        ("padding_invariance", {"padding_mask": "attention_mask"}, "You declared padding_mask="),
        ("device_parity", {"devices": ["cuda:99"]}, "You declared devices="),
        ("dtype_parity", {"checks": ["dtype_parity", "eval_mode"]}, "You listed it in the checks"),
    ],
)
def test_what_was_declared_and_not_checked_fails_unless_it_is_skipped(name, options, advice):
    call = Pooled().eval(), (torch.randn(4, 5, 3), torch.ones(4, 5))
    assert pt.check_inference_contract(*call).ok

    with pytest.raises(pt.CheckFailure, match=rf"\({name}\): not checked: .+\n  {advice}"):
        pt.check_inference_contract(*call, **options)
    assert pt.check_inference_contract(*call, **options, skip=[name]).ok


def test_a_declared_layout_that_changes_nothing_fails():
    with pytest.raises(pt.CheckFailure, match="layout_invariance: not checked: no input has"):
        pt.assert_layout_invariant(nn.Linear(2, 2), torch.ones(3, 2), layouts=["channels_last"])


def test_a_check_whose_sub_checks_are_all_skipped_is_refused():
    with pytest.raises(pt.OptionError, match="leave no sub-check"):
        pt.assert_checkpoint_roundtrip(nn.ReLU, torch.ones(2), skip=["fresh", "trained"])


ONE_SAMPLE = """
class TestHealthy(Base):
    pass

class TestOne(Base):
    def make_inputs(self, make_tensor):
        return make_tensor(1, 6)

class TestAccepted(TestOne):
    check_options = {"inference_contract": {"skip": ["batch_invariance", "batch_of_one"]}}

class TestNoProvider(Base):
    checks = ("onnx",)
    check_options = {"onnx_parity": {"providers": ["AbsentProvider"]}}
"""


def test_strict_fails_on_what_applies_and_did_not_run(write, run):
    write(ONE_SAMPLE)
    run().assert_outcomes(passed=3, skipped=1)

    result = run("--torch-strict")

    result.assert_outcomes(passed=2, failed=2)
    result.stdout.fnmatch_lines(
        [
            "inference_contract (batch_invariance): not checked: the example has one sample",
            "  --torch-strict is on. To accept this, list 'batch_invariance' in the skip option.",
            "onnx_parity: not checked: *",
            "  --torch-strict is on. Remove the cause, or 'onnx' from checks.",
        ]
    )


def test_verbose_says_what_was_checked_on_which_inputs(write, run):
    write(ONE_SAMPLE)

    run().stdout.no_fnmatch_line("*batch_invariance passed*")
    run("-v").stdout.fnmatch_lines(
        [
            "test_suite.py::TestAccepted::test_inference_contract*",
            "  batch_invariance skipped: listed in skip",
            "test_suite.py::TestHealthy::test_inference_contract*",
            "  example: inputs[[]0] float32[[]4, 6]",
            "  batch_invariance passed: output for the samples [[]0], [[]1, 2, 3], *",
            "  dtype_parity not applicable: the dtypes option is empty",
            "test_suite.py::TestOne::test_inference_contract*",
            "  batch_invariance not checked: the example has one sample",
        ]
    )


def test_verbose_cuts_no_list_short(write, run):
    write("""
        class Lazy(nn.Sequential):
            def train(self, mode=True):
                self.training = mode
                return self

        class TestIt(Base):
            def make_model(self):
                return Lazy(*(nn.Tanh() for _ in range(13)))
    """)

    run().stdout.fnmatch_lines(["*still in training mode: 0, 1, 2 and 10 more"])
    verbose = run("-v").stdout
    verbose.fnmatch_lines(["  eval_mode failed: still in training mode: 0, 1, 2, *, 12"])
    verbose.no_fnmatch_line("* and * more*")


@pytest.mark.parametrize("fault", [each for each in FAULTS if each.check == "contract"])
def test_sub_checks_give_the_same_results_in_any_order(monkeypatch, fault):
    def results(order):
        monkeypatch.setattr(runner, "in_running_order", order)
        torch.manual_seed(0)
        model = nn.Sequential(fault(True), nn.Linear(WIDTH, WIDTH)).eval()
        x = torch.randn(BATCH, TIME, WIDTH)
        return pt.check_inference_contract(model, x, devices=[], raise_on_failure=False).results

    usual = results(list)

    assert results(lambda parts: parts[::-1]) == usual
    assert results(lambda parts: random.Random(fault.__name__).sample(parts, len(parts))) == usual


def test_a_fact_is_computed_once_and_from_the_first_state(own_checks):
    seen = []

    @fact
    def weight(subject):
        seen.append((subject.model.training, subject.model.weight.item()))
        subject.model.bias.detach().fill_(7)

    @pt.check("meddling")
    def assert_meddling(subject):
        """Changes the model before it asks."""
        subject.model.train().weight.detach().fill_(5)
        weight(subject), weight(subject)
        model = subject.model
        return pt.Passed("", (model.training, model.weight.item(), model.bias.item()))

    model = nn.Linear(1, 1).eval()
    nn.init.ones_(model.weight), nn.init.zeros_(model.bias)

    assert assert_meddling(model, torch.ones(1)) == (True, 5, 0)
    assert seen == [(False, 1)]


@pytest.mark.parametrize(
    ("declare", "message"),
    [
        (pt.check("golden"), "is already called 'golden'"),
        (pt.check("my check"), "needs a name that is an identifier"),
        (pt.sub_check("inference_contrct"), "Did you mean 'inference_contract'"),
    ],
)
def test_a_wrong_declaration_is_refused(own_checks, declare, message):
    def body(subject):
        """Guards something."""

    with pytest.raises(pt.OptionError, match=message):
        declare(body)
