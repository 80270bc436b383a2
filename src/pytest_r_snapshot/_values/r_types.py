"""The types of R values, as they are named in a snapshot."""

from enum import StrEnum


class RType(StrEnum):
    NULL = "null"
    LOGICAL = "logical"
    INTEGER = "integer"
    INTEGER64 = "integer64"
    DOUBLE = "double"
    COMPLEX = "complex"
    CHARACTER = "character"
    RAW = "raw"
    FACTOR = "factor"
    DATE = "date"
    DATETIME = "datetime"
    DURATION = "duration"
    LIST = "list"
    FRAME = "data.frame"
    SPARSE = "sparse"


WHOLE = frozenset({RType.INTEGER, RType.INTEGER64, RType.RAW})
NUMBERS = WHOLE | {RType.DOUBLE, RType.COMPLEX}
TEXTS = frozenset({RType.CHARACTER, RType.FACTOR})
MOMENTS = frozenset({RType.DATE, RType.DATETIME})
TIMES = MOMENTS | {RType.DURATION}
ATOMIC = NUMBERS | TEXTS | TIMES | {RType.LOGICAL}
