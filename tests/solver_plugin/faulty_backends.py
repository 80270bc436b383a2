"""Backends that are conda's classic solver with one deliberate fault each.

``FAULTY`` maps a name to each class. ``breaks_validity`` tells an answer that the oracle must
reject from one that is valid but against conda's preferences or policy. ``Control`` is the same
wrapper without a fault. To run one under pytest, with this folder on ``PYTHONPATH``:

    pytest -p faulty_backends --conda-solver=faulty-ignores-pins

Importing this module registers nothing. ``register()`` does, and so does loading it with ``-p``.
"""

import re
import sys
from contextlib import nullcontext
from unittest.mock import patch

from conda.base.constants import ChannelPriority, DepsModifier, UpdateModifier
from conda.base.context import context
from conda.core.prefix_data import PrefixData
from conda.core.solve import Solver
from conda.exceptions import UnsatisfiableError
from conda.history import History
from conda.models.match_spec import MatchSpec
from conda.models.prefix_graph import PrefixGraph
from conda.models.records import PackageRecord
from conda.plugins import hookimpl
from conda.plugins.types import CondaSolver
from conda.resolve import Resolve

WRAPPED = "classic"
FAULTY = {}

# The positions in the key by which classic sorts candidates, with channel priority on.
_VERSION, _BUILD_NUMBER, _ARCH, _TIMESTAMP = 2, 3, 4, 5


class Control(Solver):
    """Classic behind the hooks that the faults use, none of them changed."""

    breaks_validity = False
    overrides = ()
    """Pairs of an option of ``solve_final_state`` and the value that replaces the caller's."""

    def fault(self):
        """Return a context manager that is active during the solve."""
        return nullcontext()

    def answer(self, records):
        return records

    def solve_final_state(self, *args, **options):
        names = ("update_modifier", "deps_modifier", "prune", "ignore_pinned", "force_remove")
        options = {**dict(zip(names, args, strict=False)), **options, **dict(self.overrides)}
        with self.fault():
            return tuple(self.answer(super().solve_final_state(**options)))


def _faulty(topic, *, breaks_validity=False):
    """List a backend. ``topic`` is the file of the dataset that ought to catch it."""

    def add(backend):
        backend.topic, backend.breaks_validity = topic, breaks_validity
        FAULTY["faulty" + re.sub("([A-Z])", r"-\1", backend.__name__).lower()] = backend
        return backend

    return add


def _requirements(change):
    """Pass each dependency and constraint through ``change``, which may return None to drop it."""
    real = PackageRecord.combined_depends.fget
    changed = property(lambda record: tuple(filter(None, map(change, real(record)))))
    return patch.object(PackageRecord, "combined_depends", changed)


def _sort_key(position, change):
    real = Resolve.version_key

    def version_key(self, record, vtype=None):
        key = real(self, record)
        if context.channel_priority != ChannelPriority.DISABLED:
            key[position] = change(record)
        return key

    return patch.object(Resolve, "version_key", version_key)


def _setting(name, value):
    return patch.object(type(context), name, property(lambda _: value))


@_faulty("constraints", breaks_validity=True)
class IgnoresConstraints(Control):
    def fault(self):
        return _requirements(lambda spec: None if spec.optional else spec)


@_faulty("pins", breaks_validity=True)
class IgnoresPins(Control):
    overrides = (("ignore_pinned", True),)


@_faulty("pins", breaks_validity=True)
class IgnoresPinnedFile(Control):
    def fault(self):
        return patch.object(PrefixData, "get_pinned_specs", lambda _: ())


@_faulty("virtual-packages", breaks_validity=True)
class IgnoresVirtualPackages(Control):
    def fault(self):
        return _requirements(lambda spec: None if spec.name.startswith("__") else spec)


@_faulty("dependencies", breaks_validity=True)
class IgnoresDependencyVersions(Control):
    def fault(self):
        return _requirements(lambda spec: spec if spec.optional else MatchSpec(spec, version="*"))


@_faulty("features-and-mutexes", breaks_validity=True)
class IgnoresDependencyBuilds(Control):
    def fault(self):
        return _requirements(lambda spec: MatchSpec(spec, build="*") if "build" in spec else spec)


@_faulty("match-specs", breaks_validity=True)
class IgnoresRequestedVersions(Control):
    def fault(self):
        loose = frozenset(MatchSpec(spec, version="*") for spec in self.specs_to_add)
        return patch.object(self, "specs_to_add", loose)


@_faulty("dependencies", breaks_validity=True)
class SkipsIndirectDependencies(Control):
    def answer(self, records):
        asked = [record for record in records if record.name in self.specs_to_add_names]
        keep = {MatchSpec(text).name for record in asked for text in record.depends}
        keep |= self.specs_to_add_names | {r.name for r in PrefixData(self.prefix).iter_records()}
        return [record for record in records if record.name in keep]


@_faulty("removal", breaks_validity=True)
class RemovesWithoutDependants(Control):
    overrides = (("force_remove", True),)


@_faulty("removal", breaks_validity=True)
class IgnoresRemovals(Control):
    def fault(self):
        return patch.object(self, "specs_to_remove", frozenset())


