"""Correct models of other libraries, each in a suite with no option. Any failure is a false alarm,
unless it is expected here and a test in plain torch confirms it.
"""
# ruff: noqa: RUF012

import diffusers
import gymnasium
import monai.networks.nets as monai
import peft
import pytest
import torch
import torch_geometric.nn as gnn
import torchvision.models.detection as detection
from stable_baselines3.common.policies import ActorCriticCnnPolicy, ActorCriticPolicy
from stable_baselines3.dqn.policies import DQNPolicy
from stable_baselines3.sac.policies import SACPolicy
from torch import nn
from torch.nn import functional as F
from torch_geometric.data import Batch, Data
from torchvision.models import segmentation

from pytest_torch import ModelSuite, library_inputs, library_model

pytestmark = pytest.mark.filterwarnings("ignore")


class Library(ModelSuite):
    checks = ("contract", "checkpoint")


class Images(Library):
    shape = (3, 3, 16, 16)

    def make_inputs(self, make_tensor):
        return make_tensor(*self.shape)


UNET = {"block_out_channels": (8, 16), "layers_per_block": 1, "norm_num_groups": 4}
CODER = UNET | {
    "down_block_types": ("DownEncoderBlock2D",) * 2,
    "up_block_types": ("UpDecoderBlock2D",) * 2,
}


class TestDiffusersUnet(Library):
    def make_model(self):
        return diffusers.UNet2DModel(
            down_block_types=("DownBlock2D", "AttnDownBlock2D"),
            up_block_types=("AttnUpBlock2D", "UpBlock2D"),
            **UNET,
        )

    def make_inputs(self, make_tensor):
        return make_tensor(3, 3, 16, 16), make_tensor(3, dtype=torch.long, high=1000)


class TestDiffusersConditionalUnet(Library):
    def make_model(self):
        return diffusers.UNet2DConditionModel(
            down_block_types=("CrossAttnDownBlock2D", "DownBlock2D"),
            up_block_types=("UpBlock2D", "CrossAttnUpBlock2D"),
            cross_attention_dim=12,
            attention_head_dim=2,
            **UNET,
        )

    def make_inputs(self, make_tensor):
        steps = make_tensor(3, dtype=torch.long, high=1000)
        return make_tensor(3, 4, 8, 8), steps, make_tensor(3, 5, 12)


class TestDiffusersTransformer(Library):
    def make_model(self):
        return diffusers.DiTTransformer2DModel(2, 8, num_layers=2, sample_size=8)

    def make_inputs(self, make_tensor):
        return make_tensor(3, 4, 8, 8), *make_tensor(2, 3, dtype=torch.long, high=1000)


class TestDiffusersAutoencoder(Images):
    def make_model(self):
        return diffusers.AutoencoderKL(**CODER)


class TestDiffusersQuantiser(Images):
    def make_model(self):
        return diffusers.VQModel(**CODER)


class TestLora(Library):
    checks = ("contract", "checkpoint", "training")
    name = "hf-tiny:llama"

    def adapter(self):
        return peft.LoraConfig(task_type="CAUSAL_LM", r=2, target_modules=["q_proj", "v_proj"])

    def make_model(self):
        return peft.get_peft_model(library_model(self.name), self.adapter())

    def make_inputs(self, make_tensor):
        return library_inputs(self.name, make_tensor)

    def loss(self, output, inputs):
        return F.cross_entropy(output.logits[:, :-1].mT, inputs["input_ids"][:, 1:])


class TestDora(TestLora):
    name = "hf-tiny:gpt2"

    def adapter(self):
        return peft.LoraConfig(task_type="CAUSAL_LM", target_modules=["c_attn"], use_dora=True)


class TestIa3(TestLora):
    def adapter(self):
        return peft.IA3Config(task_type="CAUSAL_LM")


class TestLoraInAnEncoder(TestLora):
    name = "hf-tiny:bert"

    def adapter(self):
        return peft.LoraConfig(r=2, target_modules=["query", "value"])


def graphs(make_tensor, sizes=(5, 3, 7, 4)):
    return Batch.from_data_list(
        [
            Data(
                x=make_tensor(size, 6),
                edge_index=make_tensor(2, 2 * size, dtype=torch.long, high=size),
                edge_attr=make_tensor(2 * size, 2),
                y=make_tensor(1, dtype=torch.long, high=4),
            )
            for size in sizes
        ]
    )


class GraphClassifier(nn.Module):
    def __init__(self, layers, norm):
        super().__init__()
        self.layers, self.norm, self.head = layers(6, 8, 2), norm, nn.Linear(8, 4)

    def forward(self, data):
        h = self.norm(self.layers(data.x, data.edge_index), data.batch)
        return self.head(gnn.global_max_pool(h, data.batch))


