"""What a case asks of a backend. A backend that lacks any of it is skipped, never half asked.

A setting of ``TestInput`` that is not named here is a capability of its own name, so a new field
is skipped by every backend that has not been taught it. One that cannot change the solve in this
world, as most of conda's defaults in a capture, needs nothing.
"""

from collections.abc import Iterable, Iterator, Mapping

import msgspec

from .._specs import Spec, SpecError, spec_of, version_of
from .._world.features import features_of
from .._world.virtual import virtual_records
from .._world.world import World
from ..models import TestInput, listed

CONDA_POLICY = "conda-policy"
LINK_ORDER = "link-order"
TRANSACTION = "transaction"

# The fields that every backend is given, or whose effect ``_of_world`` works out.
_DERIVED = {
    *("packages", "channels", "subdirs", "prefix", "history_specs", "specs_to_add", "command"),
    *("virtual_packages", "override_cuda", "override_glibc", "channel_priority", "add_pip"),
    *("pinned_packages", "pinned_file", "ignore_pinned", "override_cuda_arch"),
    *("repodata", "exclude_newer", "index_records", "pre_packages", "post_packages"),
    "custom_multichannels",
}
_NO_EFFECT: tuple[object, ...] = (
    None,
    False,
    [],
    {},
    "",
    "not_set",
    "update_specs",
    "repodata.json",
)
COMMON_SPEC_FIELDS = {
    *("channel", "subdir", "version", "build", "build_number", "md5", "sha256", "license", "fn"),
    *("when", "extras", "flags"),
}
_BY_VALUE = ("update_modifier", "deps_modifier")

FEATURES = {
    "when-dependency": "A dependency with a condition (CEP 43)",
    "when-request": "A request with a condition (CEP 43)",
    "extras": "A spec that selects extras (CEP 44)",
    "flags": "A spec that selects by flags (CEP 45)",
    "repodata-v3": "Records under the `v3` key (CEP 48)",
    "repodata-zst": "A channel that has only `repodata.json.zst`",
    "repodata-shards": "A channel that has only sharded repodata (CEP 16)",
    "base-url": "`base_url` in repodata",
    "removed": "`removed` in repodata",
    "channel-labels": "A channel such as `name/label/dev`",
    "channel-relations": "A channel that brings in another (CEP 42)",
    "exclude-newer": "Leaving out records that are newer than a date (CEP 47)",
}
"""The values of ``features_of``."""

CAPABILITIES = {
    "installed": "A prefix that holds records",
    "pins": "`pinned_packages` or `pinned_file`",
    "specs-to-remove": "A removal",
    "force-remove": "A removal that leaves dependants in place",
    "modified-removal": "A removal with `update_modifier` or `deps_modifier`",
    "add-and-remove": "A request that adds and removes",
    "empty-request": "A solve with nothing to add, remove or update",
    "update-all": "`update_modifier: update_all`",
    "update-all-and-add": "The same, together with `specs_to_add`",
    "update-deps": "`update_modifier: update_deps`",
    "freeze-installed": "`update_modifier: freeze_installed`",
    "specs-satisfied-skip-solve": "`update_modifier: specs_satisfied_skip_solve`",
    "no-deps": "`deps_modifier: no_deps`",
    "only-deps": "`deps_modifier: only_deps`",
    "force-reinstall": "`force_reinstall`",
    "prune": "`prune`",
    "add-pip": "pip as a dependency of Python",
    "python-without-pip": "A request for Python that does not bring pip",
    "pip-installed": "Distributions that pip installed",
    "strict-priority": "Strict priority, where a package is in several channels",
    "flexible-priority": "Flexible priority, where a package is in several channels",
    "disabled-priority": "No priority, where a package is in several channels",
    "no-channels": "A solve without any channel",
    "multichannels": "A name for several channels",
    "channel-in-request": "A request or pin such as `channel::name`",
    "channel-in-depends": "The same in a record's `depends` or `constrains`",
    "name-globs": "A spec with `*` in its name",
    "any-spec-field": "A request or pin that selects by a field such as `track_features`",
    "subdirs": "Other subdirs than one platform and `noarch`",
    "repodata-fn": "`current_repodata.json`",
    "use-only-tar-bz2": "Leaving out `.conda` files",
    "track-features": "The setting `track_features`",
    "aggressive-update-packages": "The setting of that name",
    "auto-update-conda": "The setting of that name",
    "set-sys-prefix": "The prefix as conda's own environment",
    "solution-records": "The kinds `determine_constricting_specs` and `get_constrained_packages`",
    "system-versions": "Versions of `__cuda`, `__glibc`, `__linux` and `__osx`",
    "windows-version": "The version of `__win`",
    "archspec": "The build of `__archspec`",
    "cuda-arch": "The version of `__cuda_arch` (CEP 46)",
    "any-virtual-packages": "Any other virtual package, or a usual one taken away",
    **FEATURES,
    LINK_ORDER: "The answer lists records in the order of linking",
    TRANSACTION: "An expectation that a record is unlinked and linked again",
    CONDA_POLICY: "Held to conda's policy: its choices, its order and its error classes",
}
OF_CONDA = frozenset(CAPABILITIES) - {"channel-relations", "exclude-newer", "repodata-shards"}
"""What conda itself can be asked."""
_BEYOND_CONDA = frozenset({"when-dependency", "when-request", "extras", "flags", "repodata-v3"})
"""Standards that conda leaves to each backend. Of its own, rattler alone implements them."""
_OF_VIRTUAL = {
    **dict.fromkeys(("__cuda", "__glibc", "__linux", "__osx"), "system-versions"),
    "__win": "windows-version",
    "__archspec": "archspec",
    "__cuda_arch": "cuda-arch",
}


