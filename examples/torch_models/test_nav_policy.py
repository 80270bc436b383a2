"""A navigation policy that is tested once for each experiment's config."""

from pathlib import Path

import torch
from torch import nn
from torch.nn import functional as F

from pytest_torch import ModelSuite, TensorSpec


def rotate(h):
    """Rotary positions, with angles that autocast leaves in float32."""
    steps = torch.arange(h.shape[1], device=h.device)[:, None]
    angles = steps * torch.logspace(0, -2, h.shape[-1] // 2, device=h.device)
    cos, sin = angles.cos().to(h.dtype), angles.sin().to(h.dtype)
    a, b = h.chunk(2, -1)
    return torch.cat([a * cos - b * sin, a * sin + b * cos], -1)


class RopeMemory(nn.Module):
    is_causal = True

    def __init__(self, width):
        super().__init__()
        self.qkv = nn.Linear(width, 3 * width)

    def forward(self, h):
        q, k, v = self.qkv(h).chunk(3, -1)
        return h + F.scaled_dot_product_attention(rotate(q), rotate(k), v, is_causal=True)


class GruMemory(nn.Module):
    is_causal = True

    def __init__(self, width):
        super().__init__()
        self.rnn = nn.GRU(width, width, batch_first=True)

    def forward(self, h):
        return self.rnn(h)[0]


class NavPolicy(nn.Module):
    def __init__(self, config):
        super().__init__()
        ddppo = config["habitat_baselines"]["rl"]["ddppo"]
        width = ddppo["hidden_size"]
        self.visual_encoder = nn.Sequential(
            nn.Conv2d(3, 8, 4, 4),
            nn.GroupNorm(2, 8),
            nn.ReLU(),
            nn.Flatten(),
            nn.Linear(512, width),
        ).requires_grad_(ddppo["train_encoder"])
        self.goal = nn.Embedding(config["habitat"]["task"]["num_object_categories"], width)
        self.memory = {"gru": GruMemory, "transformer_rope": RopeMemory}[ddppo["memory"]](width)
        self.actions = nn.Linear(width, 4)

    def forward(self, rgb, objectgoal):
        seen = self.visual_encoder(rgb.flatten(0, 1)).unflatten(0, rgb.shape[:2])
        return self.actions(self.memory(seen + self.goal(objectgoal)))


class TestNavPolicy(ModelSuite):
    configs = sorted(Path(__file__).with_name("configs").glob("*.yaml"))
    config_overrides = {"habitat_baselines.rl.ddppo.hidden_size": 32}
    checks = ("contract", "output_spec", "checkpoint", "frozen", "training")
    output_spec = TensorSpec(("B", 6, 4))

    def make_model(self):
        return NavPolicy(self.config)

    def make_inputs(self, make_tensor):
        goals = self.config["habitat"]["task"]["num_object_categories"]
        return {
            "rgb": make_tensor(4, 6, 3, 32, 32),
            "objectgoal": make_tensor(4, 6, dtype=torch.long, high=goals),
        }

    def frozen_parameters(self):
        trains = self.config["habitat_baselines"]["rl"]["ddppo"]["train_encoder"]
        return [] if trains else ["visual_encoder.*"]

    def loss(self, output, inputs):
        return F.cross_entropy(output.mT, inputs["objectgoal"] % 4)
