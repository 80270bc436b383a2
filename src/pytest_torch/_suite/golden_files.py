"""Which golden file a test has."""

import re
from pathlib import Path
from typing import Any

import pytest
import torch

from pytest_torch._checks.weights.golden import GoldenFile
from pytest_torch._context import note
from pytest_torch._running.locate import short_path

_UNSAFE = re.compile(r'[<>:"/\\|?*]')


def _path(request: pytest.FixtureRequest, name: str) -> Path:
    return request.path.parent / "__golden__" / f"{_UNSAFE.sub('_', name)}.pt"


def suite_file(request: pytest.FixtureRequest, suite: Any) -> GoldenFile:
    """The file of a suite's current config. Those whose config is gone are reported."""
    name = type(suite).__name__
    if suite.configs:
        used = [_path(request, f"{name}[{suite.config_id(each)}]") for each in suite.configs]
        for path in sorted(set(used[0].parent.glob(f"{name}[[]*].pt")) - set(used)):
            note(short_path(path), "no config has this ID, so delete the file")
        name += f"[{suite.config_id(request.node.callspec.params['model_config'])}]"
    return golden_file(request, name)


def golden_file(request: pytest.FixtureRequest, name: str) -> GoldenFile:
    """A test's file. When several tests share one, the first writes it and the others compare."""
    if marker := request.node.get_closest_marker("torch_golden"):
        name = str(*marker.args, *marker.kwargs.values()) + name[(name + "[").index("[") :]
    path = _path(request, name)
    device = (
        request.getfixturevalue("torch_device") if "torch_device" in request.fixturenames else "cpu"
    )
    update = request.config.getoption("torch_update_golden")
    shared = None
    if update:
        own: Path = request.getfixturevalue("tmp_path_factory").getbasetemp()
        # xdist gives each worker a folder inside that of the run.
        shared = own.parent if hasattr(request.config, "workerinput") else own
    return GoldenFile(path, update, torch.device(device).type, shared)
