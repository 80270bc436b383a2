"""Serve the adapter protocol for one solver. Each question is an id and a call."""

import json
import os
import sys
from collections.abc import Callable
from functools import partial
from unittest.mock import patch

from . import Data, failure_of, is_control_flow


def _py_rattler(call: Data) -> Data:
    from .py_rattler_call import SolverError, ask

    with patch.dict(os.environ, call["variables"], clear=True):
        try:
            return {"result": "solution", "records": ask(call)}
        except SolverError as error:
            return {"result": "refusal", "message": str(error).strip()}
        except BaseException as error:
            if is_control_flow(error):
                raise
            return failure_of(error)


def _load(kind: str) -> tuple[Callable[[Data], Data], list[str]]:
    """Return what answers a call, and the capabilities that only the solver itself can tell."""
    if kind == "py-rattler":
        from . import py_rattler_call  # noqa: F401

        return _py_rattler, []
    from .conda_call import answer, takes_shards
    from .conda_state import solver_plugins

    solver = solver_plugins()[kind]
    return partial(answer, solver), ["repodata-shards"] if takes_shards(solver) else []


def main() -> None:
    with os.fdopen(os.dup(1), "w", buffering=1) as replies:
        os.dup2(2, 1)
        answer, capabilities = _load(sys.argv[1])
        print(
            json.dumps({"protocol": 1, "version": "", "capabilities": capabilities}), file=replies
        )
        for question in map(json.loads, sys.stdin.buffer):
            print(json.dumps({"id": question["id"], **answer(question["call"])}), file=replies)
    os._exit(0)  # py_rattler_call.py has the reason


if __name__ == "__main__":
    main()
