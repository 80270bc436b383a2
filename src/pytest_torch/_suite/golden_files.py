"""Which golden file a test has."""

import hashlib
import re
from pathlib import Path
from typing import Any

import pytest
import torch

from pytest_torch._checks.weights.golden import GoldenFile
from pytest_torch._context import note
from pytest_torch._running.locate import short_path

_UNSAFE = re.compile(r'[<>:"/\\|?*]')


def _path(request: pytest.FixtureRequest, name: str, suffix: str) -> Path:
    return request.path.parent / "__golden__" / f"{_UNSAFE.sub('_', name)}{suffix}"


def suite_file(request: pytest.FixtureRequest, suite: Any, check: str) -> GoldenFile:
    """The file of a suite's current config. Those whose config is gone are reported."""
    name, suffix = type(suite).__name__, ".pt"
    if check == "trace":  # Dropout draws other numbers on each kind of device.
        kind = torch.device(request.getfixturevalue("torch_device")).type
        suffix = ".trace" if kind == "cpu" else f".{kind}.trace"
    if suite.configs:
        used = [
            _path(request, f"{name}[{suite.config_id(each)}]", suffix) for each in suite.configs
        ]
        for path in sorted(set(used[0].parent.glob(f"{name}[[]*]{suffix}")) - set(used)):
            note(short_path(path), "no config has this ID, so delete the file")
        name += f"[{suite.config_id(request.node.callspec.params['model_config'])}]"
    return golden_file(request, name, suffix)


def golden_file(request: pytest.FixtureRequest, name: str, suffix: str = ".pt") -> GoldenFile:
    """A test's file. When several tests share one, the first writes it and the others compare."""
    if marker := request.node.get_closest_marker("torch_golden"):
        name = str(*marker.args, *marker.kwargs.values()) + name[(name + "[").index("[") :]
    path = _path(request, name, suffix)
    device = (
        request.getfixturevalue("torch_device") if "torch_device" in request.fixturenames else "cpu"
    )
    update = request.config.getoption("torch_update_golden")
    first_version = None
    if update:
        own: Path = request.getfixturevalue("tmp_path_factory").getbasetemp()
        # xdist gives each worker a folder inside that of the run.
        shared = own.parent if hasattr(request.config, "workerinput") else own
        first_version = shared / hashlib.sha256(bytes(path)).hexdigest()
    return GoldenFile(path, update, torch.device(device).type, first_version)
