"""What the checks do for an accelerator's sake, as far as a CPU can show it."""

import stat
import warnings
from contextlib import contextmanager
from functools import partial, reduce

import pytest
import torch
from torch import nn

import pytest_torch as pt
from pytest_torch._running import harness, rehearsal, settings


class Edges(nn.Module):
    """Fewer rows of `x` put the edges out of range."""

    def __init__(self, watch):
        super().__init__()
        self.fc, self.watch = nn.Linear(5, 5), watch.__call__  # Not state to restore.

    def forward(self, x, edges):
        with self.watch(x, edges):
            h = self.fc(x)
            return h.index_add(0, edges[1], h[edges[0]])


@pytest.fixture
def stage(monkeypatch, torch_device):
    """Records the calls that ran through, and where. Without a GPU, the CPU plays both parts."""

    class Stage:
        rehearsing = False

        def __init__(self):
            self.on_cpu, self.on_device = [], []

        @contextmanager
        def __call__(self, *tensors):
            with torch._C.DisableTorchFunction():
                key = [t.detach().cpu().double().flatten() for t in tensors]
            if not self.rehearsing:
                self.on_device.append((key, list(self.on_cpu)))
            yield
            if self.rehearsing:
                assert all(tensor.is_cpu for tensor in tensors)
                self.on_cpu.append(key)

    stage, on_the_cpu = Stage(), rehearsal.Rehearsal._on_the_cpu

    @contextmanager
    def marked(self, hidden):
        with on_the_cpu(self, hidden), settings.changed(stage, "rehearsing", True):
            yield

    monkeypatch.setattr(rehearsal.Rehearsal, "_on_the_cpu", marked)
    monkeypatch.setattr(harness, "needs_rehearsal", lambda device: True)
    return stage


def loss(output):
    return (output - 1).pow(2).mean()


def all_checks(model, inputs, make):
    pt.check_inference_contract(model, inputs, devices=[], dtypes=["bfloat16"])
    pt.assert_autocast_parity(model, inputs)
    pt.assert_layout_invariant(model, inputs)
    pt.assert_checkpoint_roundtrip(make, inputs, model=model)
    pt.assert_gradients_finite(model, inputs, loss)
    pt.assert_all_params_receive_grad(model, inputs, loss)
    pt.assert_loss_decreases(model, inputs, loss)


def test_no_made_up_input_reaches_the_device_before_it_has_run_on_the_cpu(stage, make_tensor):
    inputs = make_tensor(7, 5), make_tensor(2, 12, dtype=torch.long, high=7)
    example = [each.cpu().double().flatten() for each in inputs]

    def same(a, b):
        return all(x.shape == y.shape and x.allclose(y, 0.05) for x, y in zip(a, b, strict=True))

    all_checks(Edges(stage).to(inputs[0].device).eval(), inputs, partial(Edges, stage))

    made_up = [(key, earlier) for key, earlier in stage.on_device if not same(key, example)]
    assert len(made_up) > 3
    assert all(any(same(key, each) for each in earlier) for key, earlier in made_up)


def test_a_model_that_runs_only_on_its_device_gets_no_made_up_input(stage, make_tensor):
    @contextmanager
    def device_only(*tensors):
        assert not stage.rehearsing, "no kernel for the CPU"
        yield

    inputs = make_tensor(7, 5), make_tensor(2, 12, dtype=torch.long, high=7)
    model = Edges(device_only).to(inputs[0].device).eval()

    report = pt.check_inference_contract(model, inputs, devices=[]).format()

    assert "[PASS] deterministic" in report
    assert "[SKIP] batch_invariance: the model does not run on the CPU" in report


def test_a_rehearsal_is_hidden_from_the_hooks_that_locate_a_fault(stage, make_tensor):
    x = make_tensor(4, 3)
    model = nn.Sequential(nn.Linear(3, 3), nn.Softmax(0), nn.Linear(3, 3)).to(x.device).eval()

    with pytest.raises(pt.CheckFailure, match=r"module: 1 \(Softmax"):
        pt.check_inference_contract(model, x, devices=[])


class Cudnn(nn.LSTM):
    """Refuses what cuDNN's kernel refuses."""

    def forward(self, x, state):
        if torch.backends.cudnn.enabled:
            assert all(each.is_contiguous() for each in state), "rnn: hx is not contiguous"
            assert self.training or not torch.is_grad_enabled(), "backward only in training mode"
            assert not torch.compiler.is_exporting(), "cannot access the data pointer"
        return super().forward(x, state)[0]


@pytest.mark.parametrize(
    "check",
    [
        pt.assert_layout_invariant,
        pt.assert_export_parity,
        partial(pt.assert_gradients_finite, loss_fn=loss),
        partial(pt.assert_all_params_receive_grad, loss_fn=loss),
    ],
)
def test_cudnn_is_off_where_a_check_asks_what_its_rnns_refuse(check, make_tensor):
    x, state = make_tensor(3, 4, 5), (make_tensor(1, 4, 6), make_tensor(1, 4, 6))

    check(Cudnn(5, 6).to(x.device).eval(), (x, state))

    assert torch.backends.cudnn.enabled


def test_the_contract_keeps_cudnn_so_that_a_models_own_mistake_shows(make_tensor):
    x, state = make_tensor(3, 4, 5), make_tensor(1, 6, 4).mT

    with pytest.raises(pt.CheckFailure, match="hx is not contiguous"):
        pt.check_inference_contract(Cudnn(5, 6).to(x.device).eval(), (x, (state, state)))


