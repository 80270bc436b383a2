"""The logic of ``fuzz`` and ``reduce``, which share a shrinker and a pool of limited workers."""
