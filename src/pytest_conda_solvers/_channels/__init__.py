"""Whole channels, and the files in which people say what they want installed from them."""
