import random
from pathlib import Path

import pytest
from r_projects import FENCE

from pytest_r_snapshot.chunks import RChunk, parse_r_chunks, parse_r_chunks_from_text
from pytest_r_snapshot.errors import (
    ChunkLabelMissingError,
    ChunkParseError,
    DuplicateChunkLabelError,
    UnclosedChunkError,
)

PATH = Path("test_x.py")
HEADERS = [
    "r LABEL",
    "r, LABEL",
    "R LABEL",
    "r,LABEL,echo=FALSE",
    "r, label='LABEL'",
    'r, label = "LABEL"',
    "r label=LABEL",
    "r, echo=FALSE, LABEL",
    "r, fig.dim=c(4, 3), LABEL",
    "r LABEL, fig.cap='x label=b, {c}'",
    "r LABEL, ref.label='b'",
    "r, fig.cap='it\\'s', opts=list(label='b'), label='LABEL'",
]


def parse(text):
    """~~~ stands for a fence, which would be found in this file too."""
    return parse_r_chunks_from_text(text.replace("~~~", FENCE), path=PATH)


@pytest.mark.parametrize("header", HEADERS)
def test_headers(header):
    assert parse(f"~~~{{{header}}}\n1\n~~~") == {"LABEL": RChunk("LABEL", "1", PATH, 1, 3)}


@pytest.mark.parametrize("option", ["#| label: a", "#| echo: false\n#| label: 'a'"])
def test_a_quarto_option_gives_the_label(option):
    assert list(parse(f"~~~{{r}}\n{option}\n1\n~~~")) == ["a"]


def test_other_languages_and_illustrations_are_passed_over():
    text = "~~~{python a}\n~~~\n~~~{ruby a}\n~~~\n~~~r\n~~~\n~~~{r}\n~~~\n~~~{r b}\n~~~"
    assert list(parse(text)) == ["b"]


def test_a_comment_chunk_loses_one_hash_and_one_space():
    text = "  # ~~~{r a}\n  # # note\n\n  #   x\n  #y\n  # ~~~"
    assert parse(text)["a"].code == "# note\n\n  x\ny"


def test_a_string_chunk_is_dedented_and_keeps_escapes_and_comments():
    text = '  ~~~{r a}\n  "\\n"\n  # ~~~\n    y\n  ~~~'
    assert parse(text)["a"].code == f'"\\n"\n# {FENCE}\n  y'


@pytest.mark.parametrize(
    ("text", "error", "message"),
    [
        ("\n~~~{r}\n~~~", ChunkLabelMissingError, "test_x.py:2: .*no label"),
        ("~~~{r a}\n~~~\n~~~{r a}\n~~~", DuplicateChunkLabelError, "test_x.py:3: .*at line 1"),
        ("~~~{r a}\n1", UnclosedChunkError, "test_x.py:1: .*end of the file"),
        ("~~~{r a}\n~~~{r b}\n~~~", UnclosedChunkError, "next chunk, at line 2"),
        ("# ~~~{r a}\nx = 1\n# ~~~", UnclosedChunkError, "line 2, which is not a comment"),
    ],
)
def test_a_malformed_chunk_is_named_by_its_line(text, error, message):
    with pytest.raises(error, match=message):
        parse(text)


def test_a_file_is_read_in_the_encoding_that_it_declares(tmp_path):
    path = tmp_path / "test_x.py"
    path.write_bytes(f"# coding: latin-1\n# {FENCE}{{r é}}\n# 'à'\n# {FENCE}\n".encode("latin-1"))
    assert parse_r_chunks(path)["é"].code == "'à'"


@pytest.mark.parametrize("seed", range(5))
def test_generated_files_give_back_their_chunks(seed):
    rng = random.Random(seed)
    words = ["x <- 1", "# c", "'#'", '"\\\\"', "é中", "`a b`", "{", "}", "\f", "\u2028", "``", " "]
    for _ in range(100):
        lines, expected = [], {}
        for n in range(rng.randint(1, 4)):
            lines += rng.choices(["", "x = 1", "# a remark", '"""'], k=rng.randint(0, 3))
            label = rng.choice(["a", "fit.1", "é-b", "x_", "label"]) + str(n)
            body = [
                "x",
                *("y" + "".join(rng.choices(words, k=3)) for _ in range(rng.randint(0, 4))),
            ]
            header = rng.choice(HEADERS).replace("LABEL", label)
            prefix = rng.choice(["", "    ", "\t"]) + rng.choice(["", "# "])
            start = len(lines) + 1
            lines += [prefix + line for line in (f"~~~{{{header}}}", *body, "~~~")]
            expected[label] = RChunk(label, "\n".join(body), PATH, start, len(lines))
        assert parse(rng.choice(["\n", "\r\n", "\r"]).join(lines)) == expected


@pytest.mark.parametrize("seed", range(5))
def test_noise_gives_chunks_or_a_parse_error(seed):
    rng = random.Random(seed)
    pieces = [*"'\"(){},= #\\a", "\n~~~{r ", "}\n", "\n~~~\n", "label", "\n#| label: "]
    seen = set()
    for _ in range(1000):
        text = "".join(rng.choices(pieces, weights=[1] * 12 + [4] * 5, k=rng.randint(1, 14)))
        try:
            chunks = parse(text).values()
        except ChunkParseError as error:
            seen.add(type(error))
            continue
        seen.update(map(type, chunks))
        lines = text.split("\n")
        assert all(lines[chunk.end_line - 1].strip() == "~~~" for chunk in chunks)
    assert {RChunk, UnclosedChunkError} <= seen
