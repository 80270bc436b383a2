"""The contract that any model should keep in eval mode, as a list of named sub-checks."""

import math
from collections.abc import Callable, Sequence
from contextlib import suppress
from itertools import chain
from typing import Any

import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

from pytest_torch._checks.relations import nonfinite, outputs
from pytest_torch._checks.runner import check, sub_check
from pytest_torch._errors import Fault, Passed, Result
from pytest_torch._probing.layout import Subject
from pytest_torch._running.boundary import ModelError, relay
from pytest_torch._running.locate import module_named, qualified
from pytest_torch._running.state import contents, own_attributes
from pytest_torch._running.trace import GraphTrace
from pytest_torch._values.compare import listing
from pytest_torch._values.inputs import is_binary
from pytest_torch._values.tree import graph_nodes, is_finite, leaves, only_tensors, tensors


@check(
    "inference_contract",
    group="contract",
    order=10,
    umbrella=True,
    tolerance="batch_invariance",
    reads_layout=True,
)
def check_inference_contract(
    subject: Subject, *, checks: Sequence[str] | None = None, raise_on_failure: bool = True
) -> Result:
    """The model keeps the promises that any model in eval mode should."""
    return Passed("its sub-checks")


@sub_check("inference_contract", order=10)
def eval_mode(subject: Subject) -> Result:
    """Every module is in eval mode, also below an overridden `train()`."""
    model = subject.model
    training = [path for path, module in model.named_modules() if module.training]
    if not training:
        return Passed("every module")
    steps = training[0].split(".")
    above = [module_named(model, ".".join(steps[:n])) for n in range(len(steps), -1, -1)]
    override = next((m for m in above if type(m).train is not nn.Module.train), None)
    if model.training:
        return Fault("the model is in training mode", model, "no model.eval().")
    cause = "an overridden train() does not call super().train(mode)."
    return Fault(f"still in training mode: {listing(training)}", override or above[0], cause)


class _Overflow(TorchFunctionMode):
    """Notices an operation that makes an infinity out of finite numbers."""

    happened = False

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        given = list(leaves((args, kwargs)).values())
        result = relay(func, *args, **(kwargs or {}))
        if isinstance(result, Tensor) and _infinite(result) and not any(map(_infinite, given)):
            name = getattr(func, "__name__", "")
            log_of_mask = name.startswith("log") and is_binary(given[0])
            self.happened |= not log_of_mask and "empty" not in name
        return result


def _infinite(value: object) -> bool:
    if isinstance(value, Tensor):
        return bool(leaves(value)["output"].isinf().any())
    return isinstance(value, float) and math.isinf(value)


@sub_check("inference_contract", order=20, needs=[outputs])
def finite_outputs(subject: Subject) -> Result:
    """Outputs hold no NaN and no overflow. An infinity that the model writes itself passes."""
    overflow = _Overflow()
    for path, output in only_tensors(subject.expected).items():
        if is_finite(output):
            continue
        nans, infinities = int(output.isnan().sum()), int(output.isinf().sum())
        if not nans and infinities < output.numel():
            subject.run(subject.example, lambda: overflow)
            if not overflow.happened:
                continue
        count = f"{nans} NaN" if nans else f"{infinities} infinite"
        raise nonfinite(subject, f"{path} has {count} values of {output.numel()}")
    return Passed("the example")


@sub_check("inference_contract", order=100)
def registration(subject: Subject) -> Result:
    """No layer or parameter hides in a plain list, a dict or a closure."""
    model = subject.model
    known = {id(each) for each in chain(model.modules(), model.parameters(), model.buffers())}
    for module in model.modules():
        for name, value in own_attributes(module).items():
            for item in contents(value):
                if id(item) not in known and _is_stray(item, known):
                    raise Fault(
                        f"{qualified(model, module, name)} holds a {type(item).__name__} that is "
                        "not registered, so it is not trained, saved, moved or put in eval mode",
                        module,
                        "a plain list or dict where nn.ModuleList, nn.ModuleDict or "
                        "nn.ParameterList is needed, or a tensor that is not an nn.Parameter.",
                    )
    with suppress(ModelError), subject.restoring(), torch.enable_grad():
        _no_strays_in_graph(subject, known)
        return Passed("the attributes, and the autograd graph of the example")
    return Passed("the attributes only, as the model does not run with gradients")


def _no_strays_in_graph(subject: Subject, known: set[int]) -> None:
    """Closures and globals hide their layers from a search, but not from autograd."""

    def is_stray(node: Any) -> bool:
        leaf = getattr(node, "variable", None)
        return isinstance(leaf, nn.Parameter) and id(leaf) not in known

    output = subject.forward()
    if any(map(is_stray, graph_nodes(tensors(output).values()))):
        trace = GraphTrace(subject.model)
        with trace.recording():
            subject.forward()
        user = next((call for node, call in trace.owners.items() if is_stray(node)), None)
        raise Fault(
            "forward uses a parameter that is not registered, so it is not trained or saved",
            user.module if user else None,
            "a layer that is built in forward, or held by a closure or a global.",
        )


def _is_stray(item: Any, known: set[int]) -> bool:
    if isinstance(item, nn.Module):
        # A frozen module may be hidden on purpose, to keep a teacher out of checkpoints.
        drops = any("Dropout" in type(m).__name__ and id(m) not in known for m in item.modules())
        parameters = list(item.parameters())
        learns = any(p.requires_grad and id(p) not in known for p in parameters)
        holds_us = any(id(module) in known for module in item.modules())
        return not holds_us and (learns or (drops and item.training and not parameters))
    if not isinstance(item, Tensor) or not item.requires_grad:
        return False
    # weight_norm keeps a plain tensor that is computed from registered parameters.
    return not any(id(getattr(node, "variable", None)) in known for node in graph_nodes([item]))
