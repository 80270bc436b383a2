"""Results of backends on cases, and their differences, as text, JSON, Markdown and HTML."""
