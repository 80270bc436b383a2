"""The main jobs run without what only POSIX has, with `spawn` alone, and under a code page."""

import os
from pathlib import Path

SITE = '''
import builtins, io, multiprocessing, os, signal, socket, subprocess, sys

def ours(depth=2):
    return sys._getframe(depth).f_globals.get("__name__", "").startswith("pytest_torch")

def hide(module, *names):
    """Others still see them, since this is POSIX to torch and pytest."""
    kept = {name: vars(module).pop(name) for name in names if name in vars(module)}

    def lookup(name):
        if name not in kept or ours():
            raise AttributeError(name)
        return kept[name]

    module.__getattr__ = lookup

import psutil, pytest, shutil, tempfile
hide(os, "fork", "killpg", "setsid", "getpgid", "wait4", "getuid", "fchmod", "mkfifo", "link")
hide(signal, "SIGKILL", "SIGHUP", "SIGALRM", "SIGUSR1", "alarm", "setitimer")
hide(socket, "AF_UNIX", "if_nameindex")
multiprocessing.set_start_method("spawn")

def importing(name, *args, usual=builtins.__import__, **kwargs):
    if name in ("resource", "fcntl", "pwd", "termios") and ours():
        raise ImportError(name)
    return usual(name, *args, **kwargs)

builtins.__import__ = importing

def popen(self, *args, usual=subprocess.Popen.__init__, **kwargs):
    assert not (ours() and kwargs.keys() & {"preexec_fn", "pass_fds", "start_new_session"})
    usual(self, *args, **kwargs)

subprocess.Popen.__init__ = popen

def code_page(file, mode="r", buffering=-1, encoding=None, *args, usual=io.open, **kwargs):
    if "b" not in mode and encoding in (None, "locale"):
        encoding = "cp1252"
    return usual(file, mode, buffering, encoding, *args, **kwargs)

io.open = builtins.open = code_page

def closed_first(event, args):
    if event == "os.rename":
        assert os.fsdecode(args[0]) not in [each.path for each in psutil.Process().open_files()]

sys.addaudithook(closed_first)
'''

SUITE = """
class TestIt(Base):
    checks = ("contract", "golden", "trace", "checkpoint", "resume", "ddp")
    check_options = {"ddp_equivalent": {"steps": 1}}
    configs = ["größe 一.json"]

    def make_model(self):
        model = nn.Sequential()
        model.add_module(self.config["name"], nn.Linear(6, 3))
        return model

    def loss(self, output, inputs):
        return output.square().mean()
"""


def test_a_suite_records_and_checks(pytester, write, monkeypatch):
    write(SUITE)
    (pytester.mkdir("site") / "sitecustomize.py").write_text(SITE, encoding="utf-8")
    Path("größe 一.json").write_text('{"name": "層"}', encoding="utf-8")
    monkeypatch.setenv("PYTHONPATH", str(pytester.path / "site"), prepend=os.pathsep)
    flags = "--torch-device=cpu", "--torch-strict"

    pytester.runpytest_subprocess(*flags, "--torch-update-golden").assert_outcomes(passed=6)
    pytester.runpytest_subprocess(*flags, "-k", "trace or golden").assert_outcomes(passed=2)

    assert "| 層 |" in Path("__golden__/TestIt[größe 一].trace").read_text(encoding="utf-8")
