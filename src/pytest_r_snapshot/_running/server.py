"""Talk to the R process that forks for each chunk."""

import os
import selectors
import time
from pathlib import Path

from .job import Job
from .process import Launch, RProcess

_LARGEST_PIPE = 1 << 20


class Server:
    """Our end of `serve` in process.R."""

    def __init__(self, launch: Launch) -> None:
        self.r = RProcess(launch, "serve")
        self._requests = _open_fifo(self.r.folder / "requests")
        self._replies = _open_fifo(self.r.folder / "replies")
        self._number = self._fork_pid = 0
        self._process = self.r.start().guard
        assert self._process.stdout
        assert self._process.stderr
        self._output = {
            stream.fileno(): bytearray() for stream in (self._process.stdout, self._process.stderr)
        }
        self._selector = selectors.DefaultSelector()
        for descriptor in (*self._output, self._replies):
            self._selector.register(descriptor, selectors.EVENT_READ)

    def is_alive(self) -> bool:
        return self._process.poll() is None

    def has_strays(self) -> bool:
        return self.r.child.has_strays(self._fork_pid)

    def request(self, job: Job) -> None:
        self.r.give(job)
        self._number += 1
        os.write(self._requests, b"\n")

    def wait(self, timeout: float | None) -> bool:
        """Gather output until R replies (True) or ends (False)."""
        deadline = None if timeout is None else time.monotonic() + timeout
        while self._output.keys() & self._selector.get_map().keys():
            left = None if deadline is None else deadline - time.monotonic()
            if self._gather(left) and self._is_answered():
                # R may have printed and replied between the look at the streams and now.
                self._gather(0)
                return True
            if left is not None and left <= 0:
                raise TimeoutError
        return False

    def _gather(self, timeout: float | None) -> bool:
        """Empty the output pipes, and return whether there is a reply to read."""
        ready = [key.fd for key, _ in self._selector.select(timeout)]
        for descriptor in self._output.keys() & ready:
            data = os.read(descriptor, _LARGEST_PIPE)
            self._output[descriptor] += data
            if not data:
                self._selector.unregister(descriptor)
        return self._replies in ready

    def _is_answered(self) -> bool:
        """Each job is answered twice, so answers to earlier ones are passed over."""
        for line in os.read(self._replies, 4096).splitlines():
            number, self._fork_pid = map(int, line.split())
            if number == self._number:
                return True
        return False

    def take_output(self) -> tuple[bytes, bytes]:
        stdout, stderr = map(bytes, self._output.values())
        for gathered in self._output.values():
            gathered.clear()
        return stdout, stderr

    def close(self) -> None:
        self._selector.close()
        self.r.close()
        os.close(self._requests)
        os.close(self._replies)


def _open_fifo(path: Path) -> int:
    os.mkfifo(path)
    # For both reading and writing, so that opening does not wait for R.
    return os.open(path, os.O_RDWR)
