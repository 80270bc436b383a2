"""In a real architecture, the module that is named is the one at fault."""

import pytest

from pytest_torch import CheckFailure, check_inference_contract, library_inputs, library_model

pytestmark = pytest.mark.usefixtures("torch_seed")


def contract(name, model, make_tensor, **options):
    return check_inference_contract(model.eval(), library_inputs(name, make_tensor), **options)


@pytest.mark.parametrize(
    ("name", "path"),
    [
        ("hf-tiny:mobilenet_v1", "mobilenet_v1.layer.20"),
        ("torchvision:googlenet", "inception4c.branch1"),
    ],
)
def test_mixing_is_found_deep_in_a_model_whose_signal_fades(name, path, make_tensor):
    model = library_model(name)
    layer = model.get_submodule(path)
    forward = layer.forward
    layer.forward = lambda h: (y := forward(h)) - 0.5 * y.mean(0)

    with pytest.raises(CheckFailure, match=rf"module: {path} \("):
        contract(name, model, make_tensor, checks=["batch_invariance"])


def test_the_group_norm_of_wav2vec2_is_named_for_padding(make_tensor):
    name = "hf-tiny:wav2vec2"

    with pytest.raises(CheckFailure, match=r"conv_layers.0.layer_norm \(GroupNorm"):
        contract(name, library_model(name), make_tensor, checks=["padding_invariance"])


@pytest.mark.parametrize("name", ["hf-tiny:t5", "hf-tiny:bart"])
def test_an_encoder_may_look_ahead_in_a_model_that_is_declared_causal(name, make_tensor):
    report = contract(name, library_model(name), make_tensor, checks=["causality"], causal=True)

    assert [result.status for result in report.results] == ["pass"]
