"""pytest's nodes and the state of a run."""
