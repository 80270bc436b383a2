"""Training leaves the frozen part of a model alone."""

from collections.abc import Sequence
from fnmatch import fnmatchcase
from typing import Any

from torch import Tensor, nn

from pytest_torch._checks.registry import Case
from pytest_torch._checks.runner import check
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
from pytest_torch._running.locate import owner_of
from pytest_torch._running.optimise import Adam, LossFn, MakeOptimizer, backward, forward
from pytest_torch._values.compare import listing
from pytest_torch._values.tree import same_values

_RATE, _DECAY = 1e-3, 0.01
"""AdamW's defaults. Its decay moves a parameter even when the gradient is zero."""


def _patterns(case: Case) -> dict[str, Any]:
    if not (patterns := as_list(case.suite.frozen_parameters())):
        raise NotApplicable("nothing is frozen in this configuration")
    return {"params": patterns}


@check("frozen", order=120, wire=_patterns, reads=["frozen"])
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
    model = subject.model
    patterns = as_list(params)
    if not patterns or steps < 1:
        raise OptionError("frozen would check nothing. Give at least one pattern and one step.")
    _require_matches(patterns, list(_held(model, buffers=check_buffers)))

    def frozen() -> dict[str, Tensor]:
        held = _held(model, buffers=check_buffers).items()
        return {name: t for name, t in held if any(fnmatchcase(name, p) for p in patterns)}

    def fail(what: str, names: list[str], cause: str) -> Fault:
        module = owner_of(model, names[0])
        return Fault(f"{what} {listing(names)}", module, cause)

    before = {name: tensor.detach().clone() for name, tensor in frozen().items()}
    model.train()
    stepper = (
        optimizer(subject.parameters) if optimizer else Adam(subject.parameters, _RATE, _DECAY)
    )
    for _ in range(steps):
        backward(subject, loss_fn, forward(subject, loss_fn))
        grads = {name: t.grad for name, t in frozen().items() if t.is_leaf}
        if names := [n for n, g in grads.items() if g is not None and g.to_dense().any()]:
            cause = "requires_grad_(False) was not called, or a later step undid it."
            raise fail("a gradient reached the frozen", names, cause)
        stepper.step()
    after = frozen()
    if names := [n for n in before if n not in after or not same_values(after[n], before[n])]:
        cause = "a norm's statistics still move. Override train() to keep it in eval mode."
        if isinstance(after.get(names[0]), nn.Parameter):
            cause = "weight decay on a zero gradient, or forward writes to the parameter."
        raise fail("training changed the frozen", names, cause)
    return Passed(f"{len(before)} frozen tensors over {steps} steps")


def _held(model: nn.Module, *, buffers: bool) -> dict[str, Tensor]:
    held: dict[str, Tensor] = dict(model.named_parameters(remove_duplicate=False))
    return held | dict(model.named_buffers(remove_duplicate=False)) if buffers else held


def _require_matches(patterns: list[str], names: list[str]) -> None:
    for pattern in patterns:
        if not any(fnmatchcase(name, pattern) for name in names):
            modules = {f"{name[:at]}.*" for name in names for at, c in enumerate(name) if c == "."}
            hint = did_you_mean(pattern, modules or names)
            raise OptionError(f"the frozen pattern {pattern!r} matches no parameter. {hint}")
