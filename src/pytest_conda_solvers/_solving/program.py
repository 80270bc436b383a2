"""Run a solver's program from the child process, whose limits it inherits."""

import os
import shlex
import subprocess
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit

from .._errors import AdapterError
from .backend import Stage
from .outcome import Died, Outcome, Raised
from .processes import ending_of

OVERRIDABLE = ("__cuda", "__cuda_arch", "__glibc", "__linux", "__osx", "__win", "__archspec")


@dataclass(frozen=True)
class Call:
    arguments: Sequence[str]
    variables: Mapping[str, str]
    """The whole environment: none of the user's variables is passed on."""

    def run(self) -> "subprocess.CompletedProcess[str]":
        return subprocess.run(
            self.arguments,
            env=self.variables,
            cwd=self.variables["HOME"],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
        )

    def __str__(self) -> str:
        variables = (f"{name}={value}" for name, value in self.variables.items())
        return shlex.join(["env", "-i", *variables, *self.arguments])


def private_variables(stage: Stage) -> dict[str, str]:
    """Return variables that hide the user's files and settings."""
    variables = {"HOME": str(stage.home), "PATH": os.defpath, "NO_COLOR": "1", **proxies(stage)}
    if system := os.environ.get("SYSTEMROOT"):  # Windows opens no socket without it
        folders = ("USERPROFILE", "APPDATA", "LOCALAPPDATA", "TEMP")
        variables |= {"SYSTEMROOT": system, **dict.fromkeys(folders, str(stage.home))}
    return variables


def proxies(stage: Stage) -> dict[str, str]:
    """Return variables that send a request for any other host to our server, which refuses it."""
    server = urlsplit(stage.url)
    proxy = f"http://{server.netloc}"
    return {"http_proxy": proxy, "https_proxy": proxy, "no_proxy": str(server.hostname)}


def overrides(stage: Stage) -> dict[str, str]:
    """Return the variables of CEP 30 that replace the virtual packages of this machine."""
    values = {name: build if name == "__archspec" else v for name, v, build in stage.virtual}
    return {f"CONDA_OVERRIDE_{name[2:].upper()}": values.get(name, "") for name in OVERRIDABLE}


def failure_of(done: "subprocess.CompletedProcess[str]", message: str) -> Outcome:
    """Return the outcome of a program that neither solved nor refused."""
    if done.returncode < 0:
        return Died(cause="crash", message=f"{ending_of(done.returncode)}\n{message}".strip())
    message = f"exit status {done.returncode}\n{message}"
    return Raised(classes=("ProgramError",), message=message, refusal=False)


def version_of(program: Path) -> str:
    try:
        done = subprocess.run(
            [program, "--version"], capture_output=True, encoding="utf-8", timeout=60, check=True
        )
    except (OSError, subprocess.SubprocessError) as error:
        raise AdapterError(f"{program} does not run ({error}). Name one that does.") from None
    return done.stdout.strip().rpartition(" ")[2]
