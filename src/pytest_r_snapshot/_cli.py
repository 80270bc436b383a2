"""The command `r-snapshot`: show the pending changes, and accept or reject them."""

import argparse
import io
import os
import sys
import textwrap
from collections.abc import Sequence
from pathlib import Path

from ._store.files import PENDING_SUFFIX
from ._store.pending import Pending, discard
from ._store.unused import walk
from .errors import RSnapshotError


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="r-snapshot")
    review = parser.add_subparsers(required=True).add_parser(
        "review",
        help="go through the changes that pytest --r-snapshot=propose left",
        description="Show each pending change, and ask whether to accept it. "
        "The exit status is 1 while any stays pending, and 2 after an error.",
    )
    review.add_argument("paths", nargs="*", default=["."], help="snapshots or folders (default: .)")
    answers = review.add_mutually_exclusive_group()
    for flag, answer in {"accept": "a", "reject": "r", "list": "s"}.items():
        text = f"{flag} them all, without asking"
        answers.add_argument(
            f"--{flag}", dest="answer", action="store_const", const=answer, help=text
        )
    options = parser.parse_args(argv)
    if isinstance(sys.stdout, io.TextIOWrapper):
        # A code page lacks most of the characters that a snapshot may hold.
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        snapshots = sorted({found for path in options.paths for found in _pending_in(path)})
    except RSnapshotError as error:
        print(f"r-snapshot: {error}", file=sys.stderr)
        return 2
    return _review(snapshots, options.answer)


def _pending_in(path: str) -> list[str]:
    if os.path.isdir(path):
        files = [folder / name for folder, names in walk(Path(path), [".*"]) for name in names]
    else:
        files = [Path(path.removesuffix(PENDING_SUFFIX) + PENDING_SUFFIX)]
        if not files[0].is_file():
            raise RSnapshotError(
                f"{path} is no folder, and no snapshot with a pending change. "
                "To see those that there are, run r-snapshot review --list."
            )
    return [
        str(file).removesuffix(PENDING_SUFFIX) for file in files if file.suffix == PENDING_SUFFIX
    ]


def _review(snapshots: list[str], for_all: str | None) -> int:
    accepted = rejected = errors = 0
    for snapshot in snapshots:
        try:
            pending = Pending.read(snapshot)
            print(f"{snapshot}\n{textwrap.indent(pending.summary, '  ')}")
            answer = for_all or _ask()
            if answer.isupper():
                answer = for_all = answer.lower()
            if answer == "a":
                pending.accept()
                accepted += 1
            elif answer == "r":
                discard(snapshot)
                rejected += 1
        except RSnapshotError as error:
            print(f"r-snapshot: {error}", file=sys.stderr)
            errors += 1
    left = len(snapshots) - accepted - rejected
    counts = f"{accepted} accepted, {rejected} rejected, {left} pending."
    print(counts if snapshots else "Nothing is pending. pytest --r-snapshot=propose finds changes.")
    return 2 if errors else int(left > 0)


def _ask() -> str:
    while True:
        try:
            answer = input(
                "Accept (a), reject (r) or skip (s)? A, R or S for all the rest: "
            ).strip()
        except EOFError:
            print()
            return "S"
        if answer in set("arsARS"):
            return answer
