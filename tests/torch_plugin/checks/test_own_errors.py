"""An error in the plugin's own code is never taken for a skip, a pass or the model's fault."""

import sys
from functools import partial
from pathlib import Path

import pytest
import torch
from torch import nn

import pytest_torch as pt
from pytest_torch._checks import registry
from pytest_torch._checks.runner import run_check

PACKAGE = pt.__path__[0]


class Planted(RuntimeError):
    pass


def ours(source):
    """A function that lies in the package, as far as a traceback can tell."""
    return eval(compile(source, str(Path(PACKAGE, "planted.py")), "eval"), {"Planted": Planted})


explode = ours("lambda *args, **kwargs: (_ for _ in ()).throw(Planted())")


def replace_body(monkeypatch, check, body):
    for name, value in (("signature", check.signature), ("body", body), ("needs", ())):
        monkeypatch.setitem(vars(check), name, value)


@pytest.mark.parametrize("check", registry.declared(), ids=lambda check: check.name)
def test_an_error_in_a_checks_body_ends_the_test(monkeypatch, check):
    parent = registry.checks()[check.parents[0]] if check.parents else check
    for each in (parent, *parent.sub_checks):
        replace_body(monkeypatch, each, lambda *args, **kwargs: pt.Passed("a stand-in"))
    parameters = parent.signature.parameters.values()
    needed = [p.name for p in parameters if p.default is p.empty and "*" not in str(p)]
    model = nn.ReLU if parent.builds_setups else nn.Linear(2, 2)
    run = partial(run_check, parent, model, torch.ones(2), **dict.fromkeys(needed))
    assert run().ok

    replace_body(monkeypatch, check, explode)
    with pytest.raises(Planted):
        run()


class Tagger(nn.Module):
    """Has a mask and a causal part, so that the sub-checks have something to do."""

    is_causal = True

    def __init__(self):
        super().__init__()
        self.embed, self.head = nn.Embedding(9, 6), nn.Linear(6, 3)
        self.embed.requires_grad_(False)
        self.eval()

    def forward(self, ids, attention_mask):
        return self.head((self.embed(ids) * attention_mask[..., None]).cumsum(1))


def loss(output):
    return (output - 1).pow(2).mean()


CALLS = {
    **{
        part.name: partial(
            pt.check_inference_contract, skip=[o.name for o in parts if o is not part]
        )
        for parts in [registry.checks()["inference_contract"].sub_checks]
        for part in parts
    },
    "dtypes": partial(pt.check_inference_contract, checks=["dtype_parity"], dtypes=["bfloat16"]),
    "torchscript": pt.assert_torchscript_parity,
    "export": partial(pt.assert_export_parity, dynamic_batch=True, skip=["second_input"]),
    "autocast": pt.assert_autocast_parity,
    "checkpoint": lambda model, inputs: pt.assert_checkpoint_roundtrip(Tagger, inputs, model=model),
    "layouts": pt.assert_layout_invariant,
    "frozen": partial(pt.assert_frozen, loss_fn=loss, params="embed.*"),
    "gradients": partial(pt.assert_gradients_finite, loss_fn=loss),
    "dead": partial(pt.assert_all_params_receive_grad, loss_fn=loss),
    "decreases": partial(pt.assert_loss_decreases, loss_fn=loss),
}


def traced(call, tracer):
    ids = torch.arange(20).view(4, 5) * 7 % 9
    inputs = {"ids": ids, "attention_mask": torch.ones_like(ids)}
    torch.manual_seed(0)
    model, before = Tagger(), sys.gettrace()
    sys.settrace(tracer)
    try:
        call(model, inputs)
    finally:
        sys.settrace(before)


@pytest.fixture(scope="module")
def tried():
    """The functions that an earlier test has broken already."""
    return set()


@pytest.mark.parametrize("name", CALLS)
def test_an_error_in_any_function_that_a_check_reaches_ends_the_test(name, tried):
    """Also in hooks and function modes, which run inside the call to the model."""
    reached = {}

    def note(frame, event, _):
        # A generator that is closed before its start is entered, and runs no line.
        if event == "line":
            reached[frame.f_code] = None
            return None
        return note

    traced(CALLS[name], lambda *_: None)  # What is cached for good runs only the first time.
    traced(CALLS[name], note)
    folders = tuple(str(Path(PACKAGE, layer)) for layer in ("_checks", "_probing", "_values"))
    hooks = ("_enter", "_leave", "_hook", "__torch_function__")
    functions = [
        code
        for code in reached
        if code.co_filename.startswith(PACKAGE if code.co_name in hooks else folders)
        and not code.co_name.startswith("<")
    ]
    assert len(functions) > 10

    for code in [each for each in functions if each not in tried]:
        tried.add(code)
        with pytest.raises(Planted):
            traced(
                CALLS[name], lambda frame, *_, code=code: explode if frame.f_code is code else None
            )


@pytest.mark.parametrize(
    "fail",
    [
        lambda: (_ for _ in ()).throw(torch.OutOfMemoryError("CUDA out of memory")),
        lambda: torch.empty(2**60, dtype=torch.uint8),
    ],
)
def test_running_out_of_memory_is_an_error_even_where_a_refusal_is_expected(fail):
    class Hungry(nn.Linear):
        def forward(self, x):
            return fail() if x.dtype == torch.float64 else super().forward(x)

    with pytest.raises(RuntimeError, match="memory"):
        pt.assert_gradients_finite(Hungry(2, 2), torch.ones(3, 2), loss)


def test_the_run_is_red_and_shows_the_traceback(write, run, own_checks):
    write("""
        @sub_check("inference_contract")
        def broken(subject):
            "Has a bug."
            return {}["key"]

        @check("silent")
        def assert_silent(subject):
            "Forgets its result."

        class TestIt(Base):
            checks = ("contract", "silent")
    """)

    result = run()

    result.assert_outcomes(failed=2)
    result.stdout.fnmatch_lines(["E *KeyError: 'key'", "the check silent returned None. Return *"])
