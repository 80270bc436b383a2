"""TorchScript reads each property, also one that raises as a LightningModule's `trainer` does."""

import pytest
import torch
from torch import nn

from pytest_torch import assert_torchscript_parity


class Unattached(nn.Linear):
    __jit_unused_properties__ = ("trainer",)

    @property
    def trainer(self):
        raise RuntimeError("not attached")


@pytest.mark.parametrize("mode", ["trace", "script"])
def test_a_property_that_raises_does_not_stop_torchscript_and_is_put_back(mode):
    model = Unattached(4, 2).eval()

    assert_torchscript_parity(model, torch.randn(3, 4), mode=mode)

    with pytest.raises(RuntimeError, match="not attached"):
        _ = model.trainer
