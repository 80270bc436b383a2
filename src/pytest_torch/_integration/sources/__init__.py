"""Models of other libraries by name, with random weights and inputs that suit them."""

import re
from collections.abc import Callable
from importlib import import_module
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any, Protocol, cast

from pytest_torch._errors import OptionError

if TYPE_CHECKING:
    from torch import Tensor, nn

MakeTensor = Callable[..., "Tensor"]
_PACKAGES = {"hf-tiny": "transformers", "timm": "timm", "torchvision": "torchvision"}


class Source(Protocol):
    def model(self) -> "nn.Module": ...

    def inputs(self, make_tensor: MakeTensor) -> Any: ...


def is_library_name(name: str) -> bool:
    """`timm:models.resnet18`, with its dot, is a factory in the package of that name."""
    prefix, _, architecture = name.partition(":")
    return prefix in _PACKAGES and bool(re.fullmatch(r"[\w-]+", architecture))


def find_source(name: str) -> Source:
    prefix, _, architecture = name.partition(":")
    if not is_library_name(name):
        forms = ", ".join(f"{each}:NAME" for each in _PACKAGES)
        raise OptionError(f"{name!r} names no library model. Write one of {forms}.")
    if find_spec(package := _PACKAGES[prefix]) is None:
        raise OptionError(f"{name} needs {package}. Install it with `pip install {package}`.")
    module = import_module(f"{__name__}.{'hf_tiny' if prefix == 'hf-tiny' else 'vision'}")
    return cast(Source, getattr(module, f"{package}_source")(architecture))


def library_model(name: str) -> "nn.Module":
    """Build `hf-tiny:NAME`, `timm:NAME` or `torchvision:NAME`. Nothing is downloaded."""
    return find_source(name).model()


def library_inputs(name: str, make_tensor: MakeTensor) -> Any:
    """A small batch for `library_model(name)`."""
    return find_source(name).inputs(make_tensor)
