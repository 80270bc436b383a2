"""The frame around every check: set the model up, word what was found, put the model back."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from itertools import chain
from typing import Any

import torch
from torch import nn
from torch.nn.parameter import is_lazy

from pytest_torch._context import current, threads_for
from pytest_torch._errors import (
    CannotRun,
    CheckFailure,
    Fault,
    OptionError,
    PytestTorchError,
    known_names,
)
from pytest_torch._running.adapter import no_structured_trace
from pytest_torch._running.precision import plain_arithmetic
from pytest_torch._running.subject import Subject, crash
from pytest_torch._values.inputs import Inputs

__tracebackhide__ = True


def failure(name: str, fault: Fault) -> CheckFailure:
    first, *rest = fault.lines()
    lines = [f"{name}: {first}", *rest, f"  likely cause: {fault.cause}", seed_line()]
    return CheckFailure("\n".join(lines))


def seed_line() -> str:
    seed = current().seed
    return f"  seed: {torch.initial_seed() if seed is None else seed}"


UNEXPECTED = (
    "the inputs do not suit the model, or its code fails. --full-trace shows the traceback."
)


@contextmanager
def checking(name: str, model: nn.Module, inputs: Any) -> Iterator[Subject]:
    if not isinstance(model, nn.Module):
        raise OptionError(
            f"{name} needs a torch.nn.Module, and got {type(model).__name__}. "
            "Return the model from make_model, or wrap a plain function in a module."
        )
    arguments = Inputs.of(inputs)
    held = chain(model.parameters(), arguments.tensors.values(), model.buffers())
    device = next((tensor.device for tensor in held), torch.device("cpu"))
    try:
        with ExitStack() as undo:
            undo.enter_context(plain_arithmetic(device))
            undo.enter_context(no_structured_trace())
            values = chain(model.parameters(), arguments.tensors.values())
            undo.enter_context(threads_for(sum(t.numel() for t in values if not is_lazy(t))))
            subject = Subject(model, arguments, device)
            undo.callback(subject.snapshot.restore, thorough=True)
            yield subject
    except (PytestTorchError, CheckFailure):
        raise
    except Fault as fault:
        raise failure(name, fault) from fault.__cause__
    except Exception as error:
        raise failure(name, crash(model, error, "the model", UNEXPECTED)) from error


def run_sub_checks(
    check: str, sub_checks: Mapping[str, Callable[[], object]], skip: Sequence[str]
) -> None:
    """Run sub-checks in order until one fails, noting those that do not run."""
    skipped = known_names(skip, sub_checks, f"sub-check of {check}")
    for name, sub_check in sub_checks.items():
        try:
            if name in skipped:
                raise CannotRun("listed in skip")
            sub_check()
        except CannotRun as reason:
            current().skipped.append((name, str(reason)))
        except Fault as fault:
            raise failure(f"{check} ({name})", fault) from fault.__cause__
