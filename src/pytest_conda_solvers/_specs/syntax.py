"""Split the text of a match spec into its fields (CEP 29), without judging their values.

The legacy spellings that conda still takes are read as conda reads them, because suites hold
them: comments, ``[optional]``, ``(target=...)``, ``feature@``, `` if ...`` and mixed separators.
"""

import re
from dataclasses import dataclass, field
from urllib.parse import unquote, urlsplit

from .strings import SpecError

KNOWN_SUBDIRS = (
    *("noarch", "emscripten-wasm32", "wasi-wasm32", "freebsd-64", "zos-z"),
    *("linux-32", "linux-64", "linux-aarch64", "linux-armv6l", "linux-armv7l", "linux-ppc64"),
    *("linux-ppc64le", "linux-riscv64", "linux-s390x"),
    *("osx-64", "osx-arm64", "win-32", "win-64", "win-arm64"),
)

TEST_SUBDIR = "conda-test"
"""conda's own tests search this subdir, which is no platform."""

_QUOTED = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""
_PAIR = re.compile(rf"([\w-]+)=\s*({_QUOTED}|\[(?:{_QUOTED}|[^\]'\"])*\]|[^\s,'\"\[\]]*)")
_REGEX = re.compile(r"\^\S*?\$(?![\w$])")
_BRACKETS = re.compile(r"\[((?:[^\[\]]|\[[^\[\]]*\])*)\]")
_LEGACY_PARENS = re.compile(r"\(\s*((?:optional\b|[a-z_]+=)[^()]*)\)$")
_FILE = re.compile(
    r"(?P<name>[^/:\s]+)-(?P<version>[^-/\s]+)-(?P<build>[^-/\s]+?)\.(conda|tar\.bz2)"
)
_NAME = re.compile(r"\^\S*?\$|[\w.*-]+", re.ASCII)
_LOOSE_SPACE = re.compile(r"(?<=[<>=!~,|(])\s+|\s+(?=[,|)])")
_BUILD_SEPARATOR = re.compile(r"\s+=?(?![=<>!~])|(?<=[^<>=!~,|(])=(?!=)")


@dataclass
class Parts:
    name: str = "*"
    fields: dict[str, str] = field(default_factory=dict)
    also_fuzzy: bool = False
    """The spelling is ``name =version build``: fuzzy by the text, exact in conda and rattler."""
    ignored: list[str] = field(default_factory=list)


def masked(text: str) -> str:
    """Return the text with quoted parts blanked out, so that a search cannot land in one."""
    return re.sub(_QUOTED, lambda match: "'" * len(match[0]), text)


def unquoted(value: str) -> str:
    if not re.fullmatch(_QUOTED, value):
        return value
    return re.sub(r"""\\([\\'"])""", r"\1", value[1:-1])


def split_spec(text: str) -> Parts:
    parts = Parts()
    text = text[: len(masked(text).partition("#")[0])].strip()
    if condition := re.search(r"\s+if\s", masked(text)):
        parts.ignored.append(text[condition.start() :].strip())
        text = text[: condition.start()]
    if not text:
        raise SpecError("it is empty")
    if text.endswith("@"):
        parts.fields["track_features"] = text[:-1]
    elif (file := _FILE.fullmatch(unquote(text.rpartition("/")[2]))) and "[" not in text:
        parts.name = file["name"]
        parts.fields = {"version": f"=={file['version']}", "build": file["build"], "fn": file[0]}
        _set_channel(parts, text.rpartition("/")[0])
    else:
        text, keywords = _split_keywords(text, parts)
        _split_positional(text, parts)
        parts.also_fuzzy &= "version" not in keywords
        _set_channel(parts, keywords.pop("channel", ""))
        parts.fields |= keywords
    return parts


def _split_keywords(text: str, parts: Parts) -> tuple[str, dict[str, str]]:
    """Return the positional part of a spec, and what its brackets hold."""
    keywords: dict[str, str] = {}
    if legacy := _LEGACY_PARENS.search(masked(text)):
        keywords |= _pairs(text[slice(*legacy.span(1))], parts)
        text = text[: legacy.start()]
    if subdir := re.search(r"\[[\w-]+\](?=:)", masked(text)):
        parts.ignored.append(subdir[0])
        text = text[: subdir.start()] + text[subdir.end() :]
    mask = masked(text)
    head = _REGEX.sub(lambda match: "^" * len(match[0]), mask)
    if (start := head.find("[")) >= 0:
        brackets = _BRACKETS.match(mask, start)
        if not brackets:
            raise SpecError('"]" is missing')
        after = text[brackets.end() :].strip()
        if "[" in after:
            raise SpecError("it has more than one pair of square brackets")
        keywords = _pairs(text[slice(*brackets.span(1))], parts) | keywords
        parts.ignored += [after] if after else []
        text = text[:start]
    for key in ("name", "namespace", "optional", "target"):
        keywords.pop(key, None)
    return text.strip(), keywords


def _pairs(text: str, parts: Parts) -> dict[str, str]:
    pairs = {}
    for key, value in _PAIR.findall(text):
        pairs[key] = unquoted(value).strip()
        if not pairs[key]:
            raise SpecError(f'"{key}" has no value')
    scraps = _PAIR.sub(" ", text).replace(",", " ").split()
    parts.ignored += [scrap for scrap in scraps if scrap != "optional"]
    return pairs


def _split_positional(text: str, parts: Parts) -> None:
    mask = _REGEX.sub(lambda match: match[0].replace(":", "^"), text)
    if (colon := mask.rfind(":")) >= 0:
        _set_channel(parts, text[: max(mask.rfind(":", 0, colon), 0)].strip())
        text = text[colon + 1 :].lstrip()
    name = _NAME.match(text)
    if not name:
        raise SpecError('it does not begin with a package name, or "*" for any')
    parts.name, rest = name[0], text[name.end() :]
    if rest and not re.match(r"[\s<>=!~(]", rest):
        raise SpecError(f'a package name cannot hold "{rest[0]}"')
    spaced = rest[:1].isspace()
    rest = _LOOSE_SPACE.sub("", rest.strip())
    if rest in ("", "="):
        return
    mask = _REGEX.sub(lambda match: "^" * len(match[0]), rest)
    separator = _BUILD_SEPARATOR.search(mask)
    version = rest[: separator.start()] if separator else rest
    if re.search(r"\s", version):
        raise SpecError(f'"," or "|" is missing in "{version}"')
    if separator:
        parts.fields["build"] = rest[separator.end() :]
        if not parts.fields["build"]:
            raise SpecError('a build is missing after "="')
    if version.startswith("==="):
        version = version[1:]
    elif re.fullmatch(r"=[<>][^=,|]*", version):
        version = version[1:] + ("" if separator or version.endswith("*") else "*")
    elif separator and re.fullmatch(r"=[^=,|]+", version):
        version = version[1:]
        parts.also_fuzzy = spaced and separator[0].isspace()
    parts.fields["version"] = version


def _set_channel(parts: Parts, text: str) -> None:
    """A case knows its channels by name, so a URL stands for the name in its path."""
    if "://" in text:
        address = urlsplit(text)
        text = address.path.strip("/") or address.netloc
    channel, _, subdir = text.rstrip("/").rpartition("/")
    if channel and subdir in KNOWN_SUBDIRS:
        parts.fields.update(channel=channel, subdir=subdir)
    elif text:
        parts.fields["channel"] = text.rstrip("/")
