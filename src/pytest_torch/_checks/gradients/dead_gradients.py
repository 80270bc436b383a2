"""Every trainable parameter gets a gradient that can teach it something.

One backward pass is not enough to call a parameter dead: a layer behind a factor that starts at
zero learns from the second step, and an expert only when a sample is routed to it.
"""

import re
from collections.abc import Sequence
from fnmatch import fnmatchcase
from functools import cached_property
from itertools import islice
from typing import Any, cast

import torch
from torch import Tensor, nn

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
    re.compile(r"(Add|Sub)Backward"): (0, 1),
    re.compile(r"(Addmm|Baddbmm)Backward"): (0,),
    re.compile(r"\w*(Convolution|Norm)Backward"): (2,),
}
"""For each kind of node, the arguments that it only adds to its result."""
_REARRANGES = re.compile(r"View|Reshape|Slice|Select|Split|[Ss]queeze|Clone|ToCopy|Expand|Cat")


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
    search = _Search(subject, loss_fn, _watched(subject.model, as_list(ignore)), allow_zero)
    search.run(judge_noise="rounding_noise" not in as_list(skip) and not allow_zero)
    search.raise_if_dead()
    tried = f"{len(search.watched)} parameters over {search.steps} steps"
    return Passed(tried, shares={"search": search})


@sub_check("all_params_receive_grad")
def rounding_noise(subject: Subject, search: "_Search") -> Result:
    """No branch is cancelled by a later norm or softmax."""
    if search.allow_zero:
        return NotApplicable("allow_zero=True")
    search.raise_if_noise()
    return Passed("each tiny gradient again in float64")


def dead_gradient(subject: Subject, loss_fn: LossFn) -> Fault | None:
    """The fault that this check would find, to explain why a model does not learn."""
    search = _Search(subject, loss_fn, trainable(subject.model), allow_zero=False)
    try:
        with subject.restoring():
            search.run(judge_noise=False)
            search.raise_if_dead()
    except Fault as fault:
        return fault
    return None


def _watched(model: nn.Module, ignore: list[str]) -> dict[str, nn.Parameter]:
    everything = dict(model.named_parameters(remove_duplicate=False))
    watched = trainable(model)
    for pattern in ignore:
        ignored = {id(p) for name, p in everything.items() if fnmatchcase(name, pattern)}
        watched = {name: p for name, p in watched.items() if id(p) not in ignored}
        if not ignored:
            note("ignore", f"the pattern {pattern!r} matches no parameter")
    if not watched:
        raise OptionError(f"ignore={ignore} leaves no parameter to check. Narrow the patterns.")
    return watched


def _size(parameter: Tensor) -> float:
    grad = parameter.grad
    return float(grad.to_dense().abs().max()) if grad is not None and grad.numel() else 0.0


