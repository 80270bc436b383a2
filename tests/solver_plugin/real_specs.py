"""Rewrite the fuzzer's list of real spellings from a copy of conda-forge's repodata.

python tests/solver_plugin/real_specs.py FOLDER_WITH_SUBDIRS
"""

import re
import sys
from collections import Counter
from pathlib import Path

from pytest_conda_solvers._fuzz.generate import spellings
from pytest_conda_solvers._world.channels import FolderChannel

HEAD = """\
# From the depends and constrains of conda-forge: the commonest spec of each distinct shape.
# tests/solver_plugin/real_specs.py writes this file.
"""


def shape(text):
    """Without its words, and without the order and number of its clauses."""
    name, rest = re.split(r"(?![\w.-])", text, maxsplit=1)
    rest = re.sub("  +", "  ", re.sub(r"\w+(?:[.+!-]\w+)*", "w", rest))
    first, *clauses = re.split(r"(?=[,|])", rest)
    return name == name.lower(), first, frozenset(clauses)


def commonest(texts):
    return sorted({shape(text): text for text, _ in reversed(texts.most_common())}.values())


if __name__ == "__main__":
    channel, texts = FolderChannel("conda-forge", Path(sys.argv[1])), Counter()
    for subdir in channel.subdirs():
        for record in channel.document(subdir).records(channel.name, subdir):
            texts.update(record.depends + record.constrains)
    target = Path(spellings.__file__).with_name("real_specs.txt")
    target.write_text(HEAD + "".join(f"{text}\n" for text in commonest(texts)), encoding="utf-8")
