"""The ``conda-solver-tests`` command.

Each subcommand is a module with ``add_arguments(parser)`` and ``run(args) -> int``. Only the
chosen one is imported. The exit status is 0 if all is well, 1 for failures or findings, 2 for
a mistake in the call and 130 after Ctrl-C.
"""

import argparse
import io
import signal
import sys
from collections.abc import Sequence
from importlib import import_module
from importlib.metadata import version
from typing import NoReturn

from .._errors import SolverTestsError, without_credentials
from .._solving.registry import require_conda

COMMANDS = {
    "compare": "run cases on several backends, and show where they disagree",
    "diff": "show what changed between two results of compare, without solving",
    "history": "run cases on the releases of a backend, and show which broke or mended each",
    "bisect": "find the release in which the outcome of a case changed",
    "bench": "time backends on requests of real size",
    "check": "validate suites, and ask the oracle whether each expectation is possible",
    "capture": "write a conda command, with all that its solve can see, as one case",
    "fuzz": "look for faults of a backend in random small worlds",
    "reduce": "shrink a case while it keeps failing in the same way",
    "why": "explain a conflict, why a version is held back, or what brought a package in",
    "audit": "find the records of a channel that cannot be installed, or what a change does",
    "installable": "check that specs, an environment file or a built package can be installed",
    "schema": "print the JSON Schema of a suite, for editors",
    "serve": "serve the channels of a case, and print the command that replays it",
    "standards": "print how far each backend of a stored comparison meets each CEP",
}


class Parser(argparse.ArgumentParser):
    """argparse quotes the words that it refuses, and one may be a URL with a password."""

    def error(self, message: str) -> NoReturn:
        super().error(without_credentials(message))


def print_error(error: Exception) -> None:
    print(without_credentials(f"conda-solver-tests: {error}"), file=sys.stderr)


def main(argv: Sequence[str] | None = None) -> int:
    argv = sys.argv[1:] if argv is None else argv
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    parser = Parser(
        prog="conda-solver-tests", description="Work with YAML cases for conda solvers."
    )
    parser.add_argument("--version", action="version", version=version("pytest-conda-solvers"))
    # A CI job that is cancelled ends as it does after Ctrl-C.
    before = signal.signal(signal.SIGTERM, signal.default_int_handler)
    subparsers = parser.add_subparsers(metavar="COMMAND", required=True)
    try:
        for name, summary in COMMANDS.items():
            subparser = subparsers.add_parser(name, help=summary, description=summary)
            if name in argv[:1]:
                if name == "capture":
                    require_conda()
                command = import_module(f"{__name__}.{name}")
                command.add_arguments(subparser)
                subparser.set_defaults(run=command.run)
        args = parser.parse_args(argv)
        return int(args.run(args))
    except (SolverTestsError, OSError) as error:
        print_error(error)
        return 2
    except KeyboardInterrupt:
        return 130
    finally:
        signal.signal(signal.SIGTERM, before)
