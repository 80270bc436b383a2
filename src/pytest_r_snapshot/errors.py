"""The mistakes that a user can make, as one family, and the plugin's warnings."""


class RSnapshotError(Exception):
    """The base of every error of this plugin. A mismatch is an `AssertionError` instead."""


class ChunkParseError(RSnapshotError):
    """The R chunks of a file are malformed."""


class ChunkLabelMissingError(ChunkParseError):
    """A file has R chunks, and none of them has a label."""


class DuplicateChunkLabelError(ChunkParseError):
    """Two chunks of one file have the same label."""


class UnclosedChunkError(ChunkParseError):
    """A chunk has no closing fence."""


class ChunkNotFoundError(RSnapshotError):
    """No chunk has the label that was asked for."""


class SnapshotNameError(RSnapshotError):
    """A name or an extension cannot be part of a file name."""


class SnapshotNotFoundError(RSnapshotError):
    """A snapshot has not been recorded yet."""


class StaleSnapshotError(RSnapshotError):
    """A snapshot is not what R gave for the present code and inputs."""


class NewerFormatError(StaleSnapshotError):
    """A later release of the plugin wrote a snapshot, so this one neither reads nor replaces it."""


class SnapshotDriftError(RSnapshotError):
    """Today's R gives another result than the snapshot holds."""


class EmptySearchError(RSnapshotError):
    """A search tested nothing: R refused nearly every input, or gave only NA or NULL."""


class SnapshotClashError(RSnapshotError):
    """Two different pieces of code ask for one snapshot file."""


class UnsupportedValueError(RSnapshotError):
    """An R value cannot be stored, or a Python input cannot be passed to R."""


class RscriptNotFoundError(RSnapshotError):
    """R is needed, and is not installed where the settings say."""


class RExecutionError(RSnapshotError):
    """A chunk failed, ended R or ran out of time."""


class RWarning(UserWarning):
    """A warning that R gave while a chunk was recorded."""


class RSnapshotWarning(UserWarning):
    """A check may prove less than it seems to."""
