"""Layers with one fault each. `Layer(bug=False)` is the repaired twin.

Each maps (batch, time, WIDTH) to the same shape. `check` names the function that must find the
fault, and `says` is text that its message must hold.
"""

import random

import numpy as np
import torch
from torch import nn
from torch.nn import functional as F

WIDTH = 12
BATCH, TIME = 6, 5
FAULTS = []


class Layer(nn.Module):
    check = "contract"
    first = False
    """Whether the layer must get the model's own input."""
    last = False

    def __init_subclass__(cls):
        if "says" in vars(cls):
            FAULTS.append(cls)

    def __init__(self, bug):
        super().__init__()
        self.bug = bug
        self.fc = nn.Linear(WIDTH, WIDTH)
        self.setup()

    def setup(self):
        pass


# Randomness and state


class NoiseInEval(Layer):
    says = "(deterministic)"

    def forward(self, h):
        return self.fc(h) + (0.001 * torch.randn_like(h) if self.bug or self.training else 0)


class AttentionDropoutInEval(Layer):
    says = "(deterministic)"

    def forward(self, h):
        p = 0.1 if self.bug or self.training else 0.0
        return h + F.scaled_dot_product_attention(self.fc(h), h, h, dropout_p=p)


class PythonRandomScale(Layer):
    says = "(deterministic)"

    def forward(self, h):
        return self.fc(h) * (random.uniform(0.9, 1.1) if self.bug else 1)


class DropoutBuiltInForward(Layer):
    says = "(deterministic)"

    def forward(self, h):
        return nn.Dropout(0.3).train(self.bug or self.training)(self.fc(h))


class RecurrentStateKept(Layer):
    says = "(deterministic)"

    def setup(self):
        self.rnn, self.state = nn.GRU(WIDTH, WIDTH, batch_first=True), None

    def forward(self, h):
        out, state = self.rnn(self.fc(h), self.state)
        self.state = state.detach() if self.bug else None
        return out


class StatisticCachedFromFirstCall(Layer):
    says = "(no_hidden_state)"

    def setup(self):
        self.cache = {}

    def forward(self, h):
        key = tuple(h.shape)
        if not self.bug or key not in self.cache:
            self.cache[key] = h.mean(1, keepdim=True)
        return self.fc(h - self.cache[key])


class RunningPeakInAttribute(Layer):
    says = "(no_hidden_state)"
    peak = 1e-3

    def forward(self, h):
        if self.bug:
            self.peak = max(self.peak, h.abs().max().item())
        return self.fc(h) / (self.peak if self.bug else 1)


class TableSizedByFirstBatch(Layer):
    says = "(no_hidden_state)"
    ones = None

    def forward(self, h):
        if self.ones is None or not self.bug:
            with torch.inference_mode(False):
                self.ones = torch.ones(h.shape, device=h.device)
        return torch.cat([self.fc(h), self.ones], -1)[..., 1 : WIDTH + 1]


class WeightClampedInEval(Layer):
    says = "(no_state_mutation)"

    def forward(self, h):
        if self.bug:
            self.fc.weight.data.clamp_(-0.1, 0.1)
        return self.fc(h)


class CounterBufferReassigned(Layer):
    says = "(no_state_mutation)"

    def setup(self):
        self.register_buffer("seen", torch.zeros(()))

    def forward(self, h):
        if self.bug or self.training:
            self.seen = self.seen + 1
        return self.fc(h)


class InPlaceReluOnInput(Layer):
    says, first = "(no_input_mutation)", True

    def forward(self, x):
        return self.fc(F.relu(x, inplace=self.bug))


class InputSliceZeroed(Layer):
    says, first = "(no_input_mutation)", True

    def forward(self, x):
        x = x if self.bug else x.clone()
        x[:, 0] = 0
        return self.fc(x)


class InputReshapedInPlace(Layer):
    says, first = "(no_input_mutation)", True

    def forward(self, x):
        return self.fc(x.unsqueeze_(0) if self.bug else x.unsqueeze(0))[0]


class HeadsInPlainDict(Layer):
    says = "(registration)"

    def setup(self):
        heads = {"a": nn.Linear(WIDTH, WIDTH)}
        self.heads = heads if self.bug else nn.ModuleDict(heads)

    def forward(self, h):
        return self.heads["a"](self.fc(h))


class ParameterLostByArithmetic(Layer):
    says = "(registration)"

    def setup(self):
        ones = torch.ones(WIDTH)
        self.gain = nn.Parameter(ones) * 0.5 if self.bug else nn.Parameter(ones * 0.5)

    def forward(self, h):
        return self.fc(h) * self.gain


