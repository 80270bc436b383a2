"""``conda-solver-tests audit``: the records of a channel that cannot be installed, and why."""

import argparse
import itertools
import math
import os
import random
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from .._cases.suite import dump_suite
from .._channels.audit import Scope, Show, audit, finding
from .._channels.backends import BackendQuestion, disagreement, reduced
from .._channels.changes import audit_change
from .._channels.findings import Audit, AuditFinding, PlatformAudit
from .._channels.large import InstallSetup, channel_of
from .._channels.manifests.environment import DEFAULT_PLATFORM
from .._channels.patches import write_patched
from .._channels.sources import ChannelFinder, ChannelFolder
from .._errors import CaseError, SolverTestsError, did_you_mean
from .._files import check_writable, write_file
from .._gc import rare_collections
from .._judging.harness import Harness
from .._judging.pool import Runner, WorkerPool
from .._options import positive
from .._reports.audit import audit_as_html, audit_as_markdown, audit_as_text
from .._reports.paths import without_paths
from .._reports.stored import as_json
from .._world.records import Dist
from ._common import (
    BACKENDS,
    LIMITS,
    Progress,
    add_jobs_option,
    add_options,
    progress,
    run_settings,
)
from ._reporting import AUDIT, Outputs, add_format_options
from ._whole_channels import add_channel_options, opened_sources

_MOST_REDUCED = 10
"""For each backend and platform. One fault can show in hundreds of records."""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("names", metavar="NAME", nargs="*", help="the packages to ask of (default: all)")
    add_channel_options(parser, "the first is audited, the others are built on", DEFAULT_PLATFORM)
    add("--all-versions", action="store_true", help="ask of every record, not only of the newest")
    change = parser.add_mutually_exclusive_group().add_argument
    change("--before", metavar="CHANNEL", help="report what changed since the channel was this one")
    change("--patch", metavar="PATH", type=Path, help="report what patch_instructions.json changes")
    add_format_options(parser)
    add_jobs_option(parser)
    add("--sample", type=positive(int), metavar="N", help="put only so many questions to a backend")
    out = "the folder for reduced cases (default: %(default)s)"
    add("--out", type=Path, metavar="DIR", default=Path("audit-cases"), help=out)
    solver = {"action": "append", "help": "put the questions to this backend too (repeatable)"}
    add_options(parser, *BACKENDS, *LIMITS, solver=solver)


@dataclass(frozen=True)
class _Task:
    scope: Scope
    before: Scope | None


def run(args: argparse.Namespace) -> int:
    if not args.channel:
        raise SolverTestsError("name the channel to audit with -c, as in: audit -c ./my-channel")
    if args.sample and not args.conda_solver:
        raise SolverTestsError("--sample limits what --solver is asked. Name a backend with it.")
    outputs, settings = Outputs(args, beginnings=AUDIT), run_settings(args)
    for solver in args.conda_solver or ():
        settings.registry.require(solver)
        check_writable(args.out / "case.yaml")
    with opened_sources() as sources, progress() as line:
        line.show("fetching the channels")
        tasks, notes = _tasks(args, sources)
        folders = {s.name: s.folder for task in tasks for s in task.scope.setup.channels}
        with WorkerPool(replace(settings, channels=folders), args.jobs) as pool:
            parts = _audited(args, pool, tasks, line)
    report = Audit(
        format_version=1,
        channel=tasks[0].scope.channel.name,
        all_versions=args.all_versions,
        of_a_change=bool(args.before or args.patch),
        notes=[*notes, *sorted(pool.notices)],
        platforms=parts,
    )
    formats = {
        "json": lambda: as_json(report),
        "markdown": lambda: audit_as_markdown(report),
        "html": lambda: audit_as_html(report),
    }
    outputs.emit(audit_as_text(report), formats)
    return int(report.failed)


def _tasks(args: argparse.Namespace, sources: ChannelFinder) -> tuple[list[_Task], list[str]]:
    """Return a task for each platform, and notes for the report."""
    platforms = list(dict.fromkeys(args.platform)) or [DEFAULT_PLATFORM]
    first = _single(sources, args.channel[0])
    given = [first, *(source for text in args.channel[1:] for source in sources.named(text))]
    orders = {platform: sources.searched(given, platform) for platform in platforms}
    before, after, notes = None, first, []
    if args.before:
        earlier = _single(sources, args.before)
        for platform in platforms:
            sources.searched([earlier], platform)
        before = sources.in_place_of(first, earlier.folder)
    elif args.patch:
        before, after = first, sources.in_place_of(first)
        notes = write_patched(args.patch, first.folder, after.folder, [*platforms, "noarch"])

    def scope(platform: str, audited: ChannelFolder, names: Sequence[str]) -> Scope:
        channels = [audited if source == first else source for source in orders[platform]]
        setup = InstallSetup(channels, platform, dict(args.virtual), args.strict_channel_priority)
        return Scope(setup, audited, names, args.all_versions)

    tasks, known = [], set()
    for platform in platforms:
        indexes = [
            channel_of(s).index(d) for s in {before or after, after} for d in (platform, "noarch")
        ]
        if not (names := {name for index in indexes for name in index}):
            raise SolverTestsError(
                f"{first.name} has no record for {platform} or noarch. Name another --platform."
            )
        known |= names
        chosen = sorted(names.intersection(args.names) if args.names else names)
        tasks.append(
            _Task(
                scope(platform, after, chosen), scope(platform, before, chosen) if before else None
            )
        )
    for name in (name for name in args.names if name not in known):
        raise SolverTestsError(f'{first.name} has no package "{name}".{did_you_mean(name, known)}')
    return tasks, notes


