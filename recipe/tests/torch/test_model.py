import torch

from pytest_torch import ModelSuite


class TestPerceptron(ModelSuite):
    checks = ("contract", "compile", "export", "checkpoint", "layouts", "training")

    def make_model(self):
        return torch.nn.Sequential(torch.nn.Linear(4, 32), torch.nn.Tanh(), torch.nn.Linear(32, 2))

    def make_inputs(self, make_tensor):
        return make_tensor(8, 4)

    def loss(self, output, inputs):
        return torch.nn.functional.mse_loss(output, inputs[:, :2])
