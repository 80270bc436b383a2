"""The standard set: real requests to conda-forge as it was on one date.

Repodata is not ours to ship. So each request is captured on first use, and kept in the user's
cache with the hash of its content. conda-forge patches old records, so a later capture may differ.
"""

import hashlib
from collections.abc import Callable
from contextlib import closing, suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from msgspec.structs import replace

from .._cases.paths import cache_folder
from .._cases.suite import dump_suite
from .._errors import SolverTestsError
from .._files import write_file
from .._judging.differences import describe
from .._judging.harness import Harness
from .._judging.settings import RunSettings
from .._oracle.sat import find_state
from .._shrink.faults import Answer, stating
from .._solving.names import DEFAULT_BACKEND
from .._solving.outcome import Solved
from .._solving.processes import Worker
from .._solving.registry import require_conda
from .._world.channels import record_of
from .._world.world import World
from ..models import Package, TestInput, TestSpec

DATE = "2026-12-01"
_PLATFORM = "linux-64"
_SCIENCE = "numpy,scipy,pandas,matplotlib-base,scikit-learn,jupyterlab,xarray,dask"


@dataclass(frozen=True)
class RealRequest:
    specs: str
    installed_on: str = ""
    """The date on which the specs were installed, if the request is to update all of that."""


# micromamba and pixi cannot be asked for "python" in one way, so its version comes by python_abi.
REQUESTS = {
    "zlib": RealRequest("zlib"),
    "git": RealRequest("git"),
    "numpy": RealRequest("numpy"),
    "older-python": RealRequest("pandas,python_abi 3.10.*"),
    "jupyterlab": RealRequest("jupyterlab"),
    "ffmpeg": RealRequest("ffmpeg"),
    "tidyverse": RealRequest("r-tidyverse"),
    "geopandas": RealRequest("geopandas,rasterio"),
    "pytorch": RealRequest("pytorch,torchvision"),
    "science": RealRequest(_SCIENCE),
    "held-back": RealRequest(f"{_SCIENCE},numba,numpy <2"),
    "refusal": RealRequest("scipy >=1.14,numpy <1.20"),
    "update": RealRequest(_SCIENCE, installed_on="2026-01-01"),
}


def standard_suite(name: str, show: Callable[[str], None]) -> Path:
    request = REQUESTS[name]
    folder = cache_folder() / "bench" / _hash(f"{DATE} {request}")
    path, checksum = folder / f"{name}.yaml", folder / f"{name}.hash"
    with suppress(FileNotFoundError):
        if checksum.read_text(encoding="utf-8") == _hash(path.read_text(encoding="utf-8")):
            return path
    show(f"capturing {name} from conda-forge")
    write_file(path, text := dump_suite([_captured(name, request)]))
    write_file(checksum, _hash(text))
    return path


def _hash(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:16]


def _captured(name: str, request: RealRequest) -> TestSpec:
    require_conda()
    from .._capture._read import read
    from .._capture._user import Command

    specs = request.specs.split(",")
    flags = {"channel": ["conda-forge"], "override_channels": True, "subdir": _PLATFORM}
    flags |= {"no_default_packages": True, "use_only_tar_bz2": False}
    with closing(Worker()) as worker:
        real = worker.call(
            read, Command("create", specs, flags=flags), "repodata.json", False
        ).input
    whole = TestInput(packages=real.packages, channels=real.channels, specs_to_add=specs)
    given = _as_on(DATE, whole)
    if request.installed_on:
        prefix = _installed(_as_on(request.installed_on, whole))
        given = replace(given, prefix=prefix, history_specs=specs, specs_to_add=None)
        given = replace(given, command="update", update_modifier="update_all")
    answer: Answer = "refusal" if find_state(World(given, {})) is None else "solution"
    return stating(answer, given, name=name, id=name, description=f"{request.specs} on {DATE}")


def _as_on(date: str, given: TestInput) -> TestInput:
    cutoff = datetime.fromisoformat(date).replace(tzinfo=UTC).timestamp()
    older = [p for p in given.packages if (record_of(p, _PLATFORM).published or 0) <= cutoff]
    return replace(given, packages=older)


def _installed(given: TestInput) -> list[str | Package]:
    with Harness(RunSettings()) as harness:
        case = stating("solution", given, name="-", id="-")
        outcome = harness.run(case, harness.backend(DEFAULT_BACKEND)).outcome
    if not isinstance(outcome, Solved):
        raise SolverTestsError(
            f"the environment to update cannot be made: {DEFAULT_BACKEND} {describe(outcome)[0]}"
        )
    return [*sorted(map(str, outcome.final_state))]
