"""A tiny transformers model of a named type, with the usual head and inputs of that type.

Configs spell the same size in many ways, so they are shrunk by the names of their fields. Windows
and chunks become shorter than the example, so that the code for their edges runs.
"""

import copy
import inspect
import re
from collections.abc import Callable
from functools import partial
from importlib import import_module
from typing import Any

import torch
from torch import Tensor, nn

from pytest_torch._errors import OptionError, known_names
from pytest_torch._running.boundary import attempt, relay
from pytest_torch._suite.model_suite import MakeTensor

Factories = tuple[Callable[[], nn.Module], Callable[[MakeTensor], Any]]
"""Of a model and of its inputs."""
ADVICE = "Build it in a factory of your own, and give --torch-model-inputs."
# A type with several heads gets the first. BERT has a causal head too, but is an encoder.
_HEADS = ("SEQ_TO_SEQ_CAUSAL_LM", "SPEECH_SEQ_2_SEQ", "MASKED_LM", "CAUSAL_LM", "CTC")
_TABLES = [f"MODEL_FOR_{head}_MAPPING" for head in (*_HEADS, "IMAGE_CLASSIFICATION")]
_TABLES.append("MODEL_MAPPING")
_MOST_WEIGHTS = 100_000_000
_SAMPLES, _TOKENS, _TARGETS = 3, 14, 11
_FIRST_ORDINARY_TOKEN = 24
WIDTH = 32
VOCABULARY = 128
_SIZES = {
    r"(\w+_)?vocab_size(_per_layer_input)?|ngram_vocab_size_base": VOCABULARY,
    r"(\w+_)?(key_value_heads|kv_heads)|num_query_groups": 2,
    r"(\w+_)?(attention|n|num|key|value|mamba)_heads|n_head": 4,
    r"qk_(rope|nope)_head_dim|rotary_dim": 4,
    r"(\w+_)?head_(dim|size)|d_kv|d_head|dim_head|kv_channels|query_pre_attn_scalar": 8,
    r"(\w+_)?(d_state|state_size|rank)": 8,
    r"(\w+_)?(intermediate_size|ffn_dim|ffn_hidden_size)(_mlp)?|d_ff|dff|dim_ff|d_inner"
    r"|feed_forward_size|mamba_d_ssm": 2 * WIDTH,
    r"(\w+_)?(hidden_size|hidden_dim|embedding_size|embed_dim|embedding_dim|emb_size)"
    r"(_per_layer_input)?|d_model|n_embd|dim|emb_dim|lru_width|word_embed_proj_dim"
    r"|intra_bottleneck_size|projection_dim|d_latents": WIDTH,
    r"(num|n|moe_num)_(local_|routed_)?experts|zero_expert_num": 4,
    r"num_experts_per_tok(en)?|moe_(top)?k|top_k_experts": 2,
    r"n_groups?|topk_group|first_k_dense_replace|num_dense_layers": 1,
    r"sliding_window(_size)?|attention_window(_size)?|local_attention|(\w+_)?chunk_size": 8,
    r"max_\w*position(s|_embeddings)|n_positions|n_ctx|max_seq_len|context_length": 128,
    r"num_conv_pos_embeddings|num_conv_pos_embedding_groups": 4,
    r"image_size": 64,
}
_DEPTH = re.compile(r"(num_|n_)?(hidden_|encoder_|decoder_)?layers?")
_TOKEN = re.compile(r"\w+_token_(id|index)")
_LAYER_KINDS = ("layer_types", "layers_block_type", "mlp_layer_types")
_EXPERTS = {"n_routed_experts": 4, "n_shared_experts": 1, "num_experts_per_tok": 2}
_SWIN = {"depths": [2, 2], "num_heads": [2, 4], "window_size": 4, "out_indices": [2]}
_SWIN |= {"out_features": None}
_STATED: dict[str, dict[str, Any]] = {
    "bamba": {"attn_layer_indices": [1]},
    "deepseek_v2": _EXPERTS,
    "dots1": _EXPERTS,
    "esm": {"vocab_size": VOCABULARY, "pad_token_id": 1, "mask_token_id": 2},
    "fsmt": {"use_cache": False},  # With a cache it decodes only the last token.
    "gpt_neo": {"attention_types": [[["global", "local"], 1]], "window_size": 8},
    "granitemoehybrid": {"layer_types": ["mamba", "attention"]},
    "hunyuan_v1_dense": {"head_dim": 8},
    "hunyuan_v1_moe": {"head_dim": 8},
    "jamba": {"attn_layer_period": 2, "attn_layer_offset": 1},
    "lfm2_moe": {"layer_types": ["conv", "full_attention"]},
    "mamba2": {"num_heads": 8},
    "ministral": {"head_dim": 8},
    "nemotron": {"num_key_value_heads": 2},
    "recurrent_gemma": {"block_types": ["recurrent", "attention"]},
    "swin": _SWIN,
    "swinv2": _SWIN,
    "xmod": {"default_language": "en_XX"},
}
"""Fields that have no usable default, or must agree in ways that their names do not show."""


