"""The conditions under which an invariant must hold: other weights, and other attention code."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any

from torch import nn

from pytest_torch._probing.waking import awake
from pytest_torch._running.adapter import attention_implementation
from pytest_torch._running.boundary import ModelError, attempt
from pytest_torch._running.subject import Subject, fact

_IMPLEMENTATIONS = ("eager", "sdpa")
"""Those of transformers that run on every device, with no further package and no compiler."""


@dataclass(frozen=True)
class Condition:
    subject: Subject
    label: str
    """Empty for the model as it was given."""


@contextmanager
def entered(condition: Condition, home: Subject) -> Iterator[Subject]:
    condition.subject.snapshot.restore()
    try:
        yield condition.subject
    finally:
        home.snapshot.restore()


def generic(subject: Subject) -> Condition:
    """The model at weights that hide nothing, which may be its own."""
    woken = awake(subject)
    return Condition(woken or subject, "faint weights moved to a generic point" if woken else "")


@fact
def weights_and_attention(subject: Subject) -> list[Condition]:
    found = [base := generic(subject)]
    for label, switch in _switches(subject.model):
        with entered(base, subject):
            try:
                if not switch():
                    continue
                other = subject.anew()
                other.expected  # noqa: B018  (it raises if the model does not run this way)
            except ModelError:
                continue
        found.append(Condition(other, " and ".join(filter(None, (label, base.label)))))
    return found


def _switches(model: nn.Module) -> list[tuple[str, Callable[[], bool]]]:
    """The other attention code that the model offers. A switch says whether it took."""
    found: list[tuple[str, Callable[[], bool]]] = []
    # An encoder and a decoder may each hold a config of their own.
    owners: list[Any] = [m for m in model.modules() if hasattr(m, "set_attn_implementation")]
    for name in _IMPLEMENTATIONS if owners else ():
        if name not in map(attention_implementation, owners):
            found.append((f"{name} attention", partial(_choose, owners, name)))
    fused = [m for m in model.modules() if isinstance(vars(m).get("fused_attn"), bool)]
    if fused:  # timm's switch
        value = not fused[0].fused_attn
        found.append((f"fused_attn={value}", partial(_fuse, fused, value)))
    return found


def _choose(owners: list[Any], name: str) -> bool:
    for owner in owners:
        attempt(owner.set_attn_implementation, name)
    return name in map(attention_implementation, owners)


def _fuse(modules: list[Any], value: bool) -> bool:
    for module in modules:
        module.fused_attn = value
    return True
