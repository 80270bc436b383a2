"""Turn the bytes of a user's file into text, whatever git or an editor did to its line ends."""

from .normalize import normalize_newlines

BOM = "\ufeff"


def decode(data: bytes, encoding: str = "utf-8", errors: str = "strict") -> str:
    return plain(data.decode(encoding, errors))


def plain(text: str) -> str:
    return normalize_newlines(text).removeprefix(BOM)
