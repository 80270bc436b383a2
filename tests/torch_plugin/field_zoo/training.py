"""Reports on gradients and losses."""

import torch
from torch import nn
from torch.nn import functional as F

from .parts import WIDTH, Frames, MaskedWords, Report, frames, masked_words


class Unbiased(Frames):
    """The faulty layer follows a filter that maps zero to zero."""

    def __init__(self, layer):
        super().__init__(layer)
        self.front = nn.Linear(5, WIDTH, bias=False)


class ResidualOverwritesAnActivation(Report):
    link = "https://github.com/huggingface/pytorch-image-models/commit/6862c9850a4a"
    found_by, Host, inputs, trains = "gradients_finite", Frames, frames, True

    def build(self):
        self.mix = nn.Linear(WIDTH, WIDTH)

    def forward(self, h):
        branch = self.mix(h).relu()
        return branch.add_(h) if self.bug else branch + h


class EmptySpanIsZeroedAfterTheDivision(Report):
    link = "https://github.com/allenai/allennlp/commit/711afaa7720e"
    found_by, Host, inputs, trains = "edge_inputs", MaskedWords, masked_words, True

    def build(self):
        pass

    def forward(self, h, real):
        count = real.sum(1, keepdim=True)
        mean = (h * real[..., None]).sum(1) / (count if self.bug else count.clamp(min=1))
        return mean.masked_fill(count == 0, 0)


class CubeRootOfABlackPixel(Report):
    link = "https://github.com/kornia/kornia/commit/2913a42fd15c"
    found_by, Host, trains = "edge_inputs", Unbiased, True

    def inputs():
        return torch.rand(3, 9, 5)

    def build(self):
        pass

    def forward(self, h):
        light, knee = h.square(), 0.009
        root = (light if self.bug else light.clamp(min=knee)).pow(1 / 3)
        return torch.where(light > knee, root, 7.8 * light + 0.138)


class MagnitudeOfSilence(Report):
    link = "https://github.com/speechbrain/speechbrain/commit/5502958ec65f"
    found_by, Host, inputs, trains = "edge_inputs", Unbiased, frames, True

    def build(self):
        pass

    def forward(self, h):
        power = torch.view_as_real(torch.fft.fft(h)).pow(2).sum(-1)
        return (power if self.bug else power + 1e-14).pow(0.5)


class ForecastOfOneStepBroadcasts(Report):
    link = "https://github.com/jsboige/CoursIA/pull/926"
    found_by, inputs, trains = "pairing", frames, True

    class Host(Frames):
        def __init__(self, layer):
            super().__init__(layer)
            del self.back

        def forward(self, x):
            return self.layer(self.front(x).tanh().flatten(1))

    def build(self):
        self.forecast = nn.Linear(9 * WIDTH, 1)

    def forward(self, h):
        return self.forecast(h) if self.bug else self.forecast(h).flatten()

    @staticmethod
    def loss(output):
        return (output - output.new_tensor([0.5, -2.0, 3.0])).square().mean()


class PenaliseLargest(torch.autograd.Function):
    """Leaves the value alone, and adds the gradient of a penalty on the largest logit."""

    @staticmethod
    def forward(ctx, loss, logits, bug):
        ctx.save_for_backward(logits)
        ctx.bug = bug
        return loss.clone()

    @staticmethod
    def backward(ctx, grad):
        (logits,) = ctx.saved_tensors
        pull = 1e-2 * logits * (logits == logits.amax(-1, keepdim=True))
        return grad, pull if ctx.bug else pull * grad, None


class PenaltyIgnoresTheScaleOfTheLoss(Report):
    link = "https://github.com/fla-org/flash-linear-attention/commit/b9bdbcf2649a"
    found_by, inputs, trains = "custom_functions", frames, True

    class Host(Frames):
        def forward(self, x):
            return self.layer(self.back(self.front(x).tanh()))

    def build(self):
        pass

    def forward(self, logits):
        loss = F.cross_entropy(logits.mT, logits.new_ones(logits.shape[:2], dtype=torch.long))
        return PenaliseLargest.apply(loss, logits, self.bug)

    @staticmethod
    def loss(output):
        return output
