"""Tell how the versions of R and its packages differ from those that a snapshot came from."""

import subprocess
from collections.abc import Sequence

from .._running.job import Job
from .._store.metadata import Metadata
from .._values import serialize
from ..errors import RSnapshotError
from ..runner import RRunner, _execute
from .source import Source

_VERSIONS = """
for (name in packages) for (folder in utils::head(find.package(name, quiet = TRUE), 1L)) {
  cat(name, read.dcf(file.path(folder, "DESCRIPTION"), "Version"), "\\n")
}
"""


class Installed:
    """Asks R once for each package. A set-up may choose the library, so it runs first."""

    def __init__(self, runner: RRunner) -> None:
        self._runner = runner
        self._by_setup: dict[tuple[str, ...], dict[str, str | None]] = {}

    def differs_from(self, metadata: Metadata, setup: Sequence[Source]) -> bool:
        """False where R or a package is not at hand, as the snapshot could not be recorded."""
        if metadata.r_version is None:
            return False
        code = tuple(part.code for part in setup)
        known = self._by_setup.setdefault(code, {})
        recorded = {"R": metadata.r_version, **metadata.packages}
        is_r_at_hand = not known or known["R"] is not None
        if is_r_at_hand and (new := sorted(recorded.keys() - known.keys())):
            known.update(dict.fromkeys(new) | self._ask(new, code))
        today = {name: known.get(name) for name in recorded}
        return None not in today.values() and today != recorded

    def _ask(self, packages: list[str], setup: tuple[str, ...]) -> dict[str, str | None]:
        job = Job(_VERSIONS, serialize.inputs({"packages": packages}), setup=setup)
        try:
            result = _execute(self._runner, job)
        except (RSnapshotError, OSError, subprocess.SubprocessError):
            return {}
        if result.failure:
            return {}
        words = result.text.split()
        return {"R": result.r_version, **dict(zip(words[::2], words[1::2], strict=True))}


def versions_since(old: Metadata | None, new: Metadata) -> str:
    """The versions of R and of its packages that differ between two recordings."""
    if not (old and old.r_version and new.r_version):
        return "The versions of R and its packages are not known for both recordings."
    before, now = ({"R": m.r_version, **m.packages} for m in (old, new))
    changed = [
        f"{name} {before.get(name, 'not loaded')} -> {now.get(name, 'not loaded')}"
        for name in before | now
        # The packages that come with R have its version.
        if before.get(name) != now.get(name)
        and (name == "R" or (before.get(name), now.get(name)) != (before["R"], now["R"]))
    ]
    if changed:
        return f"Versions that changed: {', '.join(changed)}."
    return f"The versions of R ({new.r_version}) and of its packages are the same."
