"""Trees of tensors, comparing them, and tolerances. Knows nothing of models."""
