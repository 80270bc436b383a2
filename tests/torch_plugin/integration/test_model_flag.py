"""`--torch-model`: a suite without a test file."""

import gc
import random
import weakref

import pytest
import torch

from pytest_torch import OptionError
from pytest_torch._integration.libraries import _on_the_smallest_image
from pytest_torch._integration.model_flag import inputs_source

MODELS = """
from torch import nn

class Tagger(nn.Module):
    def __init__(self):
        super().__init__()
        self.embed = nn.Embedding(20, 4)

    def forward(self, input_ids, attention_mask):
        return self.embed(input_ids) * attention_mask[..., None]

def mixing():
    return nn.Sequential(nn.Linear(5, 5), nn.Softmax(0))
"""
TAGGER = (
    "--torch-model=shop.models:Tagger",
    "--torch-model-inputs=input_ids=long:4x6:20, attention_mask=mask:4x6",
)


@pytest.fixture(autouse=True)
def _project(pytester):
    (pytester.mkpydir("shop") / "models.py").write_text(MODELS)
    pytester.makepyfile(test_other="def test_other(): ...")


def test_the_default_checks_run_and_the_printed_class_runs_too(pytester, run):
    result = run(*TAGGER, "--torch-model-print")

    result.assert_outcomes(passed=3)
    start = result.outlines.index("import torch")
    end = next(n for n, line in enumerate(result.outlines) if n > start and line.startswith("="))
    run(pytester.makepyfile("\n".join(result.outlines[start:end]))).assert_outcomes(passed=3)


def test_a_fault_is_located_under_xdist(pytester):
    result = pytester.runpytest_subprocess(
        "-n1",
        "--torch-device=cpu",
        "--torch-model=shop/models.py:mixing",
        "--torch-model-inputs=4x5",
        "--torch-model-checks=contract,layouts",
    )

    result.assert_outcomes(passed=1, failed=1)
    result.stdout.fnmatch_lines(["  module: 1 (Softmax, *", "TestMixing  FAIL      ok"])


def test_named_test_files_run_as_well(run):
    run(*TAGGER, "--torch-model-checks=layouts", "test_other.py").assert_outcomes(passed=2)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (TAGGER[:1], "needs --torch-model-inputs"),
        (TAGGER[1:], "need --torch-model="),
        (("--torch-model=shop.models", TAGGER[1]), "not of the form package.module:factory"),
        (("--torch-model=shop.modles:Tagger", TAGGER[1]), "No module named 'shop.modles'"),
        (("--torch-model=shop.models:Tager", TAGGER[1]), "no attribute 'Tager'"),
        ((*TAGGER, "--torch-model-checks=zzz"), "Choose from: "),
        ((TAGGER[0], "--torch-model-inputs=a=4,5"), "its own name, or none"),
        ((TAGGER[0], "--torch-model-inputs=lnog:4"), "Did you mean 'long'?"),
        ((TAGGER[0], "--torch-model-inputs=4*5"), "is not [NAME=][DTYPE:]SHAPE[:HIGH]"),
    ],
)
def test_a_wrong_flag_says_what_to_write(run, flags, message):
    result = run(*flags)

    assert result.ret != 0
    assert message in result.stdout.str() + result.stderr.str()


@pytest.mark.parametrize("seed", range(3))
def test_any_input_list_gives_those_tensors_and_any_typo_an_option_error(seed, make_tensor):
    rng = random.Random(seed)
    names = {"torch": torch, "make_tensor": make_tensor}
    for _ in range(100):
        wanted = {
            f"x{n}": (rng.choice(["float64", "int32", "bool"]), rng.choices([1, 2, 10], k=n + 1))
            for n in range(rng.randint(1, 3))
        }
        text = ",".join(f"{k}={d}:{'x'.join(map(str, s))}" for k, (d, s) in wanted.items())
        made = eval(inputs_source(text), names)
        assert {k: (str(t.dtype)[6:], list(t.shape)) for k, t in made.items()} == wanted

        at = rng.randrange(len(text))
        try:
            source = inputs_source(text[:at] + rng.choice("x0:=,()'é \n") + text[at + 1 :])
        except OptionError:
            continue
        assert eval(source, names) is not None


def test_a_transformers_type_needs_no_inputs_and_its_printed_class_runs(pytester, run):
    pytest.importorskip("transformers")

    result = run(
        "--torch-model=hf-tiny:gpt2", "--torch-model-checks=layouts", "--torch-model-print"
    )

    result.assert_outcomes(passed=1)
    start = result.outlines.index("import torch")
    end = next(n for n, line in enumerate(result.outlines) if n > start and line.startswith("="))
    run(pytester.makepyfile("\n".join(result.outlines[start:end]))).assert_outcomes(passed=1)


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("hf-tiny:lama", "Did you mean 'llama'?"),
        ("hf-tiny:encoder-decoder", "Build it in a factory of your own"),
    ],
)
def test_a_transformers_type_that_cannot_be_built_says_what_to_do(run, name, message):
    pytest.importorskip("transformers")

    result = run(f"--torch-model={name}")

    assert result.ret != 0
    assert message in result.stdout.str()


def test_the_search_for_an_image_size_holds_one_model_at_a_time():
    alive, counts = weakref.WeakSet(), []

    def build(side):
        gc.collect()
        alive.add(model := torch.nn.Conv2d(3, 3, 3))
        counts.append(len(alive))
        return model

    _, make_inputs = _on_the_smallest_image(build, 1, 2, 3, 4)

    assert make_inputs(torch.zeros).shape[-1] == 3
    assert counts == [1, 1, 1]
