"""GPT-2 under each check, and the two plain uses that the checks are compared with."""

import os
from pathlib import Path

import torch
import transformers
from torch.nn import functional as F

from pytest_torch import ModelSuite, TensorSpec

PASSES = Path("passes")
"""Grows by a byte with each forward pass."""
PASSES.write_bytes(b"")


def count(module, args):
    if not torch.compiler.is_compiling():
        os.truncate(PASSES, PASSES.stat().st_size + 1)


class TestGpt2(ModelSuite):
    checks = (
        *("contract", "compile", "export", "torchscript", "autocast", "golden", "output_spec"),
        *("checkpoint", "layouts", "frozen", "training", "graph_breaks", "recompiles"),
        *("optimizer_coverage", "resume", "accumulation", "activation_checkpointing", "ddp"),
    )
    output_spec = {"logits": TensorSpec(("B", 16, 50257))}
    frozen = ["transformer.wpe.*"]

    def make_model(self):
        model = transformers.AutoModelForCausalLM.from_pretrained("openai-community/gpt2")
        model.transformer.wpe.requires_grad_(False)
        model.transformer.wte.register_forward_pre_hook(count)
        return model

    def make_inputs(self, make_tensor):
        ids = make_tensor(4, 16, dtype=torch.long, low=1000, high=20000)
        mask = torch.ones_like(ids)
        mask[1::2, 11:] = 0
        return {"input_ids": ids, "attention_mask": mask}

    def loss(self, output, inputs):
        ids = inputs["input_ids"]
        return F.cross_entropy(output.logits[:, :-1].flatten(0, 1), ids[:, 1:].flatten())

    def make_optimizer(self, model):
        return torch.optim.Adam([p for p in model.parameters() if p.requires_grad], 1e-5)

    def test_plain_forward(self, make_tensor):
        with torch.inference_mode():
            assert self.make_model()(**self.make_inputs(make_tensor)).logits.isfinite().all()

    def test_plain_adam_step(self, make_tensor):
        model, inputs = self.make_model().train(), self.make_inputs(make_tensor)
        optimizer = torch.optim.Adam(model.parameters())
        self.loss(model(**inputs), inputs).backward()
        optimizer.step()
        assert optimizer.state
