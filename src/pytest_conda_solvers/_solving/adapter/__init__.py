"""The code that calls the Python solvers, here and in the environment of another release.

It imports nothing but its own modules, the standard library and the solver, and runs on Python
3.10. A call and its answer are plain data; the answer is that of the adapter protocol.
"""

import traceback
from pathlib import Path
from typing import Any

Data = dict[str, Any]


def is_control_flow(error: BaseException) -> bool:
    """Whether the user or pytest ends the solve, rather than the backend."""
    # Rust's panics have a class that cannot be imported, and that is no Exception.
    is_panic = type(error).__module__ == "pyo3_runtime"
    return not (isinstance(error, Exception | SystemExit) or is_panic)


def failure_of(error: BaseException) -> Data:
    frames = [
        frame
        for frame in traceback.extract_tb(error.__traceback__)
        if not Path(frame.filename).is_relative_to(Path(__file__).parents[1])
        and Path(frame.filename).name != "contextlib.py"
    ]
    exception = {
        "classes": [cls.__name__ for cls in type(error).__mro__],
        "frames": "".join(traceback.format_list(frames[-3:])),
    }
    return {"result": "failure", "message": str(error), "exception": exception}
