"""Thirty bugs that were reported and fixed in public projects, each reduced to a tiny model.

The reductions are model-written and model-labelled, and share no code with the projects.
"""

from . import layers, padding, sequences, training  # noqa: F401  (they fill REPORTS)
from .parts import REPORTS

__all__ = ["REPORTS"]
