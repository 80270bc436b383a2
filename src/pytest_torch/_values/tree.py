"""Walk and rebuild the nested values that models take and return.

A leaf's path reads like the Python that reaches it: `output['k'][0].field`. Golden files store
these paths, so their spelling is fixed.
"""

import copy
import dataclasses
import enum
import types
from collections.abc import Callable, Container, Iterable, Iterator, Mapping, MutableMapping
from typing import Any

import torch
from torch import Tensor

Leaves = dict[str, Any]
Tensors = dict[str, Tensor]
PLAIN = (bool, int, float, str, type(None))
_CODE = (type, types.FunctionType, types.MethodType, types.ModuleType, torch.nn.Module)
_NO_FIELDS = (*PLAIN, Tensor, enum.Enum, *_CODE)
_MAX_OBJECT_DEPTH = 6
"""Reaches the tensors of nested caches and distributions, and stops short of a whole library."""


def attributes(node: object) -> dict[str, Any]:
    """The fields of a data-holding object. Code, modules and constants have none."""
    if isinstance(node, _NO_FIELDS):
        return {}
    slots = [
        name
        for cls in type(node).__mro__
        if "__slots__" in vars(cls)
        for name, member in vars(cls).items()
        if isinstance(member, types.MemberDescriptorType) and hasattr(node, name)
    ]
    return {name: getattr(node, name) for name in slots} | dict(getattr(node, "__dict__", {}))


def _walk(node: Any, path: str, objects: tuple[int, ...] = ()) -> Iterator[tuple[str, Any]]:
    children: list[tuple[str, Any]]
    if isinstance(node, (Tensor, *PLAIN)):
        yield path, node
        return
    if isinstance(node, Mapping):
        children = [(f"[{key!r}]", value) for key, value in node.items()]
    elif isinstance(node, tuple) and hasattr(node, "_fields"):
        children = [(f".{name}", getattr(node, name)) for name in node._fields]
    elif isinstance(node, list | tuple):
        children = [(f"[{index}]", value) for index, value in enumerate(node)]
    elif dataclasses.is_dataclass(node):
        children = [(f".{f.name}", getattr(node, f.name, None)) for f in dataclasses.fields(node)]
    else:
        # Of any other object only the tensors count: the rest is bookkeeping, such as a dtype.
        inner = []
        if id(node) not in objects and len(objects) < _MAX_OBJECT_DEPTH:
            for name, value in attributes(node).items():
                found = _walk(value, f"{path}.{name}", (*objects, id(node)))
                inner += [pair for pair in found if isinstance(pair[1], Tensor)]
        yield from inner or [(path, node)]
        return
    for step, child in children:
        yield from _walk(child, path + step, objects)


def tensors(value: Any, root: str = "output") -> Tensors:
    """The tensors in a value, themselves and not copies."""
    return {path: leaf for path, leaf in _walk(value, root) if isinstance(leaf, Tensor)}


def leaves(value: Any, root: str = "output", *, copies: bool = True) -> Leaves:
    """Every leaf, with tensors and arrays dense on the CPU. Later calls cannot change `copies`."""
    found = {}
    for path, leaf in _walk(value, root):
        if type(leaf).__module__ == "numpy" and getattr(leaf, "dtype", None) is not None:
            leaf = torch.tensor(leaf) if leaf.dtype.kind in "biufc" else leaf.tolist()
        found[path] = _dense(leaf).to("cpu", copy=copies) if isinstance(leaf, Tensor) else leaf
    return found


def constants(value: Any) -> Leaves:
    """The leaves that are no tensors. Those that `==` may not compare are given by identity."""
    others = [pair for pair in _walk(value, "") if not isinstance(pair[1], Tensor)]
    return {path: leaf if isinstance(leaf, PLAIN) else id(leaf) for path, leaf in others}


def only_tensors(found: Leaves) -> Tensors:
    return {path: leaf for path, leaf in found.items() if isinstance(leaf, Tensor)}


def flatten(value: Any) -> Iterator[Tensor]:
    """The tensors among an operation's arguments or results. Much faster than `tensors`."""
    if isinstance(value, Tensor):
        yield value
    elif isinstance(value, list | tuple):
        for item in value:
            yield from flatten(item)


def is_dense(tensor: Tensor) -> bool:
    return tensor.layout == torch.strided and not tensor.is_nested


def is_finite(tensor: Tensor) -> bool:
    tensor = _dense(tensor)
    return bool(tensor.sum().isfinite() or tensor.isfinite().all())  # A sum is much faster.


def same_values(a: Tensor, b: Tensor) -> bool:
    a, b = (each if is_dense(each) else _dense(each) for each in (a, b))
    if (a.shape, a.dtype, a.device) != (b.shape, b.dtype, b.device):
        return False
    if torch.equal(a, b):
        return True
    return not torch.equal(a, a) and bool(((a == b) | (a.isnan() & b.isnan())).all())


def graph_nodes(results: Iterable[Tensor], known: Container[Any] = ()) -> Iterator[Any]:
    """The autograd nodes behind some tensors, as far back as the `known` ones."""
    nodes: list[Any] = [tensor.grad_fn for tensor in results]
    seen = set()
    while nodes:
        if (node := nodes.pop()) is not None and node not in seen and node not in known:
            seen.add(node)
            yield node
            nodes += [earlier for earlier, _ in node.next_functions]


def _dense(tensor: Tensor) -> Tensor:
    tensor = tensor.detach()
    if tensor.is_nested:
        tensor = torch.nested.to_padded_tensor(tensor, 0.0)
    elif tensor.is_quantized:
        tensor = tensor.dequantize()
    elif tensor.layout != torch.strided:
        tensor = tensor.to_dense()
    return tensor


def map_tensors(
    change: Callable[[str, Tensor], Any], node: Any, path: str, objects: tuple[int, ...] = ()
) -> Any:
    """Copy a value, with each tensor replaced by `change(path, tensor)`."""

    def inner(step: str, child: Any, seen: tuple[int, ...] = objects) -> Any:
        return map_tensors(change, child, path + step, seen)

    if isinstance(node, Tensor):
        return change(path, node)
    if isinstance(node, Mapping):
        mapping = copy.copy(node) if isinstance(node, MutableMapping) else {}
        for key, value in node.items():
            mapping[key] = inner(f"[{key!r}]", value)
        return mapping
    if isinstance(node, tuple) and hasattr(node, "_fields"):
        return tuple.__new__(type(node), [inner(f".{n}", getattr(node, n)) for n in node._fields])
    if isinstance(node, list | tuple):
        return type(node)([inner(f"[{index}]", value) for index, value in enumerate(node)])
    if not attributes(node) or id(node) in objects or len(objects) >= _MAX_OBJECT_DEPTH:
        return node
    if callable(node) and not tensors(node):  # A callback, which may be known by its identity.
        return node
    try:
        duplicate = copy.copy(node)
    except TypeError:  # A handle, such as an open file.
        return node
    # The copy's own fields, since its parts may refer back to it.
    for name, value in attributes(duplicate).items():
        object.__setattr__(duplicate, name, inner(f".{name}", value, (*objects, id(node))))
    return duplicate
