"""Correct models that are easy to misjudge. Each passes with default options.

`left_out` names the sub-checks that cannot judge a model, and conftest.py requires the rest to run.
"""

import math
import threading
from types import SimpleNamespace

import pytest
import torch
from torch import nn
from torch.nn import functional as F
from torch.nn.utils import parametrizations, rnn
from torch.utils.checkpoint import checkpoint

from pytest_torch import ModelSuite

EAGER = ("contract", "autocast", "checkpoint", "layouts")


def mlp(inputs=10, outputs=4):
    return nn.Sequential(nn.Linear(inputs, 32), nn.GELU(), nn.Linear(32, outputs))


def labels(output):
    return torch.arange(len(output), device=output.device) % 4


class Net(nn.Module):
    """Builds a model from a forward function and named parts."""

    def __init__(self, function, **parts):
        super().__init__()
        self.function = function
        for name, part in parts.items():
            setattr(self, name, part)

    def forward(self, *args, **kwargs):
        return self.function(self, *args, **kwargs)


class Healthy(ModelSuite):
    checks = (*EAGER, "training")
    shape = (6, 10)
    left_out = also_run = ()

    def make_inputs(self, make_tensor):
        return make_tensor(self.shape)

    def loss(self, output, inputs):
        return F.cross_entropy(output, labels(output))


class Tokens(Healthy):
    def make_inputs(self, make_tensor):
        return make_tensor(6, 7, dtype=torch.long, low=1, high=30)


# Scales and kinds of output


class TestTinyOutputs(Healthy):
    checks = (*EAGER, "compile", "export")
    check_options = {"inference_contract": {"dtypes": (torch.bfloat16,)}}

    def make_model(self):
        return Net(lambda m, x: {"tiny": 1e-6 * m.body(x), "huge": 1e4 * m.body(x)}, body=mlp())


class TestOutputsThatCancel(Healthy):
    checks = ("contract", "checkpoint", "layouts")

    def make_model(self):
        return Net(lambda m, x: (m.body(x) + 100) - (m.body(x * 1.5) + 100), body=mlp())


class TestDistributionOutput(Healthy):
    checks = (*EAGER, "compile", "training")

    def make_model(self):
        return Net(lambda m, x: torch.distributions.Categorical(logits=m.body(x)), body=mlp())

    def loss(self, output, inputs):
        return -output.log_prob(labels(inputs)).mean()


class TestObjectWithTopKAndReductions(Healthy):
    checks = EAGER
    shape = (16, 10)

    def make_model(self):
        def forward(m, x):
            y = m.body(x)
            return SimpleNamespace(top=y.topk(5), on=y > 0, mean=y.mean(0), gram=y @ y.T, n=len(y))

        return Net(forward, body=mlp(outputs=16))


class TestPredictionsOnly(Healthy):
    checks = EAGER
    check_options = {"inference_contract": {"dtypes": (torch.bfloat16,)}}
    shape = (8, 50, 10)

    def make_model(self):
        return Net(lambda m, x: m.body(x).argmax(-1), body=mlp(outputs=40))


class TestDetectionsOfVaryingNumber(Healthy):
    left_out = ("batch_invariance",)
    checks = ("contract", "checkpoint", "layouts")
    shape = (4, 9, 10)

    def make_model(self):
        return Net(lambda m, x: [y[y[:, 0] > y[:, 0].median()] for y in m.body(x)], body=mlp())


class TestComplexSpectrum(Healthy):
    checks = ("contract", "checkpoint", "layouts", "training")

    def make_model(self):
        weight = nn.Parameter(torch.randn(6, 4, dtype=torch.cfloat))
        return Net(lambda m, x: torch.fft.rfft(m.body(x)) @ m.w, body=mlp(10, 10), w=weight)

    def loss(self, output, inputs):
        return super().loss(output.real, inputs)


class TestFloat64Model(Healthy):
    def make_model(self):
        return nn.Sequential(nn.Linear(10, 16), nn.BatchNorm1d(16), mlp(16)).double()

    def make_inputs(self, make_tensor):
        return make_tensor(self.shape, dtype=torch.float64)