def test_safetensors_takes_an_rnn_whose_weights_lie_in_one_block(make_tensor, real_device):
    pytest.importorskip("safetensors")

    def flattened():
        rnn = nn.GRU(3, 4)
        block = nn.utils.parameters_to_vector(rnn.parameters())
        nn.utils.vector_to_parameters(block.detach(), rnn.parameters())
        return rnn

    x = make_tensor(2, 2, 3)
    model = flattened().to(x.device)

    pt.assert_checkpoint_roundtrip(flattened, x, model=model, format="safetensors")

    assert len({each.untyped_storage().data_ptr() for each in model.parameters()}) == 1


def switches():
    def read(path):
        try:
            value = reduce(getattr, path.split("."), torch)
            return value() if callable(value) else value
        except RuntimeError:
            return "refused"

    old = ["backends.cuda.matmul.allow_tf32", "backends.cudnn.allow_tf32"]
    new = [f"{owner}.fp32_precision" for owner in settings._PRECISION_OWNERS]
    return [read(path) for path in (*old, "get_float32_matmul_precision", *new)]


@pytest.mark.parametrize(
    "setting",
    [
        "pass",
        "torch.set_float32_matmul_precision('medium')",
        "torch.backends.cuda.matmul.allow_tf32 = True; torch.backends.cudnn.allow_tf32 = False",
        "torch.backends.fp32_precision = 'tf32'",
        "torch.backends.cuda.matmul.fp32_precision = 'tf32'",
        "torch.backends.cudnn.conv.fp32_precision = 'ieee'",
    ],
)
def test_both_sets_of_tf32_switches_are_off_in_a_check_and_put_back(setting):
    seen = []

    class Reads(nn.Module):
        def forward(self, x):
            seen.append(switches())
            return x + 1

    first = switches()
    with settings._full_float32():  # Undoes the setting.
        torch.backends.cudnn.allow_tf32 = True
        exec(setting)
        before = switches()
        pt.check_inference_contract(Reads().eval(), torch.ones(2), checks=["finite_outputs"])
        assert switches() == before

    assert seen[0][:3] == [False, False, "highest"]
    assert set(seen[0][3:]) <= {"none", "ieee"}
    assert switches() == first


def test_a_kernel_without_a_deterministic_version_is_no_error_under_w_error():
    def put():
        return torch.zeros(3).put_(torch.tensor([0]), torch.ones(1))

    with warnings.catch_warnings(action="error"):
        with settings.deterministic_where_possible():
            assert put().tolist() == [1, 0, 0]
        with settings.deterministic_algorithms(warn_only=True), pytest.raises(UserWarning):
            put()


def test_the_default_device_applies_to_the_model_and_not_to_the_checks(write, run):
    write("""
        @pytest.fixture(autouse=True)
        def default_device():
            torch.set_default_device("meta")
            yield
            torch.set_default_device(None)

        class Model(nn.Linear):
            def forward(self, x):
                assert torch.compiler.is_compiling() or torch.empty(0).is_meta
                return super().forward(x).tanh()

        class TestIt(Base):
            checks = ("contract", "compile", "autocast", "golden", "checkpoint", "training")

            def make_model(self):
                return Model(6, 3, device="cpu")

            def loss(self, output, inputs):
                return (output - 0.5).pow(2).mean()
    """)

    run("--torch-update-golden").assert_outcomes(passed=9)


def test_under_xdist_one_test_writes_a_golden_file_and_the_others_compare(pytester):
    pytester.makepyfile("""
        import pytest

        @pytest.mark.parametrize("value", [1, 2])
        def test_it(golden, value):
            golden.check(value)
    """)

    result = pytester.runpytest_subprocess("-n2", "-v", "--torch-update-golden")

    result.assert_outcomes(passed=1, failed=1)
    result.stdout.fnmatch_lines_random(["[[]gw0] *ED *", "[[]gw1] *ED *", "*this run wrote the*"])
    assert [path.name for path in pytester.path.glob("__golden__/*")] == ["test_it.pt"]


def test_workers_are_spread_over_the_gpus(pytester, monkeypatch, run):
    chosen = []
    fakes = {"is_available": True, "device_count": 2, "current_device_index": 0}
    for name, answer in fakes.items():
        monkeypatch.setattr(torch.accelerator, name, lambda answer=answer: answer)
    monkeypatch.setattr(torch.accelerator, "set_device_index", chosen.append)
    pytester.makepyfile("def test_it(torch_device): pass")

    for worker in ("gw0", "gw1", "gw3"):
        monkeypatch.setenv("PYTEST_XDIST_WORKER", worker)
        run().assert_outcomes(passed=1)

    assert chosen == [0, 0, 1, 0, 1, 0]


def test_a_missing_header_is_not_the_models_fault(
    pytester, write, monkeypatch, device, real_device
):
    compiler = pytester.path / "g++"
    compiler.write_text(
        '#!/bin/sh\ncase "$*" in *--version*|-v) echo "g++ (GCC) 13.1.0"; exit;; esac\n'
        'echo "fatal error: cuda.h: No such file or directory" >&2; exit 1\n'
    )
    compiler.chmod(stat.S_IRWXU)
    monkeypatch.setenv("CXX", str(compiler))
    monkeypatch.setenv("TORCHINDUCTOR_CACHE_DIR", str(pytester.path / "cache"))
    write("class TestIt(Base):\n    checks = ('aoti',)")

    result = pytester.runpytest_subprocess("-rs", f"--torch-device={device}")

    result.assert_outcomes(skipped=1)
    result.stdout.fnmatch_lines(["SKIPPED *cannot build even a ReLU*cuda.h: No such file*"])
