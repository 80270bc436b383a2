"""The rarer things that a case can say. Each twist changes an input that is complete without it.

``OF_CHANNELS`` come before the prefix is chosen. ``SINCE`` have happened after it was made.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from msgspec.structs import replace

from ..._shrink.edits import installed_names
from ..._world.channels import INLINE_CHANNEL
from ...models import ChannelRelations, Package, PipPackage, Repodata, TestInput, listed
from .packages import SECOND_CHANNEL
from .randomness import WorldRandom

_TIMES = (1_600_000_000_000, 1_700_000_000_000, 1_750_000_000_000)
_BETWEEN_TIMES = ("2022-01-01", "2024-06-01T12:00:00Z")
_FEATURE = "old"


@dataclass(frozen=True)
class Twist:
    probability: float
    capability: str
    apply: Callable[[WorldRandom, TestInput], TestInput]


def _on_some(random: WorldRandom, given: TestInput, share: float, **choices: Any) -> TestInput:
    """Give each field one of its choices, in that share of the records."""
    packages = [
        replace(p, **{key: random.choice(each) for key, each in choices.items()})
        if random.chance(share)
        else p
        for p in given.packages
    ]
    return replace(given, packages=packages)


def _served(random: WorldRandom, given: TestInput, name: str = "", **settings: Any) -> TestInput:
    name = name or random.choice(given.packages).channel or INLINE_CHANNEL
    changed = replace(given.repodata.get(name, Repodata()), **settings)
    return replace(given, repodata={**given.repodata, name: changed})


def _formats(random: WorldRandom, given: TestInput) -> TestInput:
    twins = [replace(p, format="conda") for p in given.packages if random.chance(0.5)]
    kept = [
        p for p in given.packages if replace(p, format="conda") not in twins or random.chance(0.5)
    ]
    only_old = random.chance(0.3, "use-only-tar-bz2")
    return replace(given, packages=[*kept, *twins], use_only_tar_bz2=only_old)


def _features(random: WorldRandom, given: TestInput) -> TestInput:
    given = _on_some(random, given, 0.25, track_features=[_FEATURE])
    if random.chance(0.2, "track-features"):
        given = _on_some(random, given, 0.2, features=[_FEATURE])
        given = replace(given, track_features=random.choice((None, [_FEATURE])))
    return given


def _metadata(random: WorldRandom, given: TestInput) -> TestInput:
    def described(package: Package) -> Package:
        md5, sha256 = random.randbytes(16).hex(), random.randbytes(32).hex()
        return replace(package, md5=md5, sha256=sha256, size=random.randint(1, 9999))

    given = replace(given, packages=list(map(described, given.packages)))
    facts = {"license": "MIT", "license_family": "MIT", "arch": "x86_64", "platform": "linux"}
    return _on_some(random, given, 0.5, **{key: [value] for key, value in facts.items()})


def _python(random: WorldRandom, given: TestInput) -> TestInput:
    def fitted(package: Package) -> Package:
        if package.name == "python" and random.chance(0.3):
            return replace(package, python_site_packages_path="lib/site-packages")
        needs_python = any(text.startswith("python") for text in listed(package.depends))
        return replace(package, noarch="python") if needs_python and random.chance(0.5) else package

    return replace(given, packages=list(map(fitted, given.packages)))


def _arranged(random: WorldRandom, given: TestInput) -> TestInput:
    """Reach the second channel in another way than by its plain name."""
    if len(listed(given.channels)) < 2:
        return given
    if random.chance(0.3, "multichannels"):
        return replace(given, multichannels={"both": listed(given.channels)}, channels=["both"])
    if random.chance(0.5, "channel-relations"):
        relation = ChannelRelations(
            **{random.choice(("base", "overrides")): f"../{SECOND_CHANNEL}"}
        )
        given = _served(random, given, INLINE_CHANNEL, channel_relations=relation)
        return replace(given, channels=random.choice((given.channels, [INLINE_CHANNEL])))
    if "channel-labels" not in random.capabilities:
        return given
    label = f"{INLINE_CHANNEL}/label/dev"
    return replace(
        given,
        packages=[replace(p, channel=label) if p.channel else p for p in given.packages],
        channels=[label if name == SECOND_CHANNEL else name for name in listed(given.channels)],
    )


def _aged(random: WorldRandom, given: TestInput) -> TestInput:
    given = _on_some(random, given, 0.8, timestamp=_TIMES)
    given = _on_some(random, given, 0.2, indexed_timestamp=_TIMES)
    return replace(given, exclude_newer=random.choice(_BETWEEN_TIMES))


def _trimmed(random: WorldRandom, given: TestInput) -> TestInput:
    return replace(
        _on_some(random, given, 0.3, current=[False]), repodata_fn="current_repodata.json"
    )


def _from_pip(random: WorldRandom, given: TestInput) -> TestInput:
    installed = installed_names(given)
    absent = [package for package in given.packages if package.name not in installed]
    if "python" not in installed or not absent:
        return given
    package = random.choice(absent)
    return replace(given, pip_installed=[PipPackage(name=package.name, version=package.version)])


def _in_base(random: WorldRandom, given: TestInput) -> TestInput:
    if "conda" not in installed_names(given):
        return given
    return replace(given, set_sys_prefix=True, auto_update_conda=random.chance(0.5))


def _eager(random: WorldRandom, given: TestInput) -> TestInput:
    return replace(given, aggressive_update_packages=[random.choice(given.packages).name])


OF_CHANNELS = (
    Twist(0.06, "", _features),
    Twist(0.05, "", lambda random, given: _on_some(random, given, 0.8, timestamp=_TIMES)),
    Twist(0.15, "", lambda random, given: _on_some(random, given, 0.3, noarch=["generic"])),
    Twist(0.3, "", _python),
    Twist(0.05, "", _formats),
    Twist(0.02, "", _metadata),
    Twist(0.3, "", _arranged),
    Twist(0.06, "repodata-v3", lambda random, given: _on_some(random, given, 0.5, v3=[True])),
    Twist(0.03, "repodata-zst", lambda random, given: _served(random, given, served_as="zst")),
    Twist(
        0.05, "repodata-shards", lambda random, given: _served(random, given, served_as="shards")
    ),
    Twist(0.02, "base-url", lambda random, given: _served(random, given, base_url="../../pool/")),
)
SINCE = (
    Twist(
        0.05,
        "removed",
        lambda random, given: _on_some(
            random, given, 0.2, removed=[True], still_listed=[False, True]
        ),
    ),
    Twist(0.05, "exclude-newer", _aged),
    Twist(0.02, "repodata-fn", _trimmed),
    Twist(0.3, "pip-installed", _from_pip),
    Twist(0.8, "set-sys-prefix", _in_base),
    Twist(0.03, "aggressive-update-packages", _eager),
)


def twisted(random: WorldRandom, given: TestInput, twists: tuple[Twist, ...]) -> TestInput:
    for twist in twists:
        if random.chance(twist.probability, twist.capability):
            given = twist.apply(random, given)
    return given
