"""The hooks by which a suite fits real code, and the checks of runs and ports as its tests."""

import pytest
import torch
from torch import nn
from training_subjects import mse, regressor, rows, setup_of

import pytest_torch as pt
from pytest_torch._running.calling import called

TRAINED = """
    class Trained(Base):
        def make_model(self):
            return nn.Sequential(nn.Linear(6, 16), nn.Dropout(), nn.Tanh(), nn.Linear(16, 3))

        def make_inputs(self, make_tensor):
            return make_tensor(8, 6), make_tensor(8, dtype=torch.long, high=3)

        def call_model(self, model, x, labels):
            return model(x)

        def loss(self, output, inputs):
            return F.cross_entropy(output, inputs[1])

        def make_optimizer(self, model):
            return torch.optim.SGD(model.parameters(), 0.1, momentum=0.9)

        def make_scheduler(self, optimizer):
            return torch.optim.lr_scheduler.ExponentialLR(optimizer, 0.9)
"""


def test_each_new_check_is_a_test_and_passes(pytester, write, run):
    write(f"""{TRAINED}
    class TestIt(Trained):
        checks = ("optimizer_coverage", "resume", "accumulation", "activation_checkpointing",
                  "reference", "checkpoint_loads", "graph_breaks", "recompiles")
        old_checkpoint = {{"0.weight": torch.zeros(16, 6), "0.bias": torch.zeros(16),
                          "3.weight": torch.zeros(3, 16), "3.bias": torch.ones(3)}}
        check_options = {{
            "activation_checkpointing": {{"modules": ["0"]}},
            "matches_reference": {{"weights": {{}}}},
            "checkpoint_loads": {{"expected": torch.ones(8, 3)}},
        }}

        def make_reference(self):
            return Reference(*self.make_model())

    class Reference(nn.Sequential):
        def forward(self, x, labels):
            return super().forward(x)
    """)

    run("--torch-strict", "-W", "error").assert_outcomes(passed=8)


def test_the_suites_own_optimizer_scheduler_step_and_checkpoint_are_the_ones_tested(write, run):
    write(f"""{TRAINED}
    class TestOptimizer(Trained):
        checks = ("optimizer_coverage",)

        def make_optimizer(self, model):
            return torch.optim.SGD(model[0].parameters())

    class TestCheckpoint(Trained):
        checks = ("resume",)

        def load_training(self, setup, path):
            unloaded = setup.scheduler.state_dict()
            super().load_training(setup, path)
            setup.scheduler.load_state_dict(unloaded)

    class TestStep(Trained):
        checks = ("accumulation",)

        def make_step(self, accumulation_steps):
            return super().make_step(1)
    """)

    result = run()

    result.assert_outcomes(failed=3)
    result.stdout.fnmatch_lines(
        ["*no optimizer holds 3.weight*", "*not restored: scheduler*", "*optimizers that stepped*"]
    )


@pytest.mark.parametrize(
    ("check", "needs"),
    [
        ("resume", "a method loss(self, output, inputs) or make_step"),
        ("optimizer_coverage", "a method make_optimizer(self, model)"),
        ("reference", "a method make_reference(self)"),
        ("checkpoint_loads", "a checkpoint. Set old_checkpoint"),
    ],
)
def test_a_missing_hook_is_refused_at_collection(write, run, check, needs):
    write(f"class TestIt(ModelSuite):\n    checks = ({check!r},)")

    run().stdout.fnmatch_lines([f"*the {check} check needs {needs}*"])


