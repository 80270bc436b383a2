"""Put what a run did with its snapshots into the lines of the end-of-run summary."""

import os
import textwrap
from collections.abc import Iterable, Mapping
from pathlib import Path

from .._store.ledger import Event, Ledger
from .._store.unused import Findings

_SHOWN = 25
_RECORD = "(--r-snapshot=record adds it)"
_UNCHECKED = {
    Event.NO_CHUNK: "whose chunk is gone or never was, so that recording again is not possible",
    Event.NO_METADATA: f"without metadata, replayed with no check of the code {_RECORD}",
    Event.NO_CODE: "read but not fully checked, as no test passed its code= or inputs=",
    Event.NO_SETTINGS: f"from an early release, with no record of files and settings {_RECORD}",
    Event.OUTDATED: "from a search that failed or had other strategies (use --r-snapshot=auto)",
    Event.BY_PATH: "reached through path_for alone, and not checked",
}


class Summary:
    """`lines` is empty if there is nothing to tell."""

    def __init__(self, ledger: Ledger, findings: Findings, start: Path, verbose: bool) -> None:
        self._events, self._findings = ledger.events, findings
        self._start, self._verbose = f"{start}{os.sep}", verbose
        self.lines: list[str] = []
        self.doubts = 0
        """How many snapshots a strict run would fail for."""

    def tell_what_r_did(self) -> None:
        events = self._events
        new = events[Event.RECORDED]
        self._tell(new, "recorded")
        self._tell(_without(events[Event.CHANGED], new), "changed")
        same = _without(events[Event.SAME], new, events[Event.CHANGED], events[Event.KEPT])
        self._tell(same, "recorded again, with the same result", listed=False)
        self._tell(events[Event.KEPT], "left unchanged, as R's result moved only by rounding")
        self._tell(events[Event.CONFIRMED], "confirmed by today's R", listed=False)
        self._tell(events[Event.MOVED], "moved within the tolerance")
        self._tell(events[Event.SEARCHED], "searched")
        ran = {*new, *events[Event.CHANGED], *events[Event.SAME], *events[Event.PENDING]}
        parts = {p: d for p, d in events[Event.LEFT_OUT].items() if p in ran or self._verbose}
        self._tell(parts, "stored without calls, functions and environments")
        what = "compared without the parts that scipy or statsmodels lacks"
        in_part = events[Event.UNCOMPARED]
        self._tell(in_part, what, listed=not ran.isdisjoint(in_part))

    def tell_doubts(self, *, pruned: bool, refusal: str | None) -> None:
        """`refusal` is why pruning was asked for in vain."""
        events, findings = self._events, self._findings
        told = dict(events[Event.CHECKED])
        for event, what in _UNCHECKED.items():
            self.doubts += self._tell(_without(events[event], told), what)
            told |= events[event]
        pending = dict.fromkeys(map(str, findings.pending), "") | events[Event.PENDING]
        self.doubts += self._tell(pending, "with a pending change (r-snapshot review shows it)")
        self.doubts += self._tell(findings.chunk_gone, "whose chunk is gone")
        if pruned:
            self._tell(findings.unused, "unused and deleted")
        else:
            advice = "" if refusal else " (delete with --r-snapshot-prune)"
            self.doubts += self._tell(findings.unused, f"unused{advice}")
        what = "unused, and kept for the counterexamples (to drop those, delete the file)"
        self.doubts += self._tell(findings.irreplaceable, what)
        self._tell(findings.unknown, "unknown, which no test reads and pruning leaves", noun="file")
        if refusal:
            self.lines.append(
                f"--r-snapshot-prune removed nothing, as the run was partial: {refusal}"
            )

    def _tell(
        self,
        paths: Mapping[str, str] | Iterable[Path],
        what: str,
        *,
        listed: bool = True,
        noun: str = "snapshot",
    ) -> int:
        details = paths if isinstance(paths, Mapping) else dict.fromkeys(map(str, paths), "")
        if not details:
            return 0
        shown = sorted(details)[: None if self._verbose else _SHOWN * listed]
        count = f"{len(details)} {noun}{'s' * (len(details) > 1)}"
        self.lines.append(f"{count} {what}{':' if shown else ''}")
        for path in shown:
            self.lines.append(f"  {path.removeprefix(self._start)}")
            self.lines += textwrap.indent(
                details[path].replace(self._start, ""), "    "
            ).splitlines()
        if shown and len(shown) < len(details):
            self.lines.append(f"  and {len(details) - len(shown)} more (-v lists all)")
        return len(details)


def _without(paths: Mapping[str, str], *others: Mapping[str, str]) -> dict[str, str]:
    return {path: text for path, text in paths.items() if not any(path in o for o in others)}
