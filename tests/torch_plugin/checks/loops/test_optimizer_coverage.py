"""Which parameters the optimizers hold."""

import pytest
from torch import nn
from torch.optim import SGD
from training_subjects import fails, outcomes, regressor

from pytest_torch import OptionError, assert_optimizer_coverage


def test_a_head_that_no_optimizer_holds():
    """huggingface/pytorch-openai-transformer-lm#6"""
    model = nn.ModuleDict({"body": regressor(), "head": nn.Linear(2, 2)})
    body = SGD(model["body"].parameters())

    with fails("*no optimizer holds head.weight, head.bias", "  module: head (Linear*"):
        assert_optimizer_coverage(model, body)

    assert_optimizer_coverage(model, {"body": body, "head": SGD(model["head"].parameters())})
    assert_optimizer_coverage(model, body, ignore="head.*")
    assert outcomes() == {"optimizer_coverage": "passed"}


def test_a_layer_that_was_replaced_after_the_optimizer_was_built():
    model = regressor()
    optimizer = SGD(model.parameters())
    model[2] = nn.Linear(16, 5)

    with fails(
        "*holds 2.weight, 2.bias", "  2 optimized tensors *(2, 16) in group 0*", "*replaced*"
    ):
        assert_optimizer_coverage(model, optimizer)


@pytest.mark.filterwarnings("ignore:optimizer contains a parameter group with duplicate")
def test_tied_weights_that_are_collected_twice():
    model = nn.Sequential(nn.Embedding(5, 4), nn.Linear(4, 5, bias=False))
    model[1].weight = model[0].weight
    assert_optimizer_coverage(model, SGD(model.parameters()))

    with fails("*updates 0.weight more than once*group 0 of optimizer and group 0 of optimizer"):
        assert_optimizer_coverage(model, SGD([p for layer in model for p in layer.parameters()]))
    with fails("*group 0 of optimizer?0? and group 0 of optimizer?1?"):
        assert_optimizer_coverage(model, [SGD(layer.parameters()) for layer in model])


def test_frozen_parameters_may_be_held_unless_that_is_refused():
    model = regressor()
    model[0].requires_grad_(False)
    assert_optimizer_coverage(model, SGD(model.parameters()))
    assert_optimizer_coverage(model, SGD(model[2].parameters()), allow_frozen=False)

    with fails("*holds the frozen 0.weight, 0.bias"):
        assert_optimizer_coverage(model, SGD(model.parameters()), allow_frozen=False)


def test_mistakes_are_refused():
    model = regressor()
    with pytest.raises(OptionError, match="matches no parameter"):
        assert_optimizer_coverage(model, SGD(model.parameters()), ignore=["haed.*"])
    with pytest.raises(OptionError, match="there is no optimizer"):
        assert_optimizer_coverage(model, [])
    with pytest.raises(OptionError, match="is a Sequential"):
        assert_optimizer_coverage(model, model)
