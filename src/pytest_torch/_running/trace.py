"""Record each module's inputs and outputs during one run of a model."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor, nn

from pytest_torch._running.calling import runs_torch_code
from pytest_torch._values.inputs import Inputs
from pytest_torch._values.tree import Tensors, graph_nodes, leaves, only_tensors, tensors

add_forward_hook = nn.Module.register_forward_hook
"""A TorchScript module refuses its own method, yet runs the hooks whenever Python calls it."""


@dataclass(eq=False)
class Call:
    path: str
    module: nn.Module
    turn: int
    """How often the module had been called before."""
    parent: "Call | None"
    inputs: Inputs
    output: Tensors = field(default_factory=dict)
    grad_enabled: bool = field(default_factory=torch.is_grad_enabled)

    @property
    def key(self) -> tuple[str, int]:
        return self.path, self.turn

    @property
    def given(self) -> Tensors:
        """The inputs, dense and on the CPU as the outputs are."""
        return {path: leaves(t, copies=False)["output"] for path, t in self.inputs.tensors.items()}

    @property
    def callers(self) -> list["Call"]:
        return [self.parent, *self.parent.callers] if self.parent else []

    def within(self, other: "Call") -> bool:
        return self is other or other in self.callers


@contextmanager
def hooked(
    model: nn.Module,
    before: Callable[[str, nn.Module, Inputs], Inputs | None],
    after: Callable[[Any], Any],
    *,
    always: bool = False,
) -> Iterator[None]:
    """Call `before` and `after` around every module call. What they return replaces the value.

    With `always`, `after` is also called when the module raises.
    """
    with ExitStack() as undo:
        for path, module in model.named_modules():

            def enter(module: nn.Module, args: Any, kwargs: Any, path: str = path) -> Any:
                new = before(path, module, Inputs(args, kwargs))
                return new and (new.args, new.kwargs)

            undo.enter_context(
                nn.Module.register_forward_pre_hook(module, enter, with_kwargs=True, prepend=True)
            )
            undo.enter_context(
                add_forward_hook(module, lambda _, __, out: after(out), always_call=always)
            )
        yield


class Trace:
    """The calls of one run. Subclasses act on a call as it starts or ends.

    `calls` are in the order in which they returned, so a module comes after its children.
    `open` holds the calls that have not returned: after an exception, the way to it.
    """

    def __init__(self, model: nn.Module) -> None:
        self.model = model
        self.calls: list[Call] = []
        self.open: list[Call] = []
        self._turns: dict[str, int] = {}

    @contextmanager
    def recording(self) -> Iterator[None]:
        with hooked(self.model, self._enter, self._leave):
            yield

    def _enter(self, path: str, module: nn.Module, inputs: Inputs) -> Inputs | None:
        turn = self._turns[path] = self._turns.get(path, -1) + 1
        call = Call(path, module, turn, self.open[-1] if self.open else None, inputs)
        self.open.append(call)
        return self.started(call)

    def _leave(self, output: Any) -> Any:
        call = self.open.pop()
        self.calls.append(call)
        return self.ended(call, output)

    def started(self, call: Call) -> Inputs | None:
        call.inputs = call.inputs.copy()
        return None

    def ended(self, call: Call, output: Any) -> Any:
        call.output = only_tensors(leaves(output))


class LiveTrace(Trace):
    """Keeps the tensors themselves, with their autograd history, instead of copies."""

    def started(self, call: Call) -> Inputs | None:
        return None

    def ended(self, call: Call, output: Any) -> Any:
        call.output = tensors(output)


class GraphTrace(LiveTrace):
    """Also finds the call that made each node of the autograd graph."""

    def __init__(self, model: nn.Module) -> None:
        super().__init__(model)
        self.owners: dict[Any, Call | None] = {}

    def started(self, call: Call) -> Inputs | None:
        self.claim(call.inputs.tensors.values(), call.parent)
        return None

    def ended(self, call: Call, output: Any) -> Any:
        super().ended(call, output)
        self.claim(call.output.values(), call)

    def claim(self, results: Iterable[Tensor], call: Call | None) -> None:
        """Give the nodes behind `results` that have no owner yet to `call`."""
        self.owners |= dict.fromkeys(graph_nodes(results, self.owners), call)


def has_own_code(model: nn.Module) -> bool:
    """Whether any `forward` that hooks can watch is not one of torch's."""
    watched = (each for each in model.modules() if not isinstance(each, torch.jit.ScriptModule))
    return not all(map(runs_torch_code, watched))
