"""Look for faults in random worlds, and group them by cause."""
