"""Real architectures guard against false alarms: each failure needs a witness in plain torch."""

import inspect
from functools import partial

import pytest
import torch
import witnesses
from architectures import SAMPLE, SEQUENCES, VISION
from findings import FAILURES
from torch.nn.attention import SDPBackend, sdpa_kernel
from transformers.models.auto.modeling_auto import MODEL_FOR_MASKED_LM_MAPPING_NAMES

from pytest_torch import (
    CheckFailure,
    assert_gradients_finite,
    assert_trace,
    check_inference_contract,
    library_inputs,
    library_model,
)
from pytest_torch._context import current

pytestmark = [pytest.mark.usefixtures("torch_seed"), pytest.mark.filterwarnings("ignore")]
BROKEN = 1e-4
"""A hundred times what rounding gives in the witnesses."""


def loss(output):
    first = output if isinstance(output, torch.Tensor) else output[0]
    return (first - 1).square().mean()


def features(model, inputs):
    """What a text model has, by transformers' own account and not by the plugin's probes."""
    if not isinstance(inputs, dict) or not any(name.endswith("input_ids") for name in inputs):
        return []
    takes = inspect.signature(model.forward).parameters.keys()
    fills_in = model.config.model_type in MODEL_FOR_MASKED_LM_MAPPING_NAMES
    decodes = model.config.is_encoder_decoder or (model.can_generate() and not fills_in)
    has = {
        "padding_invariance": any(name.endswith("attention_mask") for name in inputs),
        "causality": decodes,
        "streaming": decodes and bool(takes & {"past_key_values", "cache_params", "state", "mems"}),
    }
    return [name for name in has if has[name]]


@pytest.fixture
def sweep(make_tensor, record_property):
    def sweep(name):
        model, inputs = library_model(name).eval(), library_inputs(name, make_tensor)
        report = check_inference_contract(model, inputs, raise_on_failure=False)
        messages = [f"{each.name}: {each.message}" for each in report.failures]
        try:
            assert_gradients_finite(model.train(), inputs, loss)
        except CheckFailure as failure:
            messages.append(str(failure))
        statuses = {each.name: each.status for each in current().outcomes if each.check}
        record_property("sweep", {"statuses": statuses, "has": features(model, inputs)})

        known = FAILURES.get(name.removeprefix("hf-tiny:"), {})
        failed = {name for name, status in statuses.items() if status == "failed"}
        assert failed == known.keys(), "\n".join(messages)
        for witness in known.values():
            with torch.no_grad():
                assert witness(witnesses.loud(library_model(name)), inputs) > BROKEN
        return statuses, features(model, inputs)

    return sweep


@pytest.mark.parametrize("name", SAMPLE)
def test_sample(sweep, name):
    statuses, has = sweep(name)

    assert [each for each in has if statuses[each] not in ("passed", "failed")] == []
    assert "not checked" not in statuses.values()


@pytest.mark.parametrize("name", [name for name in SEQUENCES + VISION if name not in SAMPLE])
def test_rest(sweep, name):
    sweep(name)


@pytest.fixture
def traced(make_tensor, tmp_path):
    def traced(name):
        call = partial(library_model, name), library_inputs(name, make_tensor), tmp_path / "trace"
        assert_trace(*call, update=True)
        # Other kernels for convolutions, activations and attention round in other ways.
        with torch.backends.mkldnn.flags(enabled=False), sdpa_kernel(SDPBackend.MATH):
            assert_trace(*call)
        return {each.name: each.status for each in current().outcomes}

    return traced


@pytest.mark.parametrize("name", SAMPLE)
def test_sample_keeps_its_trace(traced, name):
    assert traced(name) == {"trace": "passed", "training_steps": "passed"}


@pytest.mark.parametrize("name", [name for name in SEQUENCES + VISION if name not in SAMPLE])
def test_rest_keep_their_traces(traced, name):
    assert traced(name)["trace"] == "passed"


@pytest.mark.parametrize(
    "witness",
    sorted(
        {each for known in FAILURES.values() for each in known.values()}, key=lambda f: f.__name__
    ),
)
def test_no_witness_accuses_a_correct_model(witness, make_tensor):
    name = "hf-tiny:t5" if witness is witnesses.decoder_padding else "hf-tiny:llama"
    model, inputs = library_model(name), library_inputs(name, make_tensor)

    with torch.no_grad():
        assert witness(witnesses.loud(model), inputs) < BROKEN / 10
