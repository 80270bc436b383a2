"""Image classifiers of timm and torchvision, on the smallest image that they take."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from importlib import import_module

import torch
from torch import Tensor, nn

from pytest_torch._errors import OptionError, did_you_mean
from pytest_torch._integration.sources import MakeTensor
from pytest_torch._running.boundary import ModelError, attempt, relay
from pytest_torch._running.locate import summary

_SIDES = (64, 96, 128, 224, 256, 299, 384)
_CLASSES = 10
_SAMPLES = 4


@dataclass(frozen=True)
class _Classifier:
    build: Callable[[int], nn.Module]
    side: int

    def model(self) -> nn.Module:
        return self.build(self.side)

    def inputs(self, make_tensor: MakeTensor) -> Tensor:
        return make_tensor(_SAMPLES, 3, self.side, self.side)


def _smallest(name: str, build: Callable[[int], nn.Module], sides: list[int]) -> _Classifier:
    for side in sides:
        # The search runs once, so it must not move the seed that the real model is built from.
        with torch.random.fork_rng(devices=[]), torch.no_grad():
            try:
                attempt(attempt(build, side).eval(), torch.zeros(1, 3, side, side))
            except ModelError as error:
                refusal = error
            else:
                return _Classifier(build, side)
    raise OptionError(
        f"{name} takes no RGB image with a side in {sides}: {summary(refusal)}. "
        "Build it in a factory of your own, and give --torch-model-inputs."
    ) from refusal


@cache
def timm_source(name: str) -> _Classifier:
    timm = import_module("timm")
    if name not in (known := timm.list_models()):
        raise OptionError(f"timm has no model {name!r}. {did_you_mean(name, known)}")
    settings = timm.get_pretrained_cfg(name)
    fixed = settings is not None and settings.fixed_input_size

    def build(side: int) -> nn.Module:
        size = {"img_size": side} if fixed else {}
        model: nn.Module = relay(timm.create_model, name, num_classes=_CLASSES, **size)
        return model

    usual = [settings.input_size[-1]] if settings else []
    return _smallest(f"timm:{name}", build, sorted({*_SIDES, *usual}))


@cache
def torchvision_source(name: str) -> _Classifier:
    models = import_module("torchvision.models")
    if name not in (known := models.list_models(models)):
        raise OptionError(f"torchvision has no classifier {name!r}. {did_you_mean(name, known)}")

    def build(side: int) -> nn.Module:
        model: nn.Module = relay(models.get_model, name, weights=None, num_classes=_CLASSES)
        return model

    return _smallest(f"torchvision:{name}", build, list(_SIDES))
