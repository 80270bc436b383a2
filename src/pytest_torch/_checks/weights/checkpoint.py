"""A new model that loads the checkpoint is the model that saved it."""

import copy
import gc
import io
import os
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from importlib.util import find_spec
from tempfile import TemporaryDirectory
from typing import Any

import torch
from torch import Tensor, nn

from pytest_torch._checks.relations import fault_of, outputs
from pytest_torch._checks.runner import check, function_of, sub_check
from pytest_torch._errors import (
    Fault,
    NotApplicable,
    NotChecked,
    OptionError,
    Passed,
    Result,
    require_factory,
)
from pytest_torch._probing.conditions import generic, other_inputs
from pytest_torch._probing.difference import Comparison
from pytest_torch._probing.layout import Subject
from pytest_torch._running.boundary import ModelError, attempt
from pytest_torch._running.calling import original_of
from pytest_torch._running.harness import materialise
from pytest_torch._running.locate import crash, locate, owner_of, raiser, summary
from pytest_torch._running.state import seeded
from pytest_torch._running.store import is_large
from pytest_torch._values.compare import listing
from pytest_torch._values.tree import is_dense, tensors

_STEPS = 3
"""State may be set by the first training call and updated by the second. The last has gradients."""
_STEP, _STEP_FROM_ZERO = 0.005, 1e-5
"""How far a weight moves, as a share and at least: above rounding, and harmless to any model."""


MakeModel = Callable[[], nn.Module]


def _through_torch(model: nn.Module, other: nn.Module) -> Any:
    """A plain tensor comes back bit for bit, so only the other entries are read back."""

    def is_plain(value: Any) -> bool:
        """A file is read onto the CPU, which matters to code that keeps the tensor that it gets."""
        return type(value) is Tensor and is_dense(value) and (value.is_cpu or is_large(value))

    with open(os.devnull, "wb") as nowhere:
        attempt(torch.save, saved := attempt(model.state_dict), nowhere)
    plain = {key: value for key, value in saved.items() if is_plain(value)}
    rest = copy.copy(saved)
    rest.update(dict.fromkeys(plain))
    attempt(torch.save, rest, file := io.BytesIO())
    file.seek(0)
    state = attempt(torch.load, file, map_location="cpu", weights_only=True)
    small = {key: tensor.detach() for key, tensor in plain.items() if not is_large(tensor)}
    # A load hook may write to what it gets. But a third copy of the large tensors may not fit.
    state.update(plain | copy.deepcopy(small))
    return attempt(other.load_state_dict, state, strict=False)


def _through_safetensors(model: nn.Module, other: nn.Module) -> Any:
    from safetensors.torch import load_model, save_model

    # cuDNN keeps an RNN's weights as views of one block, which safetensors refuses.
    rnns = [each for each in (*model.modules(), *other.modules()) if isinstance(each, nn.RNNBase)]
    for weight in (weight for rnn in rnns for weight in rnn.parameters()):
        weight.data = weight.data.clone()
    with TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        attempt(save_model, model, path := os.path.join(folder, "model.safetensors"))
        keys = attempt(load_model, other, path, strict=False)
    for rnn in rnns:
        rnn.flatten_parameters()
    return keys


FORMATS = {"torch": _through_torch, "safetensors": _through_safetensors}


@function_of("checkpoint_roundtrip")
def assert_checkpoint_roundtrip(
    make_model: MakeModel, inputs: Any, *, model: nn.Module | None = None, **options: Any
) -> None:
    """Load a model's checkpoint into one built under another seed, and compare the two."""
    require_factory(make_model, "make_model")
    _roundtrips(make_model() if model is None else model, inputs, make_model, **options)


@check(
    "checkpoint_roundtrip",
    group="checkpoint",
    order=100,
    umbrella=True,
    choices={"format": FORMATS},
    tolerance="checkpoint",
)
def _roundtrips(subject: Subject, make_model: MakeModel, *, format: str = "torch") -> Result:
    """A model built under another seed that loads the checkpoint is the model that saved it."""
    if format == "safetensors" and find_spec("safetensors") is None:
        return NotChecked("this format needs `pip install safetensors`")
    return Passed("its sub-checks")


def _rebuilt(subject: Subject, make_model: MakeModel) -> nn.Module:
    if any(map(is_large, subject.parameters)):
        gc.collect()  # The second model of the last round trip is held by cycles.
    with seeded((torch.initial_seed() + 1) % 2**63):
        other = attempt(make_model)
    if other is subject.model:
        raise OptionError("make_model returned the same object twice. Build a new one each time.")
    other.to(subject.device)
    other.eval()
    materialise(other, subject.inputs)
    return other


