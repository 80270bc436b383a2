"""Compare backends on the same cases: the table, its renderings, and its baseline."""
