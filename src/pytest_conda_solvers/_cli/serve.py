"""``conda-solver-tests serve``: keep a case's world alive, to explore it with plain conda."""

import argparse
import signal
import tempfile
from pathlib import Path

from .._cases.paths import find_channels
from .._cases.suite import Entry
from .._errors import CaseError, SolverTestsError
from .._judging.harness import Harness
from .._options import add_channels_option
from .._solving import conda_state
from .._solving.registry import DEFAULT_BACKEND, get_backend
from .._solving.replay import replay_of
from .._world.world import World
from ..models import DetermineConstrictingSpecsTestSpec
from ._common import find_case


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("case", metavar="CASE", help="FILE::ID, FILE::NAME, or a file of one case")
    parser.add_argument(
        "--solver", default=DEFAULT_BACKEND, help="the backend to replay on (default: %(default)s)"
    )
    parser.add_argument("--port", type=int, default=0, help="the port (default: a free one)")
    add_channels_option(parser.add_argument)


def run(args: argparse.Namespace) -> int:
    entry = find_case(args.case)
    get_backend(args.solver)
    if not 0 <= args.port < 2**16:
        raise SolverTestsError(f"--port {args.port} is no port. Use one from 1024 to 65535.")
    if isinstance(entry.spec, DetermineConstrictingSpecsTestSpec):
        raise SolverTestsError(
            f"{entry.locate()}: this kind calls a helper of the backend, and no conda command "
            "does the same. Run it with pytest --pdb instead."
        )
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        with Harness(find_channels(args.conda_channels), port=args.port) as harness:
            _serve(harness, entry, args.solver)
    except CaseError as error:
        raise SolverTestsError(entry.explain(error)) from None
    except KeyboardInterrupt:
        pass
    return 0


def _serve(harness: Harness, entry: Entry, solver: str) -> None:
    with conda_state.isolated(), tempfile.TemporaryDirectory(prefix="solver-home-") as home:
        world = World(entry.spec.input, harness.folders)
        with harness.staged(world, solver) as stage:
            replay = replay_of(stage, Path(home))
            lines = [f"Serving {entry.locate()}"]
            lines += [f"  {stage.url}/{channel.name}" for channel in world.searched]
            lines += ["", "In another terminal, run:", "", replay.command, "", *replay.caveats]
            if entry.spec.limits:
                lines.append(
                    "This case has limits because a backend can hang or exhaust memory on it. "
                    "Run 'ulimit -d 2000000 -t 60' in that terminal first."
                )
            print(*lines, "Press Ctrl-C to stop.", sep="\n", flush=True)
            while True:
                signal.pause()
