"""The releases of a backend on conda-forge, each installed once into the user's cache.

A release is installed into a new folder, where it has to stay. Only then is the folder's name
written to a file that is called like the backend, so half an install is never found.
"""

import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
from bisect import bisect, bisect_left
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from .._cases.paths import cache_folder
from .._errors import AdapterError, SolverTestsError, did_you_mean, without_credentials
from .._files import write_file
from .._specs import SpecError, version_of
from . import processes
from .names import CONDA_PLUGINS, PROGRAMS, WELL_KNOWN, find_program, package_of

_CHANNEL = ("--override-channels", "--channel", "conda-forge")
_NEAREST = 2
_OLDEST = {
    "classic": "24.1",
    "libmamba": "24.1",
    "rattler": "0.1",
    "micromamba": "1.5",
    "mamba": "2.0",
    "pixi": "0.41",
    "py-rattler": "0.22",
}
"""The first releases that the adapters are known to fit. A range begins there unless asked."""


@dataclass(frozen=True)
class Release:
    kind: str
    version: str
    prefix: Path

    @property
    def program(self) -> Path:
        """The solver itself, or else the Python that has it."""
        name = self.kind if self.kind in PROGRAMS else "python"
        folders = (str(self.prefix / each) for each in ("bin", ".", "Library/bin", "Scripts"))
        return Path(shutil.which(name, path=os.pathsep.join(folders)) or self.prefix / name)


def releases_of(kind: str, first: str | None = None, last: str | None = None) -> list[str]:
    """Return ``KIND@VERSION`` for each release from one end to the other, the oldest first."""
    versions = list(_published(_package(kind)))
    oldest = bisect_left(versions, version_of(_OLDEST[kind]), key=version_of)
    start = versions.index(release_named(kind, first, 0)) if first else oldest
    end = versions.index(release_named(kind, last)) if last else len(versions) - 1
    return [f"{kind}@{version}" for version in versions[start : end + 1]]


def release_named(kind: str, wanted: str, which: int = -1) -> str:
    """Return the release with that version, or else one of those that begin with it."""
    versions = list(_published(_package(kind)))
    try:
        place = bisect(versions, version_of(wanted), key=version_of)
    except SpecError:
        raise SolverTestsError(
            f'"{wanted}" is not a version. Write one such as {kind}@{versions[-1]}.'
        ) from None
    if matching := [each for each in versions if f"{each}.".startswith(f"{wanted}.")]:
        return wanted if wanted in matching else matching[which]
    nearest = versions[max(0, place - _NEAREST) : place + _NEAREST]
    raise SolverTestsError(
        f"conda-forge has no {_package(kind)} {wanted} for this platform. "
        f"The nearest are {', '.join(f'{kind}@{each}' for each in nearest)}."
    )


def installed_release(name: str) -> Release:
    """Return ``KIND@VERSION``. A short version keeps the release that it first stood for."""
    kind, _, wanted = name.partition("@")
    _package(kind)
    if release := _in_cache(kind, wanted):
        return release
    version = release_named(kind, wanted)
    release = _in_cache(kind, version) or _install(kind, version)
    for each in (version, wanted):
        write_file(_pointer(kind, each), f"{version} {release.prefix.name}")
    return release


def _package(kind: str) -> str:
    if kind not in WELL_KNOWN:
        raise SolverTestsError(
            f'"{kind}" has no releases to install.{did_you_mean(kind, WELL_KNOWN)} '
            f"Those of {', '.join(WELL_KNOWN)} can be."
        )
    return package_of(kind)


def _pointer(kind: str, version: str) -> Path:
    return cache_folder() / "releases" / f"{kind}@{version}"


def _in_cache(kind: str, wanted: str) -> Release | None:
    with suppress(OSError, ValueError):
        version, folder = _pointer(kind, wanted).read_text(encoding="utf-8").split()
        release = Release(kind, version, cache_folder() / "releases" / folder)
        return release if release.program.exists() else None
    return None


def _install(kind: str, version: str) -> Release:
    specs = [f"{package_of(kind)}=={version}"]
    if kind not in PROGRAMS:
        specs.append("python>=3.10")
    if kind in CONDA_PLUGINS and kind != "classic":
        specs += _conda_of_its_time(package_of(kind), version)
    folder = cache_folder() / "releases"
    folder.mkdir(parents=True, exist_ok=True)
    prefix = Path(tempfile.mkdtemp(prefix=f"{kind}-{version}-", dir=folder))
    prefix.rmdir()  # an installer wants to make the folder itself
    try:
        what = f"Installing {package_of(kind)} {version} from conda-forge"
        _run_installer(what, "create", "--yes", "--prefix", str(prefix), *specs)
    except BaseException as error:
        shutil.rmtree(prefix, ignore_errors=True)
        if isinstance(error, SolverTestsError):
            raise AdapterError(str(error)) from None
        raise
    return Release(kind, version, prefix)


def _conda_of_its_time(package: str, version: str) -> list[str]:
    """A plugin sets no upper bound on conda, so take the last from before its next release."""
    later = [at for v, at in _published(package).items() if version_of(v) > version_of(version)]
    condas = [v for v, at in _published("conda").items() if later and at < later[0]]
    return [f"conda<={condas[-1]}"] if condas else []


@cache
def _published(package: str) -> dict[str, int]:
    """Return when each version first appeared, the oldest version first."""
    found = json.loads(_run_installer(f"Listing {package} on conda-forge", "search", package))
    records = found.get("result", {}).get("pkgs") or found.get(package)  # mamba's form, or conda's
    if not records:
        raise SolverTestsError(f"conda-forge has no {package} for this platform.")
    times: dict[str, int] = {}
    for record in sorted(records, key=lambda r: (version_of(r["version"]), r.get("timestamp", 0))):
        times.setdefault(record["version"], record.get("timestamp", 0))
    return times


def _installer() -> str:
    """The user's own knows their mirrors and certificates. This environment's is a last resort."""
    outside = [each for each in os.get_exec_path() if not Path(each).is_relative_to(sys.prefix)]
    names = ("micromamba", "mamba", "conda")
    for found in (
        *(shutil.which(os.environ.get(name, "")) for name in ("MAMBA_EXE", "CONDA_EXE")),
        *(shutil.which(name, path=os.pathsep.join(outside)) for name in names),
        *map(find_program, names),
    ):
        if found:
            return str(found)
    raise SolverTestsError("a release is installed with micromamba, mamba or conda. Install one.")


def _run_installer(what: str, verb: str, *arguments: str) -> str:
    """Return the JSON that it prints. A dot a second shows that it is at work."""
    installer = _installer()
    unlisted = dict.fromkeys(("CONDA_REGISTER_ENVS", "MAMBA_REGISTER_ENVS"), "false")
    print(what, end=" ", file=sys.stderr, flush=True)
    process = subprocess.Popen(
        [installer, verb, "--json", *_CHANNEL, *arguments],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        env=os.environ | unlisted,
    )
    try:
        while True:
            with suppress(subprocess.TimeoutExpired):
                output, errors = (
                    each.decode(errors="replace") for each in process.communicate(timeout=1)
                )
                break
            print(end=".", file=sys.stderr, flush=True)
    finally:
        processes.close(process)
        print("done" if process.returncode == 0 else "failed", file=sys.stderr)
    if process.returncode:
        messages = map(json.loads, re.findall(r'"message": (".*")', output)[-1:])
        said = without_credentials("\n".join([*messages, errors]).strip()[-2000:] or output[-2000:])
        raise SolverTestsError(f"{what} failed. {Path(installer).name} says:\n{said}")
    return output
