"""The suite behind the stored golden files. Neither it nor they may change."""

import torch
from torch import nn

from pytest_torch import ModelSuite, Probabilities, TensorSpec


class Tagger(nn.Module):
    def __init__(self, width):
        super().__init__()
        self.embed, self.head = nn.Embedding(100, 20), nn.Linear(20, width)

    def forward(self, x, shift, ids):
        logits = self.head(self.embed(ids) + x + shift)
        return {"probs": logits.softmax(-1), "more": (logits.argmax(-1), None, "tag", 3)}


class TestTagger(ModelSuite):
    checks = ("golden", "output_spec")
    configs = ({"width": 3},)
    output_spec = {"probs": Probabilities(("B", ..., 3), torch.float32)}

    def make_model(self):
        return Tagger(self.config["width"])

    def make_inputs(self, make_tensor):
        shift = make_tensor(20, kind="uniform", low=2, high=3)
        return make_tensor(2, 5, 20), shift, make_tensor(2, 5, dtype=torch.long)


class TestPlain(ModelSuite):
    checks = ("output_spec",)
    output_spec = TensorSpec(("B", None), min=0, max=1)

    def make_model(self):
        return nn.Sigmoid()

    def make_inputs(self, make_tensor):
        return make_tensor(2, 3)


def test_golden_fixture(golden, make_tensor):
    golden.check([make_tensor(3, 7, dtype=torch.bfloat16), make_tensor(9, dtype=torch.bool)])
