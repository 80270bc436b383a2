"""Record how a model behaves, and find the first thing that a later version does otherwise."""
