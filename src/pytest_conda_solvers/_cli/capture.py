"""``conda-solver-tests capture``: write a conda command, and all that it saw, as one case."""

import argparse
import shlex
import sys
from collections.abc import Iterator
from pathlib import Path

from .._capture._case import Captured, capture
from .._capture._steps import STEP_FLAGS
from .._capture._user import Command
from .._cases.detect import is_yaml
from .._errors import SolverTestsError
from .._files import check_writable, write_file
from .._judging.differences import describe
from .._solving.outcome import Raised, Solved
from . import Parser
from ._common import add_options, run_settings

_VERBS = {
    "create": "a new environment",
    "install": "an install into an environment",
    "update": "an update of an environment",
    "remove": "a removal from an environment",
}
_ADDING = ("create", "install", "update")
_CHANGING = ("install", "update")
# conda's own switches: the flags, the setting and its value, and the commands that have them.
_SWITCHES = (
    ("--override-channels", "override_channels", True, _VERBS),
    ("--use-local", "use_local", True, _VERBS),
    ("--offline", "offline", True, _VERBS),
    ("--no-pin", "ignore_pinned", True, _VERBS),
    ("--strict-channel-priority", "channel_priority", "strict", _ADDING),
    ("--no-channel-priority", "channel_priority", "disabled", _ADDING),
    ("--no-deps", "deps_modifier", "no_deps", _ADDING),
    ("--only-deps", "deps_modifier", "only_deps", _ADDING),
    ("--no-default-packages", "no_default_packages", True, ("create",)),
    ("--freeze-installed --no-update-deps", "update_modifier", "freeze_installed", _CHANGING),
    ("--update-deps", "update_modifier", "update_deps", _CHANGING),
    ("--update-specs", "update_modifier", "update_specs", _CHANGING),
    ("--update-all --all", "update_modifier", "update_all", _CHANGING),
    ("-S --satisfied-skip-solve", "update_modifier", "specs_satisfied_skip_solve", _CHANGING),
    ("--force-reinstall", "force_reinstall", True, _CHANGING),
    ("--force-remove --force", "force_remove", True, ("remove",)),
)
_CONDA_FLAGS = {"prefix", "name", "channel", "solver", "subdir", "repodata_fns"}
_CONDA_FLAGS.update(row[1] for row in _SWITCHES)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = 'Take your conda command, and write "conda-solver-tests capture" for "conda".'
    verbs = parser.add_subparsers(dest="verb", required=True)
    for verb, summary in _VERBS.items():
        _add_options(verbs.add_parser(verb, help=summary, description=f"Capture {summary}."), verb)


def _add_options(parser: argparse.ArgumentParser, verb: str) -> None:
    parser.add_argument("specs", metavar="SPEC", nargs="*", help="the request")
    parser.add_argument(
        "--out",
        metavar="FILE",
        type=Path,
        default=Path("captured.yaml"),
        help="the new file to write (default: %(default)s)",
    )
    add_options(parser, "plugin", time_limit={"default": 600}, memory_limit={"default": 8192})
    parser.add_argument(
        "--then",
        metavar="COMMAND",
        action="append",
        default=[],
        help='a conda command that follows, such as "update --all", as a step (repeatable)',
    )
    group = parser.add_argument_group(f'options that mean what they do for "conda {verb}"')
    target = group.add_mutually_exclusive_group()
    target.add_argument("-p", "--prefix", metavar="PATH")
    target.add_argument("-n", "--name", metavar="ENVIRONMENT")
    group.add_argument("-c", "--channel", action="append")
    group.add_argument("--solver", metavar="NAME", type=str.lower)
    if verb in _ADDING:
        group.add_argument("--file", type=Path, action="append")
        group.add_argument("--repodata-fn", dest="repodata_fns", action="append")
    if verb == "create":
        group.add_argument("--platform", "--subdir", dest="subdir")
    for flags, setting, value, verbs in _SWITCHES:
        if verb in verbs:
            group.add_argument(*flags.split(), dest=setting, action="store_const", const=value)
    group.add_argument(
        *("-y", "--yes", "-d", "--dry-run", "-q", "--quiet"), action="store_true", help="no effect"
    )


def run(args: argparse.Namespace) -> int:
    if not is_yaml(args.out):
        raise SolverTestsError(f"pytest would not collect {args.out}. End its name in .yaml.")
    if args.out.exists():
        raise SolverTestsError(f"{args.out} exists. Remove it, or name another file with --out.")
    check_writable(args.out)
    then = [_later_command(line) for line in args.then]
    captured = capture(
        _command_of(args),
        run_settings(args),
        lambda step: print(f"{step} ...", file=sys.stderr, flush=True),
        then,
    )
    write_file(args.out, captured.text)
    print("\n".join(_report(captured, args.out)))
    return 1 if captured.differences else 0


def _command_of(args: argparse.Namespace) -> Command:
    flags = {k: v for k, v in vars(args).items() if k in _CONDA_FLAGS and v is not None}
    return Command(args.verb, args.specs, vars(args).get("file") or [], flags, args.plugin)


def _later_command(line: str) -> Command:
    parser = Parser(prog="--then")
    add_arguments(parser)
    try:
        words = shlex.split(line)
    except ValueError as error:
        raise SolverTestsError(f"--then {line}: {error}. Correct the quotes.") from None
    args = parser.parse_args(words[1:] if words[:1] == ["conda"] else words)
    command = _command_of(args)
    is_empty = not command.specs and "update_all" not in command.flags.values()
    others = command.files or args.then or command.flags.keys() - STEP_FLAGS
    if command.verb == "create" or is_empty or others:
        raise SolverTestsError(
            f'--then "{line}": a step is install, update or remove, with specs and the switches of '
            "its own solve. The environment, channels and settings are those of the first command."
        )
    return command


def _report(captured: Captured, out: Path) -> Iterator[str]:
    reading, live = captured.reading, captured.live
    given = reading.input
    yield (
        f"Wrote {out} ({out.stat().st_size / 1000:,.0f} kB): {len(given.packages):,} of the "
        f"channels' {reading.offered:,} records, and {len(given.prefix or ()):,} installed."
    )
    yield from (f"  {name} stands for {address}" for address, name in reading.channels.items())
    yield from reading.notes
    if isinstance(live, Solved):
        changes = f"unlinks {len(live.unlink)} and links {len(live.link)} packages"
        yield f"{captured.backend} found a solution, which {changes}."
    else:
        first, *rest = describe(live)
        yield from (f"{captured.backend} {first}", *rest)

    if captured.differences:
        yield "The case does NOT replay to the same outcome:"
        yield from (f"  {line}" for line in captured.differences)
        yield "Something that a case cannot hold decides this solve, or a channel just changed."
        return
    yield "The case replays offline to the same outcome."
    if captured.last:
        live = captured.last
        first, *rest = ["found a solution."] if isinstance(live, Solved) else describe(live)
        yield from (f"The steps were solved offline. In the last, the backend {first}", *rest)
    if captured.violations:
        yield "That answer is not a valid environment, so the case fails as it stands:"
        yield from (f"  {line}" for line in captured.violations)
    elif isinstance(live, Solved) or (isinstance(live, Raised) and live.refusal):
        yield "It expects what was observed. If that is wrong, write the right answer into it."
    else:
        yield "It expects a solution, so it fails as it stands."
    options = f"--no-bundled-solver-tests --conda-solver={reading.solver}"
    yield f"To run it: pytest {options} {shlex.quote(str(out))}"
