"""Worlds and channel folders for the tests that need no backend."""

import json

from pytest_conda_solvers._cases.decode import decode_input
from pytest_conda_solvers._cases.paths import find_channels
from pytest_conda_solvers._world.channels import FolderChannel
from pytest_conda_solvers._world.world import World


def package(text, **fields):
    """Return the package "name-version" of a case."""
    name, _, version = text.rpartition("-")
    return {"name": name, "version": version, **fields}


def index_of(*packages, **sections):
    """Return the bytes of a repodata.json."""
    basics = {"build": "0", "build_number": 0, "depends": []}
    records = {f"{p['name']}-{p['version']}-0.tar.bz2": basics | p for p in packages}
    return json.dumps({"packages": records, **sections}).encode()


def write_files(root, files):
    for name, data in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(data)
    return root


def world_of(*packages, root=None, **given):
    """Return a world with these packages, and with the channel folders below ``root``."""
    folders = find_channels([root] if root else [])
    channels = {name: FolderChannel(name, folder) for name, folder in folders.items()}
    return World(decode_input({"packages": list(packages), **given}), channels)


def files_of(records):
    return [record.fn for record in records]
