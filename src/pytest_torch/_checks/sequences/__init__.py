"""What a model of sequences should keep to: padding, causality, caches and positions."""
