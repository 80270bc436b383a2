"""Show the error between two models layer by layer, without judging it."""

from collections.abc import Mapping
from typing import Any

from torch import nn

from pytest_torch._checks.ports.pair import Pair
from pytest_torch._checks.runner import prepared
from pytest_torch._errors import Fault, OptionError
from pytest_torch._probing.layer_diffs import DivergenceReport
from pytest_torch._running.boundary import ModelError
from pytest_torch._running.weight_maps import Weights
from pytest_torch._values.inputs import Inputs

__tracebackhide__ = True


def localize_divergence(
    model_a: nn.Module,
    model_b: nn.Module,
    inputs: Any,
    *,
    inputs_b: Any = None,
    rtol: float | None = None,
    atol: float | None = None,
    module_map: Mapping[str, str] | None = None,
    leaf_only: bool = True,
    weights: Weights | None = None,
) -> DivergenceReport:
    """Run both models, and compare the output of each layer of the first with that of its twin."""
    if not (isinstance(model_a, nn.Module) and isinstance(model_b, nn.Module)):
        raise OptionError("localize_divergence compares layers, so give it two torch.nn.Modules.")
    try:
        with (
            prepared(model_a, Inputs.of(inputs)) as subject,
            Pair(
                subject, model_b, inputs_b, weights, module_map, rtol=rtol, atol=atol
            ).sides() as sides,
        ):
            for side in (sides.ours, sides.theirs):
                side.run(side.example)  # A trace would stop at an error without a word.
            layers = sides.layers()
    except ModelError as error:
        raise error.error from None
    except Fault as fault:
        raise OptionError(f"{fault.what}: {fault.cause}") from None
    return DivergenceReport(layers.listed(leaf_only=leaf_only), rtol, atol)
