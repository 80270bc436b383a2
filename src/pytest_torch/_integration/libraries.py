"""Models of other libraries by name, with random weights and inputs that suit them."""

import re
from collections.abc import Callable
from contextlib import nullcontext, suppress
from functools import cache, partial
from importlib import import_module
from importlib.util import find_spec
from typing import Any

import torch
from torch import nn

from pytest_torch._errors import OptionError, known_names
from pytest_torch._integration.hf_tiny import ADVICE, Factories, tiny_transformer
from pytest_torch._running.boundary import ModelError, attempt, relay
from pytest_torch._running.locate import summary
from pytest_torch._suite.model_suite import MakeTensor

_PACKAGES = {"hf-tiny": "transformers", "timm": "timm", "torchvision": "torchvision"}
_SIDES = (64, 96, 128, 224, 256, 299, 384)
_CLASSES, _SAMPLES = 10, 4


def library_model(name: str) -> nn.Module:
    """Build `hf-tiny:NAME`, `timm:NAME` or `torchvision:NAME`. Nothing is downloaded."""
    make_model, _ = factories(name)
    return make_model()


def library_inputs(name: str, make_tensor: MakeTensor) -> Any:
    """A small batch for `library_model(name)`."""
    _, make_inputs = factories(name)
    return make_inputs(make_tensor)


def is_library_name(name: str) -> bool:
    """`timm:models.resnet18`, with its dot, is a factory in the package of that name."""
    prefix, _, architecture = name.partition(":")
    return prefix in _PACKAGES and bool(re.fullmatch(r"[\w-]+", architecture))


@cache
def factories(name: str) -> Factories:
    prefix, _, architecture = name.partition(":")
    if not is_library_name(name):
        forms = ", ".join(f"{each}:NAME" for each in _PACKAGES)
        raise OptionError(f"{name!r} names no library model. Write one of {forms}.")
    if find_spec(package := _PACKAGES[prefix]) is None:
        raise OptionError(f"{name} needs {package}. Install it with `pip install {package}`.")
    find = {"hf-tiny": tiny_transformer, "timm": _timm, "torchvision": _torchvision}[prefix]
    try:
        # This runs once, so it must not move the seed that the real model is built from.
        with torch.random.fork_rng(devices=[]):
            return find(architecture)
    except ModelError as error:
        raise OptionError(f"{name} cannot be made small: {summary(error)}. {ADVICE}") from error


def _timm(name: str) -> Factories:
    timm = import_module("timm")
    known_names(name, timm.list_models(), "model of timm:")
    settings = timm.get_pretrained_cfg(name)

    def build(side: int) -> Any:
        size = {"img_size": side} if settings and settings.fixed_input_size else {}
        return relay(timm.create_model, name, num_classes=_CLASSES, **size)

    usual = [settings.input_size[-1]] if settings else []
    return _on_the_smallest_image(build, *sorted({*_SIDES, *usual}))


def _torchvision(name: str) -> Factories:
    models = import_module("torchvision.models")
    known_names(name, models.list_models(models), "classifier of torchvision:")
    build = partial(relay, models.get_model, name, weights=None, num_classes=_CLASSES)
    return _on_the_smallest_image(lambda _: build(), *_SIDES)


def _on_the_smallest_image(build: Callable[[int], nn.Module], *sides: int) -> Factories:
    for side in sides:
        # An error holds its model, so none is kept while the next is built.
        with torch.no_grad(), nullcontext() if side == sides[-1] else suppress(ModelError):
            attempt(attempt(build, side).eval(), torch.zeros(1, 3, side, side))
            break
    return partial(build, side), lambda make_tensor: make_tensor(_SAMPLES, 3, side, side)
