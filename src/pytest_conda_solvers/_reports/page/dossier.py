"""What the page shows of a case beside its results: purpose, YAML, graph and the oracle's view."""

import shlex
from collections.abc import Mapping

import msgspec
import yaml
from msgspec import Struct

from ..._cases.paths import bundled_suite
from ..._cases.suite import Entry, dump_suite
from ..._errors import CaseError
from ..._oracle.why import Explanation, Inquiry
from ..._world.channels import Channel
from ..._world.world import World
from ...models import TestSpec, UnsatisfiableTestSpec
from ..rows import portable
from .graph import Graph, graph_of

_MAX_YAML = 20_000


class Dossier(Struct, kw_only=True, omit_defaults=True):
    reference: str
    """The case as the commands take it, quoted for a shell."""
    place: str
    description: str = ""
    rule: str = ""
    source: str = ""
    link: str = ""
    expected: str
    yaml: str
    graph: Graph | None = None
    why: list[str] = []
    problem: str = ""
    """Why the case has no graph."""


def dossier_of(entry: Entry, folders: Mapping[str, Channel]) -> Dossier:
    spec, file = entry.spec, portable(entry.path)
    bundled = entry.path.resolve().is_relative_to(bundled_suite())
    origin = spec.provenance
    url = (origin and origin.url) or ""
    dossier = Dossier(
        reference=shlex.quote(spec.id if bundled else f"{file}::{spec.id}"),
        place=f"{file}:{entry.line}",
        description=spec.description or "",
        rule=spec.rule or "",
        source=(origin and (origin.node_id or url or origin.origin)) or "",
        link=url if url.lower().startswith(("https://", "http://")) else "",
        expected=_expected(spec),
        yaml=_shortened(dump_suite([spec])),
    )
    try:
        world = World(spec.input, folders)
    except CaseError as error:
        dossier.problem = entry.explain(error)
    else:
        why = _conflict(spec, world)
        dossier.graph = graph_of(world, why.names if why else ())
        dossier.why = why.sentences if why else []
    return dossier


def _conflict(spec: TestSpec, world: World) -> Explanation | None:
    """Where a valid state exists and a refusal is expected, it is policy that stands in the way."""
    inquiry = Inquiry(world)
    refusal = isinstance(spec, UnsatisfiableTestSpec)
    return inquiry.conflict() or (inquiry.conflict_with_policy() if refusal else None)


def _expected(spec: TestSpec) -> str:
    fields = msgspec.to_builtins(spec)
    texts = [_expectation(step) for step in (fields, *fields.get("steps", ()))]
    if len(texts) == 1:
        return texts[0]
    return "\n\n".join(f"Step {number}\n{text}" for number, text in enumerate(texts, 1))


def _expectation(step: Mapping[str, object]) -> str:
    refusal = step.get("error") is not None
    stated = step.get("error" if refusal else "output")
    details = yaml.safe_dump(stated, sort_keys=False, allow_unicode=True) if stated else ""
    if refusal:
        return f"A refusal\n{details}".strip()
    constrictions = step.get("kind") == "determine_constricting_specs"
    return _shortened(details.strip()) or ("No constriction" if constrictions else "A valid state")


def _shortened(text: str) -> str:
    """Keep both ends of a captured case: its request and expectation come after the records."""
    if len(text) <= _MAX_YAML:
        return text
    head = text[: _MAX_YAML // 2].rpartition("\n")[0]
    tail = text[-_MAX_YAML // 2 :].partition("\n")[2]
    lines = text.count("\n") - head.count("\n") - tail.count("\n") - 1
    return f"{head}\n# ... {lines:,} lines are left out here. The file has them.\n{tail}"
