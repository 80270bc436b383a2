"""Gradients with and without activation checkpointing."""

import pytest
import torch
from torch import nn
from torch.utils.checkpoint import checkpoint, checkpoint_sequential
from training_subjects import fails, outcomes

from pytest_torch import OptionError
from pytest_torch import assert_activation_checkpointing_equivalent as assert_same

IDS = torch.arange(12).view(3, 4)


def loss(output):
    return output.square().mean()


def called(blocks, x):
    for block in blocks:
        x = block(x)
    return x


class Stack(nn.Module):
    def __init__(self, run=called, extra=nn.Identity):
        super().__init__()
        self.embed = nn.Embedding(12, 8)
        self.blocks = nn.ModuleList(
            nn.Sequential(nn.Linear(8, 8), extra(), nn.Dropout(0.3), nn.Tanh()) for _ in range(3)
        )
        self.head = nn.Linear(8, 2)
        self.run = run

    def forward(self, ids):
        return self.head(self.run(self.blocks, self.embed(ids)))


def checkpointed(**options):
    def run(blocks, x):
        for block in blocks:
            x = checkpoint(block, x, **options)
        return x

    return run


@pytest.mark.parametrize("reentrant", [False, True])
def test_a_model_that_checkpoints_by_itself_passes_with_dropout(reentrant, device):
    model = Stack(checkpointed(use_reentrant=reentrant)).to(device)
    assert_same(model, IDS.to(device), loss)

    model.run = lambda blocks, x: checkpoint_sequential(blocks, 2, x, use_reentrant=reentrant)
    assert_same(model, IDS.to(device), loss)
    assert outcomes() == {"activation_checkpointing": "passed"}


def test_dropout_that_is_not_replayed():
    """ankanbhunia/PIDM#66"""
    model = Stack(checkpointed(use_reentrant=True, preserve_rng_state=False))

    with fails("*the gradient of blocks.2.0.bias differs*", "  module: blocks.2.2 (Dropout*"):
        assert_same(model, IDS, loss)


@pytest.mark.filterwarnings("ignore:None of the inputs have requires_grad")
def test_reentrant_checkpoints_after_frozen_embeddings():
    """huggingface/transformers#21381"""
    model = Stack()
    model.embed.requires_grad_(False)
    assert_same(model, IDS, loss, modules=["blocks.*"])

    with fails("*blocks.2.0.bias is missing", "  6 of 8 differ*", "*use_reentrant=True drops*"):
        assert_same(model, IDS, loss, modules=["blocks.*"], use_reentrant=True)


def test_a_closure_over_the_loop_variable():
    def run(blocks, x):
        for block in blocks:
            x = checkpoint(lambda x: block(x), x, use_reentrant=False)  # noqa: B023
        return x

    with fails("*with checkpointing, the gradient of*", "*closure over a loop variable*"):
        assert_same(Stack(run), IDS, loss)


class Growing(nn.Module):
    def __init__(self):
        super().__init__()
        self.calls = 0

    def forward(self, x):
        self.calls += 1
        return x * self.calls


def test_a_block_that_changes_state_is_named_and_the_model_is_left_alone():
    model = Stack(extra=Growing).eval()

    with fails("  module: blocks.2.1 (Growing*"):
        assert_same(model, IDS, loss, modules="blocks.*")

    assert (model.blocks[2][1].calls, model.training) == (0, False)
    assert "forward" not in vars(model.blocks[0])


class Recompute(torch.autograd.Function):
    @staticmethod
    def forward(ctx, block, x):
        ctx.block, ctx.x = block, x.detach().requires_grad_()
        return block(x)

    @staticmethod
    def backward(ctx, gradient):
        with torch.enable_grad():
            ctx.block(ctx.x).backward(gradient)
        return None, ctx.x.grad


def recomputed(blocks, x):
    return Recompute.apply(blocks[0], x)


def test_a_checkpoint_function_of_the_models_own():
    with fails("*cannot be run without checkpointing"):
        assert_same(Stack(recomputed), IDS, loss)

    model = Stack(lambda blocks, x: blocks[0](x))
    with fails("  module: blocks.0.2 (Dropout*"):
        assert_same(model, IDS, loss, enable=lambda model: setattr(model, "run", recomputed))
    model.blocks[0][2].p = 0
    assert_same(model, IDS, loss, enable=lambda model: setattr(model, "run", recomputed))


def test_without_any_checkpoint_nothing_passes():
    with fails("*nothing was checkpointed*"):
        assert_same(Stack(), IDS, loss)
    with fails("*nothing was checkpointed*"):
        assert_same(Stack(), IDS, loss, enable=lambda model: None)
    with pytest.raises(OptionError, match="matches nothing"):
        assert_same(Stack(), IDS, loss, modules=["layers.*"])


def test_the_switch_of_a_transformers_model_is_used_and_undone():
    transformers = pytest.importorskip("transformers")
    config = transformers.GPT2Config(vocab_size=12, n_embd=16, n_layer=2, n_head=2, use_cache=False)
    model = transformers.GPT2LMHeadModel(config)

    assert_same(model, {"input_ids": IDS, "labels": IDS}, lambda output: output.loss)

    assert not model.is_gradient_checkpointing
    with torch.no_grad():
        assert not model.transformer.wte(IDS).requires_grad
