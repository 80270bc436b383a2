"""Find the slips that leave a case well-formed but testing nothing.

A name that exists nowhere can also be the point of a case, so these are warnings, and the key
``absent`` says that it is meant. A case is one story: a name that any step has exists.
"""

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property

from .._cases.steps import in_step
from .._errors import CaseError, did_you_mean
from .._specs import Spec, spec_of
from .._world.channels import INLINE_CHANNEL, Channel, record_of
from .._world.records import Record
from .._world.steps import placing_errors, walk_steps
from .._world.virtual import STANDARD_NAMES
from .._world.world import World, is_comment
from ..models import Package, SolveForDiffTestSpec, SolveTestSpec, TestSpec, listed
from .expectation import check_expectation

_Path = tuple[str | int, ...]
_V3_SPEC = re.compile(r"[\w.-]+(\[.+\])?")
_REQUESTS = ("specs_to_add", "specs_to_remove", "history_specs")
_SETTINGS = ("pinned_packages", "pinned_file", "aggressive_update_packages")


@dataclass(frozen=True)
class _Doubt:
    message: str
    word: str | None = None
    """What ``absent`` must list to settle it. None if it is no absence."""


def typos(spec: TestSpec, folders: Mapping[str, Channel]) -> list[CaseError]:
    """Return the warnings for a case. Raises ``CaseError`` if a step cannot be set up."""
    steps = list(walk_steps(spec, folders))
    story = _Story([step.world for step in steps])
    meant, used = listed(spec.absent), set()
    found: dict[str, CaseError] = {}
    for step in steps:
        with placing_errors(step.index, spec):
            check_expectation(step.spec, step.world)
        for where, doubt in story.doubts(step.spec, step.world):
            if doubt.word in meant:
                used.add(doubt.word)
                continue
            way_out = f' If that is meant, list "{doubt.word}" under absent.' if doubt.word else ""
            warning = CaseError(doubt.message + way_out, *where)
            found.setdefault(doubt.word or doubt.message, in_step(step.index, warning, spec))
    stale = [
        CaseError(
            f'absent has "{word}", but the case misses no such thing. Remove it.', "absent", i
        )
        for i, word in enumerate(meant)
        if word not in used and not story.lacks_requested(word)
    ]
    return [*found.values(), *stale]


