"""Checks of a whole training run: its optimizers, checkpoints, batches and processes."""
