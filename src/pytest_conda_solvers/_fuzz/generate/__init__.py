"""Make small random worlds that are rich in conflicts, and the steps that follow them.

A world depends on its seed, its index and the backend's capabilities alone, so any number of
workers sees the same worlds. Each is one that a user could be in, and that the backend can be
asked. No choice aims at a known fault. Two favour real conflicts over dead ends: most specs match
some record, and most requests are drawn until their specs clash with each other or with what is
installed.
"""

from collections.abc import Iterable, Set
from typing import Any

from msgspec.structs import asdict, replace

from ..._cases.steps import steps_of
from ..._errors import CaseError, SolverTestsError
from ..._shrink.rewrite import entries
from ..._solving.capabilities import CAPABILITIES, needs
from ..._world.channels import INLINE_CHANNEL
from ..._world.records import Dist, Record
from ..._world.steps import continued
from ..._world.world import World
from ...models import SolveTestSpec, Step, StepInput, StepOutput, TestInput, TestOutput
from .ground import Ground
from .packages import Vocabulary
from .randomness import random_of
from .requests import request_in
from .spellings import spelling_input
from .twists import OF_CHANNELS, SINCE, twisted

EVERY_CAPABILITY = frozenset(CAPABILITIES)
_ATTEMPTS = 200
_SPELLINGS = 0.15
"""The share of the worlds that are about the reading of one spec."""
_OVERRIDES = {"__cuda": "override_cuda", "__glibc": "override_glibc"}


class Story:
    """A first world, and the steps that may follow from what a backend answers."""

    def __init__(self, seed: int, index: int, capabilities: Set[str] = EVERY_CAPABILITY) -> None:
        self._capabilities = capabilities
        self._random = random_of(f"{seed}/{index}", capabilities)
        self._steps_left = (
            self._random.choice((1, 2)) if self._random.chance(0.1, "installed") else 0
        )
        spelling = random_of(f"{seed}/{index}/spelling", capabilities)
        if spelling.chance(_SPELLINGS) and (world := self._askable(spelling_input(spelling))):
            self.world, self._steps_left = world, 0
            return
        for _ in range(_ATTEMPTS):
            self._words = Vocabulary(self._random)
            if world := self._first():
                self.world = world
                return
        raise SolverTestsError(
            f"the backend can be asked none of {_ATTEMPTS} random worlds. Declare its capabilities."
        )

    def next_world(self, final_state: Iterable[Dist] | None) -> World | None:
        """Return the world of the step after an answer or a refusal (None), if one follows."""
        if not self._steps_left:
            return None
        self._steps_left -= 1
        random, words = self._random, self._words
        change: dict[str, Any] = {}
        if self._steps_left == 0 and random.chance(0.5):
            change["packages"] = [words.later_build()]
        if random.chance(0.2, "pins"):
            change["pinned_file"] = [words.spec(random.choice(words.names), 0)]
        if len(self.world.channels) > 1 and random.chance(0.3):
            change["channels"] = self.world.channels[::-1]
        if self.world.input.virtual_packages and random.chance(0.3):
            change["virtual_packages"] = self._virtual()
        given = after(self.world, final_state, StepInput(**change))
        ground = Ground(given, words.names)
        state = [r for r in ground.world.installed.values() if r.channel != "pypi"]
        world = self._asking(given, ground, state)
        self.world = world or self.world
        return world

    def _first(self) -> World | None:
        random, words = self._random, self._words
        packages = words.packages()
        fields: dict[str, Any] = {"packages": packages, "add_pip": "pip" in words.names}
        if words.virtual and random.chance(0.8):
            virtual = self._virtual()
            if virtual.keys() <= _OVERRIDES.keys() and random.chance(0.2):
                fields |= {_OVERRIDES[name]: version for name, version in virtual.items()}
            elif "__cuda_arch" in virtual and random.chance(0.5):
                fields |= {"override_cuda": "12.4", "override_cuda_arch": virtual["__cuda_arch"]}
            else:
                fields["virtual_packages"] = virtual
        elif not words.virtual and random.chance(0.04):
            fields["subdirs"] = [random.choice(("osx-arm64", "win-64", "linux-aarch64")), "noarch"]
        channels = sorted({package.channel or INLINE_CHANNEL for package in packages})
        if len(channels) > 1:
            fields["channels"] = random.sample(channels, len(channels))
            fields["channel_priority"] = random.choice((None, "strict", "disabled"))
        given = twisted(random, TestInput(**fields), OF_CHANNELS)

        ground = Ground(given, words.names)
        state = ground.some_state(random) if random.chance(0.6, "installed") else []
        if state:
            history = [words.spec_for(record, 0.6) for record in random.some(state, 3)]
            given = replace(
                given,
                prefix=[_short(str(record), given) for record in state],
                history_specs=history,
            )
        if random.chance(0.2, "pins"):
            name = random.choice(words.names)
            held = [words.spec_for(record, 0.1) for record in state if record.name == name]
            key = random.choice(("pinned_packages", "pinned_file"))
            given = replace(given, **{key: held or [words.spec(name, 0)]})
        return self._asking(twisted(random, given, SINCE), ground, state)

    def _virtual(self) -> dict[str, str]:
        words = self._words
        return {name: self._random.choice(words.ladders[name]) for name in words.virtual}

    def _asking(self, given: TestInput, ground: Ground, state: list[Record]) -> World | None:
        """Add a request. Return nothing if the parts do not make a case for this backend."""
        try:
            return self._askable(replace(given, **request_in(self._words, given, ground, state)))
        except CaseError:
            return None

    def _askable(self, given: TestInput) -> World | None:
        try:
            world = World(given, {})
        except CaseError:
            return None
        return world if needs(world) <= self._capabilities else None


def after(world: World, final_state: Iterable[Dist] | None, step: StepInput) -> TestInput:
    """Return the input that ``steps`` gives a later step, as one that stands on its own."""
    steps = [Step(input=step, output=StepOutput())]
    case = SolveTestSpec(name="-", id="-", input=world.input, output=TestOutput(), steps=steps)
    given = TestInput(**asdict(continued(steps_of(case)[1], world, final_state).input))
    prefix = [_short(text, given) for text in entries(given, "prefix")]
    return replace(given, prefix=prefix or None, history_specs=given.history_specs or None)


def _short(reference: str, given: TestInput) -> str:
    """Leave out the subdir and the format, so that shrinking is free to change them."""
    place, _, record = reference.removesuffix(".conda").removesuffix(".tar.bz2").partition("::")
    return f"{place.rpartition('/')[0]}::{record}" if given.channels else record
