"""Carry time zones between Python and R."""

import contextlib
import warnings
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta, timezone, tzinfo
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from ..errors import RSnapshotWarning


def r_zone(moments: Sequence[datetime], path: str) -> str:
    """The `tzone` that shows the moments on their own clock. A vector in R has only one."""
    names = {_name(zone) for zone in {id(m.tzinfo): m.tzinfo for m in moments}.values()}
    if len(names) == 1 and (name := names.pop()):
        return name
    if any(moment.utcoffset() for moment in moments):
        warnings.warn(
            f"The times of {path} share no zone that R has a name for, so R gets them in UTC. "
            "Convert them to one zone with astimezone(ZoneInfo(...)).",
            RSnapshotWarning,
            stacklevel=1,
        )
    return "UTC"


def _name(zone: tzinfo | None) -> str | None:
    if zone is None:
        return "UTC"
    # zoneinfo calls the name key, and pytz zone. dateutil keeps only the file that it read.
    file = str(getattr(zone, "_filename", "")).rpartition("zoneinfo/")[2]
    name = getattr(zone, "key", None) or getattr(zone, "zone", None) or file
    if name and not name.startswith("/"):
        return str(name)
    offset = zone.utcoffset(None)
    return None if offset is None else _fixed(int(offset.total_seconds()))


def _fixed(east: int) -> str:
    """A POSIX zone. Its sign counts westwards, the reverse of Python's and of its own name."""
    if not east:
        return "UTC"
    hours, minutes, seconds = abs(east) // 3600, abs(east) // 60 % 60, abs(east) % 60
    sign, reverse = ("+", "-") if east > 0 else ("-", "+")
    return f"<{sign}{hours:02}{minutes:02}>{reverse}{hours:02}:{minutes:02}:{seconds:02}"


def on_clock(moment: datetime, zone: str, offset: timedelta) -> datetime:
    """A moment in R's zone if Python's rules for it agree with R's, and else at R's offset."""
    if zone == "UTC":
        return moment.astimezone(UTC)
    with contextlib.suppress(ZoneInfoNotFoundError, ValueError, OSError):
        if (local := moment.astimezone(ZoneInfo(zone))).utcoffset() == offset:
            return local
    return moment.astimezone(timezone(offset))