@_faulty("update-modifiers", breaks_validity=True)
class KeepsTheReplacedVersion(Control):
    def answer(self, records):
        names = {record.name for record in records}
        installed = PrefixData(self.prefix).iter_records()
        return [*records, *(old for old in installed if old.name in names and old not in records)]


@_faulty("constraints")
class InstallsConstrainedPackages(Control):
    def fault(self):
        return _requirements(lambda spec: MatchSpec(spec, optional=False))


@_faulty("versions-and-builds")
class SortsVersionsAsText(Control):
    def fault(self):
        return _sort_key(_VERSION, lambda record: record.version)


@_faulty("versions-and-builds")
class PrefersOldestBuild(Control):
    def fault(self):
        return _sort_key(_BUILD_NUMBER, lambda record: -record.build_number)


@_faulty("versions-and-builds")
class IgnoresTimestamps(Control):
    def fault(self):
        return _sort_key(_TIMESTAMP, lambda record: 0)


@_faulty("noarch-and-subdirs")
class PrefersNoarch(Control):
    def fault(self):
        return _sort_key(_ARCH, lambda record: record.subdir == "noarch")


@_faulty("features-and-mutexes")
class IgnoresTrackFeatures(Control):
    def fault(self):
        return patch.object(Resolve, "generate_feature_count", lambda *_: {})


@_faulty("channel-priority")
class ReversesChannelPriority(Control):
    def fault(self):
        return patch.object(self, "channels", self.channels[::-1])


@_faulty("channel-priority")
class TreatsStrictAsFlexible(Control):
    def fault(self):
        strict = context.channel_priority == ChannelPriority.STRICT
        return _setting("channel_priority", ChannelPriority.FLEXIBLE) if strict else nullcontext()


@_faulty("history")
class ForgetsHistory(Control):
    def fault(self):
        return patch.object(History, "get_requested_specs_map", lambda _: {})


@_faulty("steps")
class ForgetsEarlierSteps(ForgetsHistory):
    pass


@_faulty("removal")
class LeavesOrphans(Control):
    def answer(self, records):
        names = {record.name for record in records}
        installed = PrefixData(self.prefix).iter_records() if self.ssc.prune else ()
        return PrefixGraph([*records, *(old for old in installed if old.name not in names)]).graph


@_faulty("pins")
class CannotIgnorePins(Control):
    overrides = (("ignore_pinned", False),)


@_faulty("update-modifiers")
class AlwaysUpdatesAll(Control):
    overrides = (("update_modifier", UpdateModifier.UPDATE_ALL),)


@_faulty("update-modifiers")
class SkipsAggressiveUpdates(Control):
    def fault(self):
        return _setting("aggressive_update_packages", ())


@_faulty("dependency-modifiers")
class IgnoresDependencyModifiers(Control):
    overrides = (("deps_modifier", DepsModifier.NOT_SET),)


@_faulty("link-order")
class LinksAlphabetically(Control):
    def answer(self, records):
        return sorted(records, key=lambda record: record.name)


@_faulty("cycles")
class RefusesCycles(Control):
    def answer(self, records):
        graph = PrefixGraph(records)
        if any(record in graph.all_ancestors(record) for record in records):
            raise UnsatisfiableError({})
        return records


@_faulty("current-repodata")
class IgnoresCurrentRepodata(Control):
    def fault(self):
        return patch.object(self, "_repodata_fn", "repodata.json")


@_faulty("error-messages")
class ExplainsNothing(Control):
    def fault(self):
        return patch.object(Resolve, "find_conflicts", side_effect=UnsatisfiableError({}))


@_faulty("constrictions")
class ReportsNoConstrictions(Control):
    def determine_constricting_specs(self, spec, solution_precs):
        return None


@_faulty("history")
class LetsPythonChangeSeries(Control):
    def fault(self):
        return patch("conda.core.solve.get_major_minor_version", lambda version: version[0])


@_faulty("update-modifiers")
class IgnoresForceReinstall(Control):
    def solve_for_diff(self, **options):
        return super().solve_for_diff(**{**options, "force_reinstall": False})


@_faulty("conda-itself")
class NeverUpdatesConda(Control):
    def fault(self):
        return _setting("auto_update_conda", False)


@_faulty("package-formats")
class ReadsOnlyTarballs(Control):
    def fault(self):
        return _setting("use_only_tar_bz2", True)


@_faulty("pip-installed")
class OverlooksPipPackages(Control):
    def fault(self):
        return _setting("prefix_data_interoperability", False)


@_faulty("broken-prefixes")
class DropsBrokenPackages(Control):
    def answer(self, records):
        return [record for record in records if record.name not in self.ssc.add_back_map]


@hookimpl
def conda_solvers():
    for name, backend in {"faulty-control": Control, **FAULTY}.items():
        yield CondaSolver(name=name, backend=backend)


def register():
    """Make conda know these backends by name, for the rest of the process."""
    if not context.plugin_manager.is_registered(sys.modules[__name__]):
        context.plugin_manager.register(sys.modules[__name__])


def pytest_configure():
    register()
