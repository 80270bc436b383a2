"""A case as plain data: records, prefix and request, and its channels on HTTP."""
