"""Which answers are right, decided without any backend."""
