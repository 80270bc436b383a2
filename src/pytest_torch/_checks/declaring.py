"""The two decorators that make a function a check."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from functools import wraps
from typing import Any, Concatenate, ParamSpec, Protocol, TypeVar

from torch import nn

from pytest_torch._checks.registry import Check, register
from pytest_torch._checks.report import conclude
from pytest_torch._checks.runner import run_check
from pytest_torch._errors import Result, as_list
from pytest_torch._running.subject import Subject

__tracebackhide__ = True

P = ParamSpec("P")
Body = TypeVar("Body", bound=Callable[..., Result])


class CheckFunction(Protocol[P]):
    def __call__(self, model: nn.Module, inputs: Any, *args: P.args, **kwargs: P.kwargs) -> Any: ...


def check(
    name: str, **declaration: Any
) -> Callable[[Callable[Concatenate[Subject, P], Result]], CheckFunction[P]]:
    """Declare a function of a subject as a check, and get a function of a model and its inputs."""

    def declare(body: Callable[Concatenate[Subject, P], Result]) -> CheckFunction[P]:
        own = {"group": name, "tolerance": name if "rtol" in _parameters(body) else None}
        register(new := Check(name, body, **(own | declaration)))

        @wraps(body)
        def function(model: nn.Module, inputs: Any, *args: P.args, **kwargs: P.kwargs) -> Any:
            report = run_check(new, model, inputs, *args, **kwargs)
            if kwargs.get("raise_on_failure", True):
                conclude(report)
            return report if "raise_on_failure" in new.options else report._value

        leading = list(_parameters(function).values())[:2]
        public: Any = function
        public.__signature__ = inspect.Signature([*leading, *new.signature.parameters.values()])
        return function

    return declare


def _parameters(function: Callable[..., Any]) -> Mapping[str, inspect.Parameter]:
    return inspect.signature(function, follow_wrapped=False).parameters


def sub_check(parents: str | Sequence[str], **declaration: Any) -> Callable[[Body], Body]:
    """Declare a function of a subject as a part of other checks, under the function's name."""

    def declare(body: Body) -> Body:
        register(Check(body.__name__, body, as_list(parents), **declaration))
        return body

    return declare
