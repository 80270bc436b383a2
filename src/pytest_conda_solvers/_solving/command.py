"""A solver in any language: a process that answers questions as JSON lines.

The child process starts it, so it inherits the limits, and keeps it for the next case.
"""

import itertools
import os
import resource
import shlex
import subprocess
import tempfile
import time
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from typing import Any

import msgspec

from .._errors import SolverTestsError, did_you_mean
from . import protocol
from .backend import Replay, Stage, Stateless
from .capabilities import CAPABILITIES, LINK_ORDER
from .outcome import Died, Outcome, Raised, refused
from .processes import (
    DEFAULT_MEMORY_MIB,
    DEFAULT_SECONDS,
    Worker,
    WorkerDiedError,
    die_with_parent,
    ending_of,
    is_out_of_memory,
)

_NOT_SETTINGS = (
    *("channels", "subdirs", "virtual_packages", "override_cuda", "override_glibc", "prefix"),
    *("specs_to_add", "specs_to_remove", "history_specs", "pinned_packages", "pinned_file"),
    *("ignore_pinned", "channel_priority", "exclude_newer"),
)
_QUOTED = 300


class _BrokenError(Exception):
    """The process broke the protocol or ended. It is of no further use."""

    def __init__(self, outcome: Raised | Died) -> None:
        super().__init__(outcome.message)
        self.outcome = outcome


class _Process:
    def __init__(self, arguments: tuple[str, ...], folder: str) -> None:
        self.numbers = itertools.count(1)
        self.limit = resource.getrlimit(resource.RLIMIT_DATA)
        self._log = tempfile.TemporaryFile()  # noqa: SIM115
        variables = {k: v for k, v in os.environ.items() if not k.lower().endswith("_proxy")}
        try:
            self._process = subprocess.Popen(
                arguments,
                cwd=folder,
                env=variables,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=self._log,
                preexec_fn=die_with_parent,
            )
        except OSError as error:
            raise _BrokenError(Died(cause="crash", message=f"did not start: {error}")) from None

    def send(self, question: protocol.Question) -> None:
        assert self._process.stdin
        with suppress(BrokenPipeError):  # reading the answer reports the death
            self._process.stdin.write(msgspec.json.encode(question) + b"\n")
            self._process.stdin.flush()

    def read(self, kind: Any) -> Any:
        assert self._process.stdout
        if not (line := self._process.stdout.readline()):
            status = self._process.wait()
            self._log.seek(0)
            last_words = self._log.read().decode(errors="replace").strip()[-1000:]
            if is_out_of_memory(last_words):
                raise MemoryError
            message = f"{ending_of(status)}\n{last_words}".strip()
            raise _BrokenError(Died(cause="crash", message=message))
        try:
            return msgspec.json.decode(line, type=kind)
        except (msgspec.DecodeError, UnicodeError) as error:
            raise _malformed(f"{error}. The line was {line.strip()[:_QUOTED]!r}") from None

    def close(self) -> None:
        self._process.kill()
        with suppress(BrokenPipeError), self._log, self._process:
            pass


_RUNNING: dict[tuple[str, ...], _Process] = {}


@dataclass(frozen=True)
class Command(Stateless):
    name: str
    arguments: tuple[str, ...]
    folder: str
    version: str
    capabilities: frozenset[str]
    needs_limits = True

    @property
    def family(self) -> str:
        return self.name

    def solve(self, world: Stage) -> Outcome:
        start = time.perf_counter()
        try:
            process = self._process()
            question = _question(next(process.numbers), world)
            start = time.perf_counter()
            process.send(question)
            outcome = self._outcome(world, question.id, process.read(protocol.Answer))
        except _BrokenError as broken:
            if stale := _RUNNING.pop(self.arguments, None):
                stale.close()
            outcome = broken.outcome
        return replace(outcome, seconds=time.perf_counter() - start)

    def replay(self, world: Stage) -> Replay:
        question = world.home / "question.json"
        question.write_bytes(msgspec.json.encode(_question(1, world)) + b"\n")
        return Replay(f"{shlex.join(self.arguments)} < {shlex.quote(str(question))}")

    def _process(self) -> _Process:
        process = _RUNNING.get(self.arguments)
        if process and process.limit == resource.getrlimit(resource.RLIMIT_DATA):
            return process
        if process:
            _RUNNING.pop(self.arguments).close()
        process = _RUNNING[self.arguments] = _Process(self.arguments, self.folder)
        process.read(protocol.Hello)
        return process

    def _outcome(self, stage: Stage, number: int, answer: protocol.Answer) -> Outcome:
        if answer.id != number:
            raise _malformed(f"the answer has the id {answer.id}, and the question {number}")
        if isinstance(answer, protocol.Refusal):
            return refused(answer.message)
        if isinstance(answer, protocol.Failure):
            return Raised(classes=("Failure",), message=answer.message, refusal=False)
        records = [msgspec.structs.asdict(record) for record in answer.records]
        return stage.solved(records, ordered=LINK_ORDER in self.capabilities)


def introduce(name: str, command: str) -> Command:
    """Start the command once, to learn its version and capabilities."""
    try:
        arguments, folder = tuple(shlex.split(command)), os.getcwd()
        with closing(Worker()) as worker:
            hello = worker.call(
                _hello, arguments, folder, seconds=DEFAULT_SECONDS, memory_mib=DEFAULT_MEMORY_MIB
            )
    except (ValueError, WorkerDiedError) as error:
        hello = str(error)
    if isinstance(hello, str):
        raise SolverTestsError(
            f'the command of "{name}" ({command}) gave no greeting: {hello}\nIts first line must '
            f'be like {{"protocol": {protocol.VERSION}, "version": "1.0", "capabilities": []}}.'
        )
    for each in sorted(set(hello.capabilities) - CAPABILITIES.keys()):
        raise SolverTestsError(
            f'"{name}" claims the unknown capability "{each}".{did_you_mean(each, CAPABILITIES)}'
        )
    return Command(name, arguments, folder, hello.version, frozenset(hello.capabilities))


def _hello(arguments: tuple[str, ...], folder: str) -> protocol.Hello | str:
    try:
        with closing(_Process(arguments, folder)) as process:
            hello: protocol.Hello = process.read(protocol.Hello)
            return hello
    except _BrokenError as broken:
        return str(broken)


def _malformed(problem: str) -> _BrokenError:
    return _BrokenError(Raised(classes=("MalformedReply",), message=problem, refusal=False))


def _question(number: int, stage: Stage) -> protocol.Question:
    given = msgspec.to_builtins(stage.input)
    return protocol.Question(
        id=number,
        channels=[protocol.Channel(name, stage.channel_url(name)) for name in stage.searched],
        subdirs=list(stage.subdirs),
        virtual_packages=[protocol.VirtualPackage(*each) for each in stage.virtual],
        add=list(stage.add),
        remove=list(stage.remove),
        pins=list(stage.pins),
        history=list(stage.history),
        installed=[dict(record) for record in stage.installed()],
        channel_priority=stage.input.channel_priority or "flexible",
        exclude_newer=stage.exclude_newer.isoformat() if stage.exclude_newer else None,
        settings={
            k: v for k, v in given.items() if k not in _NOT_SETTINGS and v not in (None, [], {})
        },
        prefix=str(stage.prefix),
        cache=str(stage.cache),
    )
