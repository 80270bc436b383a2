"""The packages of a random world, and specs that speak of them."""

from typing import Any

from msgspec.structs import replace

from ..._specs import Reading, spec_of
from ..._world.records import Record
from ...models import Package
from .randomness import WorldRandom

SECOND_CHANNEL = "extra"
_PLAIN = ("1", "2", "3")
_LADDERS = (
    ("1.9", "1.10", "2"),
    ("1.8", "1.8.4", "1.80"),
    ("1.0a1", "1.0", "1.0.post1"),
    ("1.0dev1", "1.0rc1", "1.0.1"),
    ("2024.1", "1!0.5", "1!1"),
)
_PYTHONS = (("3.1", "3.2", "3.3"), ("3.9.1", "3.9.2", "3.10.0"))
_VIRTUALS = (
    *[("__cuda", "system-versions")] * 3,
    ("__glibc", "system-versions"),
    ("__cuda_arch", "cuda-arch"),
    ("__site", "any-virtual-packages"),
)
_BUILDS = ("x", "y")
_EXTRAS = ("gui", "io")
_FLAGS = ("gpu", "blas:mkl", "blas:open")


class Vocabulary:
    """Three to six names, each with a ladder of three versions of which some exist."""

    def __init__(self, random: WorldRandom) -> None:
        self.random = random
        self.names = list("abcdef"[: random.randint(3, 6)])
        # Backends treat these names in ways of their own.
        if random.chance(0.12):
            self.names[-1] = "python"
            if random.chance(0.4, "add-pip"):
                self.names[-2] = "pip"
        if random.chance(0.03, "set-sys-prefix"):
            self.names[0] = "conda"
        virtual, capability = random.choice(_VIRTUALS)
        self.virtual = [virtual] if random.chance(0.2, capability) else []
        self.ladders = {name: self._ladder(name) for name in (*self.names, *self.virtual)}
        self.channels: list[str | None] = [None, SECOND_CHANNEL] if random.chance(0.25) else [None]
        self._with_builds = [name for name in self.names if random.chance(0.2)]
        self._with_extras = random.some(self.names, 2) if random.chance(0.12, "extras") else []
        self._with_flags = random.some(self.names, 2) if random.chance(0.1, "flags") else []
        self._conditions = random.chance(0.15, "when-dependency")
        self._cycles = random.chance(0.6)
        self._depends_range = random.choice(((0, 1), (0, 2), (0, 3), (1, 1), (1, 2), (1, 2)))
        self._constraint_rate = random.choice((0, 0.3, 0.6))
        self._bare = {name: self._variants(name) for name in self.names}

    def packages(self) -> list[Package]:
        return [
            self.package(bare, channel)
            for name in self.names
            for bare in self._bare[name]
            for channel in self.random.some(self.channels, 2)
        ]

    def later_build(self) -> Package:
        """Return a record that was not among ``packages``."""
        name = self.random.choice(self.names)
        version = self.random.choice(self.ladders[name])
        return self.package(Package(name=name, version=version, build="z", build_number=2), None)

    def package(self, bare: Package, channel: str | None) -> Package:
        random, name = self.random, bare.name
        others = [n for n in self.names if n != name]
        allowed = others if self._cycles else self.names[self.names.index(name) + 1 :]
        count = min(random.randint(*self._depends_range), len(allowed))
        depends = [self._dependency(other, others) for other in random.sample(allowed, count)]
        depends += [self.spec(each, 0.3) for each in self.virtual if random.chance(0.15)]
        if name == "pip" and not any(text.startswith("python") for text in depends):
            depends.append("python")  # backends count on this when they order the two
        fields: dict[str, Any] = {"depends": depends or None, "channel": channel}
        if random.chance(self._constraint_rate):
            fields["constrains"] = [self.spec(n, 0) for n in random.some(others + self.virtual, 2)]
        if name in self._with_extras and random.chance(0.8):
            groups = sorted(random.some(_EXTRAS, 2))
            fields["extra_depends"] = {g: [self.likely(random.choice(others), 0.4)] for g in groups}
        return replace(bare, **fields)

    def spec(self, name: str, bare: float) -> str:
        """Return a spec, which is only the name with the probability ``bare``."""
        random = self.random
        if random.chance(bare):
            return name
        if name in self._with_builds and random.chance(0.4):
            return f"{name} * {random.choice(_BUILDS)}"
        low, mid, high = self.ladders[name]
        exact = random.choice((low, mid, high))
        ranges = (f">={mid}", f">={high}", f"<{mid}", f"<{high}", f">{low},<{high}")
        points = (f"=={exact}", f"!={exact}", f"{exact}.*", f"{low}|{high}")
        return f"{name} {random.choice((*ranges, *points))}"

    def spec_for(self, record: Record, bare: float) -> str:
        """Return a spec that the record matches."""
        text = self.spec(record.name, bare)
        while not spec_of(text).matches(record, Reading.EVERY):
            text = self.spec(record.name, 0)
        return text

    def likely(self, name: str, bare: float) -> str:
        """Return a spec that most often has a match in the channels. It may choose a variant."""
        random, target = self.random, self.random.choice(self._bare[name])
        matching = random.chance(0.9)
        text = self.spec_for(_identity(target), bare) if matching else self.spec(name, bare)
        if name in self._with_extras and random.chance(0.6):
            text = _with(text, f"extras=[{','.join(sorted(random.some(_EXTRAS, 2)))}]")
        if name in self._with_flags and random.chance(0.6):
            flag = random.choice([*(target.flags or _FLAGS), "blas:*"])
            text = _with(text, f'flags=["{flag}"]')
        return text

    def conditional(self, text: str, names: list[str]) -> str:
        random = self.random
        terms = [
            name + random.choice(("", f">={self.ladders[name][1]}", f"<{self.ladders[name][1]}"))
            for name in random.some(names + self.virtual, 2)
        ]
        condition = random.choice((" and ", " or ")).join(terms)
        return _with(text, f'when="{condition}"')

    def _dependency(self, name: str, others: list[str]) -> str:
        text = self.likely(name, 0.3)
        return (
            self.conditional(text, others) if self._conditions and self.random.chance(0.5) else text
        )

    def _ladder(self, name: str) -> tuple[str, str, str]:
        if name == "python":
            return self.random.choice(_PYTHONS)
        if name.startswith("__"):
            return "1.0", "2.0", "3.0"
        return self.random.choice(_LADDERS) if self.random.chance(0.08) else _PLAIN

    def _variants(self, name: str) -> list[Package]:
        random = self.random
        varied = name in self._with_builds or name in self._with_flags
        return [
            Package(
                name=name,
                version=self.ladders[name][rung],
                build=build,
                build_number=random.randint(0, 1) if varied else 0,
                flags=sorted(random.some(_FLAGS, 2)) if name in self._with_flags else None,
            )
            for rung in sorted(random.sample(range(3), random.choice((1, 2, 2, 3))))
            for build in (sorted(random.some(_BUILDS, 2)) if varied else "0")
        ]


def _identity(package: Package) -> Record:
    fields = {"name": package.name, "version": package.version, "build": package.build}
    return Record("", "", "", fields)


def _with(text: str, pair: str) -> str:
    return f"{text[:-1]}, {pair}]" if text.endswith("]") else f"{text}[{pair}]"
