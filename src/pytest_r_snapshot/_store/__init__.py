"""The store: snapshot files, their metadata, staleness, pruning and review."""
