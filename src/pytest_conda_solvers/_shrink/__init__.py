"""Make a world smaller while a symptom stays."""
