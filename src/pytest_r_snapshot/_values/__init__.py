"""Values: Python data on its way to R, what R stored, and comparing the two."""
