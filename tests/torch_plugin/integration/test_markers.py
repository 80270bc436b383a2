"""Each marker of pytest-torch on PyPI is honoured, or refused."""

import pytest


@pytest.mark.parametrize(
    ("marker", "state"),
    [
        ("torch_deterministic", "torch.are_deterministic_algorithms_enabled()"),
        ("torch_default_dtype('float64')", "torch.get_default_dtype() == torch.float64"),
        ("torch_matmul_precision('high')", "torch.get_float32_matmul_precision() == 'high'"),
        ("torch_threads(n=5)", "torch.get_num_threads() == 5"),
        ("torch_detect_anomaly", "torch.is_anomaly_enabled()"),
    ],
)
def test_a_mode_holds_for_the_test_and_its_own_fixtures_only(write, run, marker, state):
    write(f"""
        shared = pytest.fixture(lambda: {state}, scope="module", name="shared")
        own = pytest.fixture(lambda: {state}, name="own")

        @pytest.mark.{marker}
        def test_marked(own, shared):
            assert own and {state} and not shared

        def test_next():
            assert not {state}
    """)

    run().assert_outcomes(passed=2)


@pytest.mark.parametrize(
    ("marker", "outcome"),
    [
        ("torch_requires(torch='>=2', python='>=3', packages='json', cuda=False)", "failed"),
        ("torch_requires(torch='<2')", "skipped"),
        ("torch_requires(packages=['json', 'absent.part'])", "skipped"),
        ("torch_requires(cuda_capability=(99, 0), gpu_memory_gb=9999)", "skipped"),
        ("torch_skip_on(DEVICE)", "skipped"),
        ("torch_skip_on('xpu:7')", "failed"),
        ("torch_skip_on(DEVICE, dtype=torch.float16)", "failed"),
        ("torch_xfail_on(DEVICE, dtype=['float32'], reason='known')", "xfailed"),
        ("torch_xfail_on(DEVICE, raises=KeyError)", "failed"),
    ],
)
def test_a_marker_selects(write, run, device, marker, outcome):
    write(f"DEVICE = {device!r}\n@pytest.mark.{marker}\ndef test_it(torch_device): assert False")

    run().assert_outcomes(**{outcome: 1})


@pytest.mark.parametrize(
    ("marker", "message"),
    [
        ("torch_max_latency(1)", "does not offer that marker"),
        ("torch_requires('cuda')", "give keywords"),
        ("torch_requires(cdua=True)", "Did you mean 'cuda'"),
        ("torch_requires(torch='2.1')", "Invalid specifier"),
        ("torch_skip_on('cpuu')", "Did you mean 'cpu'"),
        ("torch_xfail_on()", "name a device"),
    ],
)
def test_a_marker_that_would_have_no_effect_is_refused(write, run, marker, message):
    write(f"@pytest.mark.{marker}\ndef test_it(torch_device): pass\ndef test_other(): pass")

    run().stderr.fnmatch_lines([f"*test_it*{message}*"])
    run("-m", f"not {marker.partition('(')[0]}").assert_outcomes(passed=1, deselected=1)
