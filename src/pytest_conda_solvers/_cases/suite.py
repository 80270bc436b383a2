"""Read a YAML file into entries that know their lines, and write cases back as YAML.

Everything that can be checked without conda is checked here, so that it fails at collection.
"""

import os
import re
import sys
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec
import yaml

from .._errors import CaseError, SuiteError
from ..models import FORMAT_VERSION, TestSpec, listed
from . import detect, parsing
from .claim import cases_in
from .decode import TYPED_KEYS, decode_spec, on_each_platform
from .faults import KnownFault, known_faults
from .paths import is_bundled

TEST_FUNCTIONS = (
    *("test_solve", "test_solve_for_diff"),
    *("test_determine_constricting_specs", "test_unsatisfiable"),
)
"""The methods that every entry has, beside its own."""
NameProblem = Callable[[str], str | None]
"""Says what is wrong with the name of a backend, if anything."""
_MAX_REPORTED = 20
_SPECIAL = re.compile(r"[\[\]]|^:+|:+$|::+|[^!-~]")


@dataclass(frozen=True, slots=True)
class Entry:
    """A case and its place in a file."""

    spec: TestSpec
    path: Path
    line: int
    source: parsing.Mapping

    @property
    def class_name(self) -> str:
        """The name in a test ID. What pytest or its reports would misread is written as %XX."""
        return _SPECIAL.sub(_escaped, self.spec.name.replace(" ", "_"))

    def locate(self, *where: str | int) -> str:
        """Return ``file:line: entry "name"`` for the value at a path of keys and indexes."""
        return _locate(self.path, self.line, self.source, where)

    def explain(self, error: CaseError) -> str:
        return f"{self.locate(*error.where)}: {error}"

    def warn(self, doubt: CaseError) -> str:
        return f"{self.locate(*doubt.where)}: warning: {doubt}"

    def without_known_faults(self) -> "Entry":
        spec = msgspec.structs.replace(self.spec, xfail_solvers=None, xfail_reason=None)
        return Entry(spec, self.path, self.line, self.source)

    def skip_reason(self, solver: str) -> str | None:
        allowed = listed(self.spec.solvers)
        if allowed and solver not in allowed:
            return f"applies only to {', '.join(allowed)}, not to {solver}"
        return None

    def known_fault(self, solver: str, version: str | None = None) -> KnownFault | None:
        """Without ``version``, only a fault of every release is found."""
        for fault in known_faults(self.spec):
            holds = fault.versions is None if version is None else fault.holds_for(version)
            if fault.solver == solver and holds:
                return fault
        return None


def load_suite(
    path: Path, name_problem: NameProblem | None = None, *, named: bool = False
) -> list[Entry] | None:
    """Return the entries of a suite, or None if the file is some other YAML.

    A file that the user ``named`` is taken for a suite, whatever it looks like.
    """
    data = detect.read_head(path)
    if not named and not detect.may_be_suite(data):
        return None
    try:
        if len(data) > detect.MAX_FILE_BYTES:
            limit = detect.MAX_FILE_BYTES // 2**20
            raise parsing.YamlError(1, f"the file is over the limit of {limit} MiB. Split it.")
        parsed = parsing.parse(data, TYPED_KEYS)
    except parsing.YamlError as error:
        if named or detect.claims_to_be_suite(data):
            raise SuiteError(f"{shown(path)}:{error.line}: {error}") from None
        return None
    # A flaw such as a second "tests:" key can keep the cases out of the documents.
    if not any(cases_in(parsed.documents, 4)) and not (
        parsed.flaws and detect.claims_to_be_suite(data)
    ):
        if not named:
            return None
        if not any(isinstance(root, dict) and root.get("tests") for root in parsed.documents):
            raise SuiteError(
                f'{shown(path)}:1: not a solver suite. It needs a top-level "tests:" list of cases.'
            )

    tests = _tests_list(path, parsed)
    problems = [_locate_flaw(path, tests, line, flaw) for line, flaw in parsed.flaws]
    entries: list[Entry] = []
    first_use: dict[tuple[str, str], int] = {}
    for source, line in zip(tests, tests.lines, strict=True):
        try:
            spec = decode_spec(source)
            if is_bundled(path):
                spec = msgspec.structs.replace(spec, oracle="best")
            if name_problem:
                _check_solver_names(spec, name_problem)
            for each in on_each_platform(spec):
                entries.append(Entry(each, path, line, source))
                _check_unique(entries[-1], first_use)
        except CaseError as error:
            problems.append(f"{_locate(path, line, source, error.where)}: {error}")
    if len(problems) > _MAX_REPORTED:
        problems[_MAX_REPORTED:] = [f"... and {len(problems) - _MAX_REPORTED} more."]
    if problems:
        raise SuiteError("\n".join(problems))
    return entries


