"""A second device for a machine that has no GPU.

Its tensors lie in host memory and its kernels are the CPU's. Like CUDA, it refuses mixed devices,
a CPU generator and `.numpy()`, and has a random state of its own. It cannot be unregistered, and
becomes `torch.accelerator`. torch's way to write a backend in Python is private throughout, so
this is the one module beside `adapter.py` that uses private names.
"""

from functools import cache, partial
from numbers import Number
from types import ModuleType
from typing import Any

import torch
from torch import Tensor
from torch.utils._pytree import tree_leaves, tree_map

from pytest_torch._errors import NotChecked

NAME = "standin"
_C: Any = torch._C
_ATEN = torch.ops.aten
_CPU, _TRACER, _AUTOCAST = (
    _C.DispatchKeySet(_C._parse_dispatch_key(key))
    for key in ("CPU", "Tracer", "AutocastPrivateUse1")
)
_GENERATOR = torch.Generator()
_MAY_MIX = ("copy_", "_copy_from", "_pack_padded_sequence", "_ctc_loss", "_ctc_loss_backward")
_TAKE_CPU_INDEXES = ("index", "index_put_", "_index_put_impl_")
_METADATA = "view as_strided _reshape_alias unfold view_as_real view_as_complex set_ is_set_to"
_COMPOSITE = "copy_ convolution convolution_backward native_group_norm native_layer_norm"
_LOWERED = "linear matmul mm bmm addmm baddbmm einsum conv1d conv2d scaled_dot_product_attention"
_WIDENED = "layer_norm group_norm exp log cross_entropy_loss mse_loss"


def _is_here(value: object) -> bool:
    return isinstance(value, Tensor) and value.device.type == NAME


def _layout(tensor: Tensor) -> tuple[Any, ...]:
    return tensor.storage_offset(), tensor.shape, tensor.stride()


def _placed(tensor: Tensor, storage: Any, layout: tuple[Any, ...]) -> Tensor:
    _ATEN.set_.source_Storage_storage_offset.redispatch(_CPU, tensor, storage, *layout)
    return tensor


def _adopted(memory: Any) -> Any:
    """A storage of the device over one of the CPU, which it keeps alive. There is no allocator."""
    device = torch.device(NAME, 0)
    storage = _C._construct_storage_from_data_pointer(memory.data_ptr(), device, memory.nbytes())
    storage.memory = memory
    return storage


def _on_device(tensor: Tensor) -> Tensor:
    if tensor.layout != torch.strided:
        _no_sparse()
    empty = _C._acc.create_empty_tensor((0,), tensor.dtype)
    return _placed(empty, _adopted(tensor.untyped_storage()), _layout(tensor))


def _on_host(tensor: Tensor) -> Tensor:
    if not tensor.numel():
        return torch.empty(tensor.shape, dtype=tensor.dtype, device="cpu")
    host, storage = torch.empty(0, dtype=tensor.dtype, device="cpu"), tensor.untyped_storage()
    if (memory := getattr(storage, "memory", None)) is None:  # pickle makes such a storage.
        memory = _C._construct_storage_from_data_pointer(
            storage.data_ptr(), host.device, storage.nbytes()
        )
    _C._set_conj(_placed(host, memory, _layout(tensor)), tensor.is_conj())
    _C._set_neg(host, tensor.is_neg())
    return host


def _refuse_what_cuda_does(op: Any, args: Any, kwargs: Any) -> None:
    name = op.overloadpacket.__name__
    checked = (args[0], args[2:]) if name in _TAKE_CPU_INDEXES else (args, kwargs)
    for each in () if name in _MAY_MIX else tree_leaves(checked):
        if isinstance(each, Tensor) and not _is_here(each) and each.ndim:
            raise RuntimeError(
                "Expected all tensors to be on the same device, but found at least two devices, "
                f"{NAME}:0 and {each.device}! ({op})"
            )
        if isinstance(each, torch.Generator):
            raise RuntimeError(f"Expected a '{NAME}' device type for generator but found 'cpu'")


def _kernel(op: Any, *args: Any, **kwargs: Any) -> Any:
    """Run the CPU's kernel on the same memory."""
    twins: dict[int, tuple[Tensor, Tensor, object]] = {}

    def down(value: Any) -> Any:
        if not _is_here(value):
            return torch.device("cpu") if isinstance(value, torch.device) else value
        host = _on_host(value)
        twins[id(host)] = value, host, (host.data_ptr(), _layout(host))
        return host

    def up(value: Any) -> Any:
        if id(value) in twins:
            return twins[id(value)][0]
        is_new = isinstance(value, Tensor) and not any(value is each for each in args)
        return _on_device(value) if is_new else value

    with _C.DisableTorchFunction(), _C._ExcludeDispatchKeyGuard(_TRACER):
        _refuse_what_cuda_does(op, args, kwargs)
        args, kwargs = tree_map(down, (args, kwargs))
        schema = op._schema.arguments
        if any(each.name == "generator" and each.kwarg_only for each in schema):
            kwargs["generator"] = _GENERATOR
        # A number that torch had wrapped in a tensor arrives as a number, which few overloads take.
        pairs = zip(schema, args, strict=False)
        unwrapped = any(str(each.type) == "Tensor" and isinstance(a, Number) for each, a in pairs)
        result = (op.overloadpacket if unwrapped else op)(*args, **kwargs)
        for tensor, host, before in twins.values():
            if (host.data_ptr(), _layout(host)) != before:  # The kernel has resized it.
                _placed(tensor, _adopted(host.untyped_storage()), _layout(host))
        return tree_map(up, result)


