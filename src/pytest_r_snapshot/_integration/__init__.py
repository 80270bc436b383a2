"""One pytest run: its options, the overrides of its fixtures, and its summary."""
