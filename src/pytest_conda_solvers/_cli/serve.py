"""``conda-solver-tests serve``: keep a case's world alive, to explore it with the plain program."""

import argparse
import time

from .._cases.paths import find_channels
from .._cases.suite import Entry
from .._errors import CaseError, SolverTestsError
from .._judging.harness import Harness, InexpressibleError
from .._options import add_backend_options, add_channels_option, registry_of
from .._solving.backend import Backend
from .._solving.capabilities import needs
from .._solving.names import DEFAULT_BACKEND
from .._solving.registry import load_plugins
from .._world.world import World
from ..models import DetermineConstrictingSpecsTestSpec
from ._common import add_plugin_option, find_case
from ._script import script_of


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "case",
        metavar="CASE",
        help="a test ID, FILE::ID, a file of one case, or a bundled id",
    )
    parser.add_argument(
        "--solver", "--conda-solver", help=f"the backend to replay on (default: {DEFAULT_BACKEND})"
    )
    parser.add_argument("--port", type=int, default=0, help="the port (default: a free one)")
    parser.add_argument(
        "--script",
        action="store_true",
        help="serve nothing, and print a shell script that needs only the plain program",
    )
    add_plugin_option(parser)
    add_backend_options(parser.add_argument)
    add_channels_option(parser.add_argument)


def run(args: argparse.Namespace) -> int:
    load_plugins(args.plugin)
    registry = registry_of(args)
    entry = find_case(args.case, registry)
    backend = registry.get(args.solver or registry.default())
    if not 0 <= args.port < 2**16:
        raise SolverTestsError(f"--port {args.port} is no port. Use one from 1024 to 65535.")
    if isinstance(entry.spec, DetermineConstrictingSpecsTestSpec):
        raise SolverTestsError(
            f"{entry.locate()}: this kind calls a helper of the backend, and no conda command "
            "does the same. Run it with pytest --pdb instead."
        )
    try:
        with Harness(find_channels(args.conda_channels), port=args.port) as harness:
            _serve(harness, entry, backend, args.script)
    except CaseError as error:
        raise SolverTestsError(entry.explain(error)) from None
    except KeyboardInterrupt:
        pass
    return 0


def _serve(harness: Harness, entry: Entry, backend: Backend, script: bool) -> None:
    world = World(entry.spec.input, harness.folders)
    if lacks := sorted(needs(world) - backend.capabilities):
        error = InexpressibleError(backend.name, lacks)
        raise SolverTestsError(f"{entry.locate()}: {error}. Choose another with --solver.")
    if script:
        about = f"{entry.spec.name}. {entry.spec.description or ''}"
        if entry.spec.steps:
            about += " This is the first of its steps."
        print(script_of(harness, world, backend, about), end="")
        return
    with harness.staged(world, backend) as stage:
        replay = backend.replay(stage)
        lines = [f"Serving {entry.locate()}"]
        lines += [f"  {stage.channel_url(channel.name)}" for channel in world.searched]
        lines += ["", "In another terminal, run:", "", replay.command, "", *replay.caveats]
        if entry.spec.limits:
            lines.append(
                "This case has limits because a backend can hang or exhaust memory on it. "
                "Run 'ulimit -d 2000000 -t 60' in that terminal first."
            )
        print(*lines, "Press Ctrl-C to stop.", sep="\n", flush=True)
        while True:
            time.sleep(0.1)  # signal.pause() would miss a signal that the server's thread gets
