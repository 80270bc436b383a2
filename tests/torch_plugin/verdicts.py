"""Small models from functions, and the verdict of one sub-check on them."""

import pytest
import torch
from torch import nn

import pytest_torch
from pytest_torch._checks import registry
from pytest_torch._context import current


def layer(function, **parts):
    """A module whose forward is `function`, with `self` as its first parameter."""
    made = type("Layer", (nn.Module,), {"forward": function})()
    for name, part in parts.items():
        setattr(made, name, part)
    return made.eval()


def verdict(name, model, inputs, loss=None, **options):
    """The status of a sub-check that nobody has asked for by name, and all that it said."""
    start, text = len(current().outcomes), ""
    try:
        if loss:
            pytest_torch.assert_gradients_finite(model.train(), inputs, loss, **options)
        else:
            others = _contract_names() - {name}
            pytest_torch.check_inference_contract(model, inputs, skip=sorted(others), **options)
    except pytest_torch.CheckFailure as failure:
        text = str(failure)
    except pytest.skip.Exception:
        pass  # No sub-check ran, and the outcome says why.
    (outcome,) = [each for each in current().outcomes[start:] if each.name == name]
    return outcome.status, text if outcome.status == "failed" else outcome.message


def _contract_names():
    return {each.name for each in registry.checks()["inference_contract"].sub_checks}


def steps(tensor, start=0):
    return start + torch.arange(tensor.shape[1], device=tensor.device)


def attend(h, allowed=None):
    return h + torch.nn.functional.scaled_dot_product_attention(h, h.roll(1, -1), h, allowed)
