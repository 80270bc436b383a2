"""Repeated runs of cases, and their statistics."""
