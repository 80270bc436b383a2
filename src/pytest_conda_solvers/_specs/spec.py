"""Match specs (CEP 29), with ``when`` (CEP 43), ``extras`` (CEP 44) and ``flags`` (CEP 45)."""

import re
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property, lru_cache
from typing import Any, Protocol

from .._errors import did_you_mean
from .conditions import parse_condition
from .expressions import Expression
from .specifiers import COMPARISONS, specifier_of
from .strings import Reading, SpecError, Test, folded, is_pattern, string_test
from .syntax import split_spec, unquoted
from .version import Version

_KEYS = (
    *("channel", "subdir", "version", "build", "build_number", "track_features", "features"),
    *("url", "fn", "md5", "sha256", "size", "timestamp", "license", "license_family"),
    *("arch", "platform", "noarch", "extras", "flags", "when"),
)
_ITEM = {"extras": r"[a-z0-9_.+-]{1,64}", "flags": r"[a-z0-9_*]+(:[a-z0-9_*]+)?"}
_LITERAL = r"[\w.+!-]+"


class Matchable(Protocol):
    """What a spec reads of a record."""

    @property
    def subdir(self) -> str: ...
    @property
    def fn(self) -> str: ...
    @property
    def fields(self) -> Mapping[str, Any]: ...


class Spec:
    """A parsed match spec. ``str`` gives it as it was written. Raises ``SpecError``."""

    def __init__(self, text: str) -> None:
        parts = split_spec(text)
        fields = parts.fields
        for key in fields.keys() - _KEYS:
            advice = did_you_mean(key, _KEYS).replace(" Did", "; did").rstrip("?")
            raise SpecError(f'records have no field "{key}"{advice}')
        self.text = text
        self.name = folded(parts.name)
        self.is_pattern = is_pattern(self.name)
        """Whether the name is a glob or a regex, and so may stand for several packages."""
        self.name_only = not fields and self.name != "*"
        self.version_only = fields.keys() <= {"version", "extras", "when"}
        """Whether the name and the version decide if a record matches."""
        self.ignored = tuple(parts.ignored)
        """Pieces of the text that say nothing, such as the ``<2`` of ``a[version=>1,<2]``."""
        self.channel = fields.get("channel")
        self.subdir = fields.get("subdir")
        self.extras = _items("extras", fields)
        self.flags = _items("flags", fields)
        self.when: Expression[Spec] | None = None
        if "when" in fields:
            self.when = parse_condition(fields["when"], _unconditional)

        self.fields = fields
        self._takes_name = string_test(self.name)
        self._takes_channel = string_test(self.channel or "*")
        self._version = specifier_of(fields.get("version", "*"), parts.also_fuzzy)
        self._tests = [
            _field_test(key, value)
            for key, value in fields.items()
            if key not in ("channel", "version", "extras", "flags", "when")
        ]
        self._tests += map(_flag_test, self.flags)

    def __str__(self) -> str:
        return self.text

    def __repr__(self) -> str:
        return f"Spec({self.text!r})"

    def takes_name(self, name: str) -> bool:
        return name == self.name or self._takes_name(name)

    def takes_version(self, version: str, reading: Reading = Reading.USUAL) -> bool:
        return self._version.matches(version, reading)

    def select_versions(self, versions: Sequence[Version], reading: Reading) -> int:
        """Return an integer whose bit ``i`` says whether the sorted version ``i`` is taken."""
        return self._version.select(versions, reading)

    def takes_channel(self, name: str) -> bool:
        return self._takes_channel(name)

    def matches(self, record: Matchable, reading: Reading = Reading.USUAL) -> bool:
        """Whether the record matches, apart from its channel, which only a world can resolve.

        ``when`` and ``extras`` say what a match entails, and select no records.
        """
        fields = record.fields
        return (
            self.takes_name(fields["name"])
            and self._version.matches(fields["version"], reading)
            and (not self._tests or all(test(record) for test in self._tests))
        )

    @cached_property
    def canonical(self) -> str:
        """The spelling of appendix A, which is the same for two ways to write one spec."""
        rest = {key: folded(self.fields[key]) for key in _KEYS if key in self.fields}
        rest["version"] = self._version.canonical
        rest = {key: value for key, value in rest.items() if value != "*"}
        head = self.name
        if "channel" in rest and not is_pattern(rest["channel"]):
            where = rest.pop("channel")
            if rest.get("subdir") and not is_pattern(rest["subdir"]):
                where += f"/{rest.pop('subdir')}"
            head = f"{where}::{head}"
        if re.fullmatch(_LITERAL + r"(?<!!)\.\*", rest.get("version", "")):
            head += f"={rest.pop('version')[:-2]}"
        elif re.fullmatch(_LITERAL, rest.get("version", "")):
            head += f"=={rest.pop('version')}"
            if re.fullmatch(_LITERAL, rest.get("build", "")):
                head += f"={rest.pop('build')}"
        if self.when:
            rest["when"] = self.when.spelt(lambda spec: spec.canonical, " and ", " or ")
        values = {key: _quoted(value) for key, value in rest.items()}
        for key, items in (("extras", self.extras), ("flags", self.flags)):
            if items:
                values[key] = f"[{','.join(map(_quoted, items))}]"
            else:
                values.pop(key, None)
        pairs = ",".join(f"{key}={value}" for key, value in values.items())
        return f"{head}[{pairs}]" if pairs else head


