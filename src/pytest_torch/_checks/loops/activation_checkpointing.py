"""Computing activations again in the backward pass changes no gradient.

Both runs draw the same random numbers, so dropout stays on: replaying it is part of the promise.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import partial
from typing import Any

from torch import nn
from torch.utils.checkpoint import checkpoint, set_checkpoint_early_stop

from pytest_torch._checks.runner import check
from pytest_torch._errors import Fault, OptionError, Passed, Result, as_list, did_you_mean
from pytest_torch._probing.conventions import CHECKPOINTING_SWITCHES
from pytest_torch._probing.layout import Subject
from pytest_torch._probing.noise import (
    GradientNoise,
    Gradients,
    and_others,
    dense,
    differing,
    gradients_of,
    unmoved,
)
from pytest_torch._running.adapter import checkpoints_bypassed, hooks_restored
from pytest_torch._running.boundary import ModelError, attempt, relay
from pytest_torch._running.locate import crash, owner_of
from pytest_torch._running.optimise import LossFn, forward, trainable
from pytest_torch._running.trace import Call, Trace, hooked
from pytest_torch._values.compare import compare
from pytest_torch._values.tree import leaves

Enable = Callable[[nn.Module], object]

_REPLAY = (
    "the block does not do the same when it runs again: it changes state, such as a cache or a "
    "counter, draws random numbers that are not replayed, or is a closure over a loop variable."
)


@dataclass(frozen=True)
class _Pass:
    gradients: Gradients
    recomputed: bool
    """Whether a module ran during the backward pass."""
    bypassed: bool
    """Whether torch's checkpoint would have been called."""


@check("activation_checkpointing", order=230, tolerance=True)
def assert_activation_checkpointing_equivalent(
    subject: Subject,
    loss_fn: LossFn,
    *,
    enable: Enable | None = None,
    modules: Sequence[str] = (),
    use_reentrant: bool = False,
) -> Result:
    """Activation checkpointing changes no gradient."""
    model, rule = subject.model, subject.rule
    trainable(model)
    if modules and enable:
        raise OptionError("give enable or modules, and not both.")
    if modules:
        enable = partial(_wrap, as_list(modules), use_reentrant)
    expected = _one_pass(subject, loss_fn, unmoved)
    if expected.recomputed:
        cause = "a checkpoint function of its own. Build the model with it off, and give enable=."
        return Fault("the model cannot be run without checkpointing", model, cause)
    if not any(dense(gradient).any() for gradient in expected.gradients.values()):
        cause = "the loss does not depend on the parameters."
        return Fault("no parameter has a gradient, so nothing can be compared", model, cause)
    enable = enable or (unmoved if expected.bypassed else _own_switch)
    try:
        actual = _one_pass(subject, loss_fn, enable, bypass=False)
        is_on = actual.recomputed or _one_pass(subject, loss_fn, enable).bypassed
    except ModelError as error:
        raise crash(model, error, "with checkpointing, the model", _REPLAY) from error.error
    if not is_on:
        return Fault(
            "nothing was checkpointed, so the model would be compared with itself",
            model,
            "it is off. Give enable=, a function that turns it on in the model, or modules=, "
            "patterns of the modules to checkpoint.",
        )
    noise = GradientNoise(rule, lambda move: _one_pass(subject, loss_fn, move).gradients)
    if not (found := dict(differing(actual.gradients, expected.gradients, rule, noise))):
        return Passed(f"{len(expected.gradients)} gradients, with and without checkpointing")
    # The backward pass reaches the last parameter first.
    key, first = next(reversed(found.items()))
    what = f"with checkpointing, the gradient of {first.what}"
    what += and_others(found, expected.gradients)
    if key not in actual.gradients:
        cause = (
            "use_reentrant=True drops a block's gradients when none of its tensor arguments "
            "requires one, as after frozen embeddings. Use use_reentrant=False."
        )
        return Fault(what, owner_of(model, key), cause)
    call = _first_not_replayed(subject, loss_fn, enable)
    return Fault(what, call.module if call else owner_of(model, key), _REPLAY, first.tolerance)


def _wrap(patterns: list[str], use_reentrant: bool, model: nn.Module) -> None:
    """`*` stands for one step of a path, so that `blocks.*` means the blocks themselves."""

    def checkpointed(inner: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        return relay(checkpoint, partial(inner, **kwargs), *args, use_reentrant=use_reentrant)

    named, chosen = dict(model.named_modules()), set()
    for pattern in patterns:
        paths = {p for p in named if fnmatchcase(p, pattern) and p.count(".") == pattern.count(".")}
        if not paths - {""}:
            hint = did_you_mean(pattern, named)
            raise OptionError(f"modules={pattern!r} matches nothing. {hint}")
        chosen |= paths - {""}
    for path in chosen:
        named[path].forward = partial(checkpointed, named[path].forward)


def _own_switch(model: nn.Module) -> None:
    for name in CHECKPOINTING_SWITCHES:
        if hasattr(model, name):
            return relay(getattr(model, name))  # type: ignore[no-any-return]
    for child in model.children():
        _own_switch(child)


@contextmanager
def _training(subject: Subject, prepare: Enable) -> Iterator[None]:
    with subject.restoring(), hooks_restored(subject.model):
        subject.model.train()
        subject.model.zero_grad()
        attempt(prepare, subject.model)
        yield


def _one_pass(subject: Subject, loss_fn: LossFn, prepare: Enable, *, bypass: bool = True) -> _Pass:
    again: list[str] = []
    setting: Any = checkpoints_bypassed(relay) if bypass else nullcontext([])
    with setting as calls, _training(subject, prepare):
        if (loss := forward(subject, loss_fn)).requires_grad:
            with hooked(subject.model, lambda path, *_: again.append(path), lambda _: None):
                attempt(loss.backward)
        return _Pass(gradients_of(subject.model), bool(again), bool(calls))


def _first_not_replayed(subject: Subject, loss_fn: LossFn, enable: Enable) -> Call | None:
    """The first call of the backward pass whose output no call of the forward pass had."""
    first, second, rule = Trace(subject.model), Trace(subject.model), subject.rule
    with suppress(ModelError), _training(subject, enable), set_checkpoint_early_stop(False):
        with first.recording():
            loss = forward(subject, loss_fn)
        with second.recording():
            attempt(loss.backward)
    for call in second.calls:
        twins = [each for each in first.calls if each.module is call.module]
        if all(compare(call.output, twin.output, rule) for twin in twins):
            given = leaves(call.inputs.tensors)
            same = any(not compare(given, leaves(twin.inputs.tensors), rule) for twin in twins)
            # With other inputs the fault is earlier, in the code that calls it.
            return call if same else next((t.parent for t in twins), None) or call
    return None
