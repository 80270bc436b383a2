"""Small text clean-ups, to pass as `normalize=`."""


def normalize_newlines(text: str) -> str:
    """Turn CRLF and CR into LF."""
    return text.replace("\r\n", "\n").replace("\r", "\n")


def strip_trailing_whitespace(text: str) -> str:
    """Remove spaces and tabs from the end of each line. Lines then end in LF."""
    return "\n".join(line.rstrip(" \t") for line in normalize_newlines(text).split("\n"))
