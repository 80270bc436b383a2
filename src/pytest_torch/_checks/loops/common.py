"""What the checks of whole runs share: they build their own models, from a suite's hooks or not."""

import inspect
from collections.abc import Callable
from functools import wraps
from typing import Any, ParamSpec

import torch
from torch import nn

from pytest_torch._checks.registry import Case
from pytest_torch._checks.runner import CheckFunction
from pytest_torch._context import current
from pytest_torch._running.boundary import relay
from pytest_torch._running.calling import original_of
from pytest_torch._running.harness import Subject
from pytest_torch._running.loop.plan import MakeSetup, Plan, batches_of
from pytest_torch._running.settings import plain_arithmetic

__tracebackhide__ = True

P = ParamSpec("P")


def standalone(declared: CheckFunction[P]) -> Callable[P, Any]:
    """A check's function without the model and the inputs, which it has no use for."""

    @wraps(declared)
    def function(*args: P.args, **kwargs: P.kwargs) -> Any:
        return declared(nn.Module(), (), *args, **kwargs)

    public: Any = function
    public.__signature__ = inspect.Signature(
        list(inspect.signature(declared).parameters.values())[2:]
    )
    return function


def planned(
    subject: Subject, make_setup: MakeSetup, data: Any, steps: int, device: Any, seed: int
) -> Plan:
    plan = Plan(make_setup, batches_of(data, steps, seed), torch.device(device), seed)
    subject.enter(plain_arithmetic(plan.device))
    return plan


def suite_training(case: Case) -> dict[str, Any]:
    return {
        "make_setup": case.suite.make_setup,
        "data": [case.inputs, *case.more_inputs()],
        "loss_fn": None,  # The suite's step holds the loss.
        "device": case.device,
        "seed": current().seed or 0,
    }


def suite_optimizers(case: Case) -> dict[str, Any]:
    return {"optimizers": relay(case.suite.make_optimizer, original_of(case.model))}
