"""Compiled and exported models give what eager mode gives."""
