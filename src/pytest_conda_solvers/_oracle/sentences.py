"""Say the facts of a conflict in short sentences."""

from collections.abc import Iterator, Mapping, Sequence
from os.path import commonprefix

from .._specs import Spec, version_of
from .._world.records import Record
from .._world.world import World
from .catalogue import Catalogue
from .facts import Ban, Demand, Fact, Relation
from .ranges import version_range

_DEMANDS = {
    "request": "The request is for {spec}",
    "goal": "You want {spec}",
    "history": "The history asks for {spec}",
    "python": "Python stays at its minor version, {spec}",
    "conda": "The running conda is not downgraded, so it stays at {spec}",
    "installed": "{spec} is installed, and stays",
}
_BANS = {
    "removal": "The request removes {spec}",
    "pin": "A pin allows only {spec}",
    "priority": "Strict priority hides {records}, because the higher channel {highest} has {name}",
    "frozen": "{installed} is frozen",
    "unpatched": "The installed {installed} may keep the specs that its channel has dropped",
    "reinstall": "A forced reinstall may keep {installed}",
    "downgrade": "An update does not go below {installed}",
    "features": "{records} can only come with its features",
    "v3": "{records} is under the key v3, which a backend may not read",
    "current": "{records} is not in current_repodata.json",
    "broken": "{records} cannot be installed on its own",
    "unlisted": "No channel offers the installed {installed}",
    "removed": "{records} is marked as removed",
    "undated": "{records} has no timestamp, so exclude_newer may leave it out",
    "two-dates": "{records} is newer than exclude_newer by one of its two timestamps",
}
_FEW = 3


def sentences(catalogue: Catalogue, facts: Sequence[Fact]) -> list[str]:
    """Return one sentence for each fact."""
    specs = [fact.spec for fact in facts if isinstance(fact, Demand)]
    specs += (spec for fact in facts if isinstance(fact, Relation) for spec in fact.specs)
    known: dict[str, list[Spec]] = {}
    for spec in specs:
        known.setdefault(spec.name, []).append(spec)
    return [f"{_sentence(catalogue, fact, known)}." for fact in facts]


def _sentence(catalogue: Catalogue, fact: Fact, known: Mapping[str, Sequence[Spec]]) -> str:
    if isinstance(fact, Demand):
        if fact.kind == "request" and catalogue.rules.only_deps:
            return f"The request is for {fact.spec}, or else its dependencies"
        return _DEMANDS[fact.kind].format(spec=fact.spec) + lack(catalogue, [fact.spec])
    records = _records(catalogue, fact.records, known.get(fact.records[0].name, ()))
    if isinstance(fact, Ban):
        world, name = catalogue.rules.world, fact.records[0].name
        installed = name in world.installed and f"{name} {world.installed[name].version}"
        highest = next((record.channel for record in world.available(name)), None)
        text = _BANS[fact.kind].format(
            spec=fact.spec, records=records, name=name, installed=installed, highest=highest
        )
        return text + lack(catalogue, [fact.spec]) if fact.spec else text
    specs = " or ".join(map(str, fact.specs))
    if fact.kind == "constraint":
        return f"{records} allows only {specs}{lack(catalogue, fact.specs)}"
    who = f'The extra "{fact.extra}" of {records}' if fact.extra else records
    return f"{who} needs {specs}{lack(catalogue, fact.specs)}"


def lack(catalogue: Catalogue, specs: Sequence[Spec]) -> str:
    """Say what there is instead, if nothing matches."""
    if any(map(catalogue.masks, specs)):
        return ""
    name, world = specs[0].name, catalogue.rules.world
    others = catalogue.candidates(name)
    if name.startswith("__"):
        system = _system(catalogue.rules.virtual.get(name)) or f"no {name}"
        return f", but the system has {system}"
    for record, reason in _hidden(world, name):
        if any(world.matches(spec, record) for spec in specs):
            return f", but {record} {reason}"
    if not others:
        return ", which no channel has"
    versions = sorted({version_of(record.version) for record in others})
    if any(spec.takes_version(version.text) for spec in specs for version in versions):
        return f", but no record of {name} matches"
    if versions[_FEW:]:
        return f", but none of {name} {versions[0]} to {versions[-1]} matches"
    return f", but there is only {name} {', '.join(map(str, versions))}"


def _system(record: Record | None) -> str:
    return f"{record.name} {record.version} {record.build}".removesuffix(" 0") if record else ""


def _hidden(world: World, name: str) -> Iterator[tuple[Record, str]]:
    """Yield each record of a package that a channel has or had, with why it may be out of reach."""
    limit = world.exclude_newer
    for record in world.listed(name):
        if limit and (record.published or 0) > limit.timestamp():
            yield record, "is newer than exclude_newer"
        elif world.input.use_only_tar_bz2:
            yield record, "is no .tar.bz2 file"
        else:
            yield record, "is hidden by its .conda twin"
    for channel in world.searched:
        yield from ((record, "was removed") for record in channel.gone() if record.name == name)
        for subdir in channel.subdirs():
            yield from ((r, "is for another platform") for r in channel.index(subdir).get(name, ()))


def _records(catalogue: Catalogue, records: Sequence[Record], known: Sequence[Spec]) -> str:
    """Name these records and no others, by a spec that the reader has met if there is one."""
    name, chosen = records[0].name, set(records)
    every = catalogue.candidates(name)
    for spec in known:
        plain = not (spec.when or spec.extras or spec.name_only)
        if plain and set(catalogue.matching(spec)) == chosen:
            return spec.text
    if len(chosen) == len(every):
        return name
    versions = {version_of(record.version) for record in records}
    alike = [record for record in every if version_of(record.version) in versions]
    head = f"{name} {version_range(records, every, known) or '*'}"
    if len(alike) == len(chosen):
        return head
    channel, start = records[0].channel, commonprefix([record.build for record in records])
    if {record for record in alike if record.channel == channel} == chosen:
        return f"{channel}::{head.removesuffix(' *')}"
    if {record for record in alike if record.build == start} == chosen:
        return f"{head} {start}"
    if {record for record in alike if record.build.startswith(start)} == chosen:
        return f"{head} {start}*"
    is_installed = catalogue.rules.is_installed(records[0])
    example = f"the installed {records[0]}" if is_installed else str(records[0])
    if len(records) == 1:
        return example
    return f"{head.removesuffix(' *')} ({len(records)} of {len(alike)} builds, such as {example})"