def test_every_check_calls_the_model_through_the_hook(write, run, device):
    write("""
        class TwoTowers(nn.Module):
            def __init__(self, axis):
                super().__init__()
                self.scale = nn.Parameter(torch.ones(3))
                self.text = nn.Sequential(nn.Linear(6, 3), nn.Dropout(), nn.Softmax(axis))

            def encode(self, x):
                return self.text(x) * self.scale

        class TestRight(Base):
            checks = ("contract", "compile", "export", "torchscript", "checkpoint", "frozen",
                      "autocast", "layouts", "graph_breaks")
            frozen = ("text.0.bias",)
            axis = 1

            def make_model(self):
                model = TwoTowers(self.axis)
                model.text[0].bias.requires_grad_(False)
                return model

            def call_model(self, model, x):
                return model.encode(x)

        class TestWrong(TestRight):
            checks = ("contract",)
            axis = 0
    """)

    result = run()

    traces = device != "standin"
    result.assert_outcomes(passed=8 + traces, skipped=not traces, failed=1)
    result.stdout.fnmatch_lines(["*(batch_invariance)*", "  module: text.2 (Softmax*"])


def test_generate_as_the_call(write, run):
    pytest.importorskip("transformers")
    write("""
        import transformers

        class TestIt(Base):
            def make_model(self):
                sizes = {"vocab_size": 50, "n_embd": 16, "n_layer": 1, "n_head": 2}
                return transformers.GPT2LMHeadModel(transformers.GPT2Config(**sizes))

            def make_inputs(self, make_tensor):
                return make_tensor(2, 5, dtype=torch.long, low=1, high=50)

            def call_model(self, model, ids):
                return model.generate(ids, max_new_tokens=3, pad_token_id=0, do_sample=self.samples)

            samples = False

        class TestSampling(TestIt):
            samples = True
    """)

    result = run()

    result.assert_outcomes(passed=1, failed=1)
    result.stdout.fnmatch_lines(["*TestSampling*", "*(deterministic)*"])


def test_state_that_the_suite_resets_is_no_fault_and_what_it_forgets_is(write, run):
    write("""
        class Leaky(nn.Module):
            def __init__(self):
                super().__init__()
                self.linear = nn.Linear(6, 3)
                self.register_buffer("potential", torch.zeros(()))
                self.calls = 0

            def forward(self, x):
                self.potential = self.potential + self.linear(x)
                self.calls += 1
                return self.potential / self.calls ** 2

        class TestNoReset(Base):
            def make_model(self):
                return Leaky()

        class TestReset(TestNoReset):
            def reset_model(self, model):
                model.potential, model.calls = model.linear.bias.new_zeros(()), 0

        class TestHalfReset(TestNoReset):
            def reset_model(self, model):
                model.potential = model.linear.bias.new_zeros(())
    """)

    result = run("-v")

    result.stdout.fnmatch_lines(
        ["*TestNoReset*FAILED*", "*TestReset*PASSED*", "*HalfReset*FAILED*"]
    )


def test_the_models_own_hooks_and_train_run_once():
    class Frozen(nn.Linear):
        def train(self, mode=True):
            return super().train(False)

    model = Frozen(1, 1, bias=False).eval()
    model.register_forward_hook(lambda module, args, output: output * 2)
    through = called(model, lambda model, x: model(x) + 1)

    assert through(torch.ones(1)) == 2 * model.weight + 1
    assert not through.train().training
    assert list(through.state_dict()) == [name for name, _ in through.named_parameters()]


def test_the_forward_passes_that_the_figures_give():
    calls = []

    def model():
        (built := regressor())[0].register_forward_pre_hook(lambda *_: calls.append(None))
        return built

    def passes(check, *args, **options):
        calls.clear()
        check(*args, **options)
        return len(calls)

    x, old = rows()[0][0], regressor()
    run = (lambda: setup_of(model()), rows())
    stored = {"inputs": x, "expected": old(x)}

    assert [
        passes(pt.assert_resume_equivalent, *run, loss_fn=mse),
        passes(pt.assert_accumulation_equivalent, *run, loss_fn=mse),
        passes(pt.assert_activation_checkpointing_equivalent, model(), x, torch.sum, modules="1"),
        passes(pt.assert_matches_reference, model(), regressor(), x, weights={}),
        passes(pt.assert_checkpoint_loads, model, old.state_dict(), **stored),
    ] == [16, 11, 3, 3, 1]