def _lstm_cell(x: Tensor, h: Tensor, c: Tensor, x_bias: Any = None, h_bias: Any = None) -> Any:
    gates = x + h if x_bias is None else x + h + x_bias + h_bias
    admit, forget, new, output = gates.chunk(4, 1)
    c = forget.sigmoid() * c + admit.sigmoid() * new.tanh()
    return output.sigmoid() * c.tanh(), c, gates


def _gru_cell(x: Tensor, h: Tensor, state: Tensor, x_bias: Any = None, h_bias: Any = None) -> Any:
    x, h = (x, h) if x_bias is None else (x + x_bias, h + h_bias)
    (x_reset, x_update, x_new), (h_reset, h_update, h_new) = x.chunk(3, 1), h.chunk(3, 1)
    new = (x_new + (x_reset + h_reset).sigmoid() * h_new).tanh()
    return new + (x_update + h_update).sigmoid() * (state - new), x


def _dropout(x: Tensor, p: float, train: bool) -> tuple[Tensor, Tensor]:
    keep = torch.empty_like(x).bernoulli_(1 - p)
    return x * keep / (1 - p), keep.bool()


def _emptied(tensor: Tensor) -> Tensor:
    return _placed(tensor, _adopted(torch.UntypedStorage(0)), (0, (0,), (1,)))


def _autocast(op: Any, dtype: torch.dtype | None, *args: Any, **kwargs: Any) -> Any:
    def cast(value: Any) -> Any:
        eligible = _is_here(value) and value.is_floating_point() and value.dtype != torch.float64
        return value.to(dtype or torch.get_autocast_dtype(NAME)) if eligible else value

    with _C._ExcludeDispatchKeyGuard(_AUTOCAST):
        return op(*tree_map(cast, args), **tree_map(cast, kwargs))


def _no_sparse(*_: Any, **__: Any) -> None:
    raise NotChecked(f"{NAME} has no sparse tensors")


def _device_module() -> ModuleType:
    module = ModuleType(f"torch.{NAME}")
    vars(module).update(
        _initialized=True,  # Or torch.utils.checkpoint does not replay the random state.
        is_available=lambda: True,
        is_initialized=lambda: True,
        _is_in_bad_fork=lambda: False,
        device_count=lambda: 1,
        current_device=lambda: 0,
        synchronize=lambda device=None: None,
        manual_seed_all=_GENERATOR.manual_seed,
        get_rng_state=lambda device=None: _GENERATOR.get_state(),
        set_rng_state=lambda state, device=None: _GENERATOR.set_state(state),
        get_amp_supported_dtype=lambda: [torch.float16, torch.bfloat16],
        device=lambda _: torch.cpu.StreamContext(None),
    )
    return module


@cache
def register_standin() -> object:
    """Returns the registrations, which last for as long as the cache holds them."""
    from torch.utils.backend_registration import _setup_privateuseone_for_python_backend

    _setup_privateuseone_for_python_backend(NAME, _device_module())
    aten, others = torch.library.Library("aten", "IMPL"), torch.library.Library("_", "IMPL")
    has, own = (
        _C._dispatch_has_kernel_for_dispatch_key,
        {"native_dropout": _dropout, "set_": _emptied},
    )
    for full in _C._dispatch_get_all_op_names():
        space, _, short = full.partition("::")
        name, _, overload = short.partition(".")
        wanted = space == "aten" and (has(full, "CPU") or short in _COMPOSITE.split())
        if wanted and not has(full, "CompositeImplicitAutograd"):
            op = getattr(getattr(_ATEN, name), overload or "default")
            kernel = (
                partial(op.redispatch, _CPU) if name in _METADATA.split() else partial(_kernel, op)
            )
            aten.impl(short, own.get(short, kernel), "PrivateUse1")
    others.fallback(_kernel, "PrivateUse1")  # The operators of other libraries.
    others.fallback(_no_sparse, "SparsePrivateUse1")
    for key in ("PrivateUse1", "AutogradPrivateUse1"):
        aten.impl("_thnn_fused_lstm_cell", _lstm_cell, key)
        aten.impl("_thnn_fused_gru_cell", _gru_cell, key)
        # CUDA allows `tensor.data = tensor.data.cpu()`, on which Module.to relies.
        aten.impl("_has_compatible_shallow_copy_type", lambda a, b: a.layout == b.layout, key)
    for names, dtype in ((_LOWERED, None), (_WIDENED, torch.float32)):
        for name in names.split():
            aten.impl(
                name, partial(_autocast, getattr(_ATEN, name).default, dtype), "AutocastPrivateUse1"
            )
    others.fallback(torch.library.fallthrough_kernel, "AutocastPrivateUse1")
    _give_storages()
    return aten, others


def _give_storages() -> None:
    """To `deepcopy` and `torch.load`, which would ask an allocator."""
    storages: Any = torch.UntypedStorage
    clone = storages.clone
    storages.clone = lambda s: _adopted(s.memory.clone()) if s.device.type == NAME else clone(s)
    torch.serialization.register_package(
        0,
        lambda storage: f"{NAME}:0" if storage.device.type == NAME else None,
        lambda storage, where: _adopted(storage) if where.startswith(NAME) else None,
    )