class TestBfloat16Model(Healthy):
    def make_model(self):
        return mlp().bfloat16()

    def make_inputs(self, make_tensor):
        return make_tensor(self.shape, dtype=torch.bfloat16)


# Batch axes


class TestTimeFirstEncoderWithMask(Healthy):
    also_run = ("padding_invariance",)

    def make_model(self):
        def forward(m, src, src_key_padding_mask):
            return m.head(m.layer(src, src_key_padding_mask=src_key_padding_mask)[0])

        return Net(forward, layer=nn.TransformerEncoderLayer(8, 2, 16), head=nn.Linear(8, 4))

    def make_inputs(self, make_tensor):
        src = make_tensor(5, 5, 8)
        mask = torch.zeros(5, 5, dtype=torch.bool, device=src.device)
        mask[1:, 3:] = True
        return {"src": src, "src_key_padding_mask": mask}


class TestTimeFirstCellLoop(Healthy):
    left_out = ("batch_invariance",)
    checks = EAGER
    shape = (4, 4, 10)

    def make_model(self):
        def forward(m, x):
            states = [x.new_zeros(x.shape[1], 8)]
            for step in x:
                states.append(m.cell(step, states[-1]).to(x.dtype))
            return torch.stack(states[1:])

        return Net(forward, cell=nn.GRUCell(10, 8))


class TestLstmWithGivenState(Healthy):
    checks = EAGER

    def make_model(self):
        return nn.LSTM(3, 3, 3, batch_first=True)

    def make_inputs(self, make_tensor):
        return make_tensor(3, 3, 3), (make_tensor(3, 3, 3), make_tensor(3, 3, 3))


class TestPackedSequences(Healthy):
    def make_model(self):
        def forward(m, x, lengths):
            packed = rnn.pack_padded_sequence(x, lengths.cpu(), True, enforce_sorted=False)
            return m.head(m.rnn(packed)[1][-1])

        return Net(forward, rnn=nn.GRU(10, 16), head=nn.Linear(16, 4))

    def make_inputs(self, make_tensor):
        return make_tensor(6, 7, 10), make_tensor(6, dtype=torch.long, low=2, high=8)


class TestGraphWithEdgeList(Healthy):
    left_out = ("batch_invariance", "batch_of_one")

    def make_model(self):
        def forward(m, x, edge_index):
            h = m.message(x)
            return m.head(h.index_add(0, edge_index[1], h[edge_index[0]]))

        return Net(forward, message=mlp(10, 8), head=mlp(8))

    def make_inputs(self, make_tensor):
        return make_tensor(7, 10), make_tensor(2, 12, dtype=torch.long, high=7)


class TestGraphWithAdjacencyMatrix(Healthy):
    left_out = ("batch_invariance",)

    def make_model(self):
        return Net(lambda m, x, adj: m.head(adj @ m.body(x)), body=mlp(10, 8), head=mlp(8))

    def make_inputs(self, make_tensor):
        return make_tensor(7, 10), make_tensor(7, 7).mul(3).softmax(-1)


class TestContrastivePairs(Healthy):
    def make_model(self):
        def forward(m, a, b):
            return F.normalize(m.left(a), dim=-1), F.normalize(m.right(b), dim=-1)

        return Net(forward, left=mlp(10, 8), right=mlp(10, 8))

    def make_inputs(self, make_tensor):
        return make_tensor(6, 10), make_tensor(6, 10)

    def loss(self, output, inputs):
        return F.cross_entropy(2 * output[0] @ output[1].T, torch.arange(6).to(inputs[0].device))


class TestSimilarityMatrix(TestContrastivePairs):
    checks = EAGER

    def make_model(self):
        return Net(lambda m, a, b: m.left(a) @ m.right(b).T, left=mlp(), right=mlp())


class TestSharedTableOfTheBatchSize(Healthy):
    def make_model(self):
        return Net(lambda m, x, classes: m.body(x) @ classes.T, body=mlp(10, 5))

    def make_inputs(self, make_tensor):
        return make_tensor(6, 10), make_tensor(6, 5)


class TestUnbatchedImage(Healthy):
    left_out = ("batch_invariance", "batch_of_one")
    checks = EAGER
    shape = (3, 8, 8)

    def make_model(self):
        return nn.Sequential(nn.Conv2d(3, 4, 3), nn.ReLU(), nn.Conv2d(4, 2, 3))