class LayerHeldByClosure(Layer):
    says = "(registration)"

    def setup(self):
        layer = nn.Linear(WIDTH, WIDTH)
        self.extra = (lambda h: layer(h)) if self.bug else layer

    def forward(self, h):
        return self.extra(self.fc(h))


class BufferCacheFromInferenceMode(Layer):
    says = "(trains_after_inference)"

    def setup(self):
        self.register_buffer("table", torch.zeros(0, 1), persistent=False)

    def forward(self, h):
        if len(self.table) < h.shape[1]:
            with torch.inference_mode(self.bug and torch.is_inference_mode_enabled()):
                self.table = torch.arange(h.shape[1], device=h.device).float().cos()[:, None]
        return self.fc(h) * self.table[: h.shape[1]]


class CachedPositionsStopLearning(Layer):
    says = "no longer reaches"
    cached = None

    def setup(self):
        self.positions = nn.Parameter(torch.randn(TIME, WIDTH))

    def forward(self, h):
        if self.cached is None and not self.training and self.bug:
            self.cached = self.positions.tanh()
        return self.fc(h) + (self.positions.tanh() if self.cached is None else self.cached)


class LogOfNegative(Layer):
    says = "(finite_outputs)"

    def forward(self, h):
        return (self.fc(h) if self.bug else self.fc(h).abs() + 1).log()


class ExpOverflows(Layer):
    says, last = "(finite_outputs)", True

    def forward(self, h):
        return (self.fc(h) * (1e4 if self.bug else 1)).exp()


class WrongWidth(Layer):
    says = "raised RuntimeError"

    def forward(self, h):
        return self.fc(h[..., 1:] if self.bug else h)


# Batches


class NormalisedByBatchMaximum(Layer):
    says = "(batch_invariance)"

    def forward(self, h):
        return self.fc(h) / (h.abs().max() if self.bug else h.abs().amax((1, 2), keepdim=True))


class PositionsIndexedByRow(Layer):
    says = "(batch_invariance)"

    def setup(self):
        self.register_buffer("table", torch.randn(50, WIDTH))

    def forward(self, h):
        return self.fc(h) + (self.table[: len(h), None] if self.bug else self.table[: h.shape[1]])


class AttentionAcrossSamples(Layer):
    says = "(batch_invariance)"

    def setup(self):
        self.attend = nn.MultiheadAttention(WIDTH, 2, batch_first=not self.bug)

    def forward(self, h):
        return h + self.attend(self.fc(h), h, h)[0]


class FaintLeakFromNeighbour(Layer):
    says = "(batch_invariance)"

    def forward(self, h):
        return self.fc(h) + 1e-3 * h.roll(1, 0 if self.bug else 1)


class RepeatForInterleave(Layer):
    says = "(batch_invariance)"

    def forward(self, h):
        context, time = h.mean(1), h.shape[1]
        spread = context.repeat(time, 1) if self.bug else context.repeat_interleave(time, 0)
        return self.fc(h) + spread.view(h.shape)


class BatchStatisticsAlways(Layer):
    says = "(batch_invariance)"

    def setup(self):
        self.norm = nn.BatchNorm1d(WIDTH, track_running_stats=not self.bug)

    def forward(self, h):
        return self.norm(self.fc(h).mT).mT


class SqueezeThenIndex(Layer):
    says = "(batch_of_one)"

    def forward(self, h):
        gate = h.mean(-1, keepdim=True)
        return self.fc(h) * (gate.squeeze() if self.bug else gate.squeeze(-1))[:, :, None]


# Causality


class CentredConvolution(Layer):
    says, causal = "(causality)", True

    def setup(self):
        self.conv = nn.Conv1d(WIDTH, WIDTH, 3)

    def forward(self, h):
        return self.conv(F.pad(self.fc(h).mT, (1, 1) if self.bug else (2, 0))).mT


class NormOverTime(Layer):
    says, is_causal = "(causality)", True

    def forward(self, h):
        return F.layer_norm(self.fc(h).cumsum(1), h.shape[1:] if self.bug else h.shape[2:])


class MaskAfterSoftmax(Layer):
    says, is_causal = "(causality)", True

    def forward(self, h):
        scores = self.fc(h) @ h.mT
        future = torch.ones_like(scores, dtype=torch.bool).triu(1)
        if self.bug:
            return scores.softmax(-1).masked_fill(future, 0) @ h
        return scores.masked_fill(future, -torch.inf).softmax(-1) @ h


# Devices and dtypes


