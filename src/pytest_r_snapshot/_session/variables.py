"""Notice a change in the environment variables that the tests set and the R code uses.

What pytest inherits from the shell differs between machines, and does not count.
"""

import os
import re
from collections.abc import Iterable, Mapping

from .._running.process import is_inherited
from .._store.dependencies import Hashes
from .._store.metadata import sha256

# These say where R and its packages are. As with `rscript`, that differs between machines.
PLACES = frozenset(
    {"PATH", "HOME", "TMPDIR", "LD_LIBRARY_PATH", "R_HOME", "R_LIBS", "R_LIBS_USER", "R_LIBS_SITE"}
)


class Variables:
    """`shell` is the environment that pytest started in, and `settings` is r_snapshot_env."""

    def __init__(
        self, shell: Mapping[str, str], settings: Mapping[str, str], hashes: Hashes
    ) -> None:
        self._shell, self._hashes = shell, hashes
        self._ignored = PLACES | settings.keys()

    def used(self, code: str, read: Iterable[str]) -> dict[str, str | None]:
        """Those that R asked for, and those that the code spells, as for a child process."""
        spelled = filter(self._is_set_by_tests, set(re.findall(r"\w+", code, re.ASCII)))
        # R's own functions look up dozens of switches.
        asked = (n for n in read if self._is_set_by_tests(n) or not n.startswith(("R_", "_R_")))
        names = sorted(filter(is_inherited, {*spelled, *asked} - self._ignored))
        return {n: self._digest(n) if self._is_set_by_tests(n) else None for n in names}

    def change(self, recorded: Mapping[str, str | None]) -> str | None:
        for name, digest in recorded.items():
            if self._digest(name) != digest if digest else self._is_set_by_tests(name):
                return f"the environment variable {name}, which its R code uses, has changed"
        return None

    def _is_set_by_tests(self, name: str) -> bool:
        return os.environ.get(name) != self._shell.get(name)

    def _digest(self, name: str) -> str:
        """A temporary path is another in each run, so a file counts by its content."""
        value = os.environ.get(name)
        if value is None:
            return "unset"
        return (self._hashes.of(value, "") or "a path") if os.path.isabs(value) else sha256(value)
