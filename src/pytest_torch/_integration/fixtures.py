"""The fixtures, and how tests are multiplied over configs, devices and dtypes."""

import os
import sys
import zlib
from collections.abc import Iterator
from contextlib import ExitStack
from typing import TYPE_CHECKING, Any

import pytest

from pytest_torch._context import current, deterministic_algorithms
from pytest_torch._errors import PytestTorchError, require_torch

if TYPE_CHECKING:
    import torch

    from pytest_torch._checks.weights.golden import GoldenFile
    from pytest_torch._values.tensors import TensorFactory

__tracebackhide__ = True


def is_suite(cls: object) -> bool:
    """Answers without importing torch: whoever has a suite has imported its module."""
    module = sys.modules.get("pytest_torch._suite.model_suite")
    return module is not None and isinstance(cls, type) and issubclass(cls, module.ModelSuite)


@pytest.hookimpl(tryfirst=True)
def pytest_generate_tests(metafunc: pytest.Metafunc) -> None:
    if metafunc.config.getoption("torch_autoseed") and "torch_seed" not in metafunc.fixturenames:
        metafunc.fixturenames.insert(0, "torch_seed")
    wanted = set(metafunc.fixturenames)
    for marker in metafunc.definition.iter_markers("parametrize"):
        names = marker.args[0] if marker.args else marker.kwargs["argnames"]
        wanted -= set(names.replace(" ", "").split(",") if isinstance(names, str) else names)
    suite: Any = metafunc.cls
    try:
        if "model_config" in wanted and is_suite(suite) and suite.configs:
            ids = [suite.config_id(source) for source in suite.configs]
            metafunc.parametrize("model_config", suite.configs, ids=ids, indirect=True)
        if "torch_device" in wanted:
            metafunc.parametrize("torch_device", _devices(metafunc.config), indirect=True)
        if "torch_dtype" in wanted:
            marker_ = metafunc.definition.get_closest_marker("torch_dtypes")
            dtypes = marker_.args if marker_ else metafunc.config.getoption("torch_dtype")
            names = [str(dtype).removeprefix("torch.") for dtype in dtypes or ["float32"]]
            metafunc.parametrize("torch_dtype", names, indirect=True)
    except PytestTorchError as error:
        raise pytest.Collector.CollectError(str(error)) from None


def _devices(config: pytest.Config) -> list[str]:
    require_torch()
    from pytest_torch._values.tensors import available_devices, is_available

    chosen = list(dict.fromkeys(config.getoption("torch_device")))
    for name in chosen:
        is_available(name)  # Refuses a name that is no device.
    return chosen or available_devices()


@pytest.fixture
def torch_device(request: pytest.FixtureRequest) -> Iterator[str]:
    """The name of a device. The test runs once on each available one, or on --torch-device."""
    from pytest_torch._values.tensors import is_available

    name: str = getattr(request, "param", "cpu")
    if not is_available(name):
        pytest.skip(f"the device {name} is not available")
    with ExitStack() as undo:
        _share_gpus(undo)
        yield name


def _share_gpus(undo: ExitStack) -> None:
    """Make a device without an index another GPU in each worker. Test IDs stay the same."""
    import torch

    worker, gpus = os.environ.get("PYTEST_XDIST_WORKER", "").removeprefix("gw"), torch.accelerator
    if worker.isdigit() and gpus.is_available() and gpus.device_count() > 1:
        undo.callback(gpus.set_device_index, gpus.current_device_index())
        gpus.set_device_index(int(worker) % gpus.device_count())


@pytest.fixture
def torch_dtype(request: pytest.FixtureRequest) -> "torch.dtype":
    """float32, or each dtype of the torch_dtypes marker or --torch-dtype."""
    require_torch()
    from pytest_torch._values.tensors import parse_dtype

    return parse_dtype(getattr(request, "param", "float32"))


@pytest.fixture
def torch_seed(request: pytest.FixtureRequest) -> Iterator[int]:
    """Seeds random, numpy and torch for this test, and is the seed."""
    require_torch()
    from pytest_torch._running.state import seeded

    option = request.config.option
    seed: int = option.torch_seed
    if marker := request.node.get_closest_marker("torch_seed"):
        seed = int(*marker.args, *marker.kwargs.values())
    elif option.torch_seed_mode == "per-test":
        seed = zlib.crc32(f"{seed}:{request.node.nodeid}".encode())
    current().seed = seed
    with ExitStack() as undo:
        undo.enter_context(seeded(seed))
        if option.torch_deterministic:
            undo.enter_context(deterministic_algorithms())
        if not request.node.get_closest_marker("torch_threads"):
            _share_cores(undo)
        yield seed


def _share_cores(undo: ExitStack) -> None:
    """Workers that each use every core spend their time waiting for each other."""
    import torch

    workers = int(os.environ.get("PYTEST_XDIST_WORKER_COUNT", 1))
    if workers > 1 and "OMP_NUM_THREADS" not in os.environ:
        undo.callback(torch.set_num_threads, torch.get_num_threads())
        torch.set_num_threads(max(1, torch.get_num_threads() // workers))


@pytest.fixture
def torch_generator(torch_seed: int) -> "torch.Generator":
    """A CPU generator with the test's seed."""
    import torch

    return torch.Generator().manual_seed(torch_seed)


@pytest.fixture
def make_tensor(
    request: pytest.FixtureRequest, torch_generator: "torch.Generator", torch_device: str
) -> "TensorFactory":
    """make_tensor(*shape, dtype=, kind=, low=, high=): seeded, and on the test's device."""
    import torch

    from pytest_torch._values.tensors import TensorFactory

    uses_dtype = "torch_dtype" in request.fixturenames
    dtype = request.getfixturevalue("torch_dtype") if uses_dtype else torch.float32
    return TensorFactory(torch_generator, torch_device, dtype)


@pytest.fixture
def model_config(request: pytest.FixtureRequest) -> Any:
    """Each config of the suite in turn, also as `self.config`. None without configs."""
    if not hasattr(request, "param") or not is_suite(request.cls):
        return getattr(request, "param", None)
    request.instance.config = request.instance.resolve_config(request.param)
    return request.instance.config


@pytest.fixture
def golden(request: pytest.FixtureRequest) -> "GoldenFile":
    """golden.check(value) compares a value with `__golden__/<test name>.pt`."""
    require_torch()
    from pytest_torch._suite.model_suite import golden_file

    return golden_file(request, request.node.originalname, ".pt")
