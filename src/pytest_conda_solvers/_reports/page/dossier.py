"""What the page shows of a case beside its results: purpose, YAML, graph and the oracle's view."""

import shlex
from collections.abc import Mapping

import msgspec
import yaml
from msgspec import Struct

from ..._cases.paths import bundled_suite
from ..._cases.steps import steps_of
from ..._cases.suite import Entry, dump_suite
from ..._errors import CaseError
from ..._judging.expectation import StateSpec
from ..._judging.possible import expected_state
from ..._oracle.policy import left_to_the_backend
from ..._oracle.why import Explanation, Inquiry
from ..._world.channels import Channel
from ..._world.steps import continued
from ..._world.world import World
from ...models import (
    Package,
    QuestionSpec,
    TestInput,
    TestSpec,
    UnsatisfiableTestSpec,
)
from ..paths import without_paths
from ..rows import portable
from .graph import Graph, conflict_graph, graph_of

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
    step: int = 0
    """Of a case with steps, the number of the one that ``why`` and the graphs are about."""
    why: list[str] = []
    conflict: Graph | None = None
    """The part of the graph that ``why`` speaks of."""
    graph: Graph | None = None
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
        index, step, world = _telling_step(spec, folders)
        why = _conflict(step, world)
        dossier.graph = graph_of(world, why)
    except CaseError as error:
        dossier.problem = without_paths(entry.explain(error))
        return dossier
    dossier.step = index + 1 if spec.steps else 0
    if why:
        dossier.why, dossier.conflict = why.sentences, conflict_graph(world, why)
    elif isinstance(step, UnsatisfiableTestSpec):
        dossier.why = [_no_conflict(step, world)]
    return dossier


def _telling_step(spec: TestSpec, folders: Mapping[str, Channel]) -> tuple[int, TestSpec, World]:
    """Return the first step that is to be refused, or else the first of all, with its world."""
    step, *later = steps = steps_of(spec)
    index = next((n for n, each in enumerate(steps) if isinstance(each, UnsatisfiableTestSpec)), 0)
    world = World(_drawn_input(step), folders)
    for following in later[:index]:
        state = expected_state(step, world) if isinstance(step, StateSpec) else None
        step = continued(following, world, None if state is None else [r.dist for r in state])
        world = World(step.input, folders)
    return index, step, world


def _drawn_input(spec: TestSpec) -> TestInput:
    """A question about constrictions solves nothing. Its records are drawn as installed ones."""
    if spec.input.solution_records is None:
        return spec.input
    keys = ("name", "version", "build", "depends", "constrains")
    records = [Package(**{k: getattr(r, k) for k in keys}) for r in spec.input.solution_records]
    return msgspec.structs.replace(spec.input, prefix=[*records])


def _conflict(spec: TestSpec, world: World) -> Explanation | None:
    """Where a valid state exists and a refusal is expected, it is policy that stands in the way."""
    if isinstance(spec, QuestionSpec):
        return None
    inquiry = Inquiry(world)
    refusal = isinstance(spec, UnsatisfiableTestSpec)
    return inquiry.conflict() or (inquiry.conflict_with_policy() if refusal else None)


def _no_conflict(spec: TestSpec, world: World) -> str:
    for removal in world.remove:
        if not any(world.matches(removal, record) for record in world.installed.values()):
            return f"The request removes {removal}, which is not installed."
    ground = left_to_the_backend(world)
    reason = spec.skip_oracle or (ground and f"A backend may refuse, because of {ground}.")
    return f"A valid state exists. {reason or 'The case is wrong to expect a refusal.'}"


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
    constrictions = step.get("kind") in ("determine_constricting_specs", "get_constrained_packages")
    return _shortened(details.strip()) or ("No constriction" if constrictions else "A valid state")


def _shortened(text: str) -> str:
    """Keep both ends of a captured case: its request and expectation come after the records."""
    if len(text) <= _MAX_YAML:
        return text
    head = text[: _MAX_YAML // 2].rpartition("\n")[0]
    tail = text[-_MAX_YAML // 2 :].partition("\n")[2]
    lines = text.count("\n") - head.count("\n") - tail.count("\n") - 1
    return f"{head}\n# ... {lines:,} lines are left out here. The file has them.\n{tail}"
