"""A suite can expect one test or sub-check to fail, and is told when it no longer does."""

import pytest

SUITE = """
class Noisy(nn.Linear):
    def forward(self, x):
        return super().forward(x{more}), torch.rand(len(x), device=x.device) * {noise}

class TestIt(Base):
    expected_failures = {{{key!r}: "it samples"}}

    def make_model(self):
        return Noisy(6, 3)
"""


@pytest.mark.parametrize("key", ["deterministic", "{device}.deterministic", "inference_contract"])
def test_the_failure_is_expected_and_a_pass_is_not(write, run, device, key):
    key = key.format(device=device.partition(":")[0])
    write(SUITE.format(key=key, noise=1, more=""))
    result = run("-rx")
    result.assert_outcomes(xfailed=1)
    result.stdout.fnmatch_lines(["XFAIL *: it samples"])

    write(SUITE.format(key=key, noise=0.0, more=""))

    run().stdout.fnmatch_lines([f"* passes now. Remove '{key}' from expected_failures."])


def test_it_excuses_no_other_sub_check_and_no_other_device(write, run):
    write(SUITE.format(key="deterministic", noise=1, more=".mul_(2)"))
    run().stdout.fnmatch_lines(["inference_contract (no_input_mutation): *"])

    write(SUITE.format(key="mps.deterministic", noise=1, more=""))

    run().assert_outcomes(failed=1)