def tiny_transformer(name: str) -> Factories:
    auto = import_module("transformers.models.auto")
    known_names(name, auto.CONFIG_MAPPING.keys(), "model type of transformers:")
    kind, tables = auto.CONFIG_MAPPING[name], [getattr(auto, table) for table in _TABLES]
    if (cls := next((table[kind] for table in tables if kind in table), None)) is None:
        raise OptionError(f"hf-tiny:{name} is only a part of another model. {ADVICE}")
    cls = cls[0] if isinstance(cls, tuple) else cls
    # The language head of a model with several modalities takes only the text's config.
    config = shrink(attempt(cls.config_class))
    with torch.device("meta"):
        weights = sum(each.numel() for each in attempt(cls, copy.deepcopy(config)).parameters())
    if weights > _MOST_WEIGHTS:
        raise OptionError(f"hf-tiny:{name} still has {weights:,} weights when shrunk. {ADVICE}")
    return lambda: relay(cls, copy.deepcopy(config)), partial(_inputs, cls, config)


def _inputs(cls: Any, config: Any, make_tensor: MakeTensor) -> dict[str, Tensor]:
    takes, main = inspect.signature(cls.forward).parameters, cls.main_input_name
    if main == "pixel_values":
        vision = getattr(config, "vision_config", config)
        side = getattr(vision, "image_size", 64)
        sides = (side, side) if isinstance(side, int) else side
        return {main: make_tensor(_SAMPLES, getattr(vision, "num_channels", 3), *sides)}
    high = min(VOCABULARY, getattr(config, "vocab_size", None) or VOCABULARY)
    low = min(_FIRST_ORDINARY_TOKEN, high // 2)
    tokens = partial(make_tensor, _SAMPLES, dtype=torch.long, low=low, high=high)
    if main == "input_values":
        first = make_tensor(_SAMPLES, 4000)
    elif main == "input_features" and hasattr(config, "num_mel_bins"):
        first = make_tensor(_SAMPLES, config.num_mel_bins, 2 * config.max_source_positions)
    else:
        main, first = "input_ids", tokens(_TOKENS)
    inputs = {main: first}
    if "attention_mask" in takes and first.ndim == 2:
        inputs["attention_mask"] = torch.ones_like(first, dtype=torch.long)
    if config.is_encoder_decoder:
        inputs["decoder_input_ids"] = targets = tokens(_TARGETS)
        if "decoder_attention_mask" in takes:
            inputs["decoder_attention_mask"] = torch.ones_like(targets)
    return inputs


def shrink(config: Any) -> Any:
    """A new config. Fields that it does not state are derived again by the config's class."""
    fields = inspect.signature(type(config).__init__).parameters
    values = {name: value for name, value in vars(config).items() if name in fields}
    depths = [n for name, n in values.items() if _DEPTH.fullmatch(name) and type(n) is int]
    layers = _telling_layers(values, max(depths, default=0))
    changes: dict[str, Any] = {}
    for name, value in values.items():
        if hasattr(value, "to_dict"):
            changes[name] = shrink(value).to_dict()
        elif _TOKEN.fullmatch(name) and value is not None:
            changes[name] = _special_token(value)
        elif type(value) is int and _DEPTH.fullmatch(name):
            changes[name] = min(value, len(layers))
        elif type(value) is int and (size := _size(name)):
            changes[name] = min(value, size)
        elif isinstance(value, list | tuple) and len(value) in depths and len(value) > len(layers):
            changes[name] = [value[layer] for layer in layers if layer < len(value)]
        elif name == "conv_dim":
            changes[name] = [WIDTH] * len(value)
        elif name == "depths":
            changes[name] = [min(depth, 2) for depth in value]
    if values.get("num_key_value_heads") == values.get("num_attention_heads", 0):
        changes["num_key_value_heads"] = changes.get("num_attention_heads")
    changes |= _STATED.get(config.model_type, {})
    return attempt(type(config), **changes)


def _size(name: str) -> int | None:
    return next((size for pattern, size in _SIZES.items() if re.fullmatch(pattern, name)), None)


def _special_token(token: int | list[int]) -> int:
    """Special tokens stay apart from each other, and below the ids of the example."""
    first = token[0] if isinstance(token, list | tuple) else token
    return first if first < 8 else 8 + first % 16


def _telling_layers(values: dict[str, Any], depth: int) -> list[int]:
    """The first layer of each kind, and at least two."""
    lists = [values[name] for name in _LAYER_KINDS if len(values.get(name) or ()) == depth > 0]
    kinds = list(zip(*lists, strict=True))
    firsts = sorted({kinds.index(kind) for kind in kinds})
    return firsts if len(firsts) > 1 else [0, 1]
