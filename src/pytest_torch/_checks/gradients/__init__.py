"""The model's gradients are right, and it learns."""
