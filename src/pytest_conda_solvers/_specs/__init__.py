"""Versions and match specs, read from the texts of CEP 29, 33, 43, 44 and 45.

No solver's parser is used, so that the oracle can see a fault in one.
"""

from .spec import Condition, Matchable, Spec, spec_of
from .strings import Reading, SpecError
from .syntax import KNOWN_SUBDIRS, TEST_SUBDIR
from .version import Version, version_of

__all__ = [
    "KNOWN_SUBDIRS",
    "TEST_SUBDIR",
    "Condition",
    "Matchable",
    "Reading",
    "Spec",
    "SpecError",
    "Version",
    "spec_of",
    "version_of",
]
