"""Seeded properties of the YAML reader and writer."""

import contextlib
import random

import yaml
from cases import case, conflict, suite

from pytest_conda_solvers import SuiteError
from pytest_conda_solvers._cases import parsing
from pytest_conda_solvers._cases.decode import decode_spec
from pytest_conda_solvers._cases.suite import dump_suite, load_suite

TEXTS = [
    "a",
    "1.10",
    "no",
    "null",
    "",
    "é ü",
    "a: b",
    "*x",
    "# c",
    "two\nlines",
    "- x",
    "0x1f",
    "~",
]


def random_tree(rng, shared, depth=0):
    kind = rng.random()
    if depth > 3 or kind < 0.35:
        return rng.choice([*TEXTS, None])
    if shared and kind < 0.5:
        return rng.choice(shared)
    children = [random_tree(rng, shared, depth + 1) for _ in range(rng.randint(0, 4))]
    shared.append(
        children if kind < 0.75 else dict(zip(rng.sample(TEXTS, 4), children, strict=False))
    )
    return shared[-1]


def test_the_reader_agrees_with_pyyaml_on_text():
    for seed in range(400):
        rng = random.Random(seed)
        tree = [random_tree(rng, shared := []), random_tree(rng, shared)]
        text = yaml.safe_dump(tree, default_flow_style=rng.choice([True, False, None]))

        parsed = parsing.parse(text.encode(), typed_keys=())

        assert (parsed.documents, parsed.flaws) == ([tree], []), text


def test_a_written_case_reads_back_unchanged(tmp_path):
    for seed in range(100):
        rng = random.Random(seed)
        package = {
            "name": rng.choice(["no", "null", "a"]),
            "version": rng.choice(["1.10", "1", "1e3"]),
        }
        given = {"packages": [package], "override_cuda": rng.choice(["", "1.10"]), "prune": True}
        name = rng.choice([text for text in TEXTS if text])
        specs = [
            decode_spec(case(name, given=given, description=rng.choice(TEXTS))),
            decode_spec(
                conflict("other", limits={"seconds": 1e-7}, error={"entries": [["a"], "b"]})
            ),
        ]
        (tmp_path / "a.yaml").write_text(dump_suite(specs), encoding="utf-8")

        assert [entry.spec for entry in load_suite(tmp_path / "a.yaml")] == specs


def test_a_damaged_file_gives_entries_or_a_message_but_never_a_traceback(tmp_path):
    lines = suite(case("a", given={"prune": True}, limits={"seconds": 1}), conflict("b")).split(
        "\n"
    )
    junk = [
        "[]",
        "{}",
        "~",
        "[[a]]",
        "{a: b}",
        "&x a",
        "*x",
        "0x_",
        "-1",
        "!!int a",
        ".inf",
        "'",
        "? a",
    ]
    refused = 0
    for seed in range(1500):
        rng = random.Random(seed)
        damaged = list(lines)
        index = rng.randrange(1, len(lines))  # broken YAML without "tests:" is left alone
        key = lines[index].partition(":")[0]
        options = ["", f" {lines[index]}", rng.choice(lines), f"{key}: {rng.choice(junk)}"]
        damaged[index] = rng.choices(options, weights=[1, 1, 1, 5])[0]
        (tmp_path / "a.yaml").write_text("\n".join(damaged), encoding="utf-8")

        refused += 1
        with contextlib.suppress(SuiteError):
            assert load_suite(tmp_path / "a.yaml"), damaged
            refused -= 1
    assert 700 < refused < 1500
