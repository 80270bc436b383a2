"""A checkpoint that was saved by earlier code loads into today's model, and gives its outputs."""

import os
from collections.abc import Callable, Mapping
from difflib import SequenceMatcher
from functools import partial
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from pytest_torch._checks.runner import check, function_of, sub_check
from pytest_torch._checks.weights.pair import against_values
from pytest_torch._context import note
from pytest_torch._errors import (
    Fault,
    NotApplicable,
    NotChecked,
    OptionError,
    Passed,
    Result,
    known_names,
    require_factory,
)
from pytest_torch._probing.conventions import CHECKPOINT_WRAPPERS
from pytest_torch._probing.layout import Subject
from pytest_torch._running.boundary import ModelError, attempt
from pytest_torch._running.locate import crash, owner_of, summary
from pytest_torch._running.weight_maps import renamed
from pytest_torch._values.compare import listing
from pytest_torch._values.tree import leaves, same_values

Source = str | os.PathLike[str] | Mapping[str, Any]


@check(
    "checkpoint_loads",
    order=310,
    tolerance=True,
    requires=["old_checkpoint"],
    reads=["old_checkpoint"],
    wire=lambda case: {"checkpoint": case.suite.old_checkpoint},
)
def _checkpoint_loads(
    subject: Subject,
    checkpoint: Source,
    *,
    key: str | None = None,
    strip_prefix: str | None = None,
    strict: bool = True,
    weights_only: bool = True,
    rename: Mapping[str, str] | None = None,
) -> Result:
    """A checkpoint that earlier code saved still loads."""
    model = subject.model
    found = weights_in(read(checkpoint, weights_only), key, model)
    state = with_new_names(found, strip_prefix or "", rename or {})
    own = model.state_dict()
    resized = {
        name: f"{name} is {tuple(value.shape)} in the checkpoint and {tuple(own[name].shape)} now"
        for name, value in state.items()
        if isinstance(value, Tensor) and isinstance(own.get(name), Tensor)
        if not nn.parameter.is_lazy(own[name]) and value.shape != own[name].shape
    }
    try:
        # The model's own hooks may migrate old keys and shapes, so the load decides.
        missing, unexpected = attempt(model.load_state_dict, state, strict=False)
    except ModelError as error:
        if not resized:
            return crash(model, error, "loading", "a load hook, or extra state, that has changed.")
        cause = "a size in the config changed, or a weight is now transposed or fused."
        return Fault(listing(list(resized.values())), owner_of(model, next(iter(resized))), cause)
    tensors = model.state_dict(keep_vars=True)
    loaded = {id(tensor) for name, tensor in tensors.items() if name not in missing}
    missing = [name for name in missing if id(tensors[name]) not in loaded]  # Tied ones arrive.
    if missing or unexpected:
        rules = suggested_renames(
            {k: state[k] for k in unexpected if k in state}, {k: own[k] for k in missing}
        )
        parts = [f"the checkpoint lacks {listing(missing)}"] * bool(missing)
        parts += [f"the model has no place for {listing(unexpected)}"] * bool(unexpected)
        if strict or len(unexpected) >= len(state):
            return Fault(
                ", and ".join(parts),
                owner_of(model, [*missing, ""][0]),
                _cause_of_missing_keys(rules),
            )
        note("checkpoint_loads", f"strict=False accepts that {', and '.join(parts)}")
    if fault := _lost_to_a_tie(model, state):
        return fault
    return Passed(f"{len(state)} entries", value=state, shares={"state": state})


def _cause_of_missing_keys(rules: dict[str, str]) -> str:
    if not rules:
        return "a layer was added or removed. If that was meant, give strict=False."
    return (
        f"keys have moved. By their shapes and names: rename={rules}. Test that guess with "
        "expected=, and migrate your users' files in a load_state_dict pre-hook."
    )


def _lost_to_a_tie(model: nn.Module, state: Mapping[str, Any]) -> Fault | None:
    first: dict[int, str] = {}
    for name, parameter in model.named_parameters(remove_duplicate=False):
        if name in state and not same_values(
            state[name], state[other := first.setdefault(id(parameter), name)]
        ):
            return Fault(
                f"{other} and {name} differ in the checkpoint, and are one tensor now, so loading "
                "overwrites the first with the second",
                owner_of(model, name),
                "the weights were tied after the checkpoint was saved.",
            )
    return None


@function_of("checkpoint_loads")
def assert_checkpoint_loads(
    make_model: Callable[[], nn.Module], checkpoint: Source, *, inputs: Any = None, **options: Any
) -> nn.Module:
    """Load a checkpoint into a new model, and return it. With `expected`, compare its outputs."""
    require_factory(make_model, "make_model")
    if (inputs is None) != (options.get("expected") is None):
        raise OptionError("give both inputs and expected, the old code's outputs for them.")
    model = make_model()
    state = _checkpoint_loads(model, () if inputs is None else inputs, checkpoint, **options)
    model.load_state_dict(state, strict=False)  # A check leaves its model as it was.
    return model


