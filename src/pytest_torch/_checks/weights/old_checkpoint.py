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
from pytest_torch._checks.weights.reference import against_values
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
from pytest_torch._running.weight_maps import first_rules, renamed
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
    model, content = subject.model, _read(checkpoint, weights_only)
    state = _with_new_names(_weights_in(content, key, model), strip_prefix or "", rename or {})
    try:
        # The model's own hooks may migrate old keys and shapes, so the load decides.
        missing, unexpected = attempt(model.load_state_dict, state, strict=False)
    except ModelError as error:
        return _refusal(model, state, error)
    own = model.state_dict(keep_vars=True)
    loaded = {id(tensor) for name, tensor in own.items() if name not in missing}
    missing = [name for name in missing if id(own[name]) not in loaded]  # Tied ones arrive.
    gaps = {"the checkpoint lacks": missing, "the model has no place for": unexpected}
    if what := ", and ".join(f"{words} {listing(names)}" for words, names in gaps.items() if names):
        if strict or len(unexpected) >= len(state):
            left_over = {name: state[name] for name in unexpected if name in state}
            cause = _cause_of_gaps(left_over, {name: own[name] for name in missing})
            return Fault(what, owner_of(model, missing[0]) if missing else model, cause)
        note("checkpoint_loads", f"strict=False accepts that {what}")
    first: dict[int, str] = {}
    for name, parameter in model.named_parameters(remove_duplicate=False):
        twin = first.setdefault(id(parameter), name) if name in state else name
        if twin != name and not same_values(state[twin], state[name]):
            return Fault(
                f"{twin} and {name} differ in the checkpoint, and are one tensor now, so loading "
                "overwrites the first with the second",
                owner_of(model, name),
                "the weights were tied after the checkpoint was saved.",
            )
    return Passed(f"{len(state)} entries", value=state, shares={"state": state})


def _refusal(model: nn.Module, state: Mapping[str, Any], error: ModelError) -> Fault:
    now = {name: t for name, t in model.state_dict().items() if not nn.parameter.is_lazy(t)}
    resized = {
        name: f"{name} is {_shape(value)} in the checkpoint and {_shape(now[name])} now"
        for name, value in state.items()
        if isinstance(value, Tensor) and _shape(now.get(name)) not in (None, _shape(value))
    }
    if not resized:
        return crash(model, error, "loading", "a load hook, or extra state, that has changed.")
    cause = "a size in the config changed, or a weight is now transposed or fused."
    return Fault(listing(list(resized.values())), owner_of(model, next(iter(resized))), cause)


def _shape(value: Any) -> tuple[int, ...] | None:
    return tuple(value.shape) if isinstance(value, Tensor) else None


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
        expected = _read(expected, weights_only=True)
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


def _read(source: Source, weights_only: bool) -> Any:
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


def _weights_in(content: Any, key: str | None, model: nn.Module) -> Mapping[str, Any]:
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


def _with_new_names(
    state: Mapping[str, Any], prefix: str, rules: Mapping[str, str]
) -> Mapping[str, Any]:
    if not (prefix or rules):
        return state  # With the versions of its modules, which torch keeps in an attribute.
    patterns = first_rules([key.removeprefix(prefix) for key in state], rules, "rename")
    found = {}
    for key, value in state.items():
        name = key.removeprefix(prefix)
        if name in patterns:
            name = str(renamed(name, patterns[name], rules[patterns[name]]))
        if name in found:
            raise OptionError(f"{key} and another key both become {name}. Narrow the rename.")
        found[name] = value
    return found


def _cause_of_gaps(old: Mapping[str, Any], new: Mapping[str, Any]) -> str:
    """With rules for `rename`, from the keys that only the checkpoint has and only the model."""
    moves: dict[str, str] = {}
    free = {key: _shape(value) for key, value in new.items()}
    for source, value in old.items():
        if targets := [key for key, shape in free.items() if shape == _shape(value)]:
            moves[source] = max(targets, key=partial(_likeness, source))
            del free[moves[source]]
    if not moves:
        return "a layer was added or removed. If that was meant, give strict=False."
    rules: dict[str, str] = {}
    for source, target in moves.items():
        if not any(renamed(source, *rule) == target for rule in rules.items()):
            rules.update([_widest(source, target, moves, old)])
    return (
        f"keys have moved. By their shapes and names: rename={rules}. Test that guess with "
        "expected=, and migrate your users' files in a load_state_dict pre-hook."
    )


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
