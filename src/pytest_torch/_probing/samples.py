"""Take apart a batch whose samples are no rows of a tensor, and put some of them together again."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import permutations
from typing import Any

import torch
from torch import Tensor

from pytest_torch._errors import NotChecked, OptionError
from pytest_torch._probing.conventions import graphs_of
from pytest_torch._running.boundary import attempt
from pytest_torch._values.inputs import Inputs, path_of
from pytest_torch._values.tree import is_dense, map_tensors, tensors

Entries = dict[Any, Any]
"""The arguments of a call, by position or keyword."""
Unbatch = Callable[[Any], tuple[Sequence[Any], Callable[[list[Any]], Any]]]


class NoBatch(NotChecked):
    """The inputs are known not to be a batch that can be taken apart."""


@dataclass(frozen=True)
class Unbatched:
    size: int
    take: Callable[[Sequence[int]], Any]
    """From the numbers of samples to a batch that holds only those."""
    words: str
    sure: bool = True
    """A list may also hold views or scales of the same samples."""


def unbatched(batch: Any, hook: Unbatch | None = None) -> Unbatched | None:
    if hook:
        match attempt(hook, Inputs.of(batch).packed):
            case (samples, collate) if callable(collate):
                words = "the samples that unbatch gives"
                return Unbatched(len(samples), partial(_collated, samples, collate), words)
        raise OptionError("unbatch must return a list of samples, and a function to batch some.")
    entries: Entries = {None: batch}
    if isinstance(batch, Mapping | list | tuple):
        entries = dict(batch.items() if isinstance(batch, Mapping) else enumerate(batch))
    held = {key: v for key, v in entries.items() if any(t.ndim for t in tensors(v).values())}
    if not (split := _graph_objects(held) or _lists(held) or _nodes_and_edges(held)):
        return None

    def take(rows: Sequence[int]) -> Any:
        taken = entries | split.take(rows)
        if isinstance(batch, list | tuple):
            return getattr(type(batch), "_make", type(batch))(taken.values())
        return taken.get(None, taken)

    return replace(split, take=take)


def _collated(samples: Sequence[Any], collate: Callable[..., Any], rows: Sequence[int]) -> Any:
    return attempt(collate, [samples[row] for row in rows])


def _together(columns: Entries, rows: Sequence[int]) -> Entries:
    return {key: _collated(items, collate, rows) for key, (items, collate) in columns.items()}


def _graph_objects(entries: Entries) -> Unbatched | None:
    columns: Entries = {key: found for key, each in entries.items() if (found := graphs_of(each))}
    if not columns:
        return None
    for key, (graphs, collate) in columns.items():
        if lost := tensors(entries[key], "").keys() - tensors(attempt(collate, graphs), ""):
            raise NoBatch(f"batching the graphs again loses {min(lost)}. Give unbatch")
    size = len(graphs)
    for key in entries.keys() - columns.keys():
        if not isinstance(entries[key], Tensor) or len(entries[key]) != size:
            return None
        columns[key] = entries[key], torch.stack
    return Unbatched(size, partial(_together, columns), f"{size} graphs")


def _lists(entries: Entries) -> Unbatched | None:
    sizes = {len(each) if type(each) in (list, tuple) else 0 for each in entries.values()}
    if len(sizes) != 1 or (size := sizes.pop()) < 2:
        return None
    columns = {key: (each, type(each)) for key, each in entries.items()}
    return Unbatched(size, partial(_together, columns), f"a list of {size} samples", sure=False)


def _nodes_and_edges(entries: Entries) -> Unbatched | None:
    """Pairs of nodes, and a rising vector that gives each node a graph which no pair leaves."""
    if not all(isinstance(each, Tensor) and is_dense(each) for each in entries.values()):
        return None
    indexes = {key: t for key, t in entries.items() if t.dtype == torch.long and t.numel()}
    for (pairs, edges), (numbers, graph) in permutations(indexes.items(), 2):
        if edges.shape[:-1] != (2,) or graph.ndim != 1 or edges.min() < 0:
            continue
        graphs = graph.unique_consecutive()
        rises = graphs.tolist() == list(range(size := len(graphs)))
        if size < 2 or not rises or edges.max() >= len(graph) or not torch.equal(*graph[edges]):
            continue
        owners = {numbers: graph, pairs: graph[edges[0]]}
        for key in entries.keys() - owners.keys():
            fits = [of for of in (graph, owners[pairs], graphs) if len(of) == len(entries[key])]
            if not fits or not all(torch.equal(fits[0], each) for each in fits):
                return None
            owners[key] = fits[0]
        take = partial(_subgraphs, entries, owners, pairs, numbers)
        return Unbatched(size, take, f"{size} graphs")
    return None


def _subgraphs(
    entries: Entries, owners: Entries, pairs: Any, numbers: Any, rows: Sequence[int]
) -> Entries:
    """`owners` holds, for each entry, the graph to which each of its rows belongs."""
    kept = {k: torch.cat([(of == row).nonzero()[:, 0] for row in rows]) for k, of in owners.items()}
    taken = {key: entries[key].index_select(int(key == pairs), kept[key]) for key in entries}
    new_node = torch.zeros_like(entries[numbers])
    new_node[kept[numbers]] = torch.arange(len(kept[numbers]), device=new_node.device)
    new_graph = taken[numbers].unique_consecutive(return_inverse=True)[1]
    return taken | {pairs: new_node[taken[pairs]], numbers: new_graph}


def batch_size(batch: Any) -> int:
    """The number of rows of the first tensor, or zero."""
    return next((len(tensor) for tensor in tensors(batch).values() if tensor.ndim), 0)


def split_batch(batch: Any, parts: int) -> list[Any]:
    """Cut a batch into equal parts: by graphs, by the rows of its tensors, or by a list's items."""
    return equal_parts(batch, parts, {}, {})