class _Search:
    """Trains until each parameter has had a real gradient, or no more of them get one."""

    def __init__(
        self, subject: Subject, loss_fn: LossFn, watched: dict[str, nn.Parameter], allow_zero: bool
    ) -> None:
        self.subject, self.loss_fn, self.allow_zero = subject, loss_fn, allow_zero
        self.watched = {name: p for name, p in watched.items() if p.numel()}
        self.waiting = dict.fromkeys(self.watched, "absent")
        self.steps = 1
        self.undecided: str | None = None

    def run(self, *, judge_noise: bool) -> None:
        subject = self.subject
        loss = finite_gradients(subject, self.loss_fn)
        patience = _PATIENCE_WITH_RANDOMNESS if subject.snapshot.random.consumed() else _PATIENCE
        optimizer, idle, inputs = Adam(subject.parameters, _RATE), 0, subject.inputs
        shuffled = islice(subject.inputs.variants(), 0, None, 2)
        while True:
            before = len(self.waiting)
            self._note(loss, inputs, judge_noise=judge_noise)
            idle = 0 if len(self.waiting) < before else idle + 1
            if not self.waiting or idle >= patience:
                return
            optimizer.step()
            self.steps += 1
            loss, inputs = self._next_loss(next(shuffled))
            backward(subject, self.loss_fn, loss)

    def _next_loss(self, varied: Inputs) -> tuple[Tensor, Inputs]:
        try:
            if (loss := forward(self.subject, self.loss_fn, varied)).isfinite():
                return loss, varied
        except (ModelError, OptionError):
            pass  # The model or the loss may insist on the example's order.
        return forward(self.subject, self.loss_fn), self.subject.inputs

    def _note(self, loss: Tensor, inputs: Inputs, *, judge_noise: bool) -> None:
        sizes = {name: _size(parameter) for name, parameter in self.watched.items()}
        vanishing = _VANISHING * min(1, max(sizes.values(), default=0))
        small = (
            _DOUBTFUL_ULPS
            * torch.finfo(self.subject.precision).eps
            * max([*sizes.values(), loss.item()])
        )
        doubtful = {name: sizes[name] for name in self.waiting if 0 < sizes[name] < small}
        doubtful = {name: size for name, size in doubtful.items() if not self._is_bias(name)}
        noise = self._noise(doubtful, inputs) if judge_noise and doubtful else []
        for name, state in list(self.waiting.items()):
            if self.watched[name].grad is None:
                continue
            if name in noise:
                self.waiting[name] = "noise"
            elif self.allow_zero or self._is_real(name, sizes[name], vanishing):
                del self.waiting[name]
            elif state == "absent":
                self.waiting[name] = "zero"

    def _is_real(self, name: str, size: float, vanishing: float) -> bool:
        # In a hand-written module, a bias with exactly no gradient is not merely cancelled.
        return not size <= vanishing or self._is_bias(name, of_torch=size == 0)

    def _is_bias(self, name: str, *, of_torch: bool = False) -> bool:
        """A bias before a norm or in attention's keys has no effect, and does no harm."""
        owner = owner_of(self.subject.model, name)
        if owner is None or (of_torch and not type(owner).__module__.startswith("torch.")):
            return False
        weights = [p for p in owner.parameters(recurse=not of_torch) if _size(p)]
        others = any(p is not self.watched[name] for p in weights)
        if type(owner).__module__.startswith("torch."):
            return others and "bias" in name.rpartition(".")[2]  # torch's own layers define that.
        offset = self.watched[name]
        if offset.numel() == 1:
            # One number is the bias of a layer with one output, and of no wider one.
            own = [p for p in owner.parameters(recurse=False) if p.ndim == 1]
            narrow = [*own, *(p for p in weights if 1 in p.shape)]
            others = any(p is not offset for p in narrow)
        return others and id(offset) in self._offsets

    @cached_property
    def _offsets(self) -> set[int]:
        with self.subject.at_rest():
            return added_vectors(forward(self.subject, self.loss_fn))

    def _noise(self, sizes: dict[str, float], inputs: Inputs) -> list[str]:
        """A real gradient keeps its size in float64, and rounding noise shrinks."""
        subject = self.subject
        if subject.precision == torch.float64:
            return list(sizes)
        if not has_float64(subject.device):
            self.undecided = f"{subject.device.type} has no float64"
            return []
        state = Snapshot(subject.model, subject.device)
        try:
            subject.model.zero_grad()
            with float64(subject.model):
                loss = forward(subject, self.loss_fn, inputs.cast(torch.float64))
                attempt(loss.backward)
            reached = [name for name in sizes if self.watched[name].grad is not None]
            return [
                name
                for name in reached
                if _size(self.watched[name]) < _NOISE_SHRINKS_TO * sizes[name]
            ]
        except (ModelError, OptionError) as error:
            self.undecided = f"the model cannot run in float64: {summary(error)}"
            return []
        finally:
            state.restore()

    def raise_if_dead(self) -> None:
        for state, what, cause in (
            ("absent", "no gradient", "detach(), no_grad(), or a layer that the loss never uses."),
            ("zero", "a zero gradient", "a dead ReLU, saturation, rounding, or a factor of zero."),
        ):
            if names := [name for name, each in self.waiting.items() if each == state]:
                self.subject.snapshot.restore()
                module = _where_gradient_ends(self.subject, self.loss_fn, names)
                whole = module is None or module is self.subject.model
                own = set() if whole else set(map(id, cast(nn.Module, module).parameters()))
                inside = [name for name in names if id(self.watched[name]) in own]
                others = [name for name in reversed(names) if name not in inside]
                raise Fault(
                    f"{what} in {self.steps} steps for {listing(inside + others, 2)}",
                    module,
                    f"{cause} If that is meant, list them in the ignore option.",
                )

    def raise_if_noise(self) -> None:
        if names := list(self.waiting):
            model = self.subject.model
            raise Fault(
                f"only rounding noise as the gradient in {self.steps} steps for "
                f"{listing(names[::-1], 2)}",
                owner_of(model, names[-1]),
                "a later norm or softmax cancels this branch, so it cannot affect the loss.",
            )
        if self.undecided:
            raise NotChecked(self.undecided)


def _where_gradient_ends(subject: Subject, loss_fn: LossFn, names: list[str]) -> nn.Module | None:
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
    owners = {owner_of(model, name): model.get_parameter(name) for name in reversed(names)}
    first = next((call for call in trace.calls if call.module in owners), None)
    if first is None:
        return owner_of(model, names[0])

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


def added_vectors(loss: Tensor) -> set[int]:
    """The ids of the leaves that are added to an activation as they are."""
    found: set[int] = set()
    for node in graph_nodes([loss]):
        places = next((at for kind, at in _ADDED_AT.items() if kind.match(node.name())), ())
        for place, (source, _) in enumerate(node.next_functions):
            found |= _leaves(source) if place in places else set()
    return found


def _leaves(node: Any) -> set[int]:
    if hasattr(node, "variable"):
        return {id(node.variable)}
    if node is None or not _REARRANGES.search(node.name()):
        return set()
    return set[int]().union(*(_leaves(source) for source, _ in node.next_functions))
