"""Every trainable parameter gets a gradient that can teach it something.

One backward pass is not enough to call a parameter dead: a layer behind a factor that starts at
zero learns from the second step, and an expert only when a sample is routed to it.
"""

import re
from collections.abc import Sequence
from contextlib import suppress
from fnmatch import fnmatchcase
from functools import cached_property
from itertools import islice
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.utils.parametrize import is_parametrized, type_before_parametrizations

from pytest_torch._checks.gradients.finite import finite_gradients
from pytest_torch._checks.runner import check, sub_check
from pytest_torch._context import note
from pytest_torch._errors import (
    Fault,
    NotApplicable,
    NotChecked,
    OptionError,
    Passed,
    Result,
    as_list,
)
from pytest_torch._probing.layout import Subject
from pytest_torch._running.boundary import ModelError, attempt
from pytest_torch._running.locate import owner_of, summary
from pytest_torch._running.optimise import Adam, LossFn, backward, forward, traced_loss, trainable
from pytest_torch._running.precision import float64
from pytest_torch._running.state import Snapshot
from pytest_torch._running.trace import Call
from pytest_torch._values.compare import listing
from pytest_torch._values.inputs import Inputs
from pytest_torch._values.tensors import has_float64
from pytest_torch._values.tree import Tensors, graph_nodes

_PATIENCE = 6
"""Steps without a newly reached parameter. Each zero factor on a path costs one."""
_PATIENCE_WITH_RANDOMNESS = 24
"""A block that is dropped half of the time is then missed once in ten million runs."""
_RATE = 1e-3
"""Adam's usual rate, which moves a zero factor far enough for a gradient to pass."""
_VANISHING = 1e-12
"""Of the largest gradient. Adam's epsilon of 1e-8 turns anything below into no step."""
_DOUBTFUL_ULPS = 1e3
"""A gradient within this many roundings of the largest one may be nothing but rounding."""
_NOISE_SHRINKS_TO = 1e-5
"""float64 has nine more digits, so noise falls far below this share and a real gradient stays."""
_ADDED_AT = {
    re.compile(r"(Add|Sub)Backward"): slice(0, 2),
    re.compile(r"(Addmm|Baddbmm)Backward"): slice(0, 1),
    re.compile(r"\w*(Convolution|Norm)Backward"): slice(2, 3),
}
"""For each kind of node, the arguments that it only adds to its result."""
_REARRANGES = re.compile(
    r"View|Reshape|Transpose|Permute|^TB|Slice|Select|Split|[Ss]queeze|Expand|Cat|Clone|ToCopy"
    r"|ClampMin"
)
_ABSENT, _ZERO, _NOISE = "no gradient", "a zero gradient", "only rounding noise as the gradient"
_CAUSES = {
    _ABSENT: "detach(), no_grad(), or a layer that the loss never uses.",
    _ZERO: "a dead ReLU, saturation, rounding, or a factor of zero.",
}


@check("all_params_receive_grad", group="training", order=140)
def assert_all_params_receive_grad(
    subject: Subject,
    loss_fn: LossFn,
    *,
    ignore: Sequence[str] = (),
    allow_zero: bool = False,
    skip: Sequence[str] = (),
) -> Result:
    """No parameter's gradient stays absent or zero for several steps."""
    judge_noise = "rounding_noise" not in as_list(skip) and not allow_zero
    search = Search(subject, loss_fn, as_list(ignore), allow_zero, judge_noise)
    tried = f"{len(search.watched)} parameters over {search.steps} steps"
    return search.fault() or Passed(tried, shares={"search": search})


@sub_check("all_params_receive_grad")
def rounding_noise(subject: Subject, search: "Search", allow_zero: bool) -> Result:
    """No branch is cancelled by a later norm or softmax."""
    if allow_zero:
        return NotApplicable("allow_zero=True")
    if names := list(reversed(search.waiting)):
        return Fault(
            f"{_NOISE} in {search.steps} steps for {listing(names, 2)}",
            owner_of(subject.model, names[0]),
            "a later norm or softmax cancels this branch, so it cannot affect the loss.",
        )
    return search.undecided or Passed("each tiny gradient again in float64")