@sub_check("checkpoint_loads", declared_by=["rtol", "atol"])
def old_outputs(subject: Subject, state: Mapping[str, Any], *, expected: Any = None) -> Result:
    """With the old weights, the model gives the outputs that the old code gave."""
    if expected is None:
        if not (subject.inputs.args or subject.inputs.kwargs):
            return NotApplicable("no inputs are given")
        return NotChecked("give expected, the outputs of the old code for these inputs")
    if isinstance(expected, str | os.PathLike):
        expected = read(expected, weights_only=True)
    attempt(subject.model.load_state_dict, state, strict=False)
    subject.model.eval()
    if found := against_values(subject.anew(), leaves(expected), subject.rule):
        return Fault(
            f"the checkpoint loads, but {found.what}",
            subject.model,
            "the code has changed under the same keys (an activation, an eps, an order), or a "
            "rename is wrong. localize_divergence against the old class shows the layer.",
            found.tolerance,
        )
    return Passed("the outputs, against those of the old code")


def read(source: Source, weights_only: bool) -> Any:
    if isinstance(source, Mapping):
        return source
    Path(source).stat()  # A missing file is a FileNotFoundError.
    try:
        if Path(source).suffix == ".safetensors":
            from safetensors.torch import load_file

            return attempt(load_file, source)
        return attempt(torch.load, source, map_location="cpu", weights_only=weights_only)
    except ModelError as error:
        raise Fault(
            f"{source} cannot be read: {summary(error)}",
            None,
            "the file is damaged or a Git LFS pointer, a class in it has moved, or it holds more "
            "than tensors (give weights_only=False, if you trust it).",
        ) from error.error


def weights_in(content: Any, key: str | None, model: nn.Module) -> Mapping[str, Any]:
    if isinstance(content, Mapping) and key is not None:
        content = content[known_names(key, content, "key of the checkpoint")[0]]
    elif isinstance(content, Mapping) and not content.keys() & model.state_dict().keys():
        inner = [name for name in CHECKPOINT_WRAPPERS if isinstance(content.get(name), Mapping)]
        if len(inner) == 1:
            content = content[inner[0]]
        elif nested := [name for name, value in content.items() if isinstance(value, Mapping)]:
            raise OptionError(f"the checkpoint holds {nested}. Name the weights with key=.")
    if isinstance(content, nn.Module):
        return content.state_dict()
    if not isinstance(content, Mapping):
        raise OptionError(f"the checkpoint holds a {type(content).__name__}. Give a state dict.")
    return content


def with_new_names(
    state: Mapping[str, Any], prefix: str, rules: Mapping[str, str]
) -> Mapping[str, Any]:
    if not (prefix or rules):
        return state  # With the versions of its modules, which torch keeps in an attribute.
    found, unused = {}, dict.fromkeys(rules)
    for old, value in state.items():
        name = old.removeprefix(prefix)
        for pattern, replacement in rules.items():
            if (new := renamed(name, pattern, replacement)) is not None:
                name = new
                unused.pop(pattern, None)
                break
        if name in found:
            raise OptionError(f"{old} and another key both become {name}. Narrow the rename.")
        found[name] = value
    for pattern in unused:
        raise OptionError(f"the rule {pattern!r} in rename applies to no key. Remove it.")
    return found


def suggested_renames(old: Mapping[str, Any], new: Mapping[str, Any]) -> dict[str, str]:
    """Rules for `rename`, from the keys that only the checkpoint has and only the model has."""
    moves = _moves(old, new)
    rules: dict[str, str] = {}
    for source, target in moves.items():
        if not any(renamed(source, *rule) == target for rule in rules.items()):
            rules |= dict([_widest(source, target, moves, old)])
    return rules


def _moves(old: Mapping[str, Any], new: Mapping[str, Any]) -> dict[str, str]:
    """Pair keys of one shape: those with the most alike names first, and then in their order."""
    shapes = {getattr(value, "shape", None) for value in old.values()}
    moves: dict[str, str] = {}
    for shape in shapes:
        sources, targets = (
            [key for key, value in side.items() if getattr(value, "shape", None) == shape]
            for side in (old, new)
        )
        for source in sources:
            if targets:
                moves[source] = max(targets, key=partial(_likeness, source))
                targets.remove(moves[source])
    return {key: moves[key] for key in old if key in moves}


def _likeness(source: str, target: str) -> tuple[bool, float]:
    """Numbers shift when a layer is inserted, so only the order speaks for them."""
    left, right = ([p for p in key.split(".") if not p.isdigit()] for key in (source, target))
    return left[-1:] == right[-1:], SequenceMatcher(None, left, right).ratio()


def _widest(
    source: str, target: str, moves: Mapping[str, str], old: Mapping[str, Any]
) -> tuple[str, str]:
    """The most general rule that makes this move and contradicts no other."""
    left, right = source.split("."), target.split(".")
    blocks = SequenceMatcher(None, left, right, autojunk=False).get_opcodes()

    def starred(starts: int) -> tuple[str, str]:
        sides: tuple[list[str], list[str]] = ([], [])
        for index, (tag, a, b, c, d) in enumerate(blocks):
            same = tag == "equal" and index >= starts
            sides[0].extend(["*"] if same else left[a:b])
            sides[1].extend(["*"] if same else right[c:d])
        return ".".join(sides[0]), ".".join(sides[1])

    for starts in range(len(blocks)):
        rule = starred(starts)
        if all(renamed(key, *rule) in (None, moves.get(key, key)) for key in old):
            return rule
    return source, target
