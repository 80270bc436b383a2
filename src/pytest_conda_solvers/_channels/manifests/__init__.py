"""The files in which people say what to install. Each reader returns ``Environment`` records."""
