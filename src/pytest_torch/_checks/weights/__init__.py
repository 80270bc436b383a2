"""Checks of a model against a checkpoint, another implementation, or its own past."""