def of_conda_plugin(kind: str) -> frozenset[str]:
    return OF_CONDA if kind == "rattler" else OF_CONDA - _BEYOND_CONDA


def is_since(first: str, version: str) -> bool:
    """A build whose version is no conda version is taken for the newest."""
    try:
        return version_of(version) >= version_of(first)
    except SpecError:
        return True


def gained_by(version: str, gains: Mapping[str, Iterable[str]]) -> frozenset[str]:
    """Return the capabilities of a version, from those that each release has brought."""
    return frozenset(c for first, each in gains.items() if is_since(first, version) for c in each)


def needs(world: World) -> set[str]:
    """Return the capabilities without which a backend would solve some other world."""
    used = {
        *features_of(world),
        *_of_settings(world.input),
        *_of_request(world),
        *_of_records(world),
    }
    return {name for name in used if _can_matter(name, world)}


def _can_matter(capability: str, world: World) -> bool:
    given, names = world.input, world.reach.names
    match capability:
        case "freeze-installed" | "force-reinstall" | "specs-satisfied-skip-solve" | "prune":
            return bool(world.installed)
        case "add-pip":
            return "python" in names
        case "auto-update-conda":
            return bool(given.set_sys_prefix)
        case "aggressive-update-packages":
            specs = map(spec_of, listed(given.aggressive_update_packages))
            return any(_can_move(spec, world) for spec in specs)
        case "use-only-tar-bz2":
            return any(r.fn.endswith(".conda") for name in names for r in world.listed(name))
        case "repodata-fn":
            has_folder = any(channel.name not in world.inline for channel in world.searched)
            return has_folder or not all(package.current for package in given.packages)
        case "multichannels":
            asked = (*world.add, *world.remove, *world.history, *world.pins)
            named = {spec.channel for spec in (*asked, *world.reach.specs)}
            return bool(named & given.multichannels.keys()) or _has_rival_channels(world)
    return True


def _can_move(spec: Spec, world: World) -> bool:
    """Whether an aggressive update can replace a package, or save it from a removal."""
    if spec.name not in world.installed:
        return any(each.name == spec.name for each in world.history)
    choices = {str(record) for record in world.candidates(spec.name)}
    return len(choices) > 1 or bool(world.remove) or not spec.name_only


def _has_rival_channels(world: World) -> bool:
    return any(len({r.channel for r in world.available(name)}) > 1 for name in world.reach.names)


def _of_settings(given: TestInput) -> Iterator[str]:
    for field, value in msgspec.structs.asdict(given).items():
        if field not in _DERIVED and value not in _NO_EFFECT:
            yield (value if field in _BY_VALUE else field).replace("_", "-")


def _of_request(world: World) -> Iterator[str]:
    given = world.input
    pins = [] if given.ignore_pinned else world.pins
    update_all = given.update_modifier == "update_all"
    specs = [*world.add, *world.remove, *world.history, *pins]
    modifiers = (given.update_modifier, given.deps_modifier)
    asks_for_python = any(spec.name == "python" for spec in world.add)
    facts = {
        "installed": world.installed,
        "pins": pins,
        "track-features": world.tracked_features,
        "solution-records": given.index_records is not None,
        "modified-removal": world.remove and any(each not in _NO_EFFECT for each in modifiers),
        "add-and-remove": world.add and world.remove,
        "empty-request": not (world.add or world.remove or update_all),
        "update-all-and-add": update_all and world.add,
        "add-pip": given.add_pip,
        "python-without-pip": asks_for_python and not given.add_pip,
        "no-channels": not world.channels and not world.remove,
        "channel-in-request": any(spec.channel for spec in specs),
        "name-globs": any(spec.is_pattern for spec in specs),
        "any-spec-field": any(spec.fields.keys() - COMMON_SPEC_FIELDS for spec in specs),
        "subdirs": set(world.subdirs) - {"noarch"} != {world.platform},
    }
    return (name for name, holds in facts.items() if holds)


def _of_records(world: World) -> Iterator[str]:
    """Yield what the records that the request can reach need. The others decide nothing."""
    if _has_rival_channels(world):
        yield f"{world.input.channel_priority or 'flexible'}-priority"
    if any(spec.channel for spec in world.reach.specs):
        yield "channel-in-depends"
    specs = [*world.add, *world.history, *world.pins, *world.reach.specs]
    specs += [leaf for spec in specs if spec.when for leaf in spec.when.leaves()]
    yield from _of_virtual(world, {spec.name for spec in specs})


def _of_virtual(world: World, names: set[str]) -> Iterator[str]:
    usual = {record.name: record for record in virtual_records(TestInput(), world.platform)}
    present = {record.name: record for record in world.virtual}
    for name in names & {*usual, *present}:
        record, default = present.get(name), usual.get(name)
        if name == "__unix" and record and default and record.dist == default.dist:
            continue
        belongs = default or name.startswith("__cuda")
        plain = record and (record.version == "1" if name == "__archspec" else record.build == "0")
        yield _OF_VIRTUAL.get(name if belongs and plain else "", "any-virtual-packages")
