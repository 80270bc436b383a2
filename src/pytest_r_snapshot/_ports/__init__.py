"""Calling a port, judging it against R, and searching for inputs on which the two disagree."""
