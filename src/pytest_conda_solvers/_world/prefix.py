"""Write the environment of a case as the files that conda itself would have left."""

from pathlib import Path

import msgspec

from .._errors import CaseError
from ..models import PipPackage, listed
from .records import Record
from .world import World


def write_prefix(prefix: Path, world: World, url: str) -> None:
    meta = prefix / "conda-meta"
    meta.mkdir(parents=True)
    linked = []
    for record in world.installed.values():
        if isinstance(item := world.written_as[record], PipPackage):
            _write_dist_info(prefix, item, world.installed["python"])
            continue
        channel = f"{url}/{record.channel}/{record.subdir}"
        fields = {
            "build_number": 0,
            **record.fields,
            "depends": world.depends(record),
            "channel": channel,
            "subdir": record.subdir,
            "fn": record.fn,
            "url": world.url_of(record, url),
            "files": [],
        }
        name = f"{record.name}-{record.version}-{record.build}.json"
        (meta / name).write_bytes(msgspec.json.encode(fields))
        linked.append(f"+{record}")

    history = []
    if linked:
        requested = [spec.text for spec in world.history]
        history = ["==> 2000-01-01 00:00:00 <==", "# cmd: conda create", *linked]
        history.append(f"# update specs: {requested!r}")
    _write_lines(meta / "history", history)
    if world.input.pinned_file:
        _write_lines(meta / "pinned", listed(world.input.pinned_file))


def _write_dist_info(prefix: Path, package: PipPackage, python: Record) -> None:
    minor = ".".join(python.version.split(".")[:2])
    site_packages = python.fields.get("python_site_packages_path")
    root = prefix / (site_packages or f"lib/python{minor}/site-packages")
    folder = root / f"{package.name.replace('-', '_')}-{package.version}.dist-info"
    if not folder.resolve().is_relative_to(prefix.resolve()):
        message = "python_site_packages_path leads out of the prefix. Make it a relative path."
        raise CaseError(message, "input", "prefix")
    folder.mkdir(parents=True)
    metadata = ["Metadata-Version: 2.1", f"Name: {package.name}", f"Version: {package.version}"]
    metadata += [f"Requires-Dist: {text}" for text in listed(package.requires)]
    _write_lines(folder / "METADATA", metadata)
    _write_lines(folder / "RECORD", [f"{folder.name}/METADATA,,", f"{folder.name}/RECORD,,"])
    _write_lines(folder / "INSTALLER", ["pip"])


def _write_lines(path: Path, lines: list[str]) -> None:
    path.write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")
