"""Run a model with more precision, with less, or with just what its dtype promises."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

from pytest_torch._context import deterministic_algorithms
from pytest_torch._running.boundary import attempt, relay
from pytest_torch._values.tree import is_dense, map_tensors

_WIDER = dict.fromkeys((torch.float32, torch.float16, torch.bfloat16), torch.float64)
_WIDER[torch.complex64] = torch.complex128


@contextmanager
def plain_arithmetic(device: torch.device) -> Iterator[None]:
    """Turn off the shortcuts that make two correct runs differ by more than rounding.

    TF32 keeps 10 bits of a float32. The fast path of nn.TransformerEncoder writes zeros at
    padded positions, but only in eager inference and only while there are no hooks.
    """
    backends: Any = torch.backends
    with ExitStack() as undo:

        def change(owner: Any, name: str, value: object) -> None:
            if (before := getattr(owner, name)) != value:
                undo.callback(setattr, owner, name, before)
                setattr(owner, name, value)

        undo.callback(backends.mha.set_fastpath_enabled, backends.mha.get_fastpath_enabled())
        backends.mha.set_fastpath_enabled(False)
        if device.type != "cpu":
            undo.enter_context(deterministic_algorithms(warn_only=True))
        if device.type == "cuda":
            # torch has two sets of switches, and refuses to read the older once they disagree.
            try:
                change(backends.cuda.matmul, "allow_tf32", False)
                change(backends.cudnn, "allow_tf32", False)
            except RuntimeError:
                for owner in (backends.cuda.matmul, backends.cudnn.conv, backends.cudnn.rnn):
                    change(owner, "fp32_precision", "ieee")
        yield


class _Widen(TorchFunctionMode):
    """Make `.float()`, `dtype=torch.float32` and stray float32 constants mean float64."""

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        name = getattr(func, "__name__", "")
        if name in ("__get__", "__set__", "data_ptr"):
            return relay(func, *args)
        if name in ("float", "half", "bfloat16"):
            return args[0].double()
        kept = 1 if name.endswith("_") or name == "view" else 0  # Writes must reach their target.
        if name != "view":
            args = (*args[:kept], *map(_widen, args[kept:]))
        return relay(func, *args, **{key: _widen(value) for key, value in (kwargs or {}).items()})


def _widen(value: Any) -> Any:
    if isinstance(value, Tensor) and value.dtype in _WIDER:
        return value.to(_WIDER[value.dtype])
    return _WIDER.get(value, value) if isinstance(value, torch.dtype) else value


@contextmanager
def float64(model: nn.Module) -> Iterator[None]:
    """Compute in float64 throughout. The caller casts the inputs and restores the model."""
    default = torch.get_default_dtype()
    with torch.inference_mode(False):
        attempt(model.double)
    torch.set_default_dtype(torch.float64)
    try:
        with _Widen():
            yield
    finally:
        torch.set_default_dtype(default)


class Jitter:
    """Stand in for rounding, by scaling each value by a random factor close to one."""

    def __init__(self, size: float, seed: int) -> None:
        self._size = size
        self._generator = torch.Generator().manual_seed(seed)

    def __call__(self, _: str, tensor: Tensor) -> Tensor:
        if not tensor.is_floating_point() or not is_dense(tensor):
            return tensor
        factor = torch.empty(tensor.shape, dtype=torch.promote_types(tensor.dtype, torch.float32))
        factor.uniform_(1 - self._size, 1 + self._size, generator=self._generator)
        jittered = (tensor * factor.to(tensor.device)).to(tensor.dtype)
        return jittered.where(jittered.isfinite(), tensor)

    @contextmanager
    def applied(self, model: nn.Module, *, everything: bool) -> Iterator[None]:
        """Jitter weight matrices and their layers' outputs, or all tensors and outputs.

        The first is the noise that autocast must add to any model. Arithmetic written out in a
        `forward` gets none, so a loss of precision there stands out. The caller restores.
        """
        with ExitStack() as undo:
            for module in model.modules():
                held = [p for p in module.parameters(recurse=False) if everything or p.ndim > 1]
                if (held or everything) and not isinstance(module, torch.jit.ScriptModule):
                    undo.enter_context(module.register_forward_hook(self._hook))
                for tensor in [*held, *(module.buffers(recurse=False) if everything else ())]:
                    if not nn.parameter.is_lazy(tensor):
                        tensor.data = self("", tensor.data)
            yield

    def _hook(self, module: nn.Module, args: Any, output: Any) -> Any:
        return map_tensors(self, output, "") if isinstance(output, Tensor | tuple) else None
