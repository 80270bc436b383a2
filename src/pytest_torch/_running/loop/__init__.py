"""Run a training loop: what it is made of, one step of it, and what can be seen of it."""