def _roundtrip(subject: Subject, other: nn.Module, format: str, when: str, cause: str) -> None:
    """Carry the state over in the modes that the two are in, and compare them in eval mode."""
    _reload(subject.model, other, format)
    for model in (subject.model, other):
        if model.training:
            model.eval()
    saved = subject.anew() if subject.snapshot.touched() else subject
    loaded = subject.anew(model=other)
    outputs(saved)
    try:
        if (comparison := Comparison(loaded, loaded.example, reference=saved)).difference:
            fault = fault_of(comparison, when, cause)
            raise replace(fault, module=locate(other, comparison.module()))
    except ModelError as error:
        raise crash(other, error, f"{when}, the model", cause) from error


@sub_check("checkpoint_roundtrip", order=10)
def fresh(subject: Subject, make_model: MakeModel, format: str) -> Result:
    """The checkpoint drops no random tensor, key or tie of the model as it was built."""
    cause = "a random or computed tensor is not in state_dict(). Make it a persistent buffer."
    subject.model.eval()
    _roundtrip(subject, _rebuilt(subject, make_model), format, "after a reload", cause)
    return Passed("keys, ties and the example's outputs")


@sub_check("checkpoint_roundtrip", order=20, needs=[outputs])
def trained(subject: Subject, make_model: MakeModel, format: str) -> Result:
    """The checkpoint drops no state that training changes."""
    try:
        _train(subject)
    except ModelError as error:
        return NotChecked(f"the model cannot run in training mode: {summary(error)}")
    cause = "state learnt in training sits in a plain attribute or a non-persistent buffer."
    _roundtrip(subject, _rebuilt(subject, make_model), format, "after training and a reload", cause)
    return Passed(f"keys, ties and the example's outputs, after {_STEPS} training steps")


@sub_check("checkpoint_roundtrip", order=30, needs=[outputs])
def modes(subject: Subject, make_model: MakeModel, format: str) -> Result:
    """The checkpoint gives the same model whichever mode the saver and the loader were in."""
    if all(type(each).train is nn.Module.train for each in original_of(subject.model).modules()):
        return NotApplicable("no module overrides train()")
    cause = "train() changes a weight, as in merging an adapter, and state_dict() does not say so."
    for saver, loader in (("eval", "training"), ("training", "eval")):
        with generic(subject).applied():
            subject.model.train(saver == "training")
            other = _rebuilt(subject, make_model)
            other.train(loader == "training")
            when = f"saved in {saver} mode and loaded in {loader} mode"
            _roundtrip(subject, other, format, when, cause)
            del other  # A third model may not fit.
        subject.snapshot.restore(thorough=True)
    return Passed("the example's outputs, with the saver and the loader in other modes")


def _train(subject: Subject) -> None:
    """Move what training would move: the trainable weights, and whatever forward updates."""
    # Other data than the example's, or state that is learnt again after the reload would hide.
    varied = [inputs for inputs, _ in other_inputs(subject, _STEPS - 1)]
    weights = [parameter for parameter in subject.parameters if parameter.requires_grad]
    generator = torch.Generator().manual_seed(0)
    # The backward pass runs for the state that its hooks change, so no gradient need be held.
    for weight in filter(is_large, weights):
        subject.enter(weight.register_post_accumulate_grad_hook(lambda p: setattr(p, "grad", None)))
    subject.model.train()
    subject.model.zero_grad()
    for inputs in [*varied, *[subject.inputs] * (_STEPS - len(varied))]:
        results = [t for t in tensors(subject.forward(inputs)).values() if t.requires_grad]
        if inputs is subject.inputs:
            with suppress(ModelError):  # The training check reports a broken backward pass.
                attempt(torch.autograd.backward, [each.abs().sum() for each in results])
            subject.model.zero_grad()
        for weight in weights:
            factor = 1 + _STEP * float(torch.rand((), generator=generator))
            weight.detach().mul_(factor).add_(_STEP_FROM_ZERO)
    subject.model.eval()


def _reload(model: nn.Module, other: nn.Module, format: str) -> None:
    try:
        missing, unexpected = FORMATS[format](model, other)
    except ModelError as error:
        keys = [key for key in model.state_dict() if key in str(error)]
        raise Fault(
            f"saving and loading raised {summary(error)}",
            owner_of(model, keys[0]) if keys else raiser(model, error),
            "a shape that changes after construction, or extra state that is not plain data.",
        ) from error
    for word, names in (("lacks", sorted(missing)), ("has the unexpected", sorted(unexpected))):
        if names:
            cause = "a parameter or buffer that is created in forward, or renamed when saving."
            raise Fault(f"the checkpoint {word} {listing(names)}", owner_of(model, names[0]), cause)
    for tied in sorted(_ties(model) ^ _ties(other)):
        raise Fault(
            f"{listing(list(tied))} share memory in only one of the saved and the loaded model",
            owner_of(model, tied[-1]),
            "weights that are tied after construction, or replaced on loading.",
        )


def _ties(model: nn.Module) -> set[tuple[str, ...]]:
    groups = defaultdict(list)
    for name, parameter in model.named_parameters(remove_duplicate=False):
        if not nn.parameter.is_lazy(parameter) and parameter.numel():
            groups[parameter.data_ptr()].append(name)
    return {tuple(names) for names in groups.values() if len(names) > 1}
