"""Hide from the plugin's own modules what Windows lacks, and run a module or a file.

The standard library and psutil keep what they need. The guard of each R is run this way too.
"""

import builtins
import runpy
import sys
import types

MODULES = {"fcntl", "resource", "pwd", "grp", "termios", "pty", "posix"}
NAMES = {
    "os": "fork killpg getpgid setsid mkfifo waitid waitpid wait4 getuid O_NONBLOCK WNOHANG",
    "signal": "SIGKILL SIGHUP SIGALRM SIGCHLD SIGPIPE alarm setitimer pthread_sigmask",
    "select": "poll epoll kqueue",
    "sys": "",
}
real_import = builtins.__import__


class Reduced(types.ModuleType):
    def __getattr__(self, name):
        if name in NAMES[self.__name__].split():
            raise AttributeError(name)
        if (self.__name__, name) == ("sys", "platform"):
            return "win32"
        return getattr(sys.modules[self.__name__], name)


def reduced_import(name, globals=None, *args, **kwargs):
    is_ours = "pytest_r_snapshot" in ((globals or {}).get("__file__") or "")
    if is_ours and name in MODULES:
        raise ModuleNotFoundError(name)
    module = real_import(name, globals, *args, **kwargs)
    return Reduced(name) if is_ours and name in NAMES else module


builtins.__import__ = reduced_import
if sys.argv[1] == "pytest":
    import multiprocessing

    multiprocessing.set_start_method("spawn")
    import pytest_r_snapshot._running.children as children

    popen = children.subprocess.Popen
    children.subprocess = types.SimpleNamespace(**vars(children.subprocess))
    children.subprocess.Popen = lambda c, **more: popen([*c[:3], __file__, *c[3:]], **more)
    import pytest

    sys.exit(pytest.main(sys.argv[2:]))
sys.argv = sys.argv[1:]
runpy.run_path(sys.argv[0], run_name="__main__")
