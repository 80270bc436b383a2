"""Run R for one request, and make the snapshot and metadata that it would be stored as."""

import os
import warnings
from collections.abc import Sequence

from .._running.job import Job, Result, Wants
from .._store import dependencies, migration
from .._store.files import Stored
from .._store.metadata import BINARY, FORMAT_VERSION, JSON, Kind, Metadata, content_fields
from ..errors import RSnapshotWarning
from ..runner import RRunner, _execute
from ..settings import RSnapshotSettings, SnapshotMode
from .reads import Reads, profile_files
from .recipe import Project, Recipe
from .request import Request
from .source import Source, pass_on

__tracebackhide__ = True

_CHOOSE_SORT_ORDER = frozenset({"LC_ALL", "LC_COLLATE", "LANG"})


class Recording:
    """Implements `Runs`."""

    def __init__(
        self,
        request: Request,
        sources: tuple[Source, ...],
        runner: RRunner,
        settings: RSnapshotSettings,
        project: Project,
    ) -> None:
        """`sources` are the set-up, and last the chunk."""
        self._request, self._sources, self._runner = request, sources, runner
        self._settings, self._project = settings, project
        *setup, code = (source.code for source in sources)
        wants = Wants.ANSWERS if request.kind is Kind.CORPUS else Wants(request.kind)
        ext = os.path.splitext(request.path)[1] if wants is Wants.FILE else ""
        self.job = Job(code, request.inputs, wants, tuple(setup), ext)
        self._code = "\n".join([*setup, code])
        self._reads = Reads(project, request, self._code, bool(settings.profile))
        self._variables: set[str] = set()
        self.only_checks = settings.mode is SnapshotMode.CHECK
        self._last = Result("")
        self._packages: dict[str, str] = {}
        self._sorted: Sequence[str] = ()

    def attempt(self, job: Job) -> Result:
        result = _execute(self._runner, job)
        if not result.failure:
            self._last = result
            self._packages.update(result.packages)
            self._reads.see(result.observed)
            if result.observed:
                self._sorted = self._sorted or result.observed.sorted
                self._variables.update(result.observed.variables)
        return result

    def pass_on(self, result: Result) -> None:
        pass_on(result, self._sources, self._request.name)

    def make(self, recipe: Recipe, old: Stored) -> tuple[str, Metadata]:
        request = self._request
        if request.producer:
            text = request.producer.produce(self, old)
        else:
            self.pass_on(result := self.attempt(self.job))
            text = result.text if request.kind is Kind.TEXT else result.value
            if request.kind in BINARY:
                text = bytes.fromhex(text).decode("latin-1")
        if request.kind in JSON:
            text = migration.to_store(text, old.text)
        files, patterns = self._reads.files()
        self._warn_of_what_may_differ()
        assert recipe.code
        folder = os.path.dirname(request.path)
        return text, Metadata(
            format_version=FORMAT_VERSION,
            name=request.name,
            kind=request.kind,
            test_file=dependencies.relative(request.test_path, folder),
            origin=self._sources[-1].origin,
            code_sha256=recipe.code,
            inputs_sha256=recipe.inputs,
            r_version=self._last.r_version,
            packages=dict(sorted(self._packages.items())),
            **content_fields(request.kind, text),
            setup_sha256=recipe.setup,
            settings=self._project.settings,
            files=files,
            patterns=patterns,
            collation=self._last.collation,
            folder=dependencies.relative(folder, str(self._project.cwd)) if files else None,
            variables=self._project.variables.used(self._code, self._variables),
        )

    def _warn_of_what_may_differ(self) -> None:
        source, name = self._sources[-1], self._request.name

        def warn(message: str) -> None:
            warnings.warn_explicit(message, RSnapshotWarning, os.fspath(source.path), source.line)

        if self._sorted and _CHOOSE_SORT_ORDER.isdisjoint(self._settings.env):
            first, second = self._sorted
            warn(
                f"{name!r} may depend on the sort order. R ran in the C locale and put {first!r} "
                f"before {second!r}, which most other locales do not. Choose the order: set "
                "LC_COLLATE=C, or your users' locale, in r_snapshot_env."
            )
        if self._reads.outside:
            warn(
                f"{name!r} read {min(self._reads.outside)}, which lies outside the project, so an "
                "edit to it will go unnoticed. Move it in, or name it in r_snapshot_files."
            )
        if self._settings.profile is None and self._last.observed:
            project = self._project
            if ignored := profile_files(project.cwd) or profile_files(project.root):
                # One place for all chunks, so that pytest lists it once.
                message = (
                    f"R ran with --vanilla, and ignored {', '.join(ignored)}. Set "
                    "r_snapshot_profile = true to use the .Rprofile and renv of R's working "
                    "directory, or false to go on without them."
                )
                warnings.warn_explicit(message, RSnapshotWarning, ignored[0], 1)
