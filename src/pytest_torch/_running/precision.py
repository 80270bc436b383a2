"""Run a model with more precision, or with less."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

from pytest_torch._running.boundary import attempt, relay
from pytest_torch._running.settings import changed
from pytest_torch._running.store import is_large, pieces
from pytest_torch._running.trace import add_forward_hook
from pytest_torch._values.tree import is_dense, map_tensors

_WIDER = dict.fromkeys((torch.float32, torch.float16, torch.bfloat16), torch.float64)
_WIDER[torch.complex64] = torch.complex128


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
        if name.endswith("grouped_mm") and (offsets := (kwargs or {}).get("offs")) is not None:
            return _grouped_product(_widen(args[0]), _widen(args[1]), offsets)
        kept = 1 if name.endswith("_") or name == "view" else 0  # Writes must reach their target.
        if name != "view":
            args = (*args[:kept], *map(_widen, args[kept:]))
        return relay(func, *args, **{key: _widen(value) for key, value in (kwargs or {}).items()})


def _grouped_product(rows: Tensor, matrices: Tensor, offsets: Tensor) -> Tensor:
    """The product behind a mixture of experts, for which torch has no float64 kernel."""
    *groups, rest = rows.tensor_split(offsets.tolist())
    products = [relay(torch.matmul, *pair) for pair in zip(groups, matrices, strict=False)]
    return torch.cat([*products, rest.new_zeros(len(rest), matrices.shape[-1])])


def _widen(value: Any) -> Any:
    if isinstance(value, Tensor):
        return value.to(_WIDER[value.dtype]) if value.dtype in _WIDER else value
    if type(value) in (list, tuple):
        return type(value)(map(_widen, value))
    return _WIDER.get(value, value) if isinstance(value, torch.dtype) else value


@contextmanager
def float64(model: nn.Module, *, lean: bool = False) -> Iterator[None]:
    """Compute in float64 throughout. The caller casts the inputs and restores the model.

    With `lean`, a large weight keeps its dtype, and is widened by each operation that reads it.
    """
    default = torch.get_default_dtype()
    # RNNs compare dtypes themselves, and TorchScript does not pass through a mode.
    modules = [m for m in model.modules() if not isinstance(m, nn.RNNBase | torch.jit.ScriptModule)]
    held = {id(p): p for m in modules for p in m.parameters(recurse=False) if lean and is_large(p)}
    with torch.inference_mode(False), ExitStack() as undo:
        for parameter in held.values():
            parameter.grad = None
            undo.enter_context(changed(parameter, "data", parameter.new_empty(0)))
        attempt(model.double)
        for parameter in model.parameters():
            if parameter.is_complex():  # Module.double leaves these alone.
                parameter.grad, parameter.data = None, _widen(parameter.data)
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
        factor = torch.empty(
            tensor.shape, dtype=torch.promote_types(tensor.dtype, torch.float32), device="cpu"
        )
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
                if held or everything:
                    undo.enter_context(add_forward_hook(module, self._hook))
                for tensor in [*held, *(module.buffers(recurse=False) if everything else ())]:
                    if is_large(tensor) and not tensor.is_inference():
                        for piece in pieces(tensor.detach()):
                            piece.copy_(self("", piece))
                    elif not nn.parameter.is_lazy(tensor):
                        tensor.data = self("", tensor.data)
            yield

    def _hook(self, module: nn.Module, args: Any, output: Any) -> Any:
        return map_tensors(self, output, "") if isinstance(output, Tensor | tuple) else None
