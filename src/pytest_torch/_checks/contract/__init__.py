"""What any model should keep to in eval mode."""