def equal_parts(
    batch: Any, parts: int, layout: Mapping[str, Any], names: dict[str, str]
) -> list[Any]:
    """A tensor that has not as many rows as the first is repeated in each part."""
    found = unbatched(batch, layout.get("unbatch"))
    size = batch_size(batch)
    along = {id(t): 0 for t in tensors(batch).values() if t.shape[:1] == (size,)}
    if (stated := layout.get("batch_axis")) is not None:
        size, axes = stated_axes(inputs := Inputs.of(batch), names, stated)
        along = {id(inputs.tensors[path]): axis for path, axis in axes.items()}
    if found and not found.sure and parts and not size % parts:
        found = None if len(along) == len(tensors(batch)) else found  # Views of the same rows.
    if not (size := found.size if found else size):
        raise OptionError("the batch holds no tensor with rows to cut. Give split=.")
    if parts < 1 or size % parts:
        raise OptionError(
            f"a batch of {size} rows does not make {parts} equal parts. "
            "Change either number, or give split=."
        )
    each = size // parts
    if found:
        return [found.take(range(start, start + each)) for start in range(0, size, each)]

    def cut(start: int, _: str, tensor: Tensor) -> Tensor:
        return tensor.narrow(along[id(tensor)], start, each) if id(tensor) in along else tensor

    return [map_tensors(partial(cut, start), batch, "") for start in range(0, size, each)]


def stated_axes(
    inputs: Inputs, names: dict[str, str], stated: int | Mapping[str, int | None]
) -> tuple[int, dict[str, int]]:
    """The batch size, and the batch axis of each input, from the batch_axis option."""
    found = inputs.tensors
    if isinstance(stated, int):
        sizes = {p: t.shape[stated] for p, t in found.items() if -t.ndim <= stated < t.ndim}
        axes = {path: stated for path in sizes if sizes[path] == next(iter(sizes.values()))}
    else:
        axes = {path_of(n, names, "batch_axis"): a for n, a in stated.items() if a is not None}
    fits = all(-found[path].ndim <= axis < found[path].ndim for path, axis in axes.items())
    if not fits or len(size := {found[path].shape[axis] for path, axis in axes.items()}) != 1:
        shapes = ", ".join(f"{names[path] or path} {tuple(t.shape)}" for path, t in found.items())
        raise OptionError(
            f"batch_axis={stated!r} does not give one batch size for the inputs: {shapes}. "
            "Name each batched input with its axis, as in {'x': 1, 'mask': 0}."
        )
    return size.pop(), {path: axis % found[path].ndim for path, axis in axes.items()}
