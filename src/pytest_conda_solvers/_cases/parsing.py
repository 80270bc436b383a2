"""Parse YAML into mappings and lists that remember their lines.

A scalar stays text unless its key is known to hold a number or a flag, so ``version: 1.10``
and ``name: no`` mean what they say. The parser's events are consumed in a loop and aliases are
counted, never expanded, so a hostile file is refused before it costs stack or memory.
"""

from collections.abc import Container
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import yaml

MAX_ALIASED_VALUES = 5_000_000
MAX_DEPTH = 100

_NULLS = frozenset({"", "~", "null", "Null", "NULL"})
_CORE_TAGS = {f"tag:yaml.org,2002:{name}" for name in ("str", "int", "float", "bool", "null")}
_NO_KEY = object()


class Mapping(dict[Any, Any]):
    __slots__ = ("lines",)
    lines: dict[Any, int]


class Sequence(list[Any]):
    __slots__ = ("lines",)
    lines: list[int]


class YamlError(Exception):
    """The text is not YAML, or is past a limit."""

    def __init__(self, line: int, message: str) -> None:
        super().__init__(message)
        self.line = line


@dataclass
class Parsed:
    documents: list[Any] = field(default_factory=list)
    flaws: list[tuple[int, str]] = field(default_factory=list)
    """Lines that lose data in a suite. Other tools' files may have them, so they do not raise."""


@dataclass(slots=True)
class _Open:
    """A mapping or list whose end has not been read yet."""

    node: Any
    line: int
    anchor: str | None
    values_before: int
    key: Any = _NO_KEY
    key_line: int = 0


def parse(data: bytes, typed_keys: Container[str]) -> Parsed:
    """Parse ``data``. Only plain scalars under ``typed_keys`` become numbers and booleans."""
    try:
        return _build(yaml.CSafeLoader(data), typed_keys)
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        context = (
            error.context_mark and f" ({error.context}, from line {error.context_mark.line + 1})"
        )
        raise YamlError(
            line, f"invalid YAML: {error.problem}{context or ''}. Check the indentation and quotes."
        ) from None
    except yaml.reader.ReaderError as error:
        line = data.count(b"\n", 0, error.position) + 1
        raise YamlError(line, f"invalid YAML: {error.reason}. Save the file as UTF-8.") from None


def _build(loader: Any, typed_keys: Container[str]) -> Parsed:
    parsed = Parsed()
    anchors: dict[str, tuple[Any, int]] = {}
    stack: list[_Open] = []
    values = aliased = 0
    value: Any
    while (event := loader.get_event()) is not None:
        kind = type(event)
        line = event.start_mark.line + 1
        if kind is yaml.ScalarEvent:
            value = event.value
            values += 1
            if event.tag is not None and event.tag not in _CORE_TAGS:
                parsed.flaws.append((line, f"{event.tag} is read as a YAML tag. Quote the value."))
            if event.anchor:
                anchors[event.anchor] = (event, 1)
            if event.implicit[0]:
                value = _plain(loader, value, stack, typed_keys)
        elif kind is yaml.MappingStartEvent or kind is yaml.SequenceStartEvent:
            if len(stack) >= MAX_DEPTH:
                raise YamlError(line, f"nested over {MAX_DEPTH} levels deep. Flatten the file.")
            value = Mapping() if kind is yaml.MappingStartEvent else Sequence()
            value.lines = {} if kind is yaml.MappingStartEvent else []
            stack.append(_Open(value, line, event.anchor, values))
            values += 1
            continue
        elif kind is yaml.MappingEndEvent or kind is yaml.SequenceEndEvent:
            closed = stack.pop()
            value, line = closed.node, closed.line
            if kind is yaml.MappingEndEvent and "<<" in value:
                _merge(value)
            if closed.anchor:
                anchors[closed.anchor] = (value, values - closed.values_before)
        elif kind is yaml.AliasEvent:
            if event.anchor not in anchors:
                raise YamlError(
                    line,
                    f"*{event.anchor} is read as an alias, but no anchor of that name ends before "
                    "it. Define the anchor first, or quote the value.",
                )
            value, size = anchors[event.anchor]
            if type(value) is yaml.ScalarEvent:
                text = value.value
                value = _plain(loader, text, stack, typed_keys) if value.implicit[0] else text
            values += size
            aliased += size
            if aliased > MAX_ALIASED_VALUES:
                raise YamlError(
                    line,
                    f"aliases expand to over the limit of {MAX_ALIASED_VALUES:,} values. "
                    "Split the file, or move shared packages into a channel folder.",
                )
        else:
            continue
        if stack:
            _add(stack[-1], value, line, parsed)
        else:
            parsed.documents.append(value)
    return parsed


def _plain(loader: Any, text: str, stack: list[_Open], typed_keys: Container[str]) -> Any:
    if text in _NULLS:
        return None
    if stack and stack[-1].key in typed_keys:
        tag = loader.resolve(yaml.ScalarNode, text, (True, False))
        if tag in _CORE_TAGS:
            with suppress(ValueError):  # PyYAML takes "0x_" for a number, and cannot read it
                return loader.yaml_constructors[tag](loader, yaml.ScalarNode(tag, text))
    return text


def _add(parent: _Open, value: Any, line: int, parsed: Parsed) -> None:
    node = parent.node
    if type(node) is Sequence:
        node.append(value)
        node.lines.append(line)
    elif parent.key is _NO_KEY:
        if not isinstance(value, str):
            parsed.flaws.append((line, "a key is not text. Quote it, or the value that holds it."))
            value = f"<line {line}>"
        elif value in node:
            advice = f"Only one can count: remove this one or that on line {node.lines[value]}."
            parsed.flaws.append((line, f'duplicate key "{value}". {advice}'))
        parent.key, parent.key_line = value, line
    else:
        node.setdefault(parent.key, value)
        node.lines.setdefault(parent.key, parent.key_line)
        parent.key = _NO_KEY


def _merge(mapping: Mapping) -> None:
    """Apply a ``<<`` key. The mapping's own keys win, then the earlier source."""
    sources, line = mapping.pop("<<"), mapping.lines.pop("<<")
    for source in sources if isinstance(sources, Sequence) else [sources]:
        if not isinstance(source, Mapping):
            raise YamlError(line, '"<<" merges mappings only. Give it an alias of a mapping.')
        for key, value in source.items():
            mapping.setdefault(key, value)
            mapping.lines.setdefault(key, source.lines[key])