class TestGraphBatch(Library):
    checks = ("contract", "checkpoint", "training", "accumulation")
    layers = gnn.GCN

    def make_model(self):
        return GraphClassifier(self.layers, gnn.GraphNorm(8))

    def make_inputs(self, make_tensor):
        return graphs(make_tensor)

    def loss(self, output, inputs):
        return F.cross_entropy(output, inputs.y)


class TestGraphAttention(TestGraphBatch):
    layers = gnn.GAT


class TestGraphSage(TestGraphBatch):
    layers = gnn.GraphSAGE


class TestOneGraph(Library):
    def make_model(self):
        return gnn.GIN(6, 8, 2)

    def make_inputs(self, make_tensor):
        graph = graphs(make_tensor, [9])
        return graph.x, graph.edge_index


class TestGraphsAsTensors(Library):
    def make_model(self):
        return gnn.AttentiveFP(6, 8, 4, edge_dim=2, num_layers=2, num_timesteps=2)

    def make_inputs(self, make_tensor):
        batch = graphs(make_tensor)
        return batch.x, batch.edge_index, batch.edge_attr, batch.batch


class TestLeakBetweenGraphs(TestGraphBatch):
    """Not a correct model: its norm takes its statistics over all graphs."""

    checks = ("contract",)
    expected_failures = {"batch_invariance": "the norm is not told the batch"}

    class Norm(gnn.GraphNorm):
        def forward(self, x, batch):
            return super().forward(x)

    def make_model(self):
        return GraphClassifier(gnn.GCN, self.Norm(8))


class TestMonaiUnet(Images):
    shape = (2, 1, 8, 8, 8)

    def make_model(self):
        return monai.UNet(3, 1, 2, (4, 8, 8), (2, 2), num_res_units=1)


class TestMonaiSegResNet(Images):
    def make_model(self):
        return monai.SegResNet(2, 8, 3, 2, blocks_down=(1, 1), blocks_up=(1,))


class TestMonaiAttentionUnet(Images):
    def make_model(self):
        return monai.AttentionUnet(2, 3, 2, (4, 8, 8), (2, 2))


class TestMonaiDenseNet(Images):
    shape = (3, 1, 32, 32)

    def make_model(self):
        return monai.DenseNet(2, 1, 4, 8, 4, (2, 2))


class TestMonaiVariationalAutoencoder(Images):
    def make_model(self):
        return monai.VarAutoEncoder(2, (3, 16, 16), 3, 4, (4, 8), (2, 2))


def box(*shape):
    return gymnasium.spaces.Box(-1, 1, shape)


class TestActorCritic(Library):
    """It samples its actions, as `test_a_policy_samples` shows."""

    expected_failures = {"deterministic": "it samples"}

    def make_model(self):
        return ActorCriticPolicy(box(6), box(2), lambda _: 1e-3)

    def make_inputs(self, make_tensor):
        return make_tensor(5, 6)

    def test_a_policy_samples(self, make_tensor):
        policy, observations = self.make_model().eval(), self.make_inputs(make_tensor).cpu()

        first, second = (policy(observations) for _ in range(2))

        assert not torch.equal(first[0], second[0])


class TestActorCriticOnImages(TestActorCritic):
    def make_model(self):
        space = gymnasium.spaces.Box(0, 255, (1, 36, 36), "uint8")
        return ActorCriticCnnPolicy(space, gymnasium.spaces.Discrete(9), lambda _: 1e-3)

    def make_inputs(self, make_tensor):
        return make_tensor(5, 1, 36, 36, dtype=torch.uint8, high=256)


class TestSoftActorCritic(TestActorCritic):
    def make_model(self):
        return SACPolicy(box(6), box(2), lambda _: 1e-3, [16])


class TestQNetwork(Library):
    def make_model(self):
        return DQNPolicy(box(6), gymnasium.spaces.Discrete(4), lambda _: 1e-3)

    def make_inputs(self, make_tensor):
        return make_tensor(12, 6)


def backbone():
    layers = nn.Sequential(nn.Conv2d(3, 8, 3, 4), nn.ReLU(), nn.Conv2d(8, 8, 3, 2))
    layers.out_channels = 8
    return layers


def anchors():
    return detection.anchor_utils.AnchorGenerator(((8, 16),), ((1.0, 2.0),))


class TestFasterRcnn(Library):
    def make_model(self):
        return detection.FasterRCNN(
            backbone(), 3, 48, 64, rpn_anchor_generator=anchors(), rpn_post_nms_top_n_test=8
        )

    def make_inputs(self, make_tensor):
        return ([make_tensor(3, 48, width, kind="uniform", low=0) for width in (48, 60)],)


class TestRetinaNet(TestFasterRcnn):
    def make_model(self):
        return detection.RetinaNet(
            backbone(), 3, 48, 64, anchor_generator=anchors(), score_thresh=0, detections_per_img=5
        )


class TestSegmentation(Images):
    shape = (2, 3, 32, 32)

    def make_model(self):
        return segmentation.lraspp_mobilenet_v3_large(weights_backbone=None, num_classes=3)