def dump_suite(specs: Iterable[TestSpec]) -> str:
    """Return cases as the text of a suite that ``load_suite`` reads back unchanged."""
    tests = []
    for spec in specs:
        fields = msgspec.to_builtins(spec)
        first = {key: fields[key] for key in ("name", "id", "kind")}
        last = {k: fields.pop(k) for k in ("input", "output", "error", "steps") if k in fields}
        tests.append({**first, **fields, **last})
    suite = {"format_version": FORMAT_VERSION, "tests": tests}
    return yaml.dump(suite, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=2**30)


class _Dumper(yaml.CSafeDumper):
    """Writes each package, and each list of a few strings, on one line."""

    def represent_mapping(self, tag: str, mapping: Any, flow_style: bool | None = None) -> Any:
        return super().represent_mapping(tag, mapping, "version" in mapping)

    def represent_sequence(self, tag: str, sequence: Any, flow_style: bool | None = None) -> Any:
        short = len(sequence) <= 4 and all(isinstance(item, str) for item in sequence)
        return super().represent_sequence(tag, sequence, short)


def shown(path: Path) -> str:
    """Return a path as the user would type it."""
    return os.path.relpath(path) if path.absolute().is_relative_to(Path.cwd()) else str(path)


def _tests_list(path: Path, parsed: parsing.Parsed) -> parsing.Sequence:
    root, *others = (document for document in parsed.documents if document is not None)
    if others:
        raise SuiteError(
            f'{shown(path)}:1: the file holds several YAML documents. Remove the "---" lines '
            'between them, and keep one "tests:" list.'
        )
    tests = root.get("tests") if isinstance(root, dict) else None
    if not isinstance(tests, parsing.Sequence):
        raise SuiteError(
            f"{shown(path)}:{_line_of(root, 1, ['tests'])}: the file holds solver cases, but not "
            'as a list under a top-level "tests:". Put them there, each starting with "- ".'
        )
    if (version := root.get("format_version", FORMAT_VERSION)) != FORMAT_VERSION:
        newer = isinstance(version, int) and version > FORMAT_VERSION
        raise SuiteError(
            f"{shown(path)}:{root.lines['format_version']}: format_version is {version!r}, and "
            f"this release reads {FORMAT_VERSION}. "
            + ("Update pytest-conda-solvers." if newer else "Write that number, without quotes.")
        )
    for key, value in root.items():
        stray = key != "tests" and isinstance(value, list) and list(cases_in(value, 1))
        if stray and any(all(case is not used for used in tests) for case in stray):
            raise SuiteError(
                f'{shown(path)}:{root.lines[key]}: the cases under "{key}" would never run. '
                'Move them under "tests:".'
            )
    return tests


def _escaped(match: re.Match[str]) -> str:
    text = match[0]
    # pytest puts the ID into an environment variable, which has the encoding of file names.
    fits = not text.isascii() and text.encode(sys.getfilesystemencoding(), "ignore")
    if fits and text.isprintable():
        return text
    return "".join(f"%{byte:02X}" for byte in text.encode(errors="surrogatepass"))


def _check_unique(entry: Entry, first_use: dict[tuple[str, str], int]) -> None:
    for key, value in (("id", entry.spec.id), ("name", entry.class_name)):
        if (key, value) in first_use:
            raise CaseError(
                f'duplicate {key} "{getattr(entry.spec, key)}": the entry on line '
                f"{first_use[key, value]} has it too. Give each entry its own {key}.",
                key,
            )
        first_use[key, value] = entry.line


def _check_solver_names(spec: TestSpec, name_problem: NameProblem) -> None:
    named: list[tuple[str, tuple[str | int, ...]]] = [
        *((name, ("solvers", n)) for n, name in enumerate(listed(spec.solvers))),
        *((fault.solver, ("xfail_solvers", n)) for n, fault in enumerate(known_faults(spec))),
    ]
    for key in ("message_includes", "message_excludes"):
        if isinstance(messages := getattr(getattr(spec, "error", None), key, None), dict):
            named += [(name, ("error", key, name)) for name in messages]
    for name, where in named:
        if problem := name_problem(name):
            raise CaseError(f"{where[-2]}: {problem}", *where)


def _line_of(node: Any, line: int, where: Iterable[str | int]) -> int:
    """Follow a path as far as the file has it, and return the line reached."""
    for step in where:
        try:
            node, line = node[step], node.lines[step]
        except (LookupError, TypeError, AttributeError):
            break
    return line


def _locate(path: Path, line: int, source: Any, where: Iterable[str | int]) -> str:
    name = source.get("name") if isinstance(source, dict) else None
    label = f'entry "{name}"' if isinstance(name, str) else "entry without a name"
    return f"{shown(path)}:{_line_of(source, line, where)}: {label}"


def _locate_flaw(path: Path, tests: parsing.Sequence, line: int, flaw: str) -> str:
    before = [source for source, start in zip(tests, tests.lines, strict=True) if start <= line]
    place = _locate(path, line, before[-1], ()) if before else f"{shown(path)}:{line}"
    return f"{place}: {flaw}"
