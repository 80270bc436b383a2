"""What a change to a channel does to its records. Only what it can reach is asked of."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

import msgspec

from .._oracle.catalogue import Masks
from .._oracle.preference import is_newer
from .._oracle.sat import Target
from .._specs import spec_of
from .._world.records import Dist, Record
from .audit import Auditor, Scope, Show, finding
from .causes import label
from .findings import AuditFinding
from .large import InstallSetup, channel_of

_PLAIN_NAME = re.compile(r"(?:[^\[]*:)?([\w.-]+)(?:$|[\s=<>!~\[])")
_HEALTH = {None: 2, "system": 1, "platform": 0, "broken": 0}
_MOST_NAMED = 4


def audit_change(before: Scope, scope: Scope, show: Show) -> tuple[list[Dist], list[AuditFinding]]:
    """Return the records that were asked of, and how the answer to each has changed."""
    show(f"{scope.setup.platform}: comparing the channels")
    edited = _edited_names(before, scope)
    reached = _dependants(edited, [before.setup, scope.setup])
    names = [name for name in scope.names if name in reached]
    old, new = (Auditor(replace(each, names=names), show) for each in (before, scope))
    pairs = _reached_records(old, new, edited)
    was = old.failures([record for record, _ in pairs if record])
    now = new.failures([record for _, record in pairs if record])

    findings = _newly_malformed(old, new)
    lost, kept = [], []
    for earlier, later in pairs:
        health = _HEALTH[was.kinds.get(earlier)] if earlier else None
        if later is None:
            if earlier and health and earlier.dist not in findings and _is_missed(earlier, new):
                reasons = [f"{label(earlier)} is no longer in the channel."]
                findings[earlier.dist] = finding("lost", earlier, "it was removed", reasons)
        elif health is None:
            lost += [later] if now.kinds.get(later) == "broken" else []
        elif (change := _HEALTH[now.kinds.get(later)] - health) < 0:
            lost.append(later)
        elif change > 0:
            needs = [] if later not in now.kinds else ["It needs another system than this one."]
            findings[later.dist] = finding("gained", later, "", needs)
        elif earlier and later not in now.kinds:
            kept.append((earlier, later))
    for record, each in new.explain(now, lost).items():
        findings[record.dist] = msgspec.structs.replace(each, kind="lost")
    _add_fallbacks(new, [each for each in findings.values() if each.kind == "lost"])
    asked = {record.dist.identity: record.dist for pair in pairs for record in pair if record}
    return sorted({*asked.values(), *findings}), [*findings.values(), *_older(old, new, kept)]


def _edited_names(before: Scope, after: Scope) -> set[str]:
    edited = set()
    for subdir in (after.setup.platform, "noarch"):
        old, new = (channel_of(scope.channel).index(subdir) for scope in (before, after))
        for name in {*old, *new}:
            contents = [index.contents(name) for index in (old, new)]
            if contents[0] != contents[1]:  # two indexers may well write one record in two ways
                decoded = [{fn: msgspec.json.decode(r) for fn, r in c.items()} for c in contents]
                edited.update([name] if decoded[0] != decoded[1] else [])
    return edited


def _dependants(names: Iterable[str], setups: Sequence[InstallSetup]) -> set[str]:
    """Return the packages with a record that may lead to one of these. Specs are not parsed."""
    wanting: dict[str, set[str]] = defaultdict(set)
    for source in {source for setup in setups for source in setup.channels}:
        for subdir in (setups[0].platform, "noarch"):
            index = channel_of(source).index(subdir)
            for name in index:
                for text in index.wants(name):
                    wanting[text].add(name)
    above: dict[str, set[str]] = defaultdict(set)
    for text, makers in wanting.items():
        plain = _PLAIN_NAME.match(text)
        above[plain[1].lower() if plain else "*"] |= makers
    reached = set(names)
    due = [*reached, "*"] if reached else []
    for name in due:
        due += above[name] - reached
        reached |= above[name]
    return reached


def _reached_records(
    old: Auditor, new: Auditor, edited: Iterable[str]
) -> list[tuple[Record | None, Record | None]]:
    """Return each record whose answer may change, as it was and as it is."""
    changed: set[object] = set()
    for name in edited:
        was, now = (
            {r.dist.identity: r for r in each.catalogue.candidates(name)} for each in (old, new)
        )
        differing = {key for key in {*was, *now} if _fields(was.get(key)) != _fields(now.get(key))}
        # Under strict priority, a record that comes or goes can hide the others or show them.
        hides = new.scope.setup.strict and was.keys() != now.keys()
        changed |= {*was, *now} if hides else differing
    reached: set[object] = set()
    for auditor in (old, new):
        catalogue = auditor.catalogue
        start = {
            name: catalogue.mask_of(
                r for r in catalogue.candidates(name) if r.dist.identity in changed
            )
            for name in edited
        }
        for name, mask in auditor.checker.graph.above(start).items():
            reached.update(record.dist.identity for record in catalogue.records(name, mask))
    pairs = []
    for name in new.scope.names:
        was, now = ({r.dist.identity: r for r in each.offered(name)} for each in (old, new))
        asked = dict.fromkeys(r.dist.identity for each in (old, new) for r in each.asked(name))
        pairs += [(was.get(key), now.get(key)) for key in asked if key in reached]
    return pairs


def _fields(record: Record | None) -> Mapping[str, object] | None:
    return record.fields if record else None


def _newly_malformed(old: Auditor, new: Auditor) -> dict[Dist, AuditFinding]:
    findings = {}
    for name in new.scope.names:
        known = {record.dist for record, _ in old.malformed(name)}
        for record, each in new.malformed(name):
            if record.dist not in known:
                findings[record.dist] = msgspec.structs.replace(each, kind="lost")
    return findings


def _is_missed(removed: Record, new: Auditor) -> bool:
    """A channel that keeps only its newest versions loses nothing when one replaces another."""
    return new.scope.all_versions or not any(
        is_newer(r, removed) for r in new.offered(removed.name)
    )


def _add_fallbacks(new: Auditor, lost: Sequence[AuditFinding]) -> None:
    """Say what a plain request for each package gets instead."""
    names = {each.name for each in lost}
    installable = new.installable([r for name in sorted(names) for r in new.offered(name)])
    for each in lost:
        best = next((r for r in reversed(new.offered(each.name)) if r in installable), None)
        if best is None:
            each.reasons.append(f"No version of {each.name} in the channel can be installed.")
        elif best.version != each.version:
            each.reasons.append(f"A request for {each.name} gets {best.version} at best.")


def _older(
    old: Auditor, new: Auditor, pairs: Sequence[tuple[Record, Record]]
) -> Iterator[AuditFinding]:
    """Find the records of which no state has all as new as in the state that they had before."""
    tick = old.counting("solving as it was", len(pairs))
    states = old.checker.newest_states([earlier for earlier, _ in pairs], tick)
    before = {later: states[earlier] for earlier, later in pairs}
    targets = [Target(record, _as_new_as(state, new)) for record, state in before.items()]
    met = new.checker.met(targets, new.counting("looking for as new a state", len(targets)))
    fallen = [record for record in before if record not in met]
    ranks = new.checker.graph.ranks
    for record, state in new.checker.newest_states(
        fallen, new.counting("solving", len(fallen))
    ).items():
        now = {each.name: each for each in state}
        falls = [
            (was.name, f"{was.name} falls from {was.version} to {now[was.name].version}")
            for was in sorted(before[record], key=lambda was: (ranks.get(was.name, 0), was.name))
            if was.name in now and is_newer(was, now[was.name])
        ]
        more = [f"{len(falls) - _MOST_NAMED} more fall."] if falls[_MOST_NAMED:] else []
        reasons = [f"With {label(record)}, {fall}." for _, fall in falls[:_MOST_NAMED]]
        yield finding("older", record, f"the newer {falls[0][0]} no longer fits", reasons + more)


def _as_new_as(state: Iterable[Record], auditor: Auditor) -> Masks:
    catalogue = auditor.catalogue
    return {
        record.name: catalogue.masks(spec_of(f"{record.name} >={record.version}")).get(
            record.name, 0
        )
        for record in state
        if not record.name.startswith("__")
    }
