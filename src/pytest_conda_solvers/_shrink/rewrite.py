"""Read and rewrite the records and the specs of an input, wherever it has them."""

import re
from collections.abc import Callable, Iterable, Iterator
from typing import Any, TypeVar

from msgspec.structs import replace

from .._specs import SpecError, spec_of
from .._world.world import is_comment
from ..models import Package, TestInput, listed

T = TypeVar("T")

REQUEST = ("specs_to_add", "specs_to_remove")
ROOTS = (*REQUEST, "history_specs", "pinned_packages", "pinned_file")
SPEC_LISTS = (*ROOTS, "aggressive_update_packages")
_EXTRA = "extra:"


def entries(given: TestInput, key: str) -> list[Any]:
    value = getattr(given, key)
    items = value if isinstance(value, list) else listed(value)
    return [item for item in items if not is_comment(item)] if key == "pinned_file" else items


def records_of(given: TestInput) -> list[Package]:
    """Return the records that the input spells out, in its channels and in its prefix."""
    return [*given.packages, *(e for e in entries(given, "prefix") if isinstance(e, Package))]


def relations_of(package: Package) -> Iterator[tuple[str, str]]:
    """Yield each spec of a record with its place: "depends", "constrains" or "extra:NAME"."""
    yield from (("depends", text) for text in listed(package.depends))
    yield from (("constrains", text) for text in listed(package.constrains))
    for extra, texts in (package.extra_depends or {}).items():
        yield from ((_EXTRA + extra, text) for text in listed(texts))


def unique(items: Iterable[T]) -> list[T]:
    return list(dict.fromkeys(items))


def with_lists(given: TestInput, **lists: list[Any]) -> TestInput:
    # An empty aggressive_update_packages overrides conda's default, so it is not the same as none.
    kept_empty = ("packages", "pip_installed", "aggressive_update_packages")
    changed = {
        key: value if value or key in kept_empty else None
        for key, value in lists.items()
        if value != entries(given, key)
    }
    return replace(given, **changed)


def map_records(given: TestInput, change: Callable[[Package], Package | None]) -> TestInput:
    prefix = [change(e) if isinstance(e, Package) else e for e in entries(given, "prefix")]
    packages = map(change, given.packages)
    return with_lists(
        given, packages=[p for p in packages if p], prefix=[entry for entry in prefix if entry]
    )


def map_relations(given: TestInput, change: Callable[[Package, str, str], str | None]) -> TestInput:
    def of_package(package: Package) -> Package:
        before = list(relations_of(package))
        after = unique((key, new) for key, text in before if (new := change(package, key, text)))
        if after == before:
            return package
        lists: dict[str, Any] = {}
        for key, text in after:
            lists.setdefault(key, []).append(text)
        depends, constrains = lists.pop("depends", None), lists.pop("constrains", None)
        extras = {key.removeprefix(_EXTRA): texts for key, texts in lists.items()}
        return replace(
            package, depends=depends, constrains=constrains, extra_depends=extras or None
        )

    return map_records(given, of_package)


def map_specs(given: TestInput, change: Callable[[str], str | None]) -> TestInput:
    """Change or drop the specs of the records, the request, the history and the settings."""
    lists = {key: unique(filter(None, map(change, entries(given, key)))) for key in SPEC_LISTS}
    return map_relations(with_lists(given, **lists), lambda _, __, text: change(text))


def without_field(text: str, key: str) -> str:
    """Return a spec without one of its fields, such as its version or its condition."""
    spec = spec_of(text)
    if key not in spec.fields:
        return text
    fields = {other: value for other, value in spec.fields.items() if other != key}
    # Older clients read only this form of a version and a build in a record.
    build = fields.pop("build", "")
    version = fields.pop("version", "*" if build else "")
    head = " ".join(filter(None, [spec.name, version, build]))
    if channel := fields.pop("channel", ""):
        head = f"{channel}::{head}"
    pairs = (f"{k}={v}" if v.startswith("[") else f'{k}="{v}"' for k, v in fields.items())
    return f"{head}[{', '.join(pairs)}]" if fields else head


def simpler_spellings(text: str) -> list[str]:
    """Return specs with the name in lower case, with fewer spaces, or with a part left out."""
    spec = spec_of(text)
    version = spec.fields.get("version", "")
    clauses = re.findall(r"[^(),|\s][^(),|]*", version)
    options = [
        re.sub(re.escape(spec.name), spec.name, text, count=1, flags=re.IGNORECASE),
        " ".join(text.split()),
        without_field(text, "build"),
        without_field(text, "version"),
        *(text.replace(version, clause, 1) for clause in clauses if "^" not in version),
    ]
    if spec.fields.keys() <= {"version", "build"} and version:
        options.append(
            " ".join(
                [spec.name, *filter(None, ["".join(version.split()), spec.fields.get("build")])]
            )
        )

    def size(each: str) -> tuple[int, int]:
        return len(each), sum(map(str.isupper, each))

    return unique(each for each in options if size(each) < size(text) and _is_spec(each))


def _is_spec(text: str) -> bool:
    try:
        spec_of(text)
    except SpecError:
        return False
    return True


def specs_of(given: TestInput) -> list[str]:
    """Return the specs of the request, the history, the pins and the channels' records."""
    texts = [text for key in ROOTS for text in entries(given, key)]
    return unique([*texts, *(text for p in given.packages for _, text in relations_of(p))])


SPELLINGS = {
    "capitals": r"^[\w.-]*[A-Z]",
    "regex": r"\^.*\$",
    "parentheses": r"\(",
    "inner-glob": r"\*\.\d|\.\*\.",
    "any-clause": r"\*[,|](?<![\w.]..)|[,|]\*(?![.\w])",
    "fuzzy-clause": r"[,|]=[^=]",
    "equal-glob": r"==[\w.!+]+\*",
    "compatible": r"~=",
    "spaces": r"  |[<>=,] \d| ,",
    "build-glob": r"[\w*][ =]+['\"]?(?:[A-Za-z][\w.]*\*|\*[\w.]*[A-Za-z_])",
    "keyword": r"\[version=",
}
"""The rarer ways to write a spec, each with a pattern that finds it."""
