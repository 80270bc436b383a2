"""The pieces of R's serialization format, which `unserialize()` reads without evaluating.

The format is version 2 of XDR, from the chapter "Serialization Formats" of R Internals.
"""

import math
import struct
from collections.abc import Mapping, Sequence

from ..errors import UnsupportedValueError

# The numbers of R's storage types, and the flags that go with them.
_SYMBOL, _PAIR, _CHAR, _LOGICAL, _INTEGER, DOUBLE, COMPLEX = 1, 2, 9, 10, 13, 14, 15
_STRING, LIST, _RAW, _S4 = 16, 19, 24, 25
_IS_OBJECT, _HAS_ATTRIBUTES, _HAS_TAG, _IS_UTF8, _IS_S4 = 1 << 8, 1 << 9, 1 << 10, 1 << 15, 1 << 16
_NA_INTEGER = -(2**31)
_NA_DOUBLE = bytes.fromhex("7ff00000000007a2")
_NAN = bytes.fromhex("7ff8000000000000")
HEADER = b"X\n" + struct.pack(">3i", 2, 0x040000, 0x020300)
NULL = (254).to_bytes(4)


def double(number: float | None) -> bytes:
    if number is None:
        return _NA_DOUBLE
    # The bits of a NaN differ between machines, and the hash must not.
    return _NAN if math.isnan(number) else struct.pack(">d", number)


def integers(numbers: Sequence[int | None], code: int = _INTEGER) -> bytes:
    filled = [_NA_INTEGER if number is None else number for number in numbers]
    return struct.pack(f">{len(filled) + 2}i", code, len(filled), *filled)


def logicals(values: Sequence[bool | None]) -> bytes:
    return integers(values, _LOGICAL)


def raw(data: bytes) -> bytes:
    return struct.pack(">2i", _RAW, len(data)) + data


def strings(texts: Sequence[str | None], path: str = "a string") -> bytes:
    return vector(_STRING, [_char(text, path) for text in texts])


def _char(text: str | None, path: str) -> bytes:
    if text is None:
        return struct.pack(">2i", _CHAR, -1)
    encoded = text.encode(errors="ignore")
    if "\0" in text or encoded.decode() != text:
        raise UnsupportedValueError(
            f"{path} holds {text!r:.80}, and R's strings cannot hold a NUL or a lone surrogate. "
            "Remove that character."
        )
    return struct.pack(">2i", _CHAR | _IS_UTF8, len(encoded)) + encoded


def vector(code: int, parts: Sequence[bytes]) -> bytes:
    return struct.pack(">2i", code, len(parts)) + b"".join(parts)


def named_list(parts: Mapping[str, bytes]) -> bytes:
    names = strings(list(parts), "a name in inputs")
    return with_attributes(vector(LIST, list(parts.values())), {"names": names})


def s4(name: str, package: str, slots: Mapping[str, bytes]) -> bytes:
    own_class = with_attributes(strings([name]), {"package": strings([package])})
    return with_attributes((_S4 | _IS_S4 | _IS_OBJECT).to_bytes(4), {**slots, "class": own_class})


def with_attributes(
    bare: bytes, attributes: Mapping[str, bytes], classes: Sequence[str] = ()
) -> bytes:
    if classes:
        attributes = {**attributes, "class": strings(classes)}
    if not attributes:
        return bare
    flags = int.from_bytes(bare[:4]) | _HAS_ATTRIBUTES | (_IS_OBJECT if classes else 0)
    tag = struct.pack(">2i", _PAIR | _HAS_TAG, _SYMBOL)
    pairs = [tag + _char(name, "an attribute") + value for name, value in attributes.items()]
    return b"".join([flags.to_bytes(4), bare[4:], *pairs, NULL])
