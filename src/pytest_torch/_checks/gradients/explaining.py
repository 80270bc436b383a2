"""Why a model does not learn: faults that bound its outputs, and limits that are its design."""

import re
from typing import Any

import torch
from torch import Tensor, nn

from pytest_torch._errors import IN_THE_LOSS, Location
from pytest_torch._probing.layout import Subject
from pytest_torch._probing.loss_floor import last_layer_floor
from pytest_torch._running.harness import Run
from pytest_torch._running.optimise import LossFn, backward, traced_loss
from pytest_torch._running.trace import Call
from pytest_torch._values.tree import Tensors, same_values

_RIGHT_ANGLE = 1e-5
"""A cosine that rounding can give, and chance hardly does."""
Explanation = tuple[nn.Module | Location | str | None, str]

_REARRANGES = re.compile(
    r"View|Reshape|Transpose|Permute|Slice|Select|[Ss]queeze|Clone"
    r"|ToCopy|^TB|Expand|ClampMin"
)
_SQUASHED_TWICE = {
    "LogSoftmaxBackward0": ("SoftmaxBackward0", "SigmoidBackward0"),
    "BinaryCrossEntropyWithLogitsBackward0": ("SoftmaxBackward0", "SigmoidBackward0"),
    "SoftmaxBackward0": ("SoftmaxBackward0",),
    "SigmoidBackward0": ("SigmoidBackward0",),
}


def double_squash(subject: Subject, loss_fn: LossFn) -> Explanation | None:
    """Probabilities or unit vectors that are used as logits."""
    trace, _ = traced_loss(subject, loss_fn)
    for node in trace.owners:
        if node.name() in _SQUASHED_TWICE:
            source = _before_views(node.next_functions[0][0])
            if name := _squash(source, _SQUASHED_TWICE[node.name()]):
                maker = trace.owners[source]
                cause = f"the result of a {name} is used as logits. Drop the {name}."
                return maker.module if maker else IN_THE_LOSS, cause
    return None


def _before_views(node: Any) -> Any:
    while node is not None and _REARRANGES.search(node.name()):
        node = node.next_functions[0][0]
    return node


def _squash(node: Any, names: tuple[str, ...]) -> str | None:
    name = node.name() if node is not None else ""
    if name == "DivBackward0" and (divisor := _before_views(node.next_functions[1][0])):
        return "normalize" if "Norm" in divisor.name() else None
    return name.removesuffix("Backward0").lower() if name in names else None


def collapse(subject: Subject) -> Explanation | None:
    """A module that gives the same result for other inputs, so that the model's is the same too."""

    def same(a: Tensors, b: Tensors) -> bool:
        return all(path in b and same_values(a[path], b[path]) for path in a)

    calls = subject.trace().calls
    twins = {c.key: c for c in subject.trace(Run(next(subject.inputs.variants()))).calls}
    blind = [
        call
        for call in calls
        if (twin := twins.get(call.key))
        and same(call.output, twin.output)
        and not same(call.inputs.tensors, twin.inputs.tensors)
    ]
    if not blind or blind[-1] is not calls[-1]:
        return None
    # A table of positions ignores its input too, but is not what the next module receives.
    fed = [c for c in blind if any(t.is_floating_point() for t in c.inputs.tensors.values())]
    return (fed or blind)[0].module, "its output ignores its input."


def output_maker(subject: Subject, loss_fn: LossFn, goal: float) -> Explanation:
    """The module that bounds the output, if no result of the last layer would reach the goal."""
    calls = subject.trace().calls
    floor = last_layer_floor(subject, loss_fn)
    if floor is None or floor <= goal or not calls:
        return None, (
            "the model is too small or too slow to memorise this batch. "
            "Use fewer samples, or set the steps, lr or target_loss option."
        )

    def makes_output(call: Call) -> bool:
        final = calls[-1].output.values()
        made = [t for t in call.output.values() if any(same_values(t, f) for f in final)]
        return any(torch.is_floating_point(tensor) for tensor in made)

    maker = next(filter(makes_output, calls), None)
    return maker.module if maker else None, "its last activation cannot reach the targets."


def normalised_layers(subject: Subject, loss_fn: LossFn) -> list[nn.Module]:
    """Those that ignore the scale of a matrix, which is then at right angles to its gradient."""
    with subject.restoring():
        subject.model.train()
        trace, loss = traced_loss(subject, loss_fn)
        backward(subject, loss_fn, loss)
        return [
            call.module
            for call in trace.calls
            if not call.turn and list(call.output) == ["output"]
            if any(
                p.ndim > 1
                and p.grad is not None
                and _at_right_angles(p.detach(), p.grad.to_dense())
                for p in call.module.parameters(recurse=False)
            )
        ]


def _at_right_angles(a: Tensor, b: Tensor) -> bool:
    return bool((a * b).sum().abs() < _RIGHT_ANGLE * a.norm() * b.norm())