def _single(sources: ChannelFinder, text: str) -> ChannelFolder:
    first, *others = sources.named(text)
    if others:
        raise SolverTestsError(
            f'"{text}" stands for several channels. Name one of them by its URL.'
        )
    return first


def _audited(
    args: argparse.Namespace, pool: WorkerPool, tasks: Sequence[_Task], line: Progress
) -> list[PlatformAudit]:
    count = math.ceil(pool.jobs / len(tasks))
    shares = [
        replace(task, scope=replace(task.scope, names=task.scope.names[start::count]))
        for task in tasks
        for start in range(count)
    ]
    if pool.jobs == 1:
        results = [_answers(pool.harness, share, line.show) for share in shares]
    else:
        results = pool.map(
            _answers, shares, lambda n: line.show(f"{n} of {len(shares)} parts done")
        )
    parts = []
    for number, task in enumerate(tasks):
        own, setup = results[number * count : (number + 1) * count], task.scope.setup
        asked = sorted(dist for dists, _ in own for dist in dists)
        findings = [each for _, found in own for each in found]
        part = PlatformAudit(
            platform=setup.platform,
            system={
                r.name: r.build if r.name == "__archspec" else r.version
                for r in setup.world().virtual
            },
            channels={
                source.name: sum(
                    channel_of(source).index(d).size for d in (setup.platform, "noarch")
                )
                for source in setup.channels
            },
            asked=len(asked),
            findings=sorted(findings, key=lambda f: (f.name, f.version, f.build, f.subdir)),
        )
        if args.conda_solver:
            _put_to_backends(args, pool, setup, asked, part, line.show)
        parts.append(part)
    return parts


def _answers(
    harness: Harness, task: _Task, show: Show = lambda text: None
) -> tuple[list[Dist], list[AuditFinding]]:
    with rare_collections():
        return (
            audit_change(task.before, task.scope, show) if task.before else audit(task.scope, show)
        )


def _put_to_backends(
    args: argparse.Namespace,
    pool: WorkerPool,
    setup: InstallSetup,
    asked: Sequence[Dist],
    part: PlatformAudit,
    show: Show,
) -> None:
    sample = random.Random(0).sample(asked, min(args.sample or len(asked), len(asked)))
    for solver in pool.harness.settings.solvers:
        questions = [BackendQuestion(solver, setup, dist) for dist in sample]
        said = pool.map(disagreement, questions, partial(_count, show, solver, len(sample)))
        part.put_to[solver] = len(sample)
        disputed = [
            (question, what) for question, what in zip(questions, said, strict=True) if what
        ]
        for number, (question, what) in enumerate(disputed):
            reasons = [
                f"Only the first {_MOST_REDUCED} are reduced. Name this package to reduce it."
            ]
            if number < _MOST_REDUCED:
                reasons = [_reduce(Runner(pool, solver), question, args.out, show)]
            cause = without_paths(f"{solver} {what}")
            part.findings.append(finding("disagreement", question.dist, cause, reasons))


def _count(show: Show, solver: str, total: int, done: int) -> None:
    show(f"asking {solver}, {done:,} of {total:,}")


def _reduce(runner: Runner, question: BackendQuestion, folder: Path, show: Show) -> str:
    """Write the reduced case beside those of earlier runs, and return a sentence on it."""
    try:
        case = reduced(runner, question, lambda: show(f"reducing {question.dist}"))
    except CaseError as error:
        return without_paths(f"It could not be reduced: {error}")
    stem = re.sub(r"[^\w.-]", "_", f"{runner.solver}-{question.setup.platform}-{case.id}")
    text = dump_suite([case])
    paths = (folder / f"{stem}{f'-{n}' if n > 1 else ''}.yaml" for n in itertools.count(1))
    path = next(p for p in paths if not p.exists() or p.read_text("utf-8", "replace") == text)
    write_file(path, text)
    return f"Reduced to {Path(os.path.relpath(path)).as_posix()}."
