"""An audit for the terminal, a pull request and a browser: its findings, grouped by cause."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from .._channels.findings import Audit, AuditFinding, FindingKind, PlatformAudit
from .changes import counted
from .markdown import Fold, code_block, folded, inline

_STATES: Mapping[FindingKind, tuple[str, str]] = {
    "broken": ("is broken", "are broken"),
    "lost": ("can no longer be installed", "can no longer be installed"),
    "older": ("installs only with something older", "install only with something older"),
    "disagreement": ("is disputed", "are disputed"),
    "gained": ("can now be installed", "can now be installed"),
    "system": ("needs another system", "need another system"),
    "platform": ("is for another platform", "are for another platform"),
}
"""What is said of one package and of several, the most important first."""
_MOST_NAMED = 12


@dataclass(frozen=True)
class PackageVersion:
    """The builds of one version that have the same cause."""

    builds: Sequence[AuditFinding]

    def __str__(self) -> str:
        first = self.builds[0]
        builds = f"({len(self.builds)} builds)" if self.builds[1:] else first.build
        return f"{first.name} {first.version} {builds}"

    @property
    def reasons(self) -> list[str]:
        return self.builds[0].reasons


@dataclass(frozen=True)
class CauseGroup:
    kind: FindingKind
    title: str
    releases: Sequence[PackageVersion]

    def lines(self) -> list[str]:
        """The packages, and the reasons of the one that is nearest to the cause."""
        names = list(map(str, self.releases[:_MOST_NAMED]))
        rest = len(self.releases) - _MOST_NAMED
        listed = ", ".join(names) + (f", and {rest:,} more" if rest > 0 else "")
        return [listed, *(f"  {line}" for line in self.releases[0].reasons)]


def groups_of(part: PlatformAudit) -> list[CauseGroup]:
    causes: dict[tuple[FindingKind, str], dict[tuple[str, str], list[AuditFinding]]] = {}
    for each in sorted(part.findings, key=lambda f: (len(f.reasons), f.name, f.version, f.build)):
        releases = causes.setdefault((each.kind, each.cause), {})
        releases.setdefault((each.name, each.version), []).append(each)
    groups = []
    for (kind, cause), releases in causes.items():
        said = _said(kind, (name for name, _ in releases))
        title = f"{said}, because {cause}" if cause else said
        groups.append(CauseGroup(kind, title, list(map(PackageVersion, releases.values()))))
    return sorted(groups, key=lambda g: (list(_STATES).index(g.kind), -len(g.releases), g.title))


def _said(kind: FindingKind, names: Iterable[str]) -> str:
    count, (one, several) = len(set(names)), _STATES[kind]
    return f"{counted(count, 'package')} {one if count == 1 else several}"


def summary_of(audit: Audit, part: PlatformAudit) -> str:
    """A package counts as soon as one of the records that were asked of does."""
    names = {kind: [f.name for f in part.findings if f.kind == kind] for kind in _STATES}
    said = ", ".join(_said(kind, each) for kind, each in names.items() if each)
    scope = counted(part.asked, "record") + ("" if audit.all_versions else " of newest versions")
    if audit.of_a_change:
        said, scope = said or "no answer changes", f"The change reaches {scope}"
    else:
        said, scope = said or "all can be installed", f"Asked of {scope}"
    put = "".join(f", and put {count:,} to {name}" for name, count in part.put_to.items())
    return f"{audit.channel} on {part.platform}: {said}. {scope}{put}."


def setup_of(part: PlatformAudit) -> str:
    channels = ", ".join(f"{name} ({counted(n, 'record')})" for name, n in part.channels.items())
    system = ", ".join(f"{name} {version}" for name, version in part.system.items())
    return f"Channels: {channels}. System: {system}."


def audit_as_text(audit: Audit) -> str:
    """The summaries come last, where a long output leaves the eye."""

    def lines() -> Iterator[str]:
        for part in audit.platforms:
            for group in groups_of(part):
                yield f"{part.platform}: {group.title}" if audit.platforms[1:] else group.title
                yield from (f"  {line}" for line in group.lines())
                yield ""
        yield from audit.notes
        for part in audit.platforms:
            yield from (setup_of(part), summary_of(audit, part))

    return "\n".join(lines()) + "\n"


def audit_as_markdown(audit: Audit) -> str:
    said = [*(summary_of(audit, part) for part in audit.platforms), *audit.notes]
    folds = []
    for part in audit.platforms:
        groups = groups_of(part)
        for kind in _STATES:
            if own := [group for group in groups if group.kind == kind]:
                names = (each.name for each in part.findings if each.kind == kind)
                items = [f"**{inline(g.title)}**\n{code_block(g.lines(), 'text')}" for g in own]
                folds.append(Fold(f"{part.platform}: {_said(kind, names)}", items))
    return folded(audit.failed, "<br>".join(inline(line, 1000) for line in said), folds)


def audit_as_html(audit: Audit) -> str:
    from .page import render

    parts = [(p, summary_of(audit, p), setup_of(p), groups_of(p)) for p in audit.platforms]
    return render("audit.html", audit=audit, parts=parts)
