"""Architectures from transformers, with random weights and default options."""

import pytest
import torch
from torch.nn import functional as F

from pytest_torch import ModelSuite

hf = pytest.importorskip("transformers")

SMALL = {
    "hidden_size": 32,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "intermediate_size": 48,
}


class Architecture(ModelSuite):
    checks = ("contract", "compile", "export", "autocast", "checkpoint", "layouts", "training")
    left_out = ()
    also_run = ("second_input",)

    def loss(self, output, inputs):
        logits = output.logits.flatten(0, -2)
        return F.cross_entropy(logits, torch.arange(len(logits), device=logits.device) % 3)


class Text(Architecture):
    also_run = ("second_input", "padding_invariance")

    def make_inputs(self, make_tensor):
        ids = make_tensor(4, 9, dtype=torch.long, low=4, high=300)
        mask = torch.ones_like(ids)
        mask[2:, 6:] = 0
        return {"input_ids": ids, "attention_mask": mask}


class Language(Text):
    also_run = (*Text.also_run, "causality")

    def loss(self, output, inputs):
        return F.cross_entropy(output.logits[:, :5].mT, inputs["input_ids"][:, 1:6])


class Images(Architecture):
    def make_inputs(self, make_tensor):
        return make_tensor(4, 3, 32, 32)


class TestRoberta(Text):
    def make_model(self):
        config = hf.RobertaConfig(vocab_size=300, num_labels=3, **SMALL)
        return hf.RobertaForTokenClassification(config)


class TestT5(Text):
    left_out = ("streaming",)  # It is given labels, which it shifts itself.

    def make_model(self):
        config = hf.T5Config(
            vocab_size=300, d_model=32, d_kv=8, d_ff=48, num_layers=2, num_heads=4, use_cache=False
        )
        config.decoder_start_token_id = 0
        return hf.T5ForConditionalGeneration(config)

    def make_inputs(self, make_tensor):
        labels = make_tensor(4, 5, dtype=torch.long, low=4, high=300)
        return super().make_inputs(make_tensor) | {"labels": labels}

    def loss(self, output, inputs):
        return output.loss


class TestQwen2(Language):
    def make_model(self):
        config = hf.Qwen2Config(vocab_size=300, num_key_value_heads=2, use_cache=False, **SMALL)
        return hf.Qwen2ForCausalLM(config)


class TestVit(Images):
    def make_model(self):
        config = hf.ViTConfig(image_size=32, patch_size=8, num_labels=3, **SMALL)
        return hf.ViTForImageClassification(config)


class TestConvNext(Images):
    def make_model(self):
        config = hf.ConvNextConfig(num_stages=2, hidden_sizes=[8, 16], depths=[1, 1], num_labels=3)
        return hf.ConvNextForImageClassification(config)


class TestGemma2WithSlidingCache(Language):
    checks = ("contract", "autocast", "checkpoint", "layouts")

    def make_model(self):
        sizes = {"num_key_value_heads": 2, "head_dim": 8, "sliding_window": 4}
        return hf.Gemma2ForCausalLM(hf.Gemma2Config(vocab_size=300, **sizes, **SMALL))
