"""Large copies of a model's state wait in a file, and come back whole."""

import psutil
import pytest
import torch
from torch import nn

import pytest_torch as pt
from pytest_torch._running import store

TENSORS = {
    "plain": lambda: torch.randn(1500, 1001),
    "transposed": lambda: torch.randn(1001, 1500).T,
    "one row": lambda: torch.randn(1, 300_000),
    "bfloat16 with NaN": lambda: torch.randn(3_000_001).log().bfloat16(),
    "complex": lambda: torch.randn(700, 800, dtype=torch.complex64),
}


@pytest.mark.parametrize("kind", TENSORS)
def test_a_kept_tensor_notices_and_undoes_a_change(kind, torch_device, tmp_path):
    tensor = TENSORS[kind]().to(torch_device)
    original, kept, neighbour = tensor.clone(), store.keep(tensor), store.keep(-tensor)
    assert kept._copy is None
    assert kept.equals(tensor)

    tensor[-1] = 5
    assert not kept.equals(tensor)

    store.write_pickle([neighbour, store.keep(torch.ones(2)), kept], tmp_path / "sent")
    _, small, sent = store.read_pickle(tmp_path / "sent")
    assert not [each for each in psutil.Process().open_files() if str(tmp_path) in each.path]
    assert small.load().tolist() == [1, 1]
    assert (tmp_path / "sent").stat().st_size < store.LARGE

    copies = kept.copy_to(tensor), sent.load(), -neighbour.load()
    for copy in copies:
        torch.testing.assert_close(copy.cpu(), original.cpu(), rtol=0, atol=0, equal_nan=True)


def test_large_copies_are_compared_to_their_last_value():
    tensor = torch.randn(1500, 1001)
    first, same = store.keep(tensor), store.keep(tensor)
    tensor[-1, -1] += 1

    assert first.is_filed_as(same)
    assert not first.is_filed_as(store.keep(tensor))
    assert not first.is_filed_as(store.keep(same.load().view(1001, 1500)))


def test_the_file_goes_with_its_last_copy():
    kept = store.keep(torch.zeros(store._FILE_SIZE // 4 + 1))
    other = store.keep(torch.zeros(store._FILE_SIZE // 4 + 1))
    handle = other._file.handle
    assert kept._file is not other._file

    del other

    assert handle.closed


@pytest.mark.parametrize(
    "check",
    [
        pt.assert_autocast_parity,
        lambda model, x: pt.assert_gradients_finite(model, x, torch.sum),
        lambda model, x: pt.assert_loss_decreases(model, x, lambda y: y.pow(2).mean()),
        lambda model, x: pt.assert_checkpoint_roundtrip(
            lambda: nn.Linear(600, 600), x, model=model
        ),
    ],
)
def test_a_check_puts_large_weights_back(check, make_tensor):
    x = make_tensor(4, 600)
    model = nn.Linear(600, 600).to(x.device).eval()
    before = model.weight.clone()

    check(model, x)

    assert torch.equal(model.weight, before)


def test_a_write_to_a_large_weights_data_is_found_and_undone(make_tensor):
    class Drifts(nn.Linear):
        def forward(self, x):
            self.weight.data[-1, -1] += 1
            return super().forward(x)

    x = make_tensor(4, 600)
    model = Drifts(600, 600).to(x.device).eval()
    before = model.weight.clone()

    with pytest.raises(pt.CheckFailure, match="a call in eval mode changed weight"):
        pt.check_inference_contract(model, x, checks=["no_state_mutation"])
    assert torch.equal(model.weight, before)


def test_each_run_starts_from_the_first_weights_though_the_model_writes_to_their_data(make_tensor):
    class Drifts(nn.Linear):
        def forward(self, x):
            self.bias.data += 1
            return super().forward(x)

    x = make_tensor(4, 3)

    report = pt.check_inference_contract(
        Drifts(3, 3).to(x.device).eval(), x, raise_on_failure=False
    )

    assert "[PASS] batch_invariance" in report.format()
    assert "[FAIL] no_state_mutation" in report.format()
