"""The one runner: set the model up, run a check and its sub-checks, and put the model back.

Only results and errors of the user's code are caught here. Any other error ends the test.
"""

import inspect
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from functools import wraps
from itertools import chain
from operator import attrgetter
from typing import Any, TypeVar

import torch
from torch import nn
from torch.nn.parameter import is_lazy

from pytest_torch._checks.registry import Check, built_in_modules, named_check, register
from pytest_torch._checks.report import CheckResult, ContractReport, conclude
from pytest_torch._context import Options, Outcome, current, threads_for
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
from pytest_torch._probing.layout import LAYOUT_OPTIONS, Subject
from pytest_torch._running.boundary import ModelError
from pytest_torch._running.locate import crash, locate
from pytest_torch._running.loop.plan import Plan
from pytest_torch._running.settings import plain_rnns, settings_for
from pytest_torch._values.compare import given_tolerance
from pytest_torch._values.inputs import Inputs

__tracebackhide__ = True

_UNEXPECTED = (
    "the inputs do not suit the model, or its code fails. --full-trace shows the traceback."
)
Body = TypeVar("Body", bound=Callable[..., Result])
Function = TypeVar("Function", bound=Callable[..., Any])
_FUNCTIONS: dict[object, tuple[str, list[inspect.Parameter]]] = {}
"""For each public function of a check, the check's name and the function's own parameters."""


class _Waived(NotChecked):
    """The user has accepted that this does not run."""


_STATUS = {NotApplicable: "not applicable", _Waived: "skipped"}


def run_check(check: Check, model: Any, inputs: Any, /, *args: Any, **given: Any) -> ContractReport:
    """For a check that builds setups, `model` and `inputs` are `make_setup` and the data."""
    if not isinstance(model, nn.Module) and not check.builds_setups:
        raise OptionError(
            f"{check.name} needs a torch.nn.Module, and got {type(model).__name__}. "
            "Return the model from make_model, or wrap a plain function in a module."
        )
    built_in_modules()
    given = {**current().layout, **given} if check.reads_layout else given
    parts, skipped = check.selection(given)
    shared = check.options.keys() - check.signature.parameters.keys()
    call = check.signature.bind(*args, **{k: v for k, v in given.items() if k not in shared})
    call.apply_defaults()
    options = Options(
        check.tolerance or Options().key,
        given_tolerance(given.get("rtol"), given.get("atol")),
        {**current().layout, **{k: given[k] for k in LAYOUT_OPTIONS if k in given and k in shared}},
    )
    results: dict[Check, Result] = {}
    with ExitStack() as undo:
        subject: Subject | Plan
        if check.builds_setups:
            device = torch.device(given.get("device", "cpu"))
            subject, example = Plan(model, inputs, device, given.get("seed", 0), options), ""
            undo.enter_context(settings_for(device))
        else:
            example = Inputs.of(inputs).summary()
            try:
                subject = undo.enter_context(prepared(model, Inputs.of(inputs), options))
            except ModelError as error:
                return report_of(check, {check: _crash(model, error)}, given, example)
            if "loss_fn" in check.supplied and not model.training:
                subject.enter(plain_rnns(model))
        first = results[check] = _result(check, subject, *call.args, **call.kwargs)
        if isinstance(first, Passed):
            known = {**call.arguments, **given, **first.shares}
            results |= dict.fromkeys(parts, _Waived("listed in skip"))
            for part in in_running_order([each for each in parts if each.name not in skipped]):
                offered = {**check.options, **part.own_options, **known}
                wanted = {
                    name: offered[name] for name in part.signature.parameters if name in offered
                }
                results[part] = _result(part, subject, **wanted)
    return report_of(check, results, given, example)


def in_running_order(parts: list[Check]) -> list[Check]:
    """No result depends on this order. A test replaces the function to show that."""
    return parts


def size_of(model: nn.Module, inputs: Inputs) -> int:
    held = chain(model.parameters(), inputs.tensors.values())
    return sum(t.numel() for t in held if not is_lazy(t))


@contextmanager
def prepared(model: nn.Module, inputs: Inputs, options: Options) -> Iterator[Subject]:
    held = chain(model.parameters(), inputs.tensors.values(), model.buffers())
    device = next((t.device for t in held), torch.device("cpu"))
    with settings_for(device), threads_for(size_of(model, inputs)), ExitStack() as undo:
        subject = Subject(model, inputs, device, options)
        undo.callback(subject.facts.clear)  # They refer to the subject, which holds copies.
        undo.enter_context(subject.resources)
        undo.callback(subject.snapshot.restore, thorough=True)
        yield subject


