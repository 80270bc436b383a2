"""Backends behind one interface, and the child process that limits them."""
