"""Fixtures, flags, the summary, and sources of models."""
