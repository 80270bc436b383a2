"""Read a checkpoint, find the weights in it, and give them the names of today."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch
from torch import nn

from pytest_torch._errors import Fault, OptionError, known_names
from pytest_torch._running.boundary import ModelError, attempt
from pytest_torch._running.locate import summary
from pytest_torch._running.weight_maps import renamed

__tracebackhide__ = True

Source = str | os.PathLike[str] | Mapping[str, Any]

_WRAPPERS = ("state_dict", "model", "model_state_dict")
"""Where Lightning, most training scripts and torch's tutorial put the weights."""


def read(source: Source, weights_only: bool) -> Any:
    if isinstance(source, Mapping):
        return source
    Path(source).stat()  # A missing file is a FileNotFoundError.
    try:
        if Path(source).suffix == ".safetensors":
            from safetensors.torch import load_file

            return attempt(load_file, source)
        return attempt(torch.load, source, map_location="cpu", weights_only=weights_only)
    except ModelError as error:
        raise Fault(
            f"{source} cannot be read: {summary(error)}",
            None,
            "the file is damaged or a Git LFS pointer, a class in it has moved, or it holds more "
            "than tensors (give weights_only=False, if you trust it).",
        ) from error.error


def weights_in(content: Any, key: str | None, model: nn.Module) -> Mapping[str, Any]:
    if isinstance(content, Mapping) and key is not None:
        content = content[known_names(key, content, "key of the checkpoint")[0]]
    elif isinstance(content, Mapping) and not content.keys() & model.state_dict().keys():
        inner = [name for name in _WRAPPERS if isinstance(content.get(name), Mapping)]
        if len(inner) == 1:
            content = content[inner[0]]
        elif nested := [name for name, value in content.items() if isinstance(value, Mapping)]:
            raise OptionError(f"the checkpoint holds {nested}. Name the weights with key=.")
    if isinstance(content, nn.Module):
        return content.state_dict()
    if not isinstance(content, Mapping):
        raise OptionError(f"the checkpoint holds a {type(content).__name__}. Give a state dict.")
    return content


def with_new_names(
    state: Mapping[str, Any], prefix: str, rules: Mapping[str, str]
) -> Mapping[str, Any]:
    if not (prefix or rules):
        return state  # With the versions of its modules, which torch keeps in an attribute.
    found, unused = {}, dict.fromkeys(rules)
    for old, value in state.items():
        name = old.removeprefix(prefix)
        for pattern, replacement in rules.items():
            if (new := renamed(name, pattern, replacement)) is not None:
                name = new
                unused.pop(pattern, None)
                break
        if name in found:
            raise OptionError(f"{old} and another key both become {name}. Narrow the rename.")
        found[name] = value
    for pattern in unused:
        raise OptionError(f"the rule {pattern!r} in rename applies to no key. Remove it.")
    return found
