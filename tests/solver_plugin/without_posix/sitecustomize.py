"""With this folder on PYTHONPATH, the plugin sees only what Windows has, in every process."""

import builtins
import multiprocessing
import os
import signal
import types
import warnings

ABSENT = {"fcntl", "grp", "posix", "pty", "pwd", "resource", "termios"}
CALLS = ("fork", "get", "kill", "mkfifo", "nice", "sched_", "set", "sysconf", "wait", "WNOHANG")
KEPT = {"getcwd", "getenv", "getpid", "getppid", "get_exec_path", "kill"}
SIGNALS = {"SIGINT", "SIGTERM", "SIG_IGN", "Signals", "default_int_handler", "signal"}
REDUCED = {
    "os": {k: v for k, v in vars(os).items() if k in KEPT or not k.startswith(CALLS)},
    "signal": {k: v for k, v in vars(signal).items() if k in SIGNALS},
}
real_import = builtins.__import__


def reduced_import(name, globals=None, locals=None, fromlist=(), level=0):
    if not level and (globals or {}).get("__name__", "").startswith("pytest_conda_solvers"):
        if name in ABSENT:
            raise ModuleNotFoundError(name)
        if name in REDUCED:
            return types.SimpleNamespace(**REDUCED[name])
    return real_import(name, globals, locals, fromlist, level)


builtins.__import__ = reduced_import
multiprocessing.set_start_method("spawn")
warnings.filterwarnings("error", category=EncodingWarning, module="pytest_conda_solvers")
