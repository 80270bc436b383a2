"""Run a model from a known state and put it back. Knows nothing of what its inputs mean."""
