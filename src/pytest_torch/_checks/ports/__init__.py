"""Checks of a model against another implementation, or against its own past."""
