"""Devices, dtypes, and seeded random tensors that are the same on every device."""

from collections.abc import Iterable
from typing import Any

import torch

from pytest_torch._context import note, threads_for
from pytest_torch._errors import OptionError, did_you_mean, known_names
from pytest_torch._values.tolerances import DEVICES

_KINDS = ("normal", "uniform", "randint")


def available_devices() -> list[str]:
    return [name for name in DEVICES if hasattr(torch, name) and is_available(name)]


def is_available(name: str | torch.device) -> bool:
    try:
        device = torch.device(name)
        backend = torch.get_device_module(device)
    except RuntimeError:
        raise OptionError(
            f"{name!r} is not a device. Give cpu, cuda, xpu or mps, with an index as in cuda:1. "
            "standin is one in a run with --torch-device=standin."
        ) from None
    return bool(backend.is_available() and (device.index or 0) < backend.device_count())


def has_float64(device: torch.device) -> bool:
    """Metal has no such type, and some Intel GPUs have none."""
    if device.type == "xpu":
        return bool(torch.xpu.get_device_properties(device).has_fp64)
    return device.type != "mps"


def parse_dtype(name: str | torch.dtype) -> torch.dtype:
    dtype = getattr(torch, str(name).removeprefix("torch."), None)
    if not isinstance(dtype, torch.dtype):
        known = [key for key, value in vars(torch).items() if isinstance(value, torch.dtype)]
        raise OptionError(f"{name!r} is not a dtype. {did_you_mean(name, known)}")
    return dtype


class TensorFactory:
    """The `make_tensor` fixture. Golden files depend on the exact numbers that it draws."""

    def __init__(self, generator: torch.Generator, device: str, dtype: torch.dtype) -> None:
        self._generator, self._device, self._dtype = generator, device, dtype

    def __call__(
        self,
        *shape: Any,
        dtype: torch.dtype | None = None,
        kind: str | None = None,
        low: float | None = None,
        high: float | None = None,
    ) -> torch.Tensor:
        size = tuple(shape[0]) if len(shape) == 1 and isinstance(shape[0], tuple | list) else shape
        dtype = dtype or self._dtype
        continuous = dtype.is_floating_point or dtype.is_complex
        (kind,) = known_names(kind or ("normal" if continuous else "randint"), _KINDS, "kind")
        source: dict[str, Any] = {"generator": self._generator, "device": "cpu"}
        if kind == "normal":
            if (low, high) != (None, None):
                reason = "normal values have none; give kind='uniform'"
                note("make_tensor's bounds", reason)
            values = torch.randn(size, dtype=torch.float64, **source)
        elif kind == "uniform":
            low, high = -1 if low is None else low, 1 if high is None else high
            values = torch.rand(size, dtype=torch.float64, **source)
            values = values * (high - low) + low
        else:
            high = (2 if dtype == torch.bool else 100) if high is None else high
            values = torch.randint(int(low or 0), int(high), size, **source)
        with threads_for(values.numel()):
            return values.to(dtype).to(self._device)


def coarsest(found: Iterable[torch.Tensor | torch.dtype]) -> torch.dtype:
    """The floating dtype with the fewest digits. Those of one byte only store."""
    dtypes = {each if isinstance(each, torch.dtype) else each.dtype for each in found}
    floats = [each for each in dtypes if each.is_floating_point and each.itemsize > 1]
    return max(floats, key=lambda each: torch.finfo(each).eps, default=torch.float32)
