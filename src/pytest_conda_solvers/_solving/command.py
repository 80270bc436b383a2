"""A solver in any language: a process that answers questions as JSON lines.

The child process starts it, so it inherits the limits, and keeps it for the next case.
"""

import itertools
import os
import re
import shlex
import subprocess
import time
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from shutil import which
from typing import Any

import msgspec

from .._errors import AdapterError, SolverTestsError, did_you_mean
from . import processes, protocol
from .backend import Replay, Stage, Stateless
from .capabilities import CAPABILITIES, LINK_ORDER
from .outcome import Died, Outcome, Raised

_QUOTED = 300
_LINE_MIB = 32
_GREETING_SECONDS = 60
_HIDDEN = "..."


class BrokenAdapterError(Exception):
    """The process broke the protocol or ended. It is of no further use."""

    def __init__(self, outcome: Raised | Died) -> None:
        super().__init__(outcome.message)
        self.outcome = outcome


class _Process:
    def __init__(self, arguments: tuple[str, ...], folder: str) -> None:
        self.numbers = itertools.count(1)
        variables = {k: v for k, v in os.environ.items() if not k.lower().endswith("_proxy")}
        try:
            self._process = subprocess.Popen(
                arguments,
                cwd=folder,
                env=variables,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
            )
        except OSError as error:
            raise _died(f"did not start: {error.strerror}") from None

    def send(self, question: object) -> None:
        assert self._process.stdin
        with suppress(OSError):  # reading the answer reports the death
            self._process.stdin.write(msgspec.json.encode(question) + b"\n")
            self._process.stdin.flush()

    def read(self, kind: Any) -> Any:
        assert self._process.stdout
        if not (line := self._process.stdout.readline(_LINE_MIB * 2**20)):
            raise _died(processes.ending_of(self._process.wait()))
        if len(line) == _LINE_MIB * 2**20:
            raise _malformed(f"a line is over {_LINE_MIB} MiB. It began {line[:_QUOTED]!r}")
        try:
            return msgspec.json.decode(line, type=kind)
        except (msgspec.DecodeError, UnicodeError) as error:
            raise _malformed(f"{error}. The line was {line.strip()[:_QUOTED]!r}") from None

    def close(self) -> None:
        processes.close(self._process)


_RUNNING: dict[tuple[str, ...], _Process] = {}


@dataclass(frozen=True)
class CommandBackend(Stateless):
    name: str
    arguments: tuple[str, ...]
    folder: str
    version: str
    capabilities: frozenset[str]
    is_adapted = False

    @property
    def family(self) -> str:
        return self.name

    def solve(self, world: Stage) -> Outcome:
        start = time.perf_counter()
        try:
            process = self.process()
            question = self.question(number := next(process.numbers), world)
            start = time.perf_counter()
            process.send(question)
            answer = process.read(protocol.Answer)
            if answer.id != number:
                raise _malformed(f"the answer has the id {answer.id}, and the question {number}")
            outcome = world.outcome(msgspec.to_builtins(answer), LINK_ORDER in self.capabilities)
        except BrokenAdapterError as broken:
            self.release(world.url, world.cache)
            outcome = broken.outcome
        return replace(outcome, seconds=time.perf_counter() - start)

    def release(self, url: str, cache: Path) -> None:
        if process := _RUNNING.pop(self.arguments, None):
            process.close()

    def question(self, number: int, stage: Stage) -> object:
        return _question(number, stage, self.capabilities)

    def replay(self, world: Stage) -> Replay:
        question = world.home / "question.json"
        question.write_bytes(msgspec.json.encode(self.question(1, world)) + b"\n")
        command = shown_command(shlex.join(self.arguments))
        caveat = f"Put the command's other arguments in place of {_HIDDEN}"
        caveats = (caveat,) if _HIDDEN in command else ()
        return Replay(f"{command} < {shlex.quote(str(question))}", caveats)

    def process(self) -> _Process:
        if self.arguments not in _RUNNING:
            _RUNNING[self.arguments] = _Process(self.arguments, self.folder)
            _RUNNING[self.arguments].read(protocol.Hello)
        return _RUNNING[self.arguments]


def shown_command(command: str) -> str:
    """Keep the names of programs, files and options. Any other word may be a secret."""

    def is_harmless(word: str) -> bool:
        is_option = re.fullmatch(r"-[A-Za-z]|--[a-z-]+", word)
        return bool(is_option or os.path.exists(word) or which(word))

    return shlex.join(word if is_harmless(word) else _HIDDEN for word in shlex.split(command))


def introduce(name: str, command: str) -> CommandBackend:
    """Start the command once, to learn its version and capabilities."""
    try:
        arguments = tuple(shlex.split(command))
    except ValueError as error:
        raise SolverTestsError(f'the command of "{name}" cannot be read: {error}.') from None
    hello = greeting_of(name, arguments, shown_command(command))
    return CommandBackend(
        name, arguments, os.getcwd(), hello.version, frozenset(hello.capabilities)
    )


def greeting_of(name: str, arguments: tuple[str, ...], shown: str) -> protocol.Hello:
    with closing(processes.Worker()) as worker:
        try:
            hello = worker.call(_hello, arguments, os.getcwd(), seconds=_GREETING_SECONDS)
        except processes.WorkerDiedError as death:
            hello = str(death)
        if isinstance(hello, str):
            said = f"{hello}\n{worker.output()[-1000:]}".strip()
            raise AdapterError(
                f'the command of "{name}" ({shown}) gave no greeting: {said}\n'
                f'Its first line must be like {{"protocol": {protocol.VERSION}, "version": "1.0", '
                '"capabilities": []}.'
            )
    for each in sorted(set(hello.capabilities) - CAPABILITIES.keys()):
        raise SolverTestsError(
            f'"{name}" claims the unknown capability "{each}".{did_you_mean(each, CAPABILITIES)}'
        )
    return hello


def _hello(arguments: tuple[str, ...], folder: str) -> protocol.Hello | str:
    try:
        with closing(_Process(arguments, folder)) as process:
            hello: protocol.Hello = process.read(protocol.Hello)
            return hello
    except BrokenAdapterError as broken:
        return str(broken)


def _died(message: str) -> BrokenAdapterError:
    return BrokenAdapterError(Died(cause="crash", message=message))


def _malformed(problem: str) -> BrokenAdapterError:
    return BrokenAdapterError(Raised(classes=("MalformedReply",), message=problem, refusal=False))


def _question(number: int, stage: Stage, able: frozenset[str]) -> protocol.Question:
    keys = protocol.SETTINGS.keys() - (set() if "channel-relations" in able else {"repodata"})
    given = msgspec.to_builtins(stage.input)
    return protocol.Question(
        id=number,
        channels=[
            protocol.ChannelAddress(name, stage.channel_url(name)) for name in stage.searched
        ],
        subdirs=list(stage.subdirs),
        virtual_packages=[protocol.VirtualPackage(*each) for each in stage.virtual],
        add=list(stage.add),
        remove=list(stage.remove),
        pins=list(stage.pins),
        history=list(stage.history),
        installed=[dict(record) for record in stage.installed()],
        channel_priority=stage.input.channel_priority or "flexible",
        exclude_newer=stage.exclude_newer.isoformat() if stage.exclude_newer else None,
        settings={k: v for k, v in given.items() if k in keys and v not in (None, [], {})},
        prefix=str(stage.prefix),
        cache=str(stage.cache),
    )
