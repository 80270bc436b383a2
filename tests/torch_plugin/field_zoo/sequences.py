"""Reports on causality, caches and the order of axes."""

import torch
from torch import nn
from torch.nn import functional as F

from .parts import WIDTH, Frames, Report, Words, counter, frames, visible, words


class Cached(Words):
    def forward(self, tokens, cache=None):
        h, cache = self.layer(self.front(tokens), cache)
        return self.back(h), cache


def extended(cache, *new):
    return tuple(torch.cat(pair, 1) for pair in zip(cache, new, strict=True)) if cache else new


class LayerDropsItsAttentionMask(Report):
    link = "https://github.com/facebookresearch/fairseq/commit/42935dcc8c2d"
    found_by = "causality"

    class Host(Frames):
        def forward(self, x, attn_mask):
            return self.back(self.layer(self.front(x), attn_mask))

    def inputs():
        return frames(), torch.ones(9, 9, dtype=torch.bool).triu(1)

    def build(self):
        self.attention = nn.MultiheadAttention(WIDTH, 2, batch_first=True)

    def forward(self, h, attn_mask):
        return h + self.attention(h, h, h, attn_mask=None if self.bug else attn_mask)[0]


class CausalLayerWithACentredConvolution(Report):
    link = "https://github.com/speechbrain/speechbrain/commit/c7a82129f45f"
    found_by, Host, inputs = "causality", Frames, frames
    causal = True

    def build(self):
        super().build()
        self.conv = nn.Conv1d(WIDTH, WIDTH, 3)

    def forward(self, h):
        h = self.attend(h, visible(h, h))
        return h + self.conv(F.pad(h.mT, (1, 1) if self.bug else (2, 0))).mT.relu()


class CacheForgetsWhichKeysWerePadding(Report):
    link = "https://github.com/facebookresearch/fairseq/commit/68dd3e171bff"
    found_by = "streaming"

    class Host(Words):
        def forward(self, tokens, incremental_state=None):
            h, incremental_state = self.layer(self.front(tokens), tokens != 0, incremental_state)
            return self.back(h), incremental_state

    def inputs():
        return words().index_fill(1, torch.tensor([2]), 0)

    def forward(self, h, real, cache):
        query, key, value = self.qkv(h).chunk(3, -1)
        if cache and self.bug:
            cache = (*cache[:2], torch.ones_like(cache[2]))
        key, value, real = cache = extended(cache, key, value, real)
        mask = visible(query, key) & real[:, None]
        return h + F.scaled_dot_product_attention(query, key, value, mask), cache


class StateIsUsedOnlyForSingleSteps(Report):
    link = "https://github.com/huggingface/transformers/pull/45513"
    found_by, Host, inputs = "streaming", Cached, words

    def forward(self, h, state):
        if state is None or (self.bug and h.shape[1] > 1):
            state = h.new_zeros(len(h), WIDTH, WIDTH)
        results = []
        for step in self.qkv(h).unbind(1):
            query, key, value = step[:, None].chunk(3, -1)
            state = 0.9 * state + key.mT @ value
            results.append(query @ state)
        return h + torch.cat(results, 1), state


class NoCausalMaskOnceThereIsACache(Report):
    link = "https://github.com/Mikyx-1/TinyLLM/pull/18"
    found_by, Host, inputs = "streaming", Cached, words

    def forward(self, h, cache):
        query, *new = self.qkv(h).chunk(3, -1)
        key, value = extended(cache, *new)
        mask = None if self.bug and cache else visible(query, key)
        return h + F.scaled_dot_product_attention(query, key, value, mask), (key, value)


class RotaryAnglesRestartWithTheCache(Report):
    link = "https://github.com/huggingface/nanoVLM/pull/71"
    found_by, Host, inputs = "streaming", Cached, words

    def forward(self, h, cache):
        start = cache[0].shape[1] if cache and not self.bug else 0
        angles = counter(h, start)[:, None] * torch.logspace(0, -1, WIDTH // 2, device=h.device)
        cos, sin = angles.cos().repeat(1, 2), torch.cat([-angles.sin(), angles.sin()], -1)
        query, key, value = self.qkv(h).chunk(3, -1)
        query, key = (t * cos + t.roll(WIDTH // 2, -1) * sin for t in (query, key))
        key, value = cache = extended(cache, key, value)
        return h + F.scaled_dot_product_attention(query, key, value, visible(query, key)), cache


class ContextCacheOutlivesItsBatch(Report):
    link = "https://github.com/OpenNMT/OpenNMT-py/commit/0d46218de695"
    found_by, Host, inputs = "no_hidden_state", Frames, frames
    kept = None

    def forward(self, h):
        query, *context = self.qkv(h).chunk(3, -1)
        if self.kept is None or not self.bug:
            self.kept = [each.detach() for each in context]
            return F.scaled_dot_product_attention(query, *context)
        return F.scaled_dot_product_attention(query, *self.kept)


class EncoderOfTokensLacksBatchFirst(Report):
    link = "https://github.com/DaoyuanLi2816/Molecule-Generator/pull/22"
    found_by, inputs = "batch_invariance", words

    class Host(Words):
        def forward(self, tokens):
            return self.back(self.layer(self.front(tokens)).mean(1))

    def build(self):
        self.encoder = nn.TransformerEncoderLayer(WIDTH, 2, 16, batch_first=not self.bug)

    def forward(self, h):
        return self.encoder(h)


class AttentionOverPixelsLacksBatchFirst(Report):
    link = "https://github.com/om-ai-lab/OmDet/issues/19"
    found_by = "batch_invariance"

    class Host(Frames):
        def forward(self, images):
            return self.back(self.layer(self.front(images.flatten(2).mT)))

    def inputs():
        return torch.randn(3, 5, 4, 4)

    def build(self):
        self.attention = nn.MultiheadAttention(WIDTH, 2, batch_first=not self.bug)

    def forward(self, h):
        return h + self.attention(h, h, h)[0]