class ZerosWithoutDevice(Layer):
    says = "(default_device)"

    def forward(self, h):
        start = torch.zeros(len(h), 1, WIDTH) if self.bug else h.new_zeros(len(h), 1, WIDTH)
        return torch.cat([start, self.fc(h)], 1)[:, :-1] + h


class MaskWithoutDevice(Layer):
    says = "(default_device)"

    def forward(self, h):
        mask = torch.ones(WIDTH, dtype=torch.bool, device=None if self.bug else h.device)
        return self.fc(h).masked_fill(~mask, 0)


class IndexWithoutDevice(Layer):
    says = "(default_device)"

    def setup(self):
        self.positions = nn.Embedding(20, WIDTH)

    def forward(self, h):
        steps = torch.arange(h.shape[1], device=None if self.bug else h.device)
        return self.fc(h) + self.positions(steps)


class InitialStateWithoutDevice(Layer):
    says = "(default_device)"

    def setup(self):
        self.rnn = nn.GRU(WIDTH, WIDTH, batch_first=True)

    def forward(self, h):
        start = torch.zeros(1, len(h), WIDTH, device=None if self.bug else h.device)
        return self.rnn(self.fc(h), start)[0]


class OutputBufferWithoutDevice(Layer):
    says = "(default_device)"

    def forward(self, h):
        out = torch.zeros(h.shape, device=None if self.bug else h.device)
        for step in range(h.shape[1]):
            out[:, step] = self.fc(h[:, step])
        return out


class NoiseInTrainingWithoutDevice(Layer):
    says = "(default_device)"

    def forward(self, h):
        if self.training:
            h = h + torch.randn(h.shape, device=None if self.bug else h.device)
        return self.fc(h)


class TableFromNumpy(Layer):
    says = "(default_device)"

    def forward(self, h):
        table = torch.from_numpy(np.linspace(0, 1, WIDTH, dtype="float32"))
        return self.fc(h) + (table if self.bug else table.to(h.device))


class TableInPlainAttribute(Layer):
    says = "(default_device)"

    def setup(self):
        if self.bug:
            self.table = torch.eye(WIDTH)
        else:
            self.register_buffer("table", torch.eye(WIDTH))

    def forward(self, h):
        return self.fc(h) @ self.table


class UpcastNeverUndone(Layer):
    says, check = "(dtype_parity)", "bfloat16"

    def forward(self, h):
        out = self.fc(h).float().softmax(-1)
        return out if self.bug else out.to(h.dtype)


class EpsilonUnderflows(Layer):
    says, check = "(dtype_parity)", "float16"

    def forward(self, h):
        dead = (self.fc(h) - 1).relu()
        return h + dead / (dead.sum(-1, keepdim=True) + (1e-12 if self.bug else 0.1))


class VarianceByDifferenceOfSquares(Layer):
    says, check = "autocast", "autocast"

    def forward(self, h):
        with torch.autocast(
            h.device.type, enabled=self.bug and torch.is_autocast_enabled(h.device.type)
        ):
            x = h.float() + 30
            mean = torch.full((WIDTH, 1), 1 / WIDTH, device=h.device)
            return self.fc((x - x @ mean) * ((x * x) @ mean - (x @ mean) ** 2).abs().add(1).rsqrt())


class ViewOfInput(Layer):
    says, check, first = "noncontiguous", "layouts", True

    def forward(self, x):
        flat = x.view(-1, WIDTH) if self.bug else x.reshape(-1, WIDTH)
        return self.fc(flat).view(x.shape)


class StridesAssumed(Layer):
    says, check, first = "noncontiguous", "layouts", True

    def forward(self, x):
        x = x if self.bug else x.contiguous()
        return self.fc(x.as_strided(x.shape, (x.shape[1] * WIDTH, WIDTH, 1)))


# Checkpoints


class PermutationInAttribute(Layer):
    says, check = "(fresh)", "checkpoint"

    def setup(self):
        if self.bug:
            self.order = np.random.permutation(WIDTH).tolist()
        else:
            self.register_buffer("order", torch.randperm(WIDTH))

    def forward(self, h):
        return self.fc(h)[..., self.order]


class WarmUpCounterNotSaved(Layer):
    says, check = "(trained)", "checkpoint"

    def setup(self):
        self.register_buffer("steps", torch.zeros(()), persistent=not self.bug)

    def forward(self, h):
        self.steps += self.training
        return h + self.fc(h) * (self.steps / 100).clamp(max=1)


