"""GPT-2 under each check, and the plain uses that the checks are compared with."""

import statistics
import time
from pathlib import Path

import torch
import transformers
from torch.nn import functional as F

from pytest_torch import ModelSuite, TensorSpec

PASSES = Path("passes")
"""Grows by a byte with each forward pass."""


def count(module, args):
    if not torch.compiler.is_compiling():
        with PASSES.open("ab") as file:
            file.write(b".")


class Logits(torch.nn.Module):
    def __init__(self, model):
        super().__init__()
        self.model = model

    def forward(self, ids, mask):
        return self.model(ids, attention_mask=mask, use_cache=False).logits


class TestGpt2(ModelSuite):
    checks = (
        *("contract", "compile", "export", "torchscript", "autocast", "golden", "output_spec"),
        *("checkpoint", "layouts", "frozen", "training", "graph_breaks", "recompiles"),
        *("optimizer_coverage", "resume", "accumulation", "activation_checkpointing", "ddp"),
        *("onnx", "aoti", "streaming", "reference", "checkpoint_loads", "trace"),
    )
    output_spec = {"logits": TensorSpec(("B", 16, 50257))}
    frozen = ["transformer.wpe.*"]
    old_checkpoint = "old.pt"

    def make_model(self):
        model = transformers.AutoModelForCausalLM.from_pretrained("openai-community/gpt2")
        model.transformer.wpe.requires_grad_(False)
        model.transformer.wte.register_forward_pre_hook(count)
        return model

    def make_reference(self):
        reference = transformers.AutoModelForCausalLM.from_pretrained(
            "openai-community/gpt2", attn_implementation="eager"
        )
        reference.transformer.wpe.requires_grad_(False)
        return reference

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

    def test_save_old_checkpoint(self):
        torch.save(self.make_model().state_dict(), self.old_checkpoint)
        assert Path(self.old_checkpoint).exists()

    def test_plain_forward(self, make_tensor):
        with torch.inference_mode():
            assert self.make_model()(**self.make_inputs(make_tensor)).logits.isfinite().all()

    def test_plain_onnx_export(self, make_tensor):
        import onnxruntime

        model, inputs = Logits(self.make_model()).eval(), self.make_inputs(make_tensor)
        args = tuple(inputs.values())
        torch.onnx.export(model, args, "plain.onnx", input_names=list(inputs), dynamo=False)
        arrays = {name: tensor.numpy() for name, tensor in inputs.items()}
        assert onnxruntime.InferenceSession("plain.onnx").run(None, arrays)

    def test_plain_aoti_build(self, make_tensor):
        from torch._inductor import aoti_compile_and_package, aoti_load_package

        model, args = Logits(self.make_model()).eval(), (*self.make_inputs(make_tensor).values(),)
        with torch.no_grad():
            path = aoti_compile_and_package(torch.export.export(model, args))
            assert aoti_load_package(path)(*args).isfinite().all()

    def test_plain_steps_are_timed(self, make_tensor):
        model, inputs = self.make_model().train(), self.make_inputs(make_tensor)
        optimizer, times = self.make_optimizer(model), []
        for _ in range(4):
            start = time.process_time()
            optimizer.zero_grad()
            self.loss(model(**inputs), inputs).backward()
            optimizer.step()
            times.append(time.process_time() - start)
        Path("step").write_text(str(statistics.median(times)))
        assert optimizer.state

    def test_trace_is_timed(self, torch_seed, torch_device, make_tensor, model_config, request):
        self.make_optimizer(torch.nn.Linear(1, 1))  # The first one imports for seconds.
        start = time.process_time()
        self.test_trace(torch_seed, torch_device, make_tensor, model_config, request)
        Path("trace").write_text(str(time.process_time() - start))

    def test_plain_adam_step(self, make_tensor):
        model, inputs = self.make_model().train(), self.make_inputs(make_tensor)
        optimizer = torch.optim.Adam(model.parameters())
        self.loss(model(**inputs), inputs).backward()
        optimizer.step()
        assert optimizer.state
