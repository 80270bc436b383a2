"""The suite that recorded the trace beside it. Neither may change."""

import torch
from torch import nn

from pytest_torch import ModelSuite


class Tagger(nn.Module):
    def __init__(self):
        super().__init__()
        self.norm, self.rnn = nn.LayerNorm(6), nn.GRU(6, 8, batch_first=True)
        self.head = nn.Linear(8, 3)

    def forward(self, frames, attention_mask, state=None):
        h, state = self.rnn(self.norm(frames) * attention_mask[..., None], state)
        return self.head(h), state


class TestTagger(ModelSuite):
    checks = ("trace",)

    def make_model(self):
        return Tagger()

    def make_inputs(self, make_tensor):
        return make_tensor(3, 7, 6), torch.ones(3, 7)

    def loss(self, output, inputs):
        return (output[0] - 1).square().mean()