class InitialisedFlagNotSaved(Layer):
    says, check = "(trained)", "checkpoint"

    def setup(self):
        self.shift = nn.Parameter(torch.zeros(WIDTH))
        self.register_buffer("ready", torch.tensor(False), persistent=not self.bug)

    def forward(self, h):
        if not self.ready:
            self.shift.data.copy_(h.mean((0, 1)))
            self.ready.fill_(True)
        return self.fc(h - self.shift)


class ScaleLearntInBackward(Layer):
    says, check = "(trained)", "checkpoint"

    def setup(self):
        self.register_buffer("scale", torch.ones(()), persistent=not self.bug)

    def forward(self, h):
        if self.training:
            h.register_hook(self.adapt)
        return self.fc(h) * self.scale.clone()

    def adapt(self, grad):
        self.scale.mul_(0.9)


# Captured graphs


class ItemBakedByTrace(Layer):
    says, check = "(second_input)", "torchscript"

    def forward(self, h):
        peak = h.abs().amax()
        return self.fc(h) / (peak.item() if self.bug else peak)


class RareBranchBakedByTrace(Layer):
    says, check, first = "(second_input)", "torchscript", True

    def forward(self, x):
        if self.bug:
            return self.fc(x.clamp(-6, 6) if x.abs().max() > 6 else x)
        return self.fc(x.clamp(-6, 6))


class BranchOnSignBakedByTrace(Layer):
    says, check, first = "(second_input)", "torchscript", True

    def forward(self, x):
        if self.bug:
            return self.fc(x.tanh() if x.min() < 0 else x)
        return self.fc(torch.where(x.min() < 0, x.tanh(), x))


class NumpyBakedByOnnx(Layer):
    says, check = "ONNX", "onnx"

    def forward(self, h):
        return self.fc(h) + (torch.tensor(np.sin(h.numpy(force=True))) if self.bug else h.sin())


class BranchOnData(Layer):
    says, check = "raised", "export"

    def forward(self, h):
        return self.fc(h if not self.bug or h.sum() > 0 else -h)


class ExportSkipsClamp(Layer):
    says, check, first = "(second_input)", "export", True

    def forward(self, x):
        return self.fc(x if self.bug and torch.compiler.is_exporting() else x.clamp(-6, 6))


class BatchSizeTurnedIntoInt(Layer):
    says, check = "raised", "dynamic export"

    def forward(self, h):
        return self.fc(h).reshape(int(h.shape[0]) if self.bug else h.shape[0], -1, WIDTH)


class CompiledEpsilonDiffers(Layer):
    says, check = "compiled", "compile"

    def forward(self, h):
        eps = 1e-2 if self.bug and torch.compiler.is_compiling() else 1e-5
        return F.layer_norm(self.fc(h), (WIDTH,), eps=eps)


# Gradients


class Cube(torch.autograd.Function):
    @staticmethod
    def forward(ctx, h, factor):
        ctx.save_for_backward(h)
        ctx.factor = factor
        return h**3

    @staticmethod
    def backward(ctx, grad):
        return ctx.factor * ctx.saved_tensors[0] ** 2 * grad, None


class Leaky(torch.autograd.Function):
    @staticmethod
    def forward(ctx, h, slope):
        ctx.slopes = torch.where(h > 0, 1.0, slope)
        return h * (h > 0).float() + 0.1 * h * (h <= 0).float()

    @staticmethod
    def backward(ctx, grad):
        return grad * ctx.slopes, None


class BackwardOffByAFewPercent(Layer):
    says, check = "(custom_functions)", "gradients"

    def forward(self, h):
        return h + Cube.apply(self.fc(h), 2.9 if self.bug else 3)


class BackwardForgetsNegativeSlope(Layer):
    says, check = "(custom_functions)", "gradients"

    def forward(self, h):
        return Leaky.apply(self.fc(h), 0.0 if self.bug else 0.1)


class WrongBackwardBehindZeroGate(Layer):
    says, check = "(custom_functions)", "gradients"

    def setup(self):
        self.gate = nn.Parameter(torch.zeros(()))

    def forward(self, h):
        return h + self.gate * Cube.apply(self.fc(h), 2 if self.bug else 3)


class NormWithDetachedScale(Layer):
    says, check = "(finite_differences)", "gradients"

    def forward(self, h):
        scale = (h.detach() if self.bug else h).pow(2).mean(-1, keepdim=True).rsqrt()
        return self.fc(h * scale)


class GateTakenFromData(Layer):
    says, check = "(finite_differences)", "gradients"

    def forward(self, h):
        h = self.fc(h)
        return h * (h.sigmoid().data if self.bug else h.sigmoid())