class TestEmbeddingBagWithOffsets(Healthy):
    left_out = ("batch_invariance", "batch_of_one")

    def make_model(self):
        return Net(lambda m, *x: m.head(m.bag(*x)), bag=nn.EmbeddingBag(50, 10), head=mlp())

    def make_inputs(self, make_tensor):
        ids = make_tensor(18, dtype=torch.long, high=50)
        return ids, torch.arange(0, 18, 3, device=ids.device)


# Masks and causality


class TestImputationMask(Healthy):
    """The mask says which features were observed, and is an input like any other."""

    left_out = ("padding_invariance",)

    def make_model(self):
        return Net(lambda m, x, mask: m.body(torch.cat([x, mask], -1)), body=mlp(20))

    def make_inputs(self, make_tensor):
        return {"x": make_tensor(6, 10), "mask": make_tensor(6, 10, dtype=torch.bool).float()}


class TestTokenTaggerWithAdditiveMask(Healthy):
    also_run = ("padding_invariance",)

    def make_model(self):
        def forward(m, input_ids, attention_mask):
            h = m.embed(input_ids)
            scores = m.query(h) @ h.mT / 4 + (1 - attention_mask[:, None]) * -1e9
            return m.head(h + scores.softmax(-1) @ h).flatten(0, 1), scores

        return Net(forward, embed=nn.Embedding(500, 10), query=nn.Linear(10, 10), head=mlp())

    def make_inputs(self, make_tensor):
        ids = make_tensor(3, 6, dtype=torch.long, high=500)
        return {"input_ids": ids, "attention_mask": torch.ones_like(ids)}

    def loss(self, output, inputs):
        return super().loss(output[0], inputs)


class TestEncoderDecoder(Healthy):
    def make_model(self):
        def forward(m, src, tgt):
            mask = m.body.generate_square_subsequent_mask(tgt.shape[1], tgt.device)
            return m.body(src, tgt, tgt_mask=mask, tgt_is_causal=True)[:, -1]

        return Net(forward, body=nn.Transformer(16, 2, 1, 1, 32, batch_first=True))

    def make_inputs(self, make_tensor):
        return make_tensor(4, 6, 16), make_tensor(4, 5, 16)


class TestCausalConvolutionsChannelsFirst(Healthy):
    also_run = ("causality",)
    shape = (4, 4, 12)

    def make_model(self):
        def block(dilation):
            conv = parametrizations.weight_norm(nn.Conv1d(4, 4, 2, dilation=dilation))
            return Net(lambda m, x: x + m.conv(F.pad(x, (dilation, 0))), conv=conv, causal=True)

        return nn.Sequential(block(1), block(2), nn.Flatten(), mlp(48))


class TestTiedLanguageModelWithSmallVocabulary(Healthy):
    """Samples that start alike and go on differently give the loss a floor."""

    def make_model(self):
        def forward(m, ids):
            return m.head(m.rnn(m.embed(ids))[0])

        embed, head = nn.Embedding(5, 48), nn.Linear(48, 5, bias=False)
        head.weight = embed.weight
        memory = nn.LSTM(48, 48, batch_first=True)
        return Net(forward, embed=embed, rnn=memory, head=head, is_causal=True)

    def make_inputs(self, make_tensor):
        return make_tensor(12, 5, dtype=torch.long, high=5)

    def loss(self, output, inputs):
        return F.cross_entropy(output[:, :-1].mT, inputs[:, 1:])


# State


class TestCannotBeCopied(Healthy):
    also_run = ("second_input",)
    checks = (*EAGER, "compile", "export", "torchscript", "training")

    def make_model(self):
        with pytest.warns(FutureWarning):
            body = nn.utils.weight_norm(nn.Linear(10, 32))
        return Net(lambda m, x: m.head(m.body(x)), body=body, head=mlp(32), lock=threading.Lock())


class TestKeepsActivationsForInspection(Healthy):
    def make_model(self):
        def forward(m, x):
            m.calls += 1
            m.last = m.body(x)
            m.log.append(m.last.detach())
            return m.last

        return Net(forward, body=mlp(), calls=0, log=[])


