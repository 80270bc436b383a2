"""A checkpoint that was saved by earlier code loads into today's model, and gives its outputs."""

from collections.abc import Callable, Mapping
from typing import Any

from torch import Tensor, nn

from pytest_torch._checks.declaring import check
from pytest_torch._checks.ports.checkpoint_files import Source, read, weights_in, with_new_names
from pytest_torch._checks.ports.renames import suggested_renames
from pytest_torch._context import note
from pytest_torch._errors import Fault, OptionError, Passed, Result
from pytest_torch._running.boundary import ModelError, attempt
from pytest_torch._running.locate import crash, owner_of
from pytest_torch._running.subject import Subject
from pytest_torch._values.compare import listing
from pytest_torch._values.tree import same_values

__tracebackhide__ = True


@check(
    "checkpoint_loads",
    order=310,
    tolerance="checkpoint_loads",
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
            return Fault(", and ".join(parts), owner_of(model, [*missing, ""][0]), _cause(rules))
        note("checkpoint_loads", f"strict=False accepts that {', and '.join(parts)}")
    if fault := _lost_to_a_tie(model, state):
        return fault
    return Passed(f"{len(state)} entries", value=state, shares={"state": state})


def _cause(rules: dict[str, str]) -> str:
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


def assert_checkpoint_loads(
    make_model: Callable[[], nn.Module],
    checkpoint: Source,
    *,
    key: str | None = None,
    strip_prefix: str | None = None,
    strict: bool = True,
    weights_only: bool = True,
    rename: Mapping[str, str] | None = None,
    inputs: Any = None,
    expected: Any = None,
    rtol: float | None = None,
    atol: float | None = None,
) -> nn.Module:
    """Load a checkpoint into a new model, and return it. With `expected`, compare its outputs."""
    if isinstance(make_model, nn.Module):
        raise OptionError("make_model is a model. Pass the function or class that builds it.")
    if (inputs is None) != (expected is None):
        raise OptionError("give both inputs and expected, the old code's outputs for them.")
    model = make_model()
    options: dict[str, Any] = {"expected": expected, "rtol": rtol, "atol": atol}
    state = _checkpoint_loads(
        model,
        () if inputs is None else inputs,
        checkpoint=checkpoint,
        key=key,
        strip_prefix=strip_prefix,
        strict=strict,
        weights_only=weights_only,
        rename=rename,
        **options,
    )
    model.load_state_dict(state, strict=False)  # A check leaves its model as it was.
    return model