class WeightNormDetached(Layer):
    says, check = "(finite_differences)", "gradients"

    def forward(self, h):
        norm = self.fc.weight.norm(dim=1, keepdim=True)
        return F.linear(h, self.fc.weight / (norm.detach() if self.bug else norm))


class WrongBackwardBesideAStatistic(Layer):
    says, check = "(custom_functions)", "gradients"

    def forward(self, h):
        self.activity = h.detach().abs().mean()
        return Cube.apply(self.fc(h), 2 if self.bug else 3)


class DistanceToItself(Layer):
    says, check = "is not finite", "gradients"

    def forward(self, h):
        squares = (h[:, :, None] - h[:, None]).pow(2).sum(-1)
        return self.fc(h) + (squares + (0 if self.bug else 1e-6)).sqrt().mean(-1, keepdim=True)


class SavedTensorChangedInPlace(Layer):
    says, check = "backward pass raised", "gradients"

    def forward(self, h):
        gate = self.fc(h).sigmoid()
        return gate.add_(h) if self.bug else gate + h


class NanOnlyInTraining(Layer):
    says, check = "the loss is nan", "gradients"

    def forward(self, h):
        return self.fc(h).sqrt() if self.bug and self.training else self.fc(h)


class CutsOffEarlierLayers(Layer):
    says, check = "no gradient", "dead"

    def forward(self, h):
        return self.fc(h.detach() if self.bug else h)


class BranchUnderNoGrad(Layer):
    says, check = "no gradient", "dead"

    def forward(self, h):
        with torch.set_grad_enabled(not self.bug):
            branch = self.fc(h)
        return h + branch


class LayerNeverCalled(Layer):
    says, check = "no gradient", "dead"

    def setup(self):
        self.second = nn.Linear(WIDTH, WIDTH)

    def forward(self, h):
        return self.fc(self.fc(h)) if self.bug else self.second(self.fc(h))


class BothFactorsStartAtZero(Layer):
    says, check = "a zero gradient", "dead"

    def setup(self):
        self.down = nn.Parameter(torch.randn(WIDTH, 2) * (not self.bug))
        self.up = nn.Parameter(torch.zeros(2, WIDTH))

    def forward(self, h):
        return self.fc(h) + h @ self.down @ self.up


class DeadRelu(Layer):
    says, check = "a zero gradient", "dead"

    def forward(self, h):
        return (self.fc(h) - (50 if self.bug else 0)).relu()


class GateShutForGood(Layer):
    says, check = "a zero gradient", "dead"

    def forward(self, h):
        return h + (self.fc(h) - (40 if self.bug else 0)).sigmoid()


class SoftmaxOverOneValue(Layer):
    says, check = "a zero gradient", "dead"

    def forward(self, h):
        return h * self.fc(h).sum(-1, keepdim=True).softmax(-1 if self.bug else 1)


class ShiftCancelledBySoftmax(Layer):
    says, check = "(rounding_noise)", "dead"

    def setup(self):
        self.offset = nn.Parameter(torch.randn(1 if self.bug else WIDTH))

    def forward(self, h):
        return h + (self.fc(h) + self.offset).softmax(-1)


class SigmoidBeforeCrossEntropy(Layer):
    says, check, last = "used as logits", "overfits", True

    def forward(self, h):
        return self.fc(h).sigmoid() if self.bug else self.fc(h)


class UnitVectorsAsLogits(Layer):
    says, check, last = "used as logits", "overfits", True

    def forward(self, h):
        return F.normalize(self.fc(h), dim=-1) if self.bug else self.fc(h)


class TanhBoundsTheLogits(Layer):
    says, check, last = "cannot reach the targets", "overfits", True

    def forward(self, h):
        return self.fc(h).tanh() if self.bug else self.fc(h)


class InputForgotten(Layer):
    says, check = "ignores its input", "overfits"

    def forward(self, h):
        return self.fc(torch.ones_like(h) if self.bug else h)


class GradientSignFlipped(Layer):
    says, check, last = "did not fall", "decreases", True

    def forward(self, h):
        return Cube.apply(self.fc(h), -3 if self.bug else 3)


class TrainUnfreezes(Layer):
    says, check = "a gradient reached", "frozen"

    def train(self, mode=True):
        return super().train(mode).requires_grad_(mode and self.bug)

    def forward(self, h):
        return self.fc(h)


class FrozenEmbeddingRenormalised(Layer):
    says, check = "training changed", "frozen"

    def setup(self):
        self.table = nn.Embedding(TIME, WIDTH, max_norm=1 if self.bug else None)
        self.requires_grad_(False)

    def forward(self, h):
        return self.fc(h) + self.table(torch.arange(TIME, device=h.device))
