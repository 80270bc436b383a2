"""Training updates each trainable parameter exactly once, and leaves the frozen ones alone."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase
from typing import Any

from torch import nn

from pytest_torch._checks.registry import Case
from pytest_torch._checks.runner import check, function_of
from pytest_torch._errors import (
    Fault,
    NotApplicable,
    OptionError,
    Passed,
    Result,
    as_list,
    did_you_mean,
)
from pytest_torch._probing.layout import Subject
from pytest_torch._running.boundary import relay
from pytest_torch._running.calling import original_of
from pytest_torch._running.locate import owner_of
from pytest_torch._running.loop.setup import named_optimizers
from pytest_torch._running.optimise import Adam, LossFn, MakeOptimizer, backward, forward
from pytest_torch._values.compare import listing
from pytest_torch._values.tree import Tensors, same_values

_RATE, _DECAY = 1e-3, 0.01
"""AdamW's defaults. Its decay moves a parameter even when the gradient is zero."""


def _fits(name: str, patterns: str | Sequence[str]) -> bool:
    return any(fnmatchcase(name, pattern) for pattern in as_list(patterns))


def _matching(held: Tensors, patterns: str | Sequence[str], option: str) -> Tensors:
    """The tensors that the patterns match, each of which must match one."""
    for pattern in as_list(patterns):
        if not any(fnmatchcase(name, pattern) for name in held):
            modules = {f"{name[:at]}.*" for name in held for at, c in enumerate(name) if c == "."}
            hint = did_you_mean(pattern, modules or held)
            raise OptionError(f"the {option} pattern {pattern!r} matches no parameter. {hint}")
    return {name: tensor for name, tensor in held.items() if _fits(name, patterns)}


def _suite_patterns(case: Case) -> dict[str, Any]:
    if not (patterns := as_list(case.suite.frozen_parameters())):
        raise NotApplicable("nothing is frozen in this configuration")
    return {"params": patterns}


@check("frozen", order=120, wire=_suite_patterns, reads=["frozen"])
def assert_frozen(
    subject: Subject,
    loss_fn: LossFn,
    params: str | Sequence[str],
    *,
    optimizer: MakeOptimizer | None = None,
    steps: int = 1,
    check_buffers: bool = True,
) -> Result:
    """Training gives no gradient to what the patterns match, and does not change it."""
    model, patterns = subject.model, as_list(params)
    if not patterns or steps < 1:
        raise OptionError("frozen would check nothing. Give at least one pattern and one step.")

    def held() -> Tensors:
        buffers = model.named_buffers(remove_duplicate=False) if check_buffers else ()
        return {**dict(model.named_parameters(remove_duplicate=False)), **dict(buffers)}

    before = {name: t.detach().clone() for name, t in _matching(held(), patterns, "frozen").items()}
    model.train()
    stepper = (
        optimizer(subject.parameters) if optimizer else Adam(subject.parameters, _RATE, _DECAY)
    )
    for _ in range(steps):
        backward(subject, loss_fn, forward(subject, loss_fn))
        # The first call may have made a parameter that the patterns match.
        grads = {name: t.grad for name, t in held().items() if t.is_leaf and _fits(name, patterns)}
        if names := [n for n, g in grads.items() if g is not None and g.to_dense().any()]:
            what = f"a gradient reached the frozen {listing(names)}"
            cause = "requires_grad_(False) was not called, or a later step undid it."
            return Fault(what, owner_of(model, names[0]), cause)
        stepper.step()
    after = held()
    if names := [n for n in before if n not in after or not same_values(after[n], before[n])]:
        cause = "a norm's statistics still move. Override train() to keep it in eval mode."
        if isinstance(after.get(names[0]), nn.Parameter):
            cause = "weight decay on a zero gradient, or forward writes to the parameter."
        what = f"training changed the frozen {listing(names)}"
        return Fault(what, owner_of(model, names[0]), cause)
    return Passed(f"{len(before)} frozen tensors over {steps} steps")


@function_of("optimizer_coverage")
def assert_optimizer_coverage(model: Any, optimizers: Any, **options: Any) -> None:
    """Each trainable parameter is in exactly one group of the optimizers."""
    _coverage(model, (), optimizers, **options)


def _suite_optimizers(case: Case) -> dict[str, Any]:
    return {"optimizers": relay(case.suite.make_optimizer, original_of(case.model))}


@check("optimizer_coverage", order=200, requires=["make_optimizer"], wire=_suite_optimizers)
def _coverage(
    subject: Subject, optimizers: Any, *, ignore: Sequence[str] = (), allow_frozen: bool = True
) -> Result:
    """Each trainable parameter is in exactly one group of the optimizers."""
    optimizers = named_optimizers(optimizers)
    if faults := list(coverage_faults(subject.model, optimizers, ignore, allow_frozen)):
        return Fault("\n  ".join(fault.what for fault in faults), faults[0].module, faults[0].cause)
    groups = sum(len(optimizer.param_groups) for optimizer in optimizers.values())
    return Passed(f"{len(subject.parameters)} parameters against {groups} groups")


def coverage_faults(
    model: nn.Module,
    optimizers: dict[str, Any],
    ignore: Sequence[str] = (),
    allow_frozen: bool = True,
) -> Iterator[Fault]:
    places = defaultdict(list)
    for name, optimizer in optimizers.items():
        for index, group in enumerate(optimizer.param_groups):
            for tensor in group["params"]:
                places[tensor].append(f"group {index} of {name}")
    everything: Tensors = dict(model.named_parameters(remove_duplicate=False))
    own, ignored = set(everything.values()), set(_matching(everything, ignore, "ignore").values())
    judged = {name: p for name, p in model.named_parameters() if p not in ignored}
    strangers = [f"{tuple(t.shape)} in {where[0]}" for t, where in places.items() if t not in own]
    if names := [name for name, p in judged.items() if p.requires_grad and p not in places]:
        cause = "a filter on names or types drops them, or their layer was added afterwards."
        if strangers:
            cause = "the layer was replaced, tied, resized or copied after the optimizer was built."
        yield Fault(f"no optimizer holds {listing(names, 8)}", owner_of(model, names[0]), cause)
    if names := [name for name, p in judged.items() if len(places.get(p, ())) > 1]:
        where = " and ".join(places[judged[names[0]]])
        yield Fault(
            f"each step updates {listing(names, 8)} more than once: the first is in {where}",
            owner_of(model, names[0]),
            "tied or shared weights that were collected once for each module that holds them.",
        )
    if strangers:
        yield Fault(
            f"{len(strangers)} optimized tensors are not in the model: {listing(strangers)}",
            model,
            "the optimizer was built for an earlier copy of a layer. If a loss has parameters of "
            "its own, pass it with the model in an nn.ModuleDict.",
        )
    names = [name for name, p in judged.items() if not p.requires_grad and p in places]
    if names and not allow_frozen:
        what = f"an optimizer holds the frozen {listing(names, 8)}"
        cause = "the optimizer was given model.parameters() unfiltered."
        yield Fault(what, owner_of(model, names[0]), cause)
