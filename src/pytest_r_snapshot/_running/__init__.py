"""Running R: its processes, and what is sent to them and comes back."""
