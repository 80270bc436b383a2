"""The names by which models and their libraries say things. No other module spells them.

A name only suggests what to try. The model's behaviour, or an option, decides.
"""

import re
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from torch import nn

from pytest_torch._running.boundary import attempt

BATCH_FIRST_INPUTS = ("attention_mask", "key_padding_mask", "input_ids", "pixel_values")
"""torch and transformers define these as batch-first."""
SURE_MASK = re.compile(r"(?:(.*?)_)?(?:attention|key_padding|padding|pad)_masks?")
LIKELY_MASK = re.compile(
    r"(?:(src|tgt|input|token|seq|valid|attn|text|memory|context|key|kv|enc|encoder)_)?masks?"
    r"|valid|keep|is_pad(?:ding)?|padded"
)
_OWNED_MASK = re.compile(r"(.+)_masks?")
LENGTHS = re.compile(r"(?:(.*)_)?(?:i|seq)?(?:lens?|lengths?)")
PADDING_HINT = re.compile(r"mask|pad|(^|_)len")
POSITION_IDS = "position_ids"
PIECE_POSITIONS = (POSITION_IDS, "positions", "input_pos", "cache_position")
POSITION_TABLE = re.compile(r"(^|[._])(w?pe|pos|positions?|positional|posemb|posenc)([._]|$)")
STATE = re.compile(r"state|cache|hidden|past|mem|carry|kv|buffer|prev|^(h|hc|hx|h_?0)$")
CACHE_SWITCH = "use_cache"
CAUSAL_FLAGS = ("is_causal", "causal")
KEYS_AND_VALUES = ("k", "v", "key", "value", "keys", "values")
CHECKPOINTING_SWITCHES = ("gradient_checkpointing_enable", "set_grad_checkpointing")
"""The methods by which transformers and timm turn activation checkpointing on."""
CHECKPOINT_WRAPPERS = ("state_dict", "model", "model_state_dict")
"""Where Lightning, most training scripts and torch's tutorial put the weights."""
_ATTENTION_CODE = ("eager", "sdpa")
"""That of transformers which runs on every device, with no further package and no compiler."""


def value_at_real_positions(name: str) -> bool | None:
    """What a mask of this name holds where there is no padding, if the name tells."""
    if "key_padding" in name:
        return False
    return True if SURE_MASK.fullmatch(name) and "attention_mask" in name else None


def owner_in_name(name: str) -> str | None:
    """How the name of the input starts that a mask or a length of this name belongs to."""
    match = SURE_MASK.fullmatch(name) or LENGTHS.fullmatch(name) or _OWNED_MASK.fullmatch(name)
    return match[1] if match else None


def pad_ids(model: nn.Module) -> list[int]:
    configs = (getattr(module, "config", None) for module in model.modules())
    declared = [getattr(config, "pad_token_id", None) for config in configs]
    declared += [m.padding_idx for m in model.modules() if isinstance(m, nn.Embedding)]
    return [each for each in declared if isinstance(each, int)]


def declares_causal(module: nn.Module) -> bool:
    return any(getattr(module, name, None) is True for name in CAUSAL_FLAGS)


def graphs_of(value: Any) -> tuple[list[Any], Callable[[list[Any]], Any]] | None:
    """The graphs in a batch of torch_geometric, and the function that batches graphs."""
    if not hasattr(type(value), "to_data_list"):
        return None
    return attempt(value.to_data_list), type(value).from_data_list


def attention_switches(model: nn.Module) -> Iterator[tuple[str, Callable[[], bool]]]:
    """The other attention code that the model offers. A switch says whether it took."""
    # An encoder and a decoder may each hold a config of their own.
    owners: list[Any] = [m for m in model.modules() if hasattr(m, "set_attn_implementation")]
    for name in _ATTENTION_CODE if owners else ():
        if not _uses(owners, name):
            yield f"{name} attention", partial(_choose, owners, name)
    if fused := [m for m in model.modules() if isinstance(vars(m).get("fused_attn"), bool)]:
        value = not fused[0].fused_attn  # timm's switch
        yield f"fused_attn={value}", partial(_fuse, fused, value)


def _uses(owners: list[Any], name: str) -> bool:
    """transformers has a public way to set this, and none to read it."""
    return any(getattr(owner.config, "_attn_implementation", None) == name for owner in owners)


def _choose(owners: list[Any], name: str) -> bool:
    for owner in owners:
        attempt(owner.set_attn_implementation, name)
    return _uses(owners, name)


def _fuse(modules: list[Any], value: bool) -> bool:
    for module in modules:
        module.fused_attn = value
    return True
