"""Tell a bias by what the autograd graph does with it."""

import re
from typing import Any

from torch import Tensor

from pytest_torch._values.tree import graph_nodes

_ADDED_AT = {
    re.compile(r"(Add|Sub)Backward"): (0, 1),
    re.compile(r"(Addmm|Baddbmm)Backward"): (0,),
    re.compile(r"\w*(Convolution|Norm)Backward"): (2,),
}
"""For each kind of node, the arguments that it only adds to its result."""
_REARRANGES = re.compile(r"View|Reshape|Slice|Select|Split|[Ss]queeze|Clone|ToCopy|Expand|Cat")


def added_vectors(loss: Tensor) -> set[int]:
    """The ids of the leaves that are added to an activation as they are."""
    found: set[int] = set()
    for node in graph_nodes([loss]):
        places = next((at for kind, at in _ADDED_AT.items() if kind.match(node.name())), ())
        for place, (source, _) in enumerate(node.next_functions):
            found |= _leaves(source) if place in places else set()
    return found


def _leaves(node: Any) -> set[int]:
    if hasattr(node, "variable"):
        return {id(node.variable)}
    if node is None or not _REARRANGES.search(node.name()):
        return set()
    return set[int]().union(*(_leaves(source) for source, _ in node.next_functions))
