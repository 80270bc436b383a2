"""Plain torch that shows a transformers model breaking an invariant, with no part of the plugin.

Each returns a difference as a share of the largest logit. Rounding gives about 1e-6.
"""

import inspect

import torch


def loud(model):
    """Weights at which each layer keeps the size of its input."""
    for parameter in model.parameters():
        if parameter.ndim > 1:
            torch.nn.init.normal_(parameter, std=parameter.shape[1:].numel() ** -0.5)
        elif not parameter.any():
            torch.nn.init.normal_(parameter, std=0.3)
    return model.eval()


def _gap(new, old):
    return float((new - old).nan_to_num(torch.inf).abs().max() / old.abs().max())


def _sequence(inputs):
    return "decoder_input_ids" if "decoder_input_ids" in inputs else "input_ids"


def _padded(model, inputs, side, **more):
    """Two thirds of the first input alone, and with the rest marked as padding."""
    name, values = next(iter(inputs.items()))
    length = 2 * values.shape[1] // 3
    keep = (torch.arange(values.shape[1]) < length).long().expand_as(values)
    cut = inputs | {name: values[:, :length], "attention_mask": keep[:, :length]}
    if not values.is_floating_point():
        values = values.where(keep == 1, getattr(model.config, "pad_token_id", None) or 0)
    shift = 0 if side == "right" else -length
    padded = inputs | {name: values.roll(shift, 1), "attention_mask": keep.roll(shift, 1)}
    alone, whole = (
        model(**each, **{k: make(each) for k, make in more.items()}).logits
        for each in (cut, padded)
    )
    steps = alone.shape[1]
    return _gap(whole[:, :steps] if side == "right" else whole[:, -steps:], alone)


def right_padding(model, inputs):
    """A sample alone differs from itself padded on the right."""
    return _padded(model, inputs, "right")


def decoder_padding(model, inputs):
    """A target alone differs from itself padded on the right."""
    ids = inputs["decoder_input_ids"]
    keep = (torch.arange(ids.shape[1]) < 6).long().expand_as(ids)
    cut = {"decoder_input_ids": ids[:, :6], "decoder_attention_mask": keep[:, :6]}
    padded = model(**inputs | {"decoder_attention_mask": keep}).logits
    return _gap(padded[:, :6], model(**inputs | cut).logits)


def left_shift(model, inputs):
    """A sample alone differs from itself padded on the left, though it is given its positions."""

    def positions(each):
        return (each["attention_mask"].cumsum(1) - 1).clamp(min=0)

    return _padded(model, inputs, "left", position_ids=positions)


def left_padding(model, inputs):
    """The tokens under a mask on the left change the real positions."""
    name = _sequence(inputs) if "decoder_attention_mask" in inputs else "input_ids"
    ids, mask = inputs[name], name.replace("input_ids", "attention_mask")
    keep = (torch.arange(ids.shape[1]) >= 5).long().expand_as(ids)
    old, new = (
        model(**inputs | {name: each, mask: keep}).logits[:, 5:]
        for each in (ids, ids.where(keep == 1, ids.roll(1, 0)))
    )
    return _gap(new, old)


def future(model, inputs):
    """Later tokens change earlier logits."""
    name = _sequence(inputs)
    ids = inputs[name]
    changed = torch.cat([ids[:, :5], ids[:, 5:].roll(1, 0)], 1)
    return _gap(model(**inputs | {name: changed}).logits[:, :5], model(**inputs).logits[:, :5])


def future_in_eager(model, inputs):
    """Later tokens change earlier logits, with eager attention and no mask."""
    model.set_attn_implementation("eager")
    return future(model, {"input_ids": inputs["input_ids"]})


def _pieces(model, inputs, cuts, masked=False):
    name = _sequence(inputs)
    inputs = {key: value for key, value in inputs.items() if "mask" not in key}
    ids, state, logits = inputs[name], {}, []
    positions = torch.arange(ids.shape[1])[None]
    for piece, steps in zip(
        ids.tensor_split(cuts, 1), positions.tensor_split(cuts, 1), strict=True
    ):
        if "position_ids" in inspect.signature(model.forward).parameters:
            state["position_ids"] = steps
        if masked:
            state["attention_mask"] = torch.ones_like(ids)[:, : steps.max() + 1]
        output = model(**inputs | {name: piece}, **state, use_cache=True)
        state = {
            key: output[key]
            for key in ("past_key_values", "cache_params", "state", "mems")
            if key in output
        }
        logits.append(output.logits)
    whole = model(**inputs).logits
    ends = [*cuts, ids.shape[1]]
    return max(
        _gap(part, whole[:, end - part.shape[1] : end])
        for part, end in zip(logits, ends, strict=True)
    )


def single_steps(model, inputs):
    """Tokens that are fed one at a time with the cache differ from one call."""
    return _pieces(model, inputs, list(range(4, inputs[_sequence(inputs)].shape[1])))


def single_steps_with_mask(model, inputs):
    """The same, for a model that needs a mask over all steps so far."""
    return _pieces(model, inputs, list(range(4, inputs["input_ids"].shape[1])), masked=True)


def several_steps(model, inputs):
    """Several tokens that are fed at once after a cache differ from one call."""
    return _pieces(model, inputs, [3, 8])


def wrong_gradient(model, inputs):
    """The gradient of the first layer's query weights is not the slope of the logits."""
    table = next(p for name, p in model.named_parameters() if "query" in name or "q_proj" in name)
    direction, mix = torch.randn_like(table), torch.randn_like(model(**inputs).logits)

    def value():
        return (model(**inputs).logits * mix).sum()

    with torch.enable_grad():
        slope = (torch.autograd.grad(value(), table)[0] * direction).sum()
    model.double()
    table += 1e-4 * direction
    up = value()
    table -= 2e-4 * direction
    # Models compute their norms in float32, so only the first digits of a slope count.
    return max(0.0, _gap((up - value()) / 2e-4, slope) - 0.02)
