"""Two real processes against one. Each call starts two interpreters, so cases share calls."""

import os
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

import pytest
import torch
from torch import distributed, nn
from training_subjects import (
    fails,
    mse,
    outcomes,
    padded,
    regressor,
    rows,
    setup_of,
    tagger,
    token_loss,
    tokens,
)

from pytest_torch import OptionError, assert_ddp_equivalent, standard_step


@pytest.fixture(autouse=True)
def processes(monkeypatch):
    """Every process that a test starts has ended when the check returns."""
    started = []

    class Watched(subprocess.Popen):
        def __init__(self, *args, **kwargs):
            super().__init__(*args, **kwargs)
            started.append(self)

    monkeypatch.setattr(subprocess, "Popen", Watched)
    yield started
    assert [process.pid for process in started if process.returncode is None] == []


def rank():
    return distributed.get_rank() if distributed.is_initialized() else None


class Codebook(nn.Module):
    """Follows the mean of its inputs, as the codebook of a vector quantizer does."""

    def __init__(self, reduces):
        super().__init__()
        self.reduces = reduces
        self.register_buffer("centre", torch.zeros(16))

    def forward(self, x):
        output = x - self.centre.clone()
        mean = x.detach().mean(0)
        if self.reduces and distributed.is_initialized():
            distributed.all_reduce(mean)
            mean /= distributed.get_world_size()
        self.centre.lerp_(mean, 0.5)
        return output


class Spare(nn.Module):
    def __init__(self):
        super().__init__()
        self.pooler = nn.Linear(16, 16)

    def forward(self, x):
        return x


def test_the_repaired_twins_pass(processes):
    def make_setup():
        return setup_of(regressor(nn.BatchNorm1d(16), nn.Dropout(0.5), Codebook(True), Spare()))

    assert_ddp_equivalent(
        make_setup, rows(), loss_fn=mse, ddp_kwargs={"find_unused_parameters": True}
    )

    assert outcomes()["ddp_equivalent"] == "passed"
    assert len(processes) == 2


def test_unused_parameters_are_named():
    with fails("*on rank ?, step 0 gives no gradient to 1.pooler.weight, 1.pooler.bias*"):
        assert_ddp_equivalent(lambda: setup_of(regressor(Spare())), rows(), loss_fn=mse)


def test_a_step_that_goes_around_the_wrapper_drifts():
    """bytetriper/RAE#40"""

    def loss(model, batch):
        return mse(getattr(model, "module", model), batch)

    with fails(
        "*in step 0, rank 1 drifts from rank 0: the gradient of 0.weight*", "*model.module*"
    ):
        assert_ddp_equivalent(lambda: setup_of(regressor()), rows(), loss_fn=loss)


def test_a_codebook_that_each_rank_updates_alone_is_named():
    """espnet/espnet#6284"""
    with fails(
        "*in step 1 on rank 0*", "*the buffer 1.centre of rank 1 has drifted*", "*Codebook*"
    ):
        assert_ddp_equivalent(lambda: setup_of(regressor(Codebook(False))), rows(), loss_fn=mse)


def test_ranks_with_unequal_tokens():
    batch = padded(9, 8, 2, 3)
    with fails("*the parts hold ?17, 5? tokens*"):
        assert_ddp_equivalent(lambda: setup_of(tagger()), batch, loss_fn=token_loss)

    assert_ddp_equivalent(
        lambda: setup_of(tagger()), batch, standard_step(token_loss, weight=tokens)
    )
    assert outcomes()["unequal_tokens"] == "passed"


def is_running(pid):
    status = Path(f"/proc/{pid}/status")
    return status.exists() and "zombie" not in status.read_text()


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_a_hang_ends_with_the_place_of_each_rank_and_leaves_no_process(tmp_path):
    """facebookresearch/encodec#16: a collective call under a condition that is true on one rank."""
    inner = standard_step(mse)

    def step(setup, batch):
        loss = inner(setup, batch)
        if rank() == 0 and setup.step_index == 1:
            worker = subprocess.Popen([sys.executable, "-c", "import time; time.sleep(200)"])
            (tmp_path / "worker").write_text(str(worker.pid))
            distributed.all_reduce(loss)
        return loss

    with fails(
        "*no rank made progress for 5 s",
        "  rank 0 waits in step 1, in all_reduce() at *test_ddp.py:*",
        "  rank 1 has finished its last step",
    ):
        assert_ddp_equivalent(lambda: setup_of(regressor()), rows(), step, steps=2, timeout=5)

    deadline = time.monotonic() + 10
    while is_running((tmp_path / "worker").read_text()):
        assert time.monotonic() < deadline


@pytest.mark.parametrize(
    ("accident", "message"),
    [
        (lambda: 1 / 0, "*on rank 1, step 0 raised ZeroDivisionError*test_ddp.py*"),
        (lambda: os.kill(os.getpid(), signal.SIGKILL), "*rank 1 ended with SIGKILL in step 0"),
    ],
    ids=["error", "death"],
)
def test_the_rank_that_fails_is_named_and_not_the_one_that_waits(accident, message):
    def loss(model, batch):
        return accident() if rank() == 1 else mse(model, batch)

    with fails(message):
        assert_ddp_equivalent(lambda: setup_of(regressor()), rows(), loss_fn=loss)


def test_what_cannot_travel_is_refused(processes):
    lock = threading.Lock()

    with pytest.raises(OptionError, match="pickling them raised TypeError"):
        assert_ddp_equivalent(lambda: lock and setup_of(regressor()), rows(), loss_fn=mse)

    assert processes == []


def test_a_suite_that_the_ranks_cannot_import(pytester, write, run, real_device):
    source = write("""
        class TestIt(Base):
            checks = ("ddp",)

            def loss(self, output, inputs):
                return F.mse_loss(output, inputs[:, :3])
    """)
    source.rename(pytester.mkdir("mes tests é") / source.name)

    run("--import-mode=importlib").assert_outcomes(passed=1)


def test_only_the_parts_of_a_batch_go_to_the_ranks():
    assert_ddp_equivalent(
        lambda: setup_of(regressor()),
        {"rows": torch.randn(8, 6), "source": threading.Lock()},
        loss_fn=lambda model, batch: model(batch["rows"]).square().mean(),
        split=lambda batch, count: [{"rows": part} for part in batch["rows"].chunk(count)],
        steps=1,
    )
