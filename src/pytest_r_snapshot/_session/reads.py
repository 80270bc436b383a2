"""Work out which of the project's files a recording depends on.

R tells what base R opened. A package may read in C, and a user's own runner tells nothing, so a
file also counts if the code spells its name and leaves it unchanged.
"""

import glob
import os
import re
import tempfile
from collections.abc import Iterable
from pathlib import Path

from .._running.job import Observed
from .._store import dependencies
from .._text import decode
from .recipe import Project
from .request import Request

_STRING = re.compile(r"""#.*|"([^"\n]*)"|'([^'\n]*)'""")
_FILE_NAME = re.compile(r"\w\.[A-Za-z]\w{0,7}$")
_SYSTEM = ("/dev", "/etc", "/proc", "/sys", "/usr")
_PROFILE = (".Rprofile", ".Renviron", "renv.lock", "renv/activate.R")


def profile_files(folder: Path) -> list[str]:
    return [str(folder / name) for name in _PROFILE if (folder / name).is_file()]


class Reads:
    """Make one before R runs, show it each run, and then ask for `files`."""

    def __init__(self, project: Project, request: Request, code: str, profile: bool) -> None:
        self._project = project
        self._folder = os.path.dirname(request.path)
        self._roots = list(dict.fromkeys(map(str, (project.root, request.test_path.parent))))
        self._roots += [str(project.cwd)] * (project.cwd != project.root)
        self._declared = project.patterns(request, self._folder)
        self._spelled = self._stamps(self._named_in(code))
        self._profile = self._with_sourced(profile_files(project.cwd)) if profile else set()
        self._read: set[str] = set()
        self._written: set[str] = set()
        self._listed: set[str] = set()
        self._sought: set[str] = set()
        self._strings = self._paths_in(code)
        self.outside: set[str] = set()
        """Files of the user's that R read, and that another checkout would not have."""

    def see(self, observed: Observed | None) -> None:
        if observed is None:
            self._read |= self._with_sourced(self._spelled) - self._spelled.keys()
            absent = (path for path in self._strings if not os.path.exists(path))
            self._sought.update(filter(_FILE_NAME.search, absent))
            return
        own = tuple(os.path.join(os.path.realpath(folder), "") for folder in observed.own)
        elsewhere = tuple(os.path.join(f, "") for f in (*_SYSTEM, tempfile.gettempdir()))
        read, probed = (
            [path for path in paths if not os.path.realpath(path).startswith(own)]
            for paths in (observed.read, observed.probed)
        )
        self._sought.update(filter(None, map(self._inside, read + probed)))
        for path in filter(os.path.isfile, read):
            if inside := self._inside(path):
                self._read.add(inside)
            elif not os.path.normpath(path).startswith(elsewhere):
                self.outside.add(os.path.normpath(path))
        self._written.update(filter(None, map(self._inside, observed.written)))
        self._listed.update(filter(None, map(self._inside, observed.listed)))

    def files(self) -> tuple[dict[str, str], dict[str, list[str]]]:
        """The hash of each file, and the matches of each pattern."""
        unchanged = {path for path, at in self._spelled.items() if dependencies.stamp(path) == at}
        read = self._read | self._profile | (unchanged - self._written)
        names = {dependencies.relative(path, self._folder) for path in read}
        patterns = {each: dependencies.matches(each, self._folder) for each in self._declared}
        names.update(*patterns.values())
        # Code that lists a folder and reads some of its files would read a new one of their kind.
        for path in read:
            if any(Path(path).is_relative_to(folder) for folder in self._listed):
                folder = dependencies.relative(os.path.dirname(path), self._folder)
                pattern = f"{glob.escape(folder)}/*{glob.escape(os.path.splitext(path)[1])}"
                patterns[pattern] = dependencies.matches(pattern, self._folder)
        for folder in self._listed:
            is_unread = not any(Path(path).is_relative_to(folder) for path in read | self._written)
            if is_unread and folder in self._strings:
                pattern = f"{glob.escape(dependencies.relative(folder, self._folder))}/*"
                patterns[pattern] = dependencies.matches(pattern, self._folder)
        hashes = {name: self._project.hashes.of(name, self._folder) for name in sorted(names)}
        self.outside -= {os.path.normpath(os.path.join(self._folder, name)) for name in names}
        for path in sorted(self._sought - self._written - self._spelled.keys()):
            if not os.path.isdir(path):
                state = dependencies.PRESENT if os.path.isfile(path) else dependencies.ABSENT
                hashes.setdefault(dependencies.relative(path, self._folder), state)
        files = {name: found for name, found in hashes.items() if found}
        return files, dict(sorted(patterns.items()))

    def _inside(self, path: str) -> str | None:
        """A path as the project spells it, or None. R's working directory has no links in it."""
        normal = Path(os.path.normpath(path))
        for root in self._roots:
            for spelling in (root, os.path.realpath(root)):
                if normal.is_relative_to(spelling):
                    return str(root / normal.relative_to(spelling))
        return None

    def _named_in(self, code: str) -> set[str]:
        return set(filter(os.path.isfile, self._paths_in(code)))

    def _paths_in(self, code: str) -> set[str]:
        """Each string of the code, taken as a path in the project."""
        names = {double or single for double, single in _STRING.findall(code)} - {""}
        paths = (os.path.join(self._project.cwd, name) for name in names)
        return set(filter(None, map(self._inside, paths)))

    def _with_sourced(self, paths: Iterable[str]) -> set[str]:
        """These files, and those that any R code among them names, to any depth."""
        found, waiting = set(), set(paths)
        while waiting:
            found.add(path := waiting.pop())
            if path.lower().endswith((".r", ".rprofile")) and os.path.isfile(path):
                waiting |= self._named_in(decode(Path(path).read_bytes(), errors="replace")) - found
        return found

    @staticmethod
    def _stamps(paths: Iterable[str]) -> dict[str, tuple[int, ...] | None]:
        return {path: dependencies.stamp(path) for path in paths}
