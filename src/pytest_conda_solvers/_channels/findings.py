"""What an audit found. These records are also its JSON format."""

from typing import Literal

from msgspec import Struct

FindingKind = Literal["broken", "lost", "older", "disagreement", "gained", "system", "platform"]
FAILING: tuple[FindingKind, ...] = ("broken", "lost", "older", "disagreement")


class AuditFinding(Struct, kw_only=True, omit_defaults=True):
    kind: FindingKind
    cause: str = ""
    """Completes "..., because". Findings with the same cause are shown together."""
    name: str
    version: str
    build: str
    subdir: str
    reasons: list[str] = []


class PlatformAudit(Struct, kw_only=True, omit_defaults=True):
    platform: str
    system: dict[str, str]
    """The version of each virtual package."""
    channels: dict[str, int]
    """How many records each has for the platform and in noarch, the highest priority first."""
    asked: int
    """How many records were asked of. After a change, only those that it can reach are."""
    put_to: dict[str, int] = {}
    """How many of them were also put to each backend."""
    findings: list[AuditFinding]


class Audit(Struct, kw_only=True, omit_defaults=True):
    format_version: Literal[1]
    channel: str
    all_versions: bool = False
    of_a_change: bool = False
    notes: list[str] = []
    platforms: list[PlatformAudit]

    @property
    def failed(self) -> bool:
        return any(each.kind in FAILING for part in self.platforms for each in part.findings)
