"""Which tests a suite gets, and which suites are refused."""

import pytest

MISTAKES = {
    'checks = ("contarct",)': "unknown check 'contarct'. Did you mean 'contract'?",
    "checks = ()": "there is no test to run*",
    'checks = ("training",); loss = ModelSuite.loss': "the training check needs a method loss*",
    'checks = ("output_spec",)': "the output_spec check needs a spec*",
    'checks = ("output_spec",); output_spec = {"a": None}': "*would check nothing.",
    "make_model = ModelSuite.make_model": "it needs a method make_model(self).",
    "configs = []": "configs is empty*",
    'configs = "a.yaml"': "*Give a list of paths or objects.",
    'config_overrides = {"a": 1}': "config_overrides has nothing to apply to*",
    "check_option = {}": "*Did you mean 'check_options'?",
    'check_options = {"contract": {}}': "*Use 'inference_contract'.",
    'check_options = {"golden": {"atol": 1}}': "*Add 'golden' to checks*",
    'check_options = {"inference_contract": {"dtype": ()}}': "*Did you mean 'dtypes'?",
    'check_options = {"inference_contract": {"skip": ["causalty"]}}': "*Did you mean 'causality'?",
    'check_options = {"inference_contract": {"checks": []}}': "*leave no sub-check to run*",
    'checks = ("compile",); check_options = {"compile_parity": {"bakend": "eager"}}': "*'backend'?",
    'configs = [{"rl": {"width": 1}}]; config_overrides = {"rl.widht": 2}': "*'rl.widht'*'width'?",
    'configs = [1, 2]; config_id = classmethod(lambda *_: "x")': "*are both called 'x'*",
}


@pytest.mark.parametrize("body", MISTAKES, ids=range(len(MISTAKES)))
def test_a_wrong_suite_fails_at_collection_with_the_fix(write, run, body):
    write(f"class TestIt(Base):\n    {body}")

    result = run("--collect-only")

    assert result.ret == pytest.ExitCode.INTERRUPTED
    result.stdout.fnmatch_lines([f"*TestIt: {MISTAKES[body]}"])


def test_inherited_options_that_no_suite_uses_are_refused(write, run):
    write("""
        class Shared(Base):
            check_options = {"layout_invariance": {"layouts": ["noncontiguous"]}}

        class TestIt(Shared):
            pass
    """)

    run().stdout.fnmatch_lines(["TestIt: *Add 'layouts' to checks*"])


def test_a_subclass_may_drop_a_check_that_it_inherits_options_for(write, run):
    write("""
        class Shared(Base):
            checks = ("contract", "layouts")
            check_options = {"layout_invariance": {"layouts": ["noncontiguous"]}}

        class TestIt(Shared):
            checks = ("contract",)
    """)

    run().assert_outcomes(passed=1)


def test_a_setting_without_its_check_warns(write, run):
    write("class TestIt(Base):\n    dynamic_batch = True")

    run().stdout.fnmatch_lines(["*TestIt sets dynamic_batch, which has no effect*"])


def test_overrides_run_in_subclasses_and_go_with_their_check(write, run, device):
    write("""
        class Mixin:
            def test_layout_invariance(self):
                pytest.xfail("from the mixin")

        class Parent(Base):
            def test_inference_contract(self, torch_seed, torch_device, make_tensor, model_config):
                super().test_inference_contract(torch_seed, torch_device, make_tensor, model_config)
                pytest.fail("from the parent")

        class TestChild(Parent):
            checks = ("contract", "checkpoint")

        class Narrow(Parent):
            checks = ("checkpoint",)

        class TestWideAgain(Narrow, Mixin):
            checks = ("contract", "layouts")

        class TestOneTestOff(Base):
            checks = ("contract", "checkpoint")
            test_checkpoint_roundtrip = None

        def test_unlisted_checks_are_no_tests():
            assert Narrow.test_inference_contract is Narrow.test_golden is None
    """)

    result = run("-v")

    result.assert_outcomes(failed=2, xfailed=1, passed=3)
    assert result.stdout.str().count("E       Failed: from the parent") == 2


def test_dynamic_batch_needs_two_samples(write, run):
    write("""
        class TestIt(Base):
            checks = ("export",)
            dynamic_batch = True
            configs = [1, 2, 3]

            def make_inputs(self, make_tensor):
                return make_tensor(self.config, 6)
    """)

    result = run()

    result.assert_outcomes(passed=2, failed=1)
    result.stdout.fnmatch_lines(["*dynamic_batch needs at least 2 samples*"])


def test_the_options_hook_decides(write, run):
    write("""
        class TestIt(Base):
            checks = ("training",)

            def options(self, test):
                return super().options(test) | ({"lr": 0} if test == "loss_decreases" else {})
    """)

    result = run()

    result.assert_outcomes(passed=3, failed=1)
    result.stdout.fnmatch_lines(["loss_decreases: the loss did not fall*"])


def test_a_contract_that_only_reports_still_fails_its_test(write, run):
    write("""
        class TestIt(Base):
            check_options = {"inference_contract": {"raise_on_failure": False}}

            def make_model(self):
                return nn.Softmax(0)
    """)

    run().assert_outcomes(failed=1)


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("def make_model(self): pass", "*make_model returned NoneType*"),
        ("def make_inputs(self, make_tensor): pass", "*make_inputs returned None*"),
        ("def loss(self, output, inputs): return output", "*is shape (4, 3). Reduce it."),
        ("def loss(self, output, inputs): return output.logits", "*the loss raised Attribute*"),
    ],
)
def test_a_broken_hook_is_named(write, run, body, message):
    write(f"class TestIt(Base):\n    checks = ('training',)\n    {body}")

    result = run()

    result.assert_outcomes(failed=4)
    result.stdout.fnmatch_lines([message])