class TestSpectralAndLazyNorms(Healthy):
    def make_model(self):
        first = parametrizations.spectral_norm(nn.Linear(10, 16))
        return nn.Sequential(first, nn.LazyBatchNorm1d(), nn.ReLU(), nn.LazyLinear(4))


class TestScalarsAndIndicesOnTheCpu(Healthy):
    """An accelerator accepts CPU scalars and CPU indices."""

    def make_model(self):
        def forward(m, x):
            y = m.body(x) / torch.tensor(2.0).sqrt() + torch.ones(4).type_as(x)
            return y[:, torch.arange(4).flip(0)] + torch.eye(4)[0].to(x.device)

        return Net(forward, body=mlp())


class TestInputGradientWithoutGuard(Healthy):
    left_out = ("trains_after_inference",)
    checks = ("contract", "checkpoint", "layouts", "training")

    def make_model(self):
        def forward(m, x):
            x.requires_grad_()
            return torch.autograd.grad(m.energy(x).pow(2).sum(), x, create_graph=True)[0][:, :4]

        return Net(forward, energy=mlp())


# Gradients


class Reverse(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        return x.view_as(x)

    @staticmethod
    def backward(ctx, grad):
        return -0.01 * grad


class Spike(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        ctx.save_for_backward(x)
        return (x > 0).float()

    @staticmethod
    def backward(ctx, grad):
        return grad / (1 + ctx.saved_tensors[0].abs()) ** 2


class Bent(Healthy):
    checks = ("training",)

    def make_model(self):
        return Net(lambda m, x: m.head(self.bend(m.body(x))), body=mlp(10, 24), head=mlp(24))


class TestGradientReversal(Bent):
    left_out = ("finite_differences",)

    def bend(self, h):
        return h + Reverse.apply(h)


class TestSurrogateGradient(Bent):
    left_out = ("finite_differences",)
    bend = staticmethod(Spike.apply)


class TestStraightThroughRounding(Bent):
    left_out = ("finite_differences",)

    def bend(self, h):
        return h + ((8 * h).round() / 8 - h).detach()


class TestScaledGradient(Bent):
    left_out = ("finite_differences",)

    def bend(self, h):
        return 0.1 * h + 0.9 * h.detach()


class TestStableSoftmaxAndKinks(Bent):
    def bend(self, h):
        weights = (h - h.amax(-1, keepdim=True).detach()).exp()
        return (h.relu() - h.relu()).abs() + h + weights / weights.sum(-1, keepdim=True)


class TestActivationCheckpointing(Bent):
    def bend(self, h):
        return checkpoint(torch.sin, h, use_reentrant=True)


class TestRunningScale(Healthy):
    left_out = ("finite_differences",)

    def make_model(self):
        def forward(m, x):
            h = m.body(x)
            if m.training:
                m.centre.lerp_(h.detach().mean(0), 0.1)
                m.scale = 0.9 * m.scale + 0.1 * h.detach().std()
            return m.head((h - m.centre.clone()) / m.scale)

        centre, scale = nn.Buffer(torch.zeros(16)), nn.Buffer(torch.ones(()))
        return Net(forward, body=mlp(10, 16), head=mlp(16), centre=centre, scale=scale)


@pytest.mark.torch_skip_on("standin", reason="it has no sparse tensors")
class TestSparseEmbedding(Tokens):
    def make_model(self):
        return nn.Sequential(nn.Embedding(30, 4, sparse=True), nn.Flatten(), mlp(28))


class TestThreeZeroLayersInARow(Healthy):
    def make_model(self):
        def forward(m, x):
            return m.out(m.body(x) + m.gate * m.film(m.time(x)))

        film, out = nn.Linear(8, 16), nn.Linear(16, 4)
        nn.init.zeros_(out.weight), nn.init.zeros_(film.weight)
        gate = nn.Parameter(torch.zeros(16))
        return Net(forward, body=mlp(10, 16), time=mlp(10, 8), film=film, gate=gate, out=out)


class TestStochasticDepth(Healthy):
    def make_model(self):
        def forward(m, x):
            for block in m.blocks:
                if torch.rand(()) > 0.4 or not m.training:
                    x = x + block(x)
            return m.head(x)

        return Net(forward, blocks=nn.ModuleList(mlp(10, 10) for _ in range(4)), head=mlp())


class TestMixtureOfExperts(Healthy):
    shape = (24, 10)

    def make_model(self):
        def forward(m, x):
            shares = m.router(x).softmax(-1)
            weights, chosen = shares.topk(2)
            out = x.new_zeros(len(x), 4)
            for number, expert in enumerate(m.experts):
                rows, rank = (chosen == number).nonzero(as_tuple=True)
                out = out.index_add(0, rows, (weights[rows, rank, None] * expert(x[rows])).float())
            return out, 4 * shares.mean(0).pow(2).sum()

        return Net(forward, router=nn.Linear(10, 4), experts=nn.ModuleList(mlp() for _ in range(4)))

    def loss(self, output, inputs):
        return super().loss(output[0], inputs) + 0.5 * output[1]


# Losses


class Loss(Healthy):
    checks = ("training",)

    def make_model(self):
        return mlp()


class TestSoftTargets(Loss):
    def loss(self, output, inputs):
        return F.cross_entropy(output, inputs[:, :4].softmax(-1))


class TestConstantOffset(Loss):
    def loss(self, output, inputs):
        return 100 + super().loss(output, inputs)


class TestNegativeLoss(Loss):
    def loss(self, output, inputs):
        return -F.cosine_similarity(output, inputs[:, :4]).mean() - 1


class TestUnboundedLoss(Loss):
    def loss(self, output, inputs):
        return -output.exp().mean().log() - 5


class TestTargetsInRawUnits(Loss):
    def loss(self, output, inputs):
        return F.mse_loss(output, 1e4 * inputs[:, :4])


class TestTinyTargets(Loss):
    def make_model(self):
        return Net(lambda m, x: 1e-6 * m.body(x), body=mlp())

    def loss(self, output, inputs):
        return F.mse_loss(output, 1e-6 * inputs[:, :4])


class TestSmoothedLogProbabilities(Loss):
    def make_model(self):
        return nn.Sequential(mlp(), nn.LogSoftmax(-1))

    def loss(self, output, inputs):
        return 0.8 * F.nll_loss(output, labels(output)) - 0.2 * output.mean()


class TestSigmoidWithSoftTargets(Loss):
    def make_model(self):
        return nn.Sequential(mlp(), nn.Sigmoid())

    def loss(self, output, inputs):
        return F.binary_cross_entropy(output, inputs[:, :4].sigmoid())


class TestSmoothedLossInsideTheModel(Loss):
    left_out = ("batch_invariance",)
    checks = ("contract", "training")

    def make_model(self):
        return Net(lambda m, x, y: F.cross_entropy(m.body(x), y, label_smoothing=0.2), body=mlp())

    def make_inputs(self, make_tensor):
        return make_tensor(6, 10), make_tensor(6, dtype=torch.long, high=4)

    def loss(self, output, inputs):
        return output


class TestWeightPenaltyInTheLoss(Loss):
    def make_model(self):
        self.model = mlp()
        return self.model

    def loss(self, output, inputs):
        penalty = sum(p.pow(2).sum() for p in self.model.parameters())
        return super().loss(output, inputs) + 0.01 * penalty


class TestVariationalAutoencoder(Healthy):
    def make_model(self):
        def forward(m, x):
            mean, log_var = m.encode(x).chunk(2, -1)
            z = mean + torch.randn_like(mean) * (log_var / 2).exp() if m.training else mean
            return m.decode(z), mean, log_var

        return Net(forward, encode=mlp(10, 8), decode=mlp(4, 10))

    def loss(self, output, inputs):
        x, mean, log_var = output
        divergence = (mean**2 + log_var.exp() - 1 - log_var).sum(-1) / 2
        return ((x - inputs).pow(2).sum(-1) / 2 + 5 * math.log(2 * math.pi) + divergence).mean()


class TestLinearModel(Loss):
    def make_model(self):
        return nn.Linear(10, 4)


class TestBottleneckWithAbsoluteError(Loss):
    shape = (12, 10)

    def make_model(self):
        return nn.Sequential(mlp(10, 3), mlp(3, 10))

    def loss(self, output, inputs):
        return F.l1_loss(output, inputs)
