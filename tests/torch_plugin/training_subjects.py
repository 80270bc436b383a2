"""Small correct models, setups and batches for the checks of training runs."""

from contextlib import contextmanager

import pytest
import torch
from torch import nn
from torch.nn import functional as F

from pytest_torch import CheckFailure, TrainingSetup
from pytest_torch._context import current


def regressor(*middle):
    return nn.Sequential(nn.Linear(6, 16), *middle, nn.Tanh(), nn.Linear(16, 2))


def setup_of(model, **more):
    optimizer = torch.optim.AdamW([p for p in model.parameters() if p.requires_grad], 1e-2)
    return TrainingSetup(model, optimizer, torch.optim.lr_scheduler.StepLR(optimizer, 3), **more)


def rows(count=3, size=8):
    generator = torch.Generator().manual_seed(1)
    return [
        (torch.randn(size, 6, generator=generator), torch.randn(size, 2, generator=generator))
        for _ in range(count)
    ]


def mse(model, batch):
    return F.mse_loss(model(batch[0]), batch[1])


def tagger():
    return nn.Sequential(nn.Embedding(20, 8), nn.Dropout(0.2), nn.LayerNorm(8), nn.Linear(8, 20))


def padded(*lengths):
    ids = torch.randint(1, 20, (len(lengths), 9), generator=torch.Generator().manual_seed(2))
    padding = torch.arange(9) >= torch.tensor(lengths)[:, None]
    return {"ids": ids.masked_fill(padding, 0), "labels": ids.masked_fill(padding, -100)}


def token_loss(model, batch):
    return F.cross_entropy(model(batch["ids"]).flatten(0, 1), batch["labels"].flatten())


def tokens(batch):
    return (batch["labels"] != -100).sum()


@contextmanager
def fails(*patterns):
    """The check fails, and its message has lines like these, in this order."""
    with pytest.raises(CheckFailure) as caught:
        yield
    print(caught.value)
    pytest.LineMatcher(str(caught.value).splitlines()).fnmatch_lines(patterns)


def outcomes():
    """The status of each check and sub-check that this test has run."""
    return {each.name: each.status for each in current().outcomes}
