"""Find the records of a channel that cannot be installed on one platform, and why."""

import re
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import count

import msgspec

from .._oracle.catalogue import Catalogue
from .._oracle.facts import Demand, Fact, facts_of
from .._oracle.rules import Rules
from .._oracle.sat import Target
from .._oracle.why import telling_versions
from .._specs import Reading, SpecError, spec_of, version_of
from .._world.records import Dist, Record
from .causes import Diagnoser, label
from .checker import InstallabilityChecker, Tick, by_name
from .findings import AuditFinding, FindingKind
from .graph import ChannelGraph
from .large import InstallSetup, channel_of, priority_bans
from .sources import ChannelFolder

Show = Callable[[str], None]
_GPU = ("__cuda", "__cuda_arch")


@dataclass(frozen=True)
class Scope:
    """The records that are asked of. Their channel is one of the setup."""

    setup: InstallSetup
    channel: ChannelFolder
    names: Sequence[str]
    all_versions: bool = False


@dataclass(frozen=True)
class Failures:
    kinds: Mapping[Record, FindingKind]
    """Whether each record that cannot be installed is broken, or is for another machine."""
    anywhere: InstallabilityChecker
    """What has told the two apart."""


class Auditor:
    def __init__(self, scope: Scope, show: Show) -> None:
        self.scope, self._show = scope, show
        self.world = scope.setup.world()
        self._channel = channel_of(scope.channel)
        self.catalogue = Catalogue(Rules(self.world, Reading.USUAL))

    @cached_property
    def checker(self) -> InstallabilityChecker:
        self._show(f"{self.world.platform}: reading dependencies")
        demands = [Demand("goal", spec_of(n)) for n in self.scope.names if self.offered(n)]
        facts = facts_of(self.catalogue, demands, priority_bans(self.world))
        return InstallabilityChecker(ChannelGraph(self.catalogue, facts))

    def offered(self, name: str) -> list[Record]:
        """Return the audited channel's records of a package, the oldest first."""
        self._show(f"{self.world.platform}: reading {name}")
        return [r for r in self.catalogue.candidates(name) if r.channel == self._channel.name]

    def asked(self, name: str) -> list[Record]:
        records = self.offered(name)
        return [record for record in records if self._is_asked(record, records)]

    def malformed(self, name: str) -> Iterator[tuple[Record, AuditFinding]]:
        for subdir in self.world.subdirs:
            for record, flaw in self._channel.index(subdir).malformed(name).items():
                if self._is_asked(record, self.offered(name)):
                    yield record, finding("broken", record, flaw, [f"In {label(record)}, {flaw}."])

    def _is_asked(self, record: Record, offered: Sequence[Record]) -> bool:
        if self.scope.all_versions or not offered:
            return True
        try:
            return version_of(record.version) >= version_of(offered[-1].version)
        except SpecError:  # it may well be meant as the newest
            return True

    def installable(self, records: Collection[Record]) -> set[Record]:
        return self.checker.met(map(Target, records), self.counting("asking", len(records)))

    def failures(self, records: Collection[Record]) -> Failures:
        installable = self.installable(records)
        failing = [record for record in records if record not in installable]
        anywhere = self._on_any_system(failing)
        tick = self.counting("asking on other systems", len(failing))
        elsewhere = anywhere.met(map(Target, failing), tick)
        kinds: dict[Record, FindingKind] = {}
        for record in failing:
            is_foreign = record in anywhere.foreign and record.subdir == "noarch"
            kinds[record] = (
                "system" if record in elsewhere else "platform" if is_foreign else "broken"
            )
        return Failures(kinds, anywhere)

    def explain(
        self, failures: Failures, records: Collection[Record]
    ) -> dict[Record, AuditFinding]:
        anywhere, ranks = failures.anywhere, self.checker.graph.ranks
        broken = Diagnoser(anywhere, anywhere.foreign)
        demanding = Diagnoser(self.checker, anywhere.obstacles)
        findings, tick = {}, self.counting("explaining", len(records))
        # From the bottom up, a conflict is found once and then explains all that hangs on it.
        for record in sorted(records, key=lambda record: -ranks.get(record.name, 0)):
            kind = failures.kinds[record]
            diagnoser = demanding if kind == "system" else broken
            findings[record] = finding(kind, record, *diagnoser.of(record))
            tick()
        return findings

    def _on_any_system(self, records: Iterable[Record]) -> InstallabilityChecker:
        """Let each virtual package that such a machine can have be there in any version."""
        graph, virtual = self.checker.graph, self.catalogue.rules.virtual
        has_gpu = self.world.platform.partition("-")[0] in ("linux", "win")
        supposed = []
        for name in dict.fromkeys([*virtual, *(_GPU if has_gpu else ())]):
            specs = dict.fromkeys(link.spec for link in graph.towards.get(name, ()))
            named = (spec.fields.get("build", "") for spec in specs if name == "__archspec")
            builds = dict.fromkeys(re.findall(r"\w+", " ".join(named))) or ["0"]
            supposed += [
                msgspec.structs.replace(record, fields={**record.fields, "build": build})
                for record in telling_versions(self.world, spec_of(name), specs)
                for build in builds
            ]
        start = {name: self.catalogue.mask_of(each) for name, each in by_name(records).items()}
        facts: list[Fact] = [*graph.bans, *(link.relation for link in graph.below(start, {}))]
        return InstallabilityChecker(ChannelGraph(self.catalogue.supposing(supposed), facts))

    def counting(self, doing: str, total: int) -> Tick:
        numbers = count(1)
        return lambda: self._show(f"{self.world.platform}: {doing}, {next(numbers):,} of {total:,}")


def audit(scope: Scope, show: Show) -> tuple[list[Dist], list[AuditFinding]]:
    """Return the records that were asked of, and a finding for each that cannot be installed."""
    auditor = Auditor(scope, show)
    asked = [record for name in scope.names for record in auditor.asked(name)]
    failures = auditor.failures(asked)
    findings = auditor.explain(failures, failures.kinds)
    malformed = {r: each for name in scope.names for r, each in auditor.malformed(name)}
    return [record.dist for record in (*asked, *malformed)], [*(findings | malformed).values()]


def finding(
    kind: FindingKind, record: Record | Dist, cause: str, reasons: Iterable[str]
) -> AuditFinding:
    name, version, build, subdir = record.name, record.version, record.build, record.subdir
    return AuditFinding(
        kind=kind,
        cause=cause,
        name=name,
        version=version,
        build=build,
        subdir=subdir,
        reasons=list(reasons),
    )
