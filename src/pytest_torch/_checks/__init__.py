"""The checks, and what runs them."""
