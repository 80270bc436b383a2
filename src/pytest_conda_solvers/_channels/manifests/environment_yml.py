"""An ``environment.yml``. conda reads it, once the selectors of other tools are applied."""

import ast
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import msgspec
import yaml

from ..._cases.suite import shown
from ..._errors import SolverTestsError, did_you_mean
from ..._solving.registry import require_conda
from ..._specs import KNOWN_SUBDIRS
from .environment import DEFAULT_PLATFORM, Environment, text_of

_COMMENT = re.compile(r"\s*[^\s#].*\s#\s*\[([^\[\]]*)\]\s*(?:#.*)?")
_KEY = re.compile(r"sel\((.*)\)")


class _File(msgspec.Struct):
    dependencies: list[str | dict[str, str | list[str] | None]]
    channels: list[str] | None = None
    platforms: list[str] = []


def read_environment_yml(path: Path, platforms: Sequence[str]) -> list[Environment]:
    text = text_of(path)
    try:
        listed = _parsed(text).platforms
        return [_on(platform, text, path) for platform in platforms or listed or [DEFAULT_PLATFORM]]
    except SolverTestsError as error:
        raise SolverTestsError(f"{shown(path)}: {error}") from None


def _on(platform: str, text: str, path: Path) -> Environment:
    require_conda()
    from ..._solving.conda_env import read_environment

    file = _parsed("\n".join(_selected_lines(text, platform)))
    specs: list[Any] = []
    unchecked: list[str] = []
    for item in file.dependencies:
        for key, value in item.items() if isinstance(item, dict) else [("sel(True)", item)]:
            values = [value] if isinstance(value, str) else value or []
            if selector := _KEY.fullmatch(key):
                specs += values if _holds(selector[1], platform) else []
            elif key == "pip":
                specs += ["pip"] if values else []
                unchecked += (f"{each} (PyPI)" for each in values)
            else:
                raise SolverTestsError(
                    f'dependencies has the key "{key}". Write a spec without a colon, "pip:" or '
                    'a selector such as "sel(win):".'
                )
    plain = {"channels": file.channels or [], "dependencies": specs}
    channels, specs = read_environment(yaml.safe_dump(plain))
    return Environment(
        title=f"{shown(path)} on {platform}",
        platform=platform,
        specs=specs,
        channels=[channel for channel in channels if channel != "nodefaults"],
        base=path.parent,
        add_pip=True,
        unchecked=unchecked,
    )


def _parsed(text: str) -> _File:
    try:
        fields = yaml.load(text, yaml.CBaseLoader)  # every scalar stays text
        # A key that has lost all its items to selectors is an empty text.
        fields = {k: v or [] for k, v in fields.items()} if isinstance(fields, dict) else fields
        return msgspec.convert(fields, _File)
    except (yaml.YAMLError, msgspec.ValidationError) as error:
        problem = " ".join(str(error).split())
        raise SolverTestsError(f"this is no environment file ({problem}). Correct it.") from None


def _selected_lines(text: str, platform: str) -> Iterator[str]:
    """Blank each line whose selector is false, with what is indented below it."""
    dropped: int | None = None
    for number, line in enumerate(text.split("\n"), 1):
        indent = len(line) - len(line.lstrip())
        if dropped is not None and (indent > dropped or not line.strip()):
            yield ""
            continue
        selector = _COMMENT.fullmatch(line)
        try:
            dropped = indent if selector and not _holds(selector[1], platform) else None
        except SolverTestsError as error:
            raise SolverTestsError(f"line {number}: {error}") from None
        yield line if dropped is None else ""


def _holds(selector: str, platform: str) -> bool:
    words, known = _words(platform), {word for each in KNOWN_SUBDIRS for word in _words(each)}

    def value(node: ast.expr | None) -> bool:
        match node:
            case ast.Constant(value=bool(truth)):
                return truth
            case ast.Name(id=word) if word in known:
                return word in words
            case ast.UnaryOp(op=ast.Not(), operand=operand):
                return not value(operand)
            case ast.BoolOp(op=operator, values=terms):
                truths = list(map(value, terms))
                return all(truths) if isinstance(operator, ast.And) else any(truths)
        raise SolverTestsError(
            f'"{selector}" is no selector of a platform.{did_you_mean(selector, known)} Write one '
            'such as "win" or "linux and not aarch64", or a comment without brackets.'
        )

    try:
        return value(ast.parse(selector.strip(), mode="eval").body)
    except SyntaxError:
        return value(None)


def _words(platform: str) -> set[str]:
    """Return the selectors of conda-build and conda-lock that are true on a platform."""
    system, _, machine = platform.partition("-")
    intel = {"64": ["x86", "x86_64", f"{system}64"], "32": ["x86", f"{system}32"]}
    unix = ["unix"] if system in ("linux", "osx", "freebsd", "emscripten") else []
    return {system, *intel.get(machine, [machine]), *unix}
