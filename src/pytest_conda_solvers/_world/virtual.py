"""The virtual packages of a case: fixed defaults for its platform, never those of this machine."""

from functools import cache
from importlib import metadata

from .._errors import CaseError
from ..models import TestInput
from .records import Record, check_version

_BY_SYSTEM = {
    "linux": {"__unix": "0", "__linux": "5.15", "__glibc": "2.28"},
    "osx": {"__unix": "0", "__osx": "13.0"},
    "freebsd": {"__unix": "0"},
    "emscripten": {"__unix": "0"},
    "win": {"__win": "10.0"},
}
_ARCHSPEC = {"64": "x86_64", "32": "x86"}
_USUAL_CONDA = "26.7.0"

STANDARD_NAMES = frozenset(
    {"__archspec", "__conda", "__cuda", "__cuda_arch"}.union(*_BY_SYSTEM.values())
)
"""The virtual packages that some machine has (CEP 30 and 46)."""


def virtual_records(given: TestInput, platform: str) -> list[Record]:
    system, _, machine = platform.partition("-")
    values: dict[str, str | None] = {
        **_BY_SYSTEM.get(system, {}),
        "__archspec": f"1={_ARCHSPEC.get(machine, machine)}",
        "__conda": _conda_version(),
    }
    overrides = {
        "__cuda": given.override_cuda,
        "__cuda_arch": given.override_cuda_arch,
        "__glibc": given.override_glibc,
    }
    chosen: dict[str, str | None] = {k: v for k, v in overrides.items() if v is not None}
    for key, value in given.virtual_packages.items():
        name = f"__{key.lower().removeprefix('__')}"
        if name in chosen:
            raise CaseError(f"{name} is set twice. Keep one.", "input", "virtual_packages", key)
        chosen[name] = value
    if given.override_cuda_arch and not (chosen.get("__cuda") or "").strip():
        del chosen["__cuda_arch"]  # CEP 46

    records = []
    for name, value in (values | chosen).items():
        if value and value.strip():
            version, _, build = value.strip().partition("=")
            check_version(version, "input", "virtual_packages", name)
            fields = {"name": name, "version": version, "build": build or "0"}
            records.append(Record("@", platform, name, fields))
    return records


@cache
def _conda_version() -> str:
    try:
        return metadata.version("conda")
    except metadata.PackageNotFoundError:
        return _USUAL_CONDA