@lru_cache(maxsize=500_000)
def spec_of(text: str) -> Spec:
    """Parse a match spec, or return the one that was parsed from the same text."""
    return Spec(text)


def _unconditional(text: str) -> Spec:
    spec = spec_of(text)
    if spec.when:
        raise SpecError(f'"{text}" is inside a condition, so it can have no condition of its own')
    return spec


def _items(key: str, fields: Mapping[str, str]) -> tuple[str, ...]:
    text = fields.get(key, "").removeprefix("[").removesuffix("]").strip().removesuffix(",")
    items = {unquoted(item.strip()).strip() for item in text.split(",")} if text else set()
    for item in items:
        if not re.fullmatch(_ITEM[key], item):
            raise SpecError(f'"{item}" in {key} does not have the form {_ITEM[key]}')
    return tuple(sorted(items))


def _field_test(key: str, expression: str) -> Callable[[Matchable], bool]:
    test = _value_test(key, expression)
    if key in ("subdir", "fn"):
        return lambda record: test(getattr(record, key))
    missing = "0" if key == "build_number" else ""
    return lambda record: test(_as_text(record.fields.get(key), missing))


def _as_text(value: object, missing: str) -> str:
    if isinstance(value, list | tuple):
        return " ".join(value)
    return missing if value is None else str(value)


def _value_test(key: str, expression: str) -> Test:
    """Beyond the text, solvers compare build numbers, and take features as a set."""
    if key == "build_number" and (match := re.fullmatch(r"([<>]=?|[=!]=|=?)\s*(\d+)", expression)):
        compare, bound = COMPARISONS.get(match[1], COMPARISONS["=="]), int(match[2])
        return lambda text: compare(int(text), bound)
    if key == "build_number" and expression[0] in "<>=!":
        raise SpecError(f'build_number takes one comparison with a number, not "{expression}"')
    if key in ("track_features", "features") and not is_pattern(expression):
        wanted = _words(expression)
        return lambda text: _words(text) == wanted
    return string_test(expression)


def _flag_test(flag: str) -> Callable[[Matchable], bool]:
    test = string_test(flag)
    return lambda record: any(map(test, record.fields.get("flags") or ()))


def _words(text: str) -> set[str]:
    return set(text.lower().replace(",", " ").split())


def _quoted(value: str) -> str:
    escaped = re.sub(r"""(\\(?=[\\'"]|$)|')""", r"\\\1", value)
    return f"'{escaped}'"


Condition = Expression[Spec]
