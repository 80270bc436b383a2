"""Tensors are found inside any object, and what shows none does not pass."""

import pytest
import torch
from torch import distributions, nn
from verdicts import layer, verdict

import pytest_torch as pt


class Record:
    def __init__(self, x):
        self.x = x

    def __call__(self):
        return self.x


def test_a_write_inside_a_callable_input_is_found(make_tensor):
    model = layer(lambda self, record: record.x.relu_())

    assert verdict("no_input_mutation", model, Record(make_tensor(4, 3)))[0] == "failed"


def test_a_callable_input_stays_an_input_of_the_exported_program(make_tensor):
    program = pt.assert_export_parity(layer(lambda self, r: r.x.sin()), Record(make_tensor(4, 3)))

    assert len(program.graph_signature.user_inputs) == 1


def test_the_transforms_of_a_distribution_are_compared(make_tensor):
    def forward(self, x):
        shift = distributions.AffineTransform(torch.rand_like(x), 1.0)
        return distributions.TransformedDistribution(distributions.Normal(x, 1.0), shift)

    assert verdict("deterministic", layer(forward), make_tensor(4, 3))[0] == "failed"


def test_an_output_that_shows_no_tensor_fails(make_tensor):
    with pytest.raises(pt.CheckFailure, match=r"the output \(function\) holds no tensor"):
        pt.check_inference_contract(layer(lambda self, x: lambda: x), make_tensor(4, 3))


def test_an_input_that_shows_no_tensor_is_not_checked(make_tensor):
    x, model = make_tensor(4, 3).cpu(), layer(lambda self, get: get().sin())

    assert verdict("no_input_mutation", model, lambda: x)[0] == "not checked"
    with pytest.raises(pytest.skip.Exception, match="the inputs hold no tensor"):
        pt.assert_export_parity(model, lambda: x)


def test_two_inputs_with_three_outputs_and_a_sparse_input():
    model = layer(lambda self, x, a: (a @ self.fc(x), x + 1, x * 2), fc=nn.Linear(3, 3))

    assert pt.check_inference_contract(
        model, (torch.randn(5, 3), torch.eye(5).to_sparse()), devices=[]
    ).ok


def test_a_base_class_may_leave_its_loss_to_subclasses(write, run):
    write("""
        class House(Base):
            checks = ("frozen",)
            loss = ModelSuite.loss

        class TestIt(House):
            loss = Base.loss

        class Later(House):
            __test__ = True
    """)

    run("-k", "TestIt").stdout.fnmatch_lines(["Later: the frozen check needs a method loss*"])


@pytest.mark.torch_tolerance(batch_invariance=(0, 0.5))
def test_a_tolerance_from_the_marker_reaches_causality(make_tensor):
    model = layer(lambda self, x: x.cumsum(1) + 0.01 * x.flip(1))

    assert verdict("causality", model, make_tensor(3, 8, 4), causal=True)[0] == "passed"
