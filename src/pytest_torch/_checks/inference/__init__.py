"""What any model should keep to in eval mode, however it is run."""
