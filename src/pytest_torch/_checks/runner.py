"""The one runner: set the model up, run a check and its sub-checks, and put the model back.

Only results and errors of the user's code are caught here. Any other error ends the test.
"""

import inspect
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from functools import wraps
from itertools import chain
from typing import Any, Concatenate, ParamSpec, Protocol, TypeVar

import torch
from torch import nn
from torch.nn.parameter import is_lazy

from pytest_torch._checks.registry import Check, register
from pytest_torch._checks.report import CheckResult, ContractReport, conclude
from pytest_torch._context import Outcome, current, threads_for
from pytest_torch._errors import (
    Fault,
    NotApplicable,
    NotChecked,
    OptionError,
    Passed,
    Result,
    SuiteError,
    as_list,
)
from pytest_torch._running.adapter import no_structured_trace
from pytest_torch._running.boundary import ModelError
from pytest_torch._running.harness import Subject
from pytest_torch._running.locate import crash, describe
from pytest_torch._running.settings import own_tensors_on_the_cpu, plain_arithmetic, plain_rnns
from pytest_torch._values.inputs import Inputs

__tracebackhide__ = True

_UNEXPECTED = (
    "the inputs do not suit the model, or its code fails. --full-trace shows the traceback."
)
P = ParamSpec("P")
Body = TypeVar("Body", bound=Callable[..., Result])


class _Waived(NotChecked):
    """The user has accepted that this does not run."""


_STATUS = {NotApplicable: "not applicable", _Waived: "skipped"}


def run_check(
    check: Check, model: nn.Module, inputs: Any, /, *args: Any, **given: Any
) -> ContractReport:
    if not isinstance(model, nn.Module):
        raise OptionError(
            f"{check.name} needs a torch.nn.Module, and got {type(model).__name__}. "
            "Return the model from make_model, or wrap a plain function in a module."
        )
    parts, skipped = check.selection(given)
    theirs = check.options.keys() - check.signature.parameters.keys()
    call = check.signature.bind(*args, **{k: v for k, v in given.items() if k not in theirs})
    call.apply_defaults()
    example = Inputs.of(inputs)
    results: dict[Check, Result] = {}
    with ExitStack() as undo:
        try:
            subject = undo.enter_context(prepared(model, example))
        except ModelError as error:
            return report_of(check, {check: _crash(model, error)}, given, model, example)
        if "loss_fn" in check.supplied and not model.training:
            subject.enter(plain_rnns(model))
        first = results[check] = _result(check, subject, *call.args, **call.kwargs)
        if isinstance(first, Passed):
            known = {**call.arguments, **given, **first.shares}
            results |= dict.fromkeys(parts, _Waived("listed in skip"))
            for part in in_running_order([each for each in parts if each.name not in skipped]):
                subject.snapshot.restore()
                wanted = {name: known[name] for name in part.signature.parameters if name in known}
                results[part] = _result(part, subject, **wanted)
    return report_of(check, results, given, model, example)


def in_running_order(parts: list[Check]) -> list[Check]:
    """No result depends on this order. A test replaces the function to show that."""
    return parts


def size_of(model: nn.Module, inputs: Inputs) -> int:
    held = chain(model.parameters(), inputs.tensors.values())
    return sum(t.numel() for t in held if not is_lazy(t))


@contextmanager
def prepared(model: nn.Module, inputs: Inputs) -> Iterator[Subject]:
    held = chain(model.parameters(), inputs.tensors.values(), model.buffers())
    device = next((t.device for t in held), torch.device("cpu"))
    with ExitStack() as undo:
        undo.enter_context(plain_arithmetic(device))
        undo.enter_context(own_tensors_on_the_cpu())
        undo.enter_context(no_structured_trace())
        undo.enter_context(threads_for(size_of(model, inputs)))
        subject = Subject(model, inputs, device)
        undo.enter_context(subject.resources)
        undo.callback(subject.snapshot.restore, thorough=True)
        yield subject


def _result(check: Check, subject: Subject, /, *args: Any, **kwargs: Any) -> Result:
    try:
        for need in check.needs:
            need(subject)
        result = check.body(subject, *args, **kwargs)
    except (Fault, NotChecked) as raised:
        return raised
    except ModelError as error:
        return _crash(subject.model, error)
    if not isinstance(result, Passed | Fault | NotChecked):
        raise SuiteError(
            f"the check {check.name} returned {result!r:.80}. "
            "Return Passed, Fault, NotChecked or NotApplicable."
        )
    return result


def _crash(model: nn.Module, error: ModelError) -> Fault:
    fault = crash(model, error, "the model", _UNEXPECTED)
    fault.__cause__ = error
    return fault


def report_of(
    check: Check,
    results: dict[Check, Result],
    given: Mapping[str, Any],
    model: nn.Module,
    example: Inputs,
) -> ContractReport:
    report = ContractReport()
    report._check = check.name
    if isinstance(first := results[check], Passed):
        report._value = first.value
        if check.umbrella:
            del results[check]
    for each, result in results.items():
        if isinstance(result, Passed):
            line, status = CheckResult(each.name, "pass"), "passed"
        elif isinstance(result, Fault):
            line = _failure(each, result, model, report)
            status = "failed" if line.status == "fail" else "not checked"
        elif advice := _insisted(check, each, result, given):
            line, status = (
                CheckResult(each.name, "fail", f"not checked: {result}\n{advice}"),
                "failed",
            )
        else:
            line = CheckResult(each.name, "skip", str(result))
            status = _STATUS.get(type(result), "not checked")
        report.results.append(line)
        text = result.tried if isinstance(result, Passed) else line.message.partition("\n")[0]
        current().outcomes.append(Outcome(check.name, each.name, status, text, example.summary()))
    return report


def _failure(check: Check, fault: Fault, model: nn.Module, report: ContractReport) -> CheckResult:
    module = describe(model, fault.module) if isinstance(fault.module, nn.Module) else fault.module
    lines = [fault.what, f"  module: {module or 'could not be found'}"]
    message = "\n".join([*lines, f"  tolerance: {fault.tolerance}"] if fault.tolerance else lines)
    report._exception = report._exception or fault.__cause__
    # A model that does not run, or gives only NaN, fails every sub-check in the same way.
    if same := next((each for each in report.failures if each.message == message), None):
        return CheckResult(check.name, "skip", f"{same.name} failed")
    return CheckResult(check.name, "fail", message, fault.cause)


def _insisted(parent: Check, check: Check, result: NotChecked, given: Mapping[str, Any]) -> str:
    """Who insists that this runs, and how to give way. Empty if nobody does."""
    if isinstance(result, _Waived):
        return ""
    for option in check.declared_by:
        if given.get(option):
            return f"  You declared {option}={given[option]!r}. Remove the cause, or the option."
    if check is not parent and given.get("checks") is not None:
        return "  You listed it in the checks option. Remove the cause, or the entry."
    if isinstance(result, NotApplicable) or not current().strict:
        return ""
    if check is parent:
        return f"  --torch-strict is on. Remove the cause, or {check.group!r} from checks."
    return f"  --torch-strict is on. To accept this, list {check.name!r} in the skip option."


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