def _result(check: Check, subject: Subject | Plan, /, *args: Any, **kwargs: Any) -> Result:
    if isinstance(subject, Subject):
        subject.snapshot.restore()
        subject.layout.guesses.clear()
    try:
        for need in check.needs:
            need(subject)
        result = check.body(subject, *args, **kwargs)
    except (Fault, NotChecked) as raised:
        result = raised
    except ModelError as error:
        result = _crash(subject.model if isinstance(subject, Subject) else None, error)
    if isinstance(result, Fault) and isinstance(subject, Subject):
        if isinstance(result.module, nn.Module):
            result.module = locate(subject.model, result.module)
        result.guesses = result.guesses or dict(subject.layout.guesses)
    if not isinstance(result, Passed | Fault | NotChecked):
        raise SuiteError(
            f"the check {check.name} returned {result!r:.80}. "
            "Return Passed, Fault, NotChecked or NotApplicable."
        )
    return result


def _crash(model: nn.Module | None, error: ModelError) -> Fault:
    fault = crash(model, error, "the model", _UNEXPECTED)
    fault.__cause__ = error
    return fault


def report_of(
    check: Check, results: dict[Check, Result], given: Mapping[str, Any], example: str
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
            line = _failure(each, result, report)
            status = "failed" if line.status == "fail" else "not checked"
        elif advice := _insisted(check, each, result, given):
            line = CheckResult(each.name, "fail", f"not checked: {result}\n{advice}")
            status = "failed"
        else:
            line = CheckResult(each.name, "skip", str(result))
            status = _STATUS.get(type(result), "not checked")
        report.results.append(line)
        text = result.tried if isinstance(result, Passed) else line.message.partition("\n")[0]
        current().outcomes.append(Outcome(check.name, each.name, status, text, example))
    return report


def _failure(check: Check, fault: Fault, report: ContractReport) -> CheckResult:
    lines = [fault.what, f"  module: {fault.module or 'could not be found'}"]
    lines += [f"  tolerance: {fault.tolerance}"] if fault.tolerance else []
    lines += [f"  guess: {guess} (if not, state {name})" for name, guess in fault.guesses.items()]
    message = "\n".join(lines)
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


def check(name: str, **declaration: Any) -> Callable[[Callable[..., Result]], Callable[..., Any]]:
    """Declare a function of a subject as a check, and get a function of a model and its inputs."""

    def declare(body: Callable[..., Result]) -> Callable[..., Any]:
        key = declaration.get("tolerance", "rtol" in inspect.signature(body).parameters)
        own = {"group": name, **declaration, "tolerance": name if key is True else key or None}
        register(new := Check(name, body, **own))

        @wraps(body)
        def function(*args: Any, **kwargs: Any) -> Any:
            leading = [kwargs.pop(each) for each in names[len(args) :] if each in kwargs]
            report = run_check(new, *args, *leading, **kwargs)
            if kwargs.get("raise_on_failure", True):
                conclude(report)
            return report if "raise_on_failure" in new.own_options else report._value

        names = ["make_setup", "data"] if new.builds_setups else ["model", "inputs"]
        first = [inspect.Parameter(each, inspect.Parameter.POSITIONAL_OR_KEYWORD) for each in names]
        _FUNCTIONS[function] = name, [*first, *new.signature.parameters.values()]
        return signed(function)

    return declare


def sub_check(parents: str | Sequence[str], **declaration: Any) -> Callable[[Body], Body]:
    """Declare a function of a subject as a part of other checks, under the function's name."""

    def declare(body: Body) -> Body:
        register(Check(body.__name__, body, as_list(parents), **declaration))
        return body

    return declare


def function_of(name: str) -> Callable[[Function], Function]:
    """Mark a function that takes other first arguments than a check, and passes `**options` on."""

    def mark(function: Function) -> Function:
        parameters = inspect.signature(function).parameters.values()
        _FUNCTIONS[function] = name, [each for each in parameters if each.kind != each.VAR_KEYWORD]
        return function

    return mark


def check_of(function: object) -> Check | None:
    return named_check(_FUNCTIONS[function][0]) if function in _FUNCTIONS else None


def signed(function: Function) -> Function:
    """Give a check's function a signature that has all its options."""
    if inspect.isfunction(function) and (declared := check_of(function)):
        own = _FUNCTIONS[function][1]
        more = [
            inspect.Parameter(option, inspect.Parameter.KEYWORD_ONLY, default=default)
            for option, default in declared.options.items()
            if option not in {each.name for each in own}
        ]
        vars(function)["__signature__"] = inspect.Signature(
            sorted([*own, *more], key=attrgetter("kind"))
        )
    return function
