"""The checks of runs and ports on models that others wrote. The task test-sweep runs this file."""

import pytest
import torch
from torch import nn
from training_subjects import fails, outcomes, padded, setup_of

from pytest_torch import (
    assert_accumulation_equivalent,
    assert_activation_checkpointing_equivalent,
    assert_checkpoint_loads,
    assert_matches_reference,
    assert_resume_equivalent,
    standard_step,
)

timm = pytest.importorskip("timm")
torchvision = pytest.importorskip("torchvision")
transformers = pytest.importorskip("transformers")
pytestmark = pytest.mark.usefixtures("torch_seed")

IMAGES = torch.randn(2, 3, 32, 32, generator=torch.Generator().manual_seed(0))
ALL_PASSED = dict.fromkeys(["matches_reference", "other_weights", "same_gradients"], "passed")


def test_timms_resnet_is_torchvisions():
    ours, theirs = timm.create_model("resnet18").eval(), torchvision.models.resnet18().eval()

    assert_matches_reference(ours, theirs, IMAGES, weights={})
    assert outcomes() == ALL_PASSED

    ours.layer3[1].bn1.eps = 1e-3
    with fails("  they part in layer3.1.bn1:"):
        assert_matches_reference(ours, theirs, IMAGES, weights={})


VIT = {
    "cls_token": "class_token",
    "pos_embed": "encoder.pos_embedding",
    "patch_embed.proj.*": "conv_proj.*",
    "blocks.*.norm*.*": "encoder.layers.encoder_layer_*.ln_*.*",
    "blocks.*.attn.qkv.*": "encoder.layers.encoder_layer_*.self_attention.in_proj_*",
    "blocks.*.attn.proj.*": "encoder.layers.encoder_layer_*.self_attention.out_proj.*",
    "blocks.*.mlp.fc1.*": "encoder.layers.encoder_layer_*.mlp.0.*",
    "blocks.*.mlp.fc2.*": "encoder.layers.encoder_layer_*.mlp.3.*",
    "norm.*": "encoder.ln.*",
    "head.*": "heads.head.*",
}


def vit(**options):
    sizes = {"img_size": 32, "patch_size": 8, "embed_dim": 32, "depth": 3, "num_heads": 4}
    return timm.models.VisionTransformer(**sizes, **options).eval()


def test_timms_vit_is_torchvisions_under_other_names():
    theirs = torchvision.models.VisionTransformer(32, 8, 3, 4, 32, 128).eval()
    nn.init.normal_(theirs.heads.head.weight)

    assert_matches_reference(vit(), theirs, IMAGES, weights=VIT)
    assert outcomes() == ALL_PASSED

    with fails("  they part in blocks.0.mlp.act:", "  module: blocks.0.mlp.act (GELUTanh*"):
        assert_matches_reference(vit(act_layer="gelu_tanh"), theirs, IMAGES, weights=VIT)


def test_a_reference_whose_head_starts_at_zero_hides_nothing():
    theirs = torchvision.models.VisionTransformer(32, 8, 3, 4, 32, 128).eval()

    with fails("*(other_weights)*", "  they part in blocks.0.mlp.act:"):
        assert_matches_reference(vit(act_layer="silu"), theirs, IMAGES, weights=VIT)


def test_timms_checkpointing_with_drop_path():
    assert_activation_checkpointing_equivalent(
        vit(drop_path_rate=0.3), IMAGES, lambda output: output.square().mean()
    )

    assert outcomes() == {"activation_checkpointing": "passed"}


def test_a_vit_checkpoint_from_before_torchvision_renamed_its_mlp():
    def make_model():
        return torchvision.models.VisionTransformer(32, 8, 1, 4, 32, 128)

    state = {key.replace("conv_proj", "stem"): v for key, v in make_model().state_dict().items()}
    state = {
        k.replace("mlp.0", "mlp.linear_1").replace("mlp.3", "mlp.linear_2"): v
        for k, v in state.items()
    }

    with fails("*rename={'stem.*': 'conv_proj.*'}*"):  # Its own load hook takes care of the MLP.
        assert_checkpoint_loads(make_model, state)


def llama(**options):
    sizes = {"hidden_size": 32, "intermediate_size": 64, "num_hidden_layers": 2, "vocab_size": 20}
    config = transformers.LlamaConfig(
        **sizes, num_attention_heads=4, attention_dropout=0.1, **options
    )
    return transformers.LlamaForCausalLM(config)


def language_loss(model, batch):
    return model(batch["ids"], attention_mask=batch["ids"] > 0, labels=batch["labels"]).loss


BATCH = padded(9, 8, 2, 3, 5, 5, 7, 2)


def test_llamas_own_loss_needs_weights_by_its_shifted_labels():
    def weighted(skipped):
        return lambda count: standard_step(
            language_loss,
            accumulation_steps=count,
            weight=lambda batch: (batch["labels"][:, skipped:] != -100).sum(),
        )

    assert_accumulation_equivalent(lambda: setup_of(llama()), BATCH, weighted(1))
    with fails("*the parts hold * tokens*"):
        assert_accumulation_equivalent(lambda: setup_of(llama()), BATCH, loss_fn=language_loss)
    with fails("*the gradient of*"):
        assert_accumulation_equivalent(lambda: setup_of(llama()), BATCH, weighted(0))


def test_llama_resumes_with_adafactor_and_a_warm_up():
    def make_setup():
        optimizer = transformers.Adafactor(
            (model := llama()).parameters(), lr=1e-2, relative_step=False
        )
        return model, optimizer, transformers.get_cosine_schedule_with_warmup(optimizer, 3, 50)

    report = assert_resume_equivalent(make_setup, BATCH, loss_fn=language_loss)

    assert report.resumed.final < report.continuous.initial


def test_llamas_attention_kernels_agree():
    models = [llama(attn_implementation=name).eval() for name in ("sdpa", "eager")]
    inputs = {"input_ids": BATCH["ids"], "attention_mask": BATCH["ids"] > 0}

    assert_matches_reference(*models, inputs, weights={})

    assert outcomes() == ALL_PASSED