def _watched(model: nn.Module, ignore: Sequence[str]) -> dict[str, nn.Parameter]:
    everything, watched = list(model.named_parameters(remove_duplicate=False)), trainable(model)
    for pattern in ignore:
        if not (ignored := {p for name, p in everything if fnmatchcase(name, pattern)}):
            note("ignore", f"the pattern {pattern!r} matches no parameter")
        watched = {name: p for name, p in watched.items() if p not in ignored}
    if not watched:
        raise OptionError(f"ignore={ignore} leaves no parameter to check. Narrow the patterns.")
    return {name: p for name, p in watched.items() if p.numel()}


def _size(parameter: Tensor) -> float:
    grad = parameter.grad
    return float(grad.to_dense().abs().max()) if grad is not None and grad.numel() else 0.0


class Search:
    """Trains until each parameter has had a real gradient, or no more of them get one."""

    def __init__(
        self,
        subject: Subject,
        loss_fn: LossFn,
        ignore: Sequence[str] = (),
        allow_zero: bool = False,
        judge_noise: bool = False,
    ) -> None:
        self._subject, self._loss_fn, self._allow_zero = subject, loss_fn, allow_zero
        self.watched = _watched(subject.model, ignore)
        self.waiting = dict.fromkeys(self.watched, _ABSENT)
        self.undecided: NotChecked | None = None
        self.steps = last_progress = 1
        loss, inputs = finite_gradients(subject, loss_fn), subject.inputs
        patience = _PATIENCE_WITH_RANDOMNESS if subject.snapshot.random.consumed() else _PATIENCE
        optimizer = Adam(subject.parameters, _RATE)
        shuffled = islice(subject.inputs.variants(), 0, None, 2)
        while True:
            if self._strike_off(loss, inputs, judge_noise):
                last_progress = self.steps
            if not self.waiting or self.steps - last_progress >= patience:
                break
            optimizer.step()
            self.steps += 1
            loss, inputs = self._next_loss(next(shuffled))
            backward(subject, loss_fn, loss)
        subject.snapshot.restore()

    def _next_loss(self, shuffled: Inputs) -> tuple[Tensor, Inputs]:
        # The model or the loss may insist on the example's order.
        with suppress(ModelError, OptionError):
            if (loss := forward(self._subject, self._loss_fn, shuffled)).isfinite():
                return loss, shuffled
        return forward(self._subject, self._loss_fn), self._subject.inputs

    def _strike_off(self, loss: Tensor, inputs: Inputs, judge_noise: bool) -> bool:
        """Stop waiting for each parameter that has a real gradient, and say if there was one."""
        sizes = {name: _size(parameter) for name, parameter in self.watched.items()}
        largest, before = max(sizes.values(), default=0), len(self.waiting)
        vanishing = _VANISHING * min(1, largest)
        rounding = torch.finfo(self._subject.precision).eps * max(largest, loss.item())
        doubtful = {}
        for name in [name for name in self.waiting if self.watched[name].grad is not None]:
            small = sizes[name] <= max(_DOUBTFUL_ULPS * rounding, vanishing)
            if small and not self._allow_zero and not self._is_bias(name):
                doubtful[name] = sizes[name]
            else:
                del self.waiting[name]
        noise = self._noise({n: x for n, x in doubtful.items() if x and judge_noise}, inputs)
        for name, size in doubtful.items():
            if name in noise:
                self.waiting[name] = _NOISE
            elif size > vanishing:
                del self.waiting[name]
            elif self.waiting[name] == _ABSENT:
                self.waiting[name] = _ZERO
        return len(self.waiting) < before

    def _is_bias(self, name: str) -> bool:
        """A bias before a norm or in attention's keys has no effect, and does no harm."""
        model = self._subject.model
        offset, owner = self.watched[name], owner_of(model, name) or model
        # A gradient of exactly zero is not excused by the layers that a container holds.
        recurse = bool(_size(offset)) or is_parametrized(owner)
        others = [p for p in owner.parameters(recurse=recurse) if p is not offset and _size(p)]
        if type_before_parametrizations(owner).__module__.startswith("torch."):
            return bool(others) and "bias" in name.rpartition(".")[2]  # As torch's layers name it.
        if offset.numel() == 1:
            # One number is the bias of a layer with one output, and of no wider one.
            own = [p for p in owner.parameters(recurse=False) if p.ndim == 1 and p is not offset]
            others = own + [p for p in others if 1 in p.shape]
        # In a hand-written module, a bias with exactly no gradient is not merely cancelled.
        return bool(others and _size(offset)) and offset in self._added_vectors

    @cached_property
    def _added_vectors(self) -> set[Tensor | None]:
        """The parameters that are added to an activation as they are."""
        with self._subject.at_rest():
            nodes = graph_nodes([forward(self._subject, self._loss_fn)])
            return {
                getattr(source, "variable", None)
                for node in list(nodes)
                for kind, places in _ADDED_AT.items()
                if kind.match(node.name())
                for argument, _ in node.next_functions[places]
                for source in before_views(argument)
            }

    def _noise(self, sizes: dict[str, float], inputs: Inputs) -> list[str]:
        """A real gradient keeps its size in float64, and rounding noise shrinks."""
        subject = self._subject
        if not sizes or subject.precision == torch.float64:
            return list(sizes)
        if not has_float64(subject.device):
            self.undecided = NotChecked(f"{subject.device.type} has no float64")
            return []
        state = Snapshot(subject.model, subject.device)
        try:
            subject.model.zero_grad()
            with float64(subject.model):
                attempt(forward(subject, self._loss_fn, inputs.cast(torch.float64)).backward)
            wide = {n: _size(self.watched[n]) for n in sizes if self.watched[n].grad is not None}
            return [name for name, size in wide.items() if size < _NOISE_SHRINKS_TO * sizes[name]]
        except (ModelError, OptionError) as error:
            self.undecided = NotChecked(f"the model cannot run in float64: {summary(error)}")
            return []
        finally:
            state.restore()

    def fault(self) -> Fault | None:
        for what, cause in _CAUSES.items():
            if names := [name for name, state in self.waiting.items() if state == what]:
                module = _where_gradient_ends(self._subject, self._loss_fn, names)
                own = set(module.parameters() if module is not self._subject.model else ())
                inside = [name for name in names if self.watched[name] in own]
                others = [name for name in reversed(names) if name not in inside]
                return Fault(
                    f"{what} in {self.steps} steps for {listing(inside + others, 2)}",
                    module,
                    f"{cause} If that is meant, list them in the ignore option.",
                )
        return None


