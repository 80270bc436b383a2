"""Checkpoints that earlier code saved."""

import ast
import re
from collections import OrderedDict

import pytest
import torch
from torch import nn
from training_subjects import fails, outcomes, regressor

from pytest_torch import CheckFailure, OptionError, assert_checkpoint_loads

X = torch.linspace(-1, 1, 24).view(4, 6)


@pytest.fixture
def old(torch_seed):
    return regressor()


def suggestion(make_model, state):
    with pytest.raises(CheckFailure) as caught:
        assert_checkpoint_loads(make_model, state)
    return ast.literal_eval(re.search(r"rename=(\{.*?\})", str(caught.value))[1])


@pytest.mark.parametrize("wrap", [dict, lambda state: {"epoch": 3, "state_dict": state}])
def test_a_file_loads_and_gives_its_outputs(old, wrap, tmp_path):
    torch.save(wrap(old.state_dict()), path := tmp_path / "modèle v1.pt")
    torch.save(old(X).detach(), outputs := tmp_path / "outputs.pt")

    loaded = assert_checkpoint_loads(regressor, path, inputs=X, expected=outputs)

    assert torch.equal(loaded(X), old(X))
    assert outcomes() == {"checkpoint_loads": "passed", "old_outputs": "passed"}


def test_safetensors_and_named_parts(old, tmp_path):
    save_file = pytest.importorskip("safetensors.torch").save_file
    save_file(old.state_dict(), path := tmp_path / "model.safetensors")
    assert torch.equal(assert_checkpoint_loads(regressor, path)(X), old(X))

    both = {"ema": old.state_dict(), "net": regressor().state_dict()}
    assert torch.equal(assert_checkpoint_loads(regressor, both, key="ema")(X), old(X))
    with pytest.raises(OptionError, match="Name the weights with key="):
        assert_checkpoint_loads(regressor, both)


def test_the_same_keys_under_other_code(old):
    def today():
        return nn.Sequential(nn.Linear(6, 16), nn.ReLU(), nn.Linear(16, 2))

    with fails("*(old_outputs): the checkpoint loads, but output differs*"):
        assert_checkpoint_loads(today, old.state_dict(), inputs=X, expected=old(X))


def test_the_prefix_of_a_compiled_model_gets_one_rule(old):
    state = torch.compile(old, backend="eager").state_dict()

    assert suggestion(regressor, state) == {"_orig_mod.*": "*"}
    assert_checkpoint_loads(regressor, state, strip_prefix="_orig_mod.", inputs=X, expected=old(X))


def square(names):
    return nn.Sequential(OrderedDict((name, nn.Linear(6, 6)) for name in names))


def nested(outer, inner):
    return nn.Sequential(OrderedDict({outer: nn.Sequential(*(square(inner) for _ in range(3)))}))


@pytest.mark.parametrize(
    ("before", "after", "rules"),
    [
        (regressor, lambda: regressor(nn.Identity()), {"2.*": "3.*"}),
        (lambda: square(["fc1", "fc2"]), lambda: square(["up", "down"]), 2),
        (
            lambda: nested("h", ["a", "mlp"]),
            lambda: nested("h", ["a", "ffn"]),
            {"*.mlp.*": "*.ffn.*"},
        ),
        (
            lambda: nested("h", ["a", "b"]),
            lambda: nested("layers", ["a", "b"]),
            {"h.*": "layers.*"},
        ),
        (lambda: nested("h", ["a", "b"]), lambda: nested("layers", ["x", "y"]), 2),
    ],
)
def test_suggested_renames_are_few_and_bring_the_outputs_back(before, after, rules):
    old = before()

    rename = suggestion(after, old.state_dict())

    assert rules in (rename, len(rename))
    assert_checkpoint_loads(after, old.state_dict(), rename=rename, inputs=X, expected=old(X))


def test_a_new_layer_fails_unless_it_is_accepted(old):
    def today():
        return nn.Sequential(*regressor(), nn.LayerNorm(2))

    with fails(
        "*the checkpoint lacks 3.weight, 3.bias", "  module: 3 (LayerNorm*", "*strict=False*"
    ):
        assert_checkpoint_loads(today, old.state_dict())
    assert torch.equal(
        assert_checkpoint_loads(today, old.state_dict(), strict=False)[:3](X), old(X)
    )


def test_strict_false_does_not_accept_that_nothing_was_loaded(old):
    with fails("*has no place for module.0.weight*"):
        state = {f"module.{key}": value for key, value in old.state_dict().items()}
        assert_checkpoint_loads(regressor, state, strict=False)


def test_a_changed_size():
    with fails("*weight is (2, 6) in the checkpoint and (3, 6) now*"):
        assert_checkpoint_loads(lambda: nn.Linear(6, 3), nn.Linear(6, 2).state_dict())


def test_weights_that_are_tied_now():
    def tied():
        model = square(["embed", "head"])
        model.head.weight = model.embed.weight
        return model

    state = tied().state_dict()
    del state["head.weight"]
    assert_checkpoint_loads(tied, state)

    with fails("*embed.weight and head.weight differ in the checkpoint, and are one tensor now*"):
        assert_checkpoint_loads(tied, square(["embed", "head"]).state_dict())


def test_a_load_hook_may_migrate_old_keys():
    def today():
        def migrate(module, state, *_):
            state["weight"] = state.pop("kernel").T

        model = nn.Linear(6, 2, bias=False)
        model.register_load_state_dict_pre_hook(migrate)
        return model

    kernel = torch.rand(6, 2)
    assert_checkpoint_loads(today, {"kernel": kernel}, inputs=X, expected=X @ kernel)

    assert outcomes()["old_outputs"] == "passed"


def test_files_that_cannot_be_read(tmp_path):
    (path := tmp_path / "model.pt").write_text("version 1\noid sha256:0\n")

    with fails("*model.pt cannot be read*", "*Git LFS pointer*"):
        assert_checkpoint_loads(regressor, path)
    with pytest.raises(FileNotFoundError):
        assert_checkpoint_loads(regressor, tmp_path / "none.pt")


def test_a_stale_rule_is_refused(old):
    with pytest.raises(OptionError, match="applies to none of the keys"):
        assert_checkpoint_loads(regressor, old.state_dict(), rename={"fc.*": "0.*"})


def test_an_entry_that_is_no_tensor_is_not_called_resized():
    state = nn.Linear(2, 1).state_dict() | {"bias": [1.0]}

    with pytest.raises(AssertionError, match=r"expected torch\.Tensor"):
        assert_checkpoint_loads(lambda: nn.Linear(2, 1), state)