class _Story:
    """All that exists in any step, on any platform, even if it is removed or too new."""

    def __init__(self, worlds: list[World]) -> None:
        self._worlds = worlds
        self._own = [r for world in worlds for r in (*world.installed.values(), *world.virtual)]
        self._channels = {c.name: c for w in worlds for c in (*w.searched, *w.inline.values())}
        self._records: dict[str, list[Record]] = {}

    def doubts(self, step: TestSpec, world: World) -> Iterator[tuple[_Path, _Doubt]]:
        given = step.input
        # A command wrote such records, and most real ones constrain what the case does not hold.
        if not (step.provenance and step.provenance.origin):
            for key, items in (("packages", given.packages), ("prefix", given.prefix or ())):
                for index, item in enumerate(items):
                    if isinstance(item, Package):
                        for place, doubt in self._of_record(record_of(item, world.platform)):
                            yield ("input", key, index, *place), doubt
        for key in (*_REQUESTS, *_SETTINGS):
            for index, text in enumerate(listed(getattr(given, key))):
                if not is_comment(text):
                    spec = spec_of(text)
                    # An unknown name in a request is refused aloud, and conda's own default for
                    # aggressive updates has names that most channels lack.
                    silent = key.startswith("pinned") or bool(spec.when)
                    for doubt in self._of_spec(spec, f'{key} has "{text}"', name_counts=silent):
                        yield ("input", key, index), doubt
        if isinstance(step, SolveTestSpec | SolveForDiffTestSpec):
            for index, text in enumerate(listed(step.output.excludes)):
                for doubt in self._of_excluded(spec_of(text), world):
                    yield ("output", "excludes", index), doubt
        if others := [each for each in world.subdirs if each not in (world.platform, "noarch")]:
            message = (
                f"subdirs has {others[0]} too, but this is one solve for {world.platform}, which "
                "either may pass. To test each, list them under platforms instead."
            )
            yield ("input", "subdirs"), _Doubt(message)
        yield from self._of_channels(world)

    def lacks_requested(self, name: str) -> bool:
        """Whether a step asks for a package that exists nowhere, which needs no warning."""
        asked = {spec.name for world in self._worlds for spec in (*world.add, *world.remove)}
        return name in asked and not self._named(name)

    def _of_record(self, record: Record) -> Iterator[tuple[_Path, _Doubt]]:
        for place, text in record.specs():
            subject = f'{record.name} {record.version} has "{text}" in {place[0]}'
            yield from ((place, doubt) for doubt in self._of_spec(spec_of(text), subject))
            if record.v3 and not _V3_SPEC.fullmatch(text):
                advice = f'Write it as {spec_of(text).name}[version="..."], as CEP 48 demands.'
                yield place, _Doubt(f"{subject}, a form that a v3 record may not use. {advice}")

    def _of_spec(self, spec: Spec, subject: str, name_counts: bool = True) -> Iterator[_Doubt]:
        def unknown(what: str, word: str, known: Iterable[str]) -> _Doubt:
            return _Doubt(f'{subject}, but {what} "{word}".{did_you_mean(word, known)}', word)

        for odd in (c for c in spec.text if not c.isprintable() and not c.isascii()):
            yield _Doubt(f"{subject}, which holds the invisible U+{ord(odd):04X}. Type it again.")
        for piece in spec.ignored:
            yield _Doubt(f'{subject}, in which "{piece}" has no effect. Correct it.', spec.text)
        records = self._taken_by(spec)
        if not records and name_counts and spec.name not in STANDARD_NAMES:
            yield unknown("the case has no package", spec.name, self._names | STANDARD_NAMES)
        if spec.channel and not any(map(spec.takes_channel, self._channel_names)):
            yield unknown("the case has no channel", spec.channel, self._channel_names)
        if records:
            groups = {group for record in records for group in record.extra_depends}
            for extra in set(spec.extras) - groups:
                yield unknown(f"no record of {spec.name} has the group", extra, groups)
            flags = {flag for record in records for flag in record.fields.get("flags") or ()}
            for flag in spec.flags:
                if not any(map(spec_of(f"*[flags='{flag}']").matches, records)):
                    yield unknown(f"no record of {spec.name} has the flag", flag, flags)
        for leaf in spec.when.leaves() if spec.when else ():
            yield from self._of_spec(leaf, subject)

    def _of_excluded(self, spec: Spec, world: World) -> list[_Doubt]:
        subject = f'excludes has "{spec}"'
        doubts, records = list(self._of_spec(spec, subject)), self._taken_by(spec)
        if doubts or any(world.matches(spec, record) for record in records):
            return doubts
        held = sorted({f"{record.name} {record.version} {record.build}" for record in records})
        more = ", ..." if held[8:] else ""
        has = f" The case has: {', '.join(held[:8])}{more}." if held else ""
        return [
            _Doubt(f"{subject}, which matches no record and so could never fail.{has}", spec.text)
        ]

    def _of_channels(self, world: World) -> Iterator[tuple[_Path, _Doubt]]:
        for name, mirror in world.catalog.stand_ins.items():
            message = f'{mirror} has a relation to "{name}", which no folder holds, so it is empty.'
            yield ("input", "channels"), _Doubt(message, name)
        read = {c.name for each in self._worlds for c in each.searched}
        read.update(world.catalog.decoys(), (record.channel for record in self._own))
        for index, package in enumerate(world.input.packages):
            if (name := package.channel or INLINE_CHANNEL) not in read:
                message = f'no solve reads the channel "{name}".{did_you_mean(name, read)}'
                yield ("input", "packages", index), _Doubt(message, name)

    def _taken_by(self, spec: Spec) -> list[Record]:
        names = filter(spec.takes_name, self._names) if spec.is_pattern else [spec.name]
        return [record for name in names for record in self._named(name)]

    def _named(self, name: str) -> list[Record]:
        if name not in self._records:
            self._records[name] = [record for record in self._own if record.name == name]
            for channel in self._channels.values():
                self._records[name] += (r for r in channel.gone() if r.name == name)
                for subdir in channel.subdirs():
                    self._records[name] += channel.index(subdir).get(name, ())
        return self._records[name]

    @cached_property
    def _names(self) -> set[str]:
        return {record.name for record in self._own}.union(*(w.names() for w in self._worlds))

    @cached_property
    def _channel_names(self) -> set[str]:
        groups = self._worlds[0].input.multichannels
        return {*self._channels, *groups, *(record.channel for record in self._own)}