def _where_gradient_ends(subject: Subject, loss_fn: LossFn, names: list[str]) -> nn.Module:
    """Follow the earliest dead layer's result to the call that drops it or its gradient."""
    model = subject.model
    trace, loss = traced_loss(subject, loss_fn)
    reached: set[Call] = set()
    for call in trace.calls:
        for tensor in [t for t in call.output.values() if t.requires_grad]:
            tensor.register_hook(
                lambda g, call=call: reached.add(call) if g is not None and g.any() else None
            )
    backward(subject, loss_fn, loss)
    parameters = trainable(model)
    owners = {owner_of(model, name): parameters[name] for name in reversed(names)}
    first = next((call for call in trace.calls if call.module in owners), None)
    if first is None:
        return owner_of(model, names[0]) or model

    def carries(found: Tensors) -> bool:
        nodes = graph_nodes(found.values())
        return any(getattr(node, "variable", None) is owners[first.module] for node in nodes)

    def all_zero(found: Tensors) -> bool:
        return bool(found) and not any(tensor.any() for tensor in found.values())

    if all_zero(first.inputs.tensors):
        return next((c for c in trace.calls if all_zero(c.output)), first).module
    for call in trace.calls[trace.calls.index(first) :]:
        touches = first.within(call) or carries(call.inputs.tensors)
        if touches and call.grad_enabled and (call in reached or not carries(call.output)):
            return call.module
    return first.module


def before_views(node: Any) -> list[Any]:
    """The nodes of the graph whose results a node only rearranges, or else the node itself."""
    sources, waiting, seen = [], [node], {None}
    for each in waiting:
        if each in seen:  # Slices that are joined again double the ways to a node.
            continue
        seen.add(each)
        if _REARRANGES.search(each.name()):
            waiting += [argument for argument, _ in each.next_functions]
        else:
            sources.append(each)
    return sources
