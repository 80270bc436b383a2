"""Contract sub-check: everything that could learn is reachable through `parameters()`."""

from contextlib import suppress
from itertools import chain
from typing import Any

import torch
from torch import Tensor, nn

from pytest_torch._checks.runner import sub_check
from pytest_torch._errors import Fault, Passed, Result
from pytest_torch._running.boundary import ModelError
from pytest_torch._running.locate import describe, describe_call, qualified
from pytest_torch._running.state import contents, own_attributes
from pytest_torch._running.subject import Subject
from pytest_torch._running.trace import GraphTrace
from pytest_torch._values.tree import graph_nodes, tensors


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
                        describe(model, module),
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
            describe_call(subject.model, user),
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
