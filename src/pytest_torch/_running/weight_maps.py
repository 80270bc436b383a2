"""Carry a reference's weights into a port, and the port's gradients back.

A map is a function from one state dict to the other. It runs under autograd, so whatever it does
to the weights (transpose, split, join, fold), its derivative takes the gradients the other way.
"""

import re
from collections.abc import Callable, Collection, Mapping
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

from pytest_torch._errors import Fault, OptionError, did_you_mean, known_names
from pytest_torch._running.boundary import ModelError, attempt, relay
from pytest_torch._running.locate import locate, owner_of, summary
from pytest_torch._values.compare import listing
from pytest_torch._values.tree import Tensors

Weights = Mapping[str, Any] | Callable[[Tensors], Mapping[str, Tensor]]


def renamed(name: str, pattern: str, replacement: str) -> str | None:
    """`name` by the rule, or None if it does not match. Each `*` carries its text over in turn."""
    if replacement.count("*") > pattern.count("*"):
        raise OptionError(f"{replacement!r} has more * than {pattern!r}, which fills them.")
    if not (match := re.fullmatch("(.*?)".join(map(re.escape, pattern.split("*"))), name)):
        return None
    texts = iter(match.groups())
    return re.sub(r"\*", lambda _: next(texts), replacement)


def first_rules(names: Collection[str], patterns: Collection[str], option: str) -> dict[str, str]:
    """The first pattern that matches, for each name that has one. Refuses an unused one."""
    found: dict[str, str] = {}
    for pattern in patterns:
        taken = [n for n in names if n not in found and renamed(n, pattern, "") is not None]
        if not taken:
            raise OptionError(
                f"the rule {pattern!r} in {option} applies to none of the keys, or an earlier "
                f"rule takes them all. {did_you_mean(pattern, names)}"
            )
        found |= dict.fromkeys(taken, pattern)
    return found


def _by_rules(rules: Mapping[str, Any], wanted: list[str], state: Tensors) -> Tensors:
    found = {name: state[name] for name in wanted if name in state}
    for name, pattern in first_rules(wanted, rules, "weights").items():
        rule = [rules[pattern]] if isinstance(rules[pattern], str) else list(rules[pattern])
        change = rule.pop() if rule and callable(rule[-1]) else None
        if not all(isinstance(each, str) for each in rule) or (len(rule) != 1 and not change):
            raise OptionError(f"weights[{pattern!r}] must be a name, or names and then a function.")
        sources = [str(renamed(name, pattern, each)) for each in rule]
        known_names(sources, state, f"tensor of the reference, from which weights takes {name}:")
        found[name] = relay(change, *map(state.get, sources)) if change else state[sources[0]]
    return {name: found[name] for name in wanted if name in found}


def converted(weights: Weights, model: nn.Module, reference: nn.Module) -> Tensors:
    """The tensors for the model, with their autograd history from the reference's parameters."""
    own = model.state_dict(keep_vars=True)
    convert = partial(_by_rules, weights, list(own)) if isinstance(weights, Mapping) else weights
    try:
        found = attempt(convert, dict(reference.state_dict(keep_vars=True)))
    except ModelError as error:
        raise OptionError(f"weights raised {summary(error)}.") from error.error
    if not isinstance(found, Mapping):
        raise OptionError(f"weights returned a {type(found).__name__}. Return a state dict.")
    known_names(found, own, "tensor of the model, to which weights gives a value:")
    for name, tensor in found.items():
        if isinstance(own[name], Tensor) and tensor.shape != own[name].shape:
            raise Fault(
                f"weights gives {name} the shape {tuple(tensor.shape)}, "
                f"and the model has {tuple(own[name].shape)}",
                locate(model, owner_of(model, name)),
                "the reference stores it transposed, fused or split. Convert it in weights.",
            )
    filled = {id(own[name]) for name in found}
    if missing := [name for name, p in model.named_parameters() if id(p) not in filled]:
        raise Fault(
            f"weights gives no value to {listing(missing, 8)}",
            locate(model, owner_of(model, missing[0])),
            "the reference has another name for it, or no such parameter. "
            + did_you_mean(missing[0], reference.state_dict()),
        )
    return dict(found)


def load(weights: Weights, model: nn.Module, reference: nn.Module) -> None:
    if not reference.state_dict():
        raise OptionError("weights needs a reference that is a module with weights.")
    with torch.no_grad():
        attempt(model.load_state_dict, converted(weights, model, reference), strict=False)


def pull_back(weights: Weights, model: nn.Module, reference: nn.Module) -> bool:
    """Add the model's gradients to the reference's. False if the map hides how a weight arose."""
    own = model.state_dict(keep_vars=True)
    with torch.enable_grad():
        found = converted(weights, model, reference)
    # Of tied names the last is the one whose value stays.
    pairs = {id(own[name]): (own[name], new) for name, new in found.items()}.values()
    used = [(p.grad, new) for p, new in pairs if isinstance(p, nn.Parameter) and p.grad is not None]
    if any(not new.requires_grad and new.unique().numel() > 1 for _, new in used):
        return False
    used = [(grad.to_dense().to(new), new) for grad, new in used if new.requires_grad]
    torch.autograd.backward([new for _, new in used], [grad for grad, _ in used])
    return True
