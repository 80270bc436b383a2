"""ModelSuite, its configs, and what is refused at collection."""
