"""A tiny transformers model of a named type, with the usual head and inputs of that type."""

import copy
import inspect
from dataclasses import dataclass
from functools import cache
from importlib import import_module
from typing import Any

import torch
from torch import Tensor, nn

from pytest_torch._errors import OptionError, did_you_mean
from pytest_torch._integration.sources import MakeTensor
from pytest_torch._integration.sources.hf_config import VOCABULARY, shrink
from pytest_torch._running.boundary import ModelError, attempt, relay
from pytest_torch._running.locate import summary

# A type with several heads gets the first. BERT has a causal head too, but is an encoder.
_HEADS = ("SEQ_TO_SEQ_CAUSAL_LM", "SPEECH_SEQ_2_SEQ", "MASKED_LM", "CAUSAL_LM", "CTC")
_TABLES = [f"MODEL_FOR_{head}_MAPPING" for head in (*_HEADS, "IMAGE_CLASSIFICATION")]
_MOST_WEIGHTS = 100_000_000
_SAMPLES, _TOKENS, _TARGETS = 3, 14, 11
_FIRST_ORDINARY_TOKEN = 24


@dataclass(frozen=True)
class _Architecture:
    cls: Any
    config: Any

    def model(self) -> nn.Module:
        model: nn.Module = relay(self.cls, copy.deepcopy(self.config))
        return model

    def inputs(self, make_tensor: MakeTensor) -> dict[str, Tensor]:
        takes = inspect.signature(self.cls.forward).parameters
        config, main = self.config, self.cls.main_input_name

        def tokens(length: int) -> Tensor:
            high = min(VOCABULARY, getattr(config, "vocab_size", None) or VOCABULARY)
            low = min(_FIRST_ORDINARY_TOKEN, high // 2)
            return make_tensor(_SAMPLES, length, dtype=torch.long, low=low, high=high)

        if main == "pixel_values":
            vision = getattr(config, "vision_config", config)
            side = getattr(vision, "image_size", 64)
            sides = (side, side) if isinstance(side, int) else side
            return {main: make_tensor(_SAMPLES, getattr(vision, "num_channels", 3), *sides)}
        if main == "input_values":
            inputs = {main: make_tensor(_SAMPLES, 4000)}
        elif main == "input_features" and hasattr(config, "num_mel_bins"):
            frames = 2 * config.max_source_positions
            inputs = {main: make_tensor(_SAMPLES, config.num_mel_bins, frames)}
        else:
            inputs = {"input_ids": tokens(_TOKENS)}
        first = next(iter(inputs.values()))
        if "attention_mask" in takes and first.ndim == 2:
            inputs["attention_mask"] = torch.ones_like(first, dtype=torch.long)
        if config.is_encoder_decoder:
            inputs["decoder_input_ids"] = targets = tokens(_TARGETS)
            if "decoder_attention_mask" in takes:
                inputs["decoder_attention_mask"] = torch.ones_like(targets)
        return inputs


@cache
def transformers_source(name: str) -> _Architecture:
    auto = import_module("transformers.models.auto")
    if name not in auto.CONFIG_MAPPING:
        hint = did_you_mean(name, auto.CONFIG_MAPPING.keys())
        raise OptionError(f"transformers has no model type {name!r}. {hint}")
    advice = "Build it in a factory of your own, and give --torch-model-inputs."
    kind = auto.CONFIG_MAPPING[name]
    tables = [getattr(auto, table) for table in (*_TABLES, "MODEL_MAPPING")]
    cls = next((table[kind] for table in tables if kind in table), None)
    if cls is None:
        raise OptionError(f"hf-tiny:{name} is only a part of another model. {advice}")
    cls = cls[0] if isinstance(cls, tuple) else cls
    try:
        # The language head of a model with several modalities takes only the text's config.
        found = _Architecture(cls, shrink(attempt(cls.config_class)))
        with torch.device("meta"), torch.random.fork_rng(devices=[]):
            weights = sum(parameter.numel() for parameter in attempt(found.model).parameters())
    except ModelError as error:
        reason = f"hf-tiny:{name} cannot be made tiny: {summary(error)}"
        raise OptionError(f"{reason}. {advice}") from error
    if weights > _MOST_WEIGHTS:
        raise OptionError(f"hf-tiny:{name} still has {weights:,} weights when shrunk. {advice}")
    return found
