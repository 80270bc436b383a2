"""Reports on masks and padding."""

import torch
from torch import nn
from torch.nn import functional as F

from .parts import (
    WIDTH,
    Frames,
    MaskedWords,
    Report,
    Words,
    counter,
    frames,
    masked_words,
    ragged,
    unpadded_words,
    visible,
    words,
)


class LeftPaddingMovesPositionsTheWrongWay(Report):
    link = "https://github.com/lucidrains/x-transformers/commit/013e60a81742"
    found_by, Host, inputs = "padding_invariance", MaskedWords, unpadded_words

    def build(self):
        super().build()
        self.places = nn.Embedding(64, WIDTH)

    def forward(self, h, real):
        start = real.long().argmax(1, keepdim=True)
        h = h + self.places(counter(h) + start if self.bug else (counter(h) - start).clamp(min=0))
        return self.attend(h, visible(h, h) & real[:, None])


class CrossAttentionBorrowsTheTargetsMask(Report):
    link = "https://github.com/lucidrains/x-transformers/commit/b0715f2ef394"

    class Host(Words):
        def forward(self, tokens, mask, context):
            return self.back(self.layer(self.front(tokens), mask, self.front(context)))

    def inputs():
        return words(), ragged(), words()

    def forward(self, h, real, context):
        query, (_, key, value) = self.qkv(h)[..., :WIDTH], self.qkv(context).chunk(3, -1)
        mask = real[:, None] if self.bug else None
        return h + F.scaled_dot_product_attention(query, key, value, mask)


class FusedAttentionGetsTheInverseMask(Report):
    link = "https://github.com/lucidrains/x-transformers/commit/d731d82b99fb"
    found_by, Host, inputs = "padding_invariance", MaskedWords, masked_words

    def forward(self, h, real):
        hidden = ~real[:, None]
        return self.attend(h, hidden if self.bug else ~hidden)


class MaskComesAfterTheSoftmax(Report):
    link = "https://github.com/huggingface/pytorch-image-models/commit/4cca568bd8ab"
    found_by, Host, inputs = "padding_invariance", MaskedWords, unpadded_words

    def forward(self, h, real):
        query, key, value = self.qkv(h).chunk(3, -1)
        scores = query @ key.mT
        if self.bug:
            return h + scores.softmax(-1).masked_fill(~real[:, None], -torch.inf) @ value
        return h + scores.masked_fill(~real[:, None], -torch.inf).softmax(-1) @ value


class StridedAdaptorReadsPadding(Report):
    link = "https://github.com/facebookresearch/fairseq/commit/4fe858339619"
    found_by = "padding_invariance"

    class Host(Frames):
        def forward(self, x, padding_mask):
            h, padding_mask = self.layer(self.front(x), padding_mask)
            return self.back(h), padding_mask

    def inputs():
        return frames(), ~ragged()

    def build(self):
        self.conv = nn.Conv1d(WIDTH, 2 * WIDTH, 3, stride=2, padding=1)

    def forward(self, h, padded):
        if not self.bug:
            h = h.masked_fill(padded[..., None], 0)
        h = F.glu(self.conv(h.mT), 1).mT
        padded = counter(h) >= ((~padded).sum(1, keepdim=True) + 1) // 2
        return (h if self.bug else h.masked_fill(padded[..., None], 0)), padded


class SubsampledMaskKeepsFramesThatSawPadding(Report):
    link = "https://github.com/wenet-e2e/wenet/commit/f86257639df1"
    found_by = "padding_invariance"
    blamed = "the model's own forward"  # The wrong mask first changes a value in the pooling.

    class Host(Frames):
        def forward(self, speech, speech_lengths):
            real = counter(speech) < speech_lengths[:, None]
            h, real = self.layer(self.front(speech), real)
            return self.back((h * real[..., None]).sum(1) / real.sum(1, keepdim=True))

    def inputs():
        return frames() * ragged()[..., None], ragged().sum(1)

    def build(self):
        self.conv = nn.Conv1d(WIDTH, WIDTH, 3, stride=2)

    def forward(self, h, real):
        return self.conv(h.mT).mT.relu(), real[:, :-2:2] if self.bug else real[:, 2::2]


class ConformerConvolutionReadsPadding(Report):
    link = "https://github.com/wenet-e2e/wenet/commit/1a603a797f18"
    found_by = "padding_invariance"

    class Host(Frames):
        def forward(self, xs, masks):
            return self.back(self.layer(self.front(xs), masks))

    def inputs():
        return frames(), ragged()[:, None]

    def build(self):
        super().build()
        self.depthwise = nn.Conv1d(WIDTH, WIDTH, 5, padding=2, groups=WIDTH)

    def forward(self, h, real):
        h = self.attend(h, real)
        return h + F.silu(self.depthwise(h.mT if self.bug else h.mT * real)).mT


class MaximumOverPaddedQuestionWords(Report):
    link = "https://github.com/allenai/allennlp/commit/abd2aa2b9ec3"
    found_by = "padding_invariance"

    class Host(Words):
        def forward(self, passage, question, passage_mask, question_mask):
            pair = self.front(passage), self.front(question)
            return self.back(self.layer(*pair, passage_mask, question_mask))

    def inputs():
        return words() * ragged(), words(6) * ragged(6), ragged(), ragged(6)

    def build(self):
        self.bilinear = nn.Linear(WIDTH, WIDTH, bias=False)

    def forward(self, passage, question, passage_real, question_real):
        likeness = self.bilinear(passage) @ question.mT
        if not self.bug:
            likeness = likeness.masked_fill(~question_real[:, None], -1e7)
        weights = likeness.amax(-1).masked_fill(~passage_real, -1e7).softmax(-1)
        return passage * (weights[:, None] @ passage)


class RecurrenceRunsOverLeftPadding(Report):
    link = "https://github.com/huggingface/transformers/pull/32677"
    found_by, Host, inputs = "padding_invariance", MaskedWords, masked_words

    def build(self):
        self.conv = nn.Conv1d(WIDTH, WIDTH, 3, padding=2, groups=WIDTH)

    def forward(self, h, real):
        weight = 1 if self.bug else real[..., None]
        drive = F.silu(self.conv((h * weight).mT).mT[:, :-2]) * weight
        states = [torch.zeros_like(h[:, 0])]
        for step in drive.unbind(1):
            states.append(0.7 * states[-1] + step)
        return h + torch.stack(states[1:], 1)


class LogSoftmaxOfAnEmptyRow(Report):
    link = "https://github.com/allenai/allennlp/commit/660cff43b769"
    Host, inputs, trains = MaskedWords, masked_words, True

    def build(self):
        self.score = nn.Linear(WIDTH, 1, bias=False)

    def forward(self, h, real):
        weight = real[..., None].to(h.dtype)
        log_shares = (self.score(h) + (weight if self.bug else weight + 1e-37).log()).log_softmax(1)
        return (log_shares.exp() * h).sum(1)
