import pytest
import torch
from torch import nn

import pytest_torch as pt

RECURRENT = """
    class Head(nn.Linear):
        def forward(self, x):
            return (super().forward(x) + OFFSET) - OFFSET

    class Tagger(nn.Module):
        def __init__(self):
            super().__init__()
            self.lstm, self.head = nn.LSTM(6, 8), Head(8, 3)

        def forward(self, x):
            return self.head(self.lstm(x)[0])

    class TestBfloat16(Base):
        checks = ("autocast",)

        def make_model(self):
            return Tagger()

        def make_inputs(self, make_tensor):
            return make_tensor(5, 4, 6)

    class TestFloat16(TestBfloat16):
        check_options = {"autocast_parity": {"dtype": torch.float16}}

    def test_onednn_is_on_again():
        assert torch.backends.mkldnn.enabled
"""


@pytest.fixture
def run_on_avx2(pytester, monkeypatch):
    """Run as on a processor without low-precision arithmetic. oneDNN reads this once."""
    monkeypatch.setenv("ONEDNN_MAX_CPU_ISA", "AVX2")
    return lambda: pytester.runpytest_subprocess("--torch-device=cpu")


def test_a_kernel_that_the_processor_lacks_is_not_the_models_fault(write, run_on_avx2):
    write(RECURRENT.replace("OFFSET", "0"))

    result = run_on_avx2()

    result.assert_outcomes(passed=3)
    result.stdout.fnmatch_lines(["  onednn: *no bfloat16 kernel*"])
    result.stdout.fnmatch_lines(["  onednn: *no float16 kernel*"])


def test_a_fault_behind_a_missing_kernel_is_found_and_located(write, run_on_avx2):
    write(RECURRENT.replace("OFFSET", "3000"))

    result = run_on_avx2()

    result.assert_outcomes(failed=2, passed=1)
    assert result.stdout.str().count("\n  module: head (Head, ") >= 2


def test_any_other_crash_under_autocast_fails():
    class Scatter(nn.Linear):
        def forward(self, x):
            return torch.zeros(4, 3).index_put_((torch.arange(4),), super().forward(x))

    with pytest.raises(pt.CheckFailure, match="under bfloat16 autocast, the model raised"):
        pt.assert_autocast_parity(nn.Sequential(Scatter(6, 3)), torch.randn(4, 6))
