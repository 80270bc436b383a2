"""Checks of a whole training loop: its optimizers, checkpoints, batches and processes."""
