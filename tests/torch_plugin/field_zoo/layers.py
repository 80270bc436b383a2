"""Reports on single layers: modes, axes and tensors that belong to the caller."""

import torch
from torch import nn

from .parts import WIDTH, Frames, Raw, Report, frames


class FusedAttentionDropsOutInEval(Report):
    link = "https://github.com/huggingface/pytorch-image-models/commit/884ef88818b4"
    found_by, Host, inputs = "deterministic", Frames, frames

    def forward(self, h):
        return self.attend(h, dropout_p=0.1 if self.bug or self.training else 0.0)


class DistillationHeadReadsTheClassToken(Report):
    link = "https://github.com/huggingface/pytorch-image-models/commit/836dd99075a1"
    Host, inputs, trains = Frames, frames, True

    def build(self):
        super().build()
        self.tokens = nn.Parameter(torch.randn(2, WIDTH))
        self.heads = nn.ModuleList(nn.Linear(WIDTH, WIDTH) for _ in range(2))

    def forward(self, h):
        h = self.attend(torch.cat([self.tokens.expand(len(h), -1, -1), h], 1))
        return self.heads[0](h[:, 0]) + self.heads[1](h[:, 0 if self.bug else 1])


class SoftmaxAfterATransposeRunsOverTheBatch(Report):
    link = "https://github.com/OpenNMT/OpenNMT-py/commit/ef74e64be8d4"
    found_by, Host, inputs = "batch_invariance", Frames, frames

    def forward(self, h):
        query, key, value = self.qkv(h).chunk(3, -1)
        scores = query @ key.mT
        shares = scores.transpose(0, 2).softmax(-1).transpose(0, 2)
        return (shares if self.bug else scores.softmax(2)) @ value


class AdditiveAttentionSqueezesEverything(Report):
    link = "https://github.com/OpenNMT/OpenNMT-py/commit/4e866e701a3b"
    found_by, Host, inputs = "batch_of_one", Frames, frames

    def build(self):
        self.score = nn.Linear(WIDTH, 1, bias=False)

    def forward(self, h):
        scores = self.score(h.tanh())
        scores = scores.squeeze() if self.bug else scores.squeeze(2)
        return torch.bmm(scores.softmax(-1).unsqueeze(1), h).squeeze(1)


class NormalisesTheCallersFeatures(Report):
    link = "https://github.com/speechbrain/speechbrain/commit/eb9c95e30c01"
    found_by, Host, inputs = "no_input_mutation", Raw, frames

    def build(self):
        pass

    def forward(self, x):
        out = x if self.bug else torch.empty_like(x)
        for row, sentence in enumerate(x):
            out[row] = (sentence - sentence.mean(0)) / sentence.std(0)
        return out
