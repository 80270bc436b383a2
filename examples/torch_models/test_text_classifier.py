"""A text classifier with keyword inputs and a dict of outputs."""

import torch
from torch import nn
from torch.nn import functional as F

from pytest_torch import ModelSuite


class TextClassifier(nn.Module):
    def __init__(self):
        super().__init__()
        self.embed = nn.Embedding(100, 32)
        self.encoder = nn.TransformerEncoderLayer(32, 4, 64, batch_first=True)
        self.head = nn.Linear(32, 4)

    def forward(self, input_ids, attention_mask):
        h = self.encoder(self.embed(input_ids), src_key_padding_mask=attention_mask == 0)
        weights = attention_mask[..., None].to(h.dtype)
        return {"logits": self.head((h * weights).sum(1) / weights.sum(1))}


class TestTextClassifier(ModelSuite):
    checks = ("contract", "compile", "export", "autocast", "training")
    dynamic_batch = True
    check_options = {
        "inference_contract": {"dtypes": (torch.bfloat16,)},
        "overfits_one_batch": {"steps": 300},
    }

    def make_model(self):
        return TextClassifier()

    def make_inputs(self, make_tensor):
        tokens = make_tensor(8, 12, dtype=torch.long, low=1, high=100)
        return {"input_ids": tokens, "attention_mask": torch.ones_like(tokens)}

    def loss(self, output, inputs):
        labels = inputs["input_ids"][:, 0] % 4
        return F.cross_entropy(output["logits"], labels)
