"""Put what a run did with its snapshots into the lines of the end-of-run summary."""

import os
from collections.abc import Collection
from pathlib import Path

from .._store.ledger import Ledger
from .._store.unused import Findings

_SHOWN = 25


def lines(
    ledger: Ledger,
    findings: Findings,
    *,
    pruned: bool,
    refusal: str | None,
    start: Path,
    verbose: bool,
) -> list[str]:
    """No lines if there is nothing to tell. `refusal` is why pruning was asked for in vain."""
    events = ledger.events
    result = []

    def tell(paths: Collection[str | Path], what: str, *, listed: bool = True) -> None:
        if not paths:
            return
        count = f"{len(paths)} snapshot{'s' * (len(paths) > 1)}"
        names = sorted(str(path).removeprefix(f"{start}{os.sep}") for path in paths)
        shown = names if verbose else names[: _SHOWN * listed]
        result.append(f"{count} {what}{':' if shown else ''}")
        result.extend(f"  {name}" for name in shown)
        if shown and len(shown) < len(names):
            result.append(f"  and {len(names) - len(shown)} more (-v lists all)")

    tell(events["recorded"], "recorded")
    tell(events["changed"] - events["recorded"], "changed")
    tell(events["same"] - events["changed"] - events["recorded"], _SAME, listed=False)
    bare = (events["no metadata"] | events["no chunk"]) - events["checked"]
    tell(bare, _NO_METADATA, listed=False)
    tell(events["no chunk"] - events["no metadata"] - events["checked"], _NO_CHUNK)
    tell(events["no code"] - events["checked"], _NO_CODE)
    tell(findings.chunk_gone, "whose chunk is gone")
    advice = "" if refusal else " (delete with --r-snapshot-prune)"
    tell(findings.unused, "unused and deleted" if pruned else f"unused{advice}")
    if refusal:
        result.append(f"--r-snapshot-prune removed nothing, as the run was partial: {refusal}")
    return result


_SAME = "recorded again, with the same result"
_NO_METADATA = "without metadata, replayed with no check of the code (--r-snapshot=record adds it)"
_NO_CHUNK = "whose chunk is gone or never was, so that recording again is not possible"
_NO_CODE = "read but not fully checked, as no test passed the code= or inputs= of the recording"
