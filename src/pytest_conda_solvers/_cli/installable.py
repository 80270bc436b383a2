"""``conda-solver-tests installable``: can specs, an environment or a package be installed?"""

import argparse
from pathlib import Path

from .._channels.installable import Overrides, refusal, why_lacking, world_of
from .._channels.manifests.environment import DEFAULT_PLATFORM, Environment
from .._channels.manifests.environment_yml import read_environment_yml
from .._channels.manifests.pixi import read_pixi
from .._channels.sources import ChannelFinder
from .._errors import CaseError, SolverTestsError, without_credentials
from .._world.records import extension_of
from ._common import progress, wanted_spec
from ._whole_channels import add_channel_options, opened_sources

_YAML, _TOML = (".yml", ".yaml"), ".toml"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    text = "specs, or files: environment.yml, pixi.toml, pyproject.toml, .conda or .tar.bz2"
    add("what", metavar="SPEC|FILE", nargs="+", help=text)
    add_channel_options(parser, "before the file's own", f"the file's, or {DEFAULT_PLATFORM}")
    text = "check only this environment of a pixi manifest (repeatable)"
    add("-e", "--environment", metavar="NAME", action="append", default=[], help=text)
    add("--why-not", metavar="SPEC", type=wanted_spec, help="say why the newest state lacks this")


def run(args: argparse.Namespace) -> int:
    refused = False
    with opened_sources() as sources:
        environments = _environments(args, sources)
        channels = [source for text in args.channel for source in sources.named(text)]
        overrides = Overrides(channels, dict(args.virtual), args.strict_channel_priority)
        for environment in environments:
            try:
                with progress() as line:
                    line.show(without_credentials(f"checking {environment.title}"))
                    setup, world = world_of(environment, sources, overrides)
                    reasons = refusal(setup, world)
                    more = why_lacking(world, args.why_not) if args.why_not and not reasons else []
            except CaseError as error:
                raise SolverTestsError(f"{environment.title}: {error}") from None
            refused |= bool(reasons)
            verdict = "refused" if reasons else "installable" if world.add else "nothing to install"
            _say(f"{environment.title}: {verdict}", *(f"  {each}" for each in reasons + more))
    if unchecked := dict.fromkeys(each for e in environments for each in e.unchecked):
        _say(f"Not checked: {', '.join(unchecked)}")
    if not any(environment.specs for environment in environments):
        raise SolverTestsError("no conda package is asked for, so nothing was checked.")
    return int(refused)


def _say(*lines: str) -> None:
    print(without_credentials("\n".join(lines)), flush=True)


def _environments(args: argparse.Namespace, sources: ChannelFinder) -> list[Environment]:
    platforms = list(dict.fromkeys(args.platform))
    paths = [Path(each) for each in args.what if _is_file(each)]
    if args.environment and not any(path.suffix == _TOML for path in paths):
        raise SolverTestsError("--environment chooses among those of a pixi manifest. Name one.")
    if not paths:
        return [
            Environment(title=f"{', '.join(args.what)} on {each}", platform=each, specs=args.what)
            for each in platforms or [DEFAULT_PLATFORM]
        ]
    if len(paths) < len(args.what):
        raise SolverTestsError("give either specs or files. Check the others in a second run.")
    environments = []
    for path in paths:
        if path.suffix.lower() in _YAML:
            environments += read_environment_yml(path, platforms)
        elif path.suffix.lower() == _TOML:
            found = read_pixi(path, platforms, args.environment)
            if not found:
                raise SolverTestsError(
                    f"{path} has no environment for such a platform. Set --platform."
                )
            environments += found
    if packages := [path for path in paths if extension_of(path.name)]:
        from .._channels.manifests.package import read_packages

        environments += read_packages(packages, platforms, sources)
    return environments


def _is_file(word: str) -> bool:
    """A package may be named like a file, as ruamel.yaml is. Then the file must exist."""
    path = Path(word)
    known = path.suffix.lower() in (*_YAML, _TOML) or bool(extension_of(word))
    if not known and path.suffix and path.is_file():
        raise SolverTestsError(
            f"{word} is none of the kinds of file that can be checked. See --help."
        )
    return known and (path.suffix != ".yaml" or path.exists() or len(path.parts) > 1)
