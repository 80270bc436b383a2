"""The markers that select a test or set torch's state for it. Imports torch only for those."""

import platform
from collections.abc import Sequence
from contextlib import ExitStack
from importlib.util import find_spec
from typing import Any

import pytest
from packaging.specifiers import InvalidSpecifier, SpecifierSet

from pytest_torch._context import deterministic_algorithms
from pytest_torch._errors import OptionError, as_list, known_names
from pytest_torch._values.tolerances import DEVICES

__tracebackhide__ = True

MARKERS = (
    "torch_seed(n): the seed of this test",
    "torch_tolerance(**entries): (rtol, atol) by dtype or check, in place of the measured one",
    "torch_golden(name): the name of this test's golden file",
    "torch_dtypes(*dtypes): the dtypes that the torch_dtype fixture takes",
    "torch_requires(**requirements): skip unless the machine has these devices and packages",
    "torch_skip_on(*devices, dtype=None, reason=''): skip on these devices",
    "torch_xfail_on(*devices, dtype=None, reason='', raises=None, strict=True): fail there",
    "torch_deterministic: allow only deterministic kernels",
    "torch_default_dtype(dtype): torch's default dtype",
    "torch_matmul_precision(precision): highest, high or medium, for float32 products",
    "torch_threads(n): the number of CPU threads",
    "torch_detect_anomaly: autograd's anomaly detection",
)
_NOT_OFFERED = (
    *("torch_benchmark", "torch_gpu_exclusive", "torch_max_latency", "torch_max_memory"),
    *("torch_memory_leak", "torch_no_host_sync"),
)
"""Markers of pytest-torch on PyPI. A test that has one would pass here without its meaning."""
_GPUS = ("cuda", "xpu", "mps")
_REQUIREMENTS = (
    *(*_GPUS, "gpu", "gpu_memory_gb", "cuda_capability"),
    *("torch", "python", "compile", "packages"),
)
_MODES = pytest.StashKey[ExitStack]()


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(items: list[pytest.Item]) -> None:
    for item in items:
        for marker in list(item.iter_markers()):
            try:
                _select(item, marker)
            except (OptionError, InvalidSpecifier) as error:
                raise pytest.UsageError(f"{item.nodeid}: {marker.name}: {error}") from None


def _select(item: pytest.Item, marker: pytest.Mark) -> None:
    if marker.name in _NOT_OFFERED:
        raise OptionError(
            "this plugin does not offer that marker, and the test would pass without it. "
            f"Remove it, or leave the test out with -m 'not {marker.name}'."
        )
    if marker.name == "torch_requires":
        if marker.args or not known_names(marker.kwargs, _REQUIREMENTS, "requirement"):
            raise OptionError("give keywords, as in cuda=True or torch='>=2.10'.")
        if unmet := [f"{k}={v!r}" for k, v in marker.kwargs.items() if v and not _has(k, v)]:
            item.add_marker(pytest.mark.skip(reason=f"needs {', '.join(unmet)}"))
    elif marker.name in ("torch_skip_on", "torch_xfail_on"):
        skips = marker.name == "torch_skip_on"
        known_names(
            marker.kwargs, ["dtype", "reason", *([] if skips else ["raises", "strict"])], "keyword"
        )
        options = {"reason": f"marked for {', '.join(map(str, marker.args))}", **marker.kwargs}
        if _runs_on(item, marker.args, options.pop("dtype", None)):
            strict: dict[str, Any] = {"strict": True, **options}
            item.add_marker(
                pytest.mark.skip(options["reason"]) if skips else pytest.mark.xfail(**strict)
            )


def _runs_on(item: pytest.Item, devices: Sequence[Any], dtypes: Any) -> bool:
    from pytest_torch._values.tensors import parse_dtype

    given = getattr(getattr(item, "callspec", None), "params", {})
    if not devices or "torch_device" not in given:
        raise OptionError("name a device, and give the test the torch_device fixture.")
    device = str(given["torch_device"])
    kind = device.partition(":")[0]
    known_names([str(each).partition(":")[0] for each in devices], {*DEVICES, kind}, "device")
    dtype = parse_dtype(given.get("torch_dtype", "float32"))
    dtypes = dtypes if isinstance(dtypes, list | tuple | set) else [dtypes or dtype]
    return bool({device, kind} & set(map(str, devices))) and dtype in map(parse_dtype, dtypes)


def _has(requirement: str, wanted: Any) -> bool:
    import torch

    from pytest_torch._running.adapter import dynamo_is_supported
    from pytest_torch._values.tensors import is_available

    gpus = list(filter(is_available, _GPUS))
    match requirement:
        case "torch" | "python":
            version = torch.__version__ if requirement == "torch" else platform.python_version()
            return SpecifierSet(str(wanted)).contains(str(version), prereleases=True)
        case "packages":
            return all(
                find_spec(name.partition(".")[0]) and find_spec(name) for name in as_list(wanted)
            )
        case "compile":
            return dynamo_is_supported()
        case "cuda_capability":
            return "cuda" in gpus and torch.cuda.get_device_capability() >= tuple(wanted)
        case "gpu_memory_gb":
            modules = [torch.get_device_module(name) for name in gpus if name != "mps"]
            return any(m.get_device_properties(0).total_memory >= wanted * 2**30 for m in modules)
    return bool(gpus) if requirement == "gpu" else requirement in gpus


@pytest.hookimpl(tryfirst=True)
def pytest_fixture_setup(request: pytest.FixtureRequest) -> None:
    """A test's own fixtures are built in its modes. Those that it shares with others are not."""
    if request.scope == "function":
        _enter_modes(request.node)


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_call(item: pytest.Item) -> None:
    _enter_modes(item)


def _enter_modes(item: pytest.Item) -> None:
    closest = {
        m.name: m for m in reversed(list(item.iter_markers())) if m.name.startswith("torch_")
    }
    if not closest or _MODES in item.stash:
        return
    import torch

    from pytest_torch._values.tensors import parse_dtype

    undo = item.stash[_MODES] = ExitStack()
    item.addfinalizer(undo.close)
    undo.callback(item.stash.__delitem__, _MODES)
    if marker := closest.get("torch_deterministic"):
        undo.enter_context(deterministic_algorithms(*marker.args, **marker.kwargs))
    if marker := closest.get("torch_detect_anomaly"):
        undo.enter_context(torch.autograd.set_detect_anomaly(True, *marker.args, **marker.kwargs))
    settings: dict[str, Any] = {
        "torch_default_dtype": ("default_dtype", parse_dtype),
        "torch_matmul_precision": ("float32_matmul_precision", str),
        "torch_threads": ("num_threads", int),
    }
    for name, (setting, parse) in settings.items():
        if marker := closest.get(name):
            if len(values := [*marker.args, *marker.kwargs.values()]) != 1:
                raise OptionError(f"the {name} marker takes one value, and got {values}.")
            undo.callback(
                write := getattr(torch, f"set_{setting}"), getattr(torch, f"get_{setting}")()
            )
            write(parse(*values))
