"""Check three pretrained models, then plant a fault deep in each and see it located.

Run as a script, this starts pytest on itself once for each model, and prints time and memory.
The models are downloaded from Hugging Face.
"""

from pathlib import Path

import pytest
import torch
import transformers
from measure import PYTEST, Command, run

from pytest_torch import CheckFailure, ModelSuite, check_inference_contract


class Pretrained:
    checks = ("contract", "checkpoint", "layouts")

    def make_model(self):
        return self.loader.from_pretrained(self.name)

    def make_inputs(self, make_tensor):
        ids = make_tensor(4, 16, dtype=torch.long, low=1000, high=20000)
        mask = torch.ones_like(ids)
        mask[1::2, 11:] = 0
        return {"input_ids": ids, "attention_mask": mask}

    def test_a_planted_fault_is_located(self, make_tensor, torch_device):
        model = self.make_model().to(torch_device).eval()
        layer = model.get_submodule(self.deep_layer)
        forward = layer.forward
        layer.forward = lambda h: (out := forward(h)) + 0.01 * out.mean(0)

        with pytest.raises(CheckFailure, match=f"module: {self.deep_layer} "):
            check_inference_contract(model, self.make_inputs(make_tensor))


class TestDistilbert(Pretrained, ModelSuite):
    name, loader = "distilbert/distilbert-base-uncased", transformers.AutoModel
    deep_layer = "transformer.layer.4.ffn"


class TestDistilgpt2(Pretrained, ModelSuite):
    name, loader = "distilbert/distilgpt2", transformers.AutoModelForCausalLM
    deep_layer = "transformer.h.4.mlp"


class TestResnet50(Pretrained, ModelSuite):
    name, loader = "microsoft/resnet-50", transformers.AutoModelForImageClassification
    deep_layer = "resnet.encoder.stages.2.layers.4.layer.1"

    def make_inputs(self, make_tensor):
        return make_tensor(2, 3, 224, 224)


def main() -> None:
    file = Path(__file__)
    for suite in (TestDistilbert, TestDistilgpt2, TestResnet50):
        for what, tests, passed in (("three checks", "not planted", 3), ("fault", "planted", 1)):
            args = [*PYTEST, f"{file}::{suite.__name__}", "-k", tests, "--torch-device=cpu"]
            cost = run(Command(args, file.parent, expect=f"{passed} passed"))
            print(f"{suite.name}, {what}: {cost}", flush=True)


if __name__ == "__main__":
    main()
