"""``conda-solver-tests serve``: keep a case's world alive, to explore it with the plain program."""

import argparse
import time

from .._cases.suite import Entry
from .._errors import CaseError, InexpressibleError, SolverTestsError
from .._judging.harness import Harness
from .._solving.backend import Backend
from .._solving.capabilities import needs
from .._world.world import World
from ..models import QuestionSpec
from ._common import BACKENDS, add_case_argument, add_options, find_case, run_settings
from ._script import script_of


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_case_argument(parser)
    parser.add_argument("--port", type=int, default=0, help="the port (default: a free one)")
    parser.add_argument(
        "--script",
        action="store_true",
        help="serve nothing, and print a shell script that needs only the plain program",
    )
    add_options(parser, "solver", *BACKENDS, "channels")


def run(args: argparse.Namespace) -> int:
    settings = run_settings(args)
    entry = find_case(args.case, settings.registry)
    backend = settings.registry.get(settings.solvers[0])
    if not 0 <= args.port < 2**16:
        raise SolverTestsError(f"--port {args.port} is no port. Use one from 1024 to 65535.")
    if isinstance(entry.spec, QuestionSpec):
        raise SolverTestsError(
            f"{entry.locate()}: this kind calls a helper of the backend, and no conda command "
            "does the same. Run it with pytest --pdb instead."
        )
    try:
        with Harness(settings, args.port) as harness:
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
