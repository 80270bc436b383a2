"""Refuse an expectation that is malformed, or that no answer could fail.

This runs before the solve, so such a mistake is never taken for a backend's expected failure.
"""

from collections.abc import Iterator

from msgspec import UNSET

from .._cases.faults import known_faults
from .._errors import CaseError, did_you_mean
from .._world.records import Reference, check_version, parse_reference, parse_spec
from .._world.world import World
from ..models import (
    DetermineConstrictingSpecsTestSpec,
    GetConstrainedPackagesTestSpec,
    SolveForDiffTestSpec,
    SolveTestSpec,
    TestError,
    TestSpec,
    UnsatisfiableTestSpec,
    listed,
)
from .symptom import KINDS, Symptom

StateSpec = SolveTestSpec | SolveForDiffTestSpec
_PIN_CONFLICT = "SpecsConfigurationConflictError"


def check_expectation(spec: TestSpec, world: World) -> None:
    for fault in known_faults(spec):
        if fault.symptom and (kind := Symptom.parse(fault.symptom).kind) not in KINDS:
            raise CaseError(
                f'"{fault.symptom}" is no symptom.{did_you_mean(kind, KINDS)} '
                f"Use one of {', '.join(KINDS)}.",
                "xfail_solvers",
            )
    if isinstance(spec, UnsatisfiableTestSpec):
        usable = ["test_unsatisfiable"]
        _check_error(spec.error, world, listed(spec.absent))
    elif isinstance(spec, DetermineConstrictingSpecsTestSpec):
        usable = ["test_determine_constricting_specs"]
        _check_constrictions(spec, world)
    elif isinstance(spec, GetConstrainedPackagesTestSpec):
        usable = ["test_get_constrained_packages"]
        _check_constrained(spec, world)
    else:
        usable = ["test_solve", "test_solve_for_diff"]
        _check_state(spec, world)
    if spec.test_function not in usable:
        raise CaseError(
            f"{spec.test_function} cannot check what this kind of entry expects. "
            f"Use {' or '.join(usable)}, or change the kind.",
            "test_function",
        )


def expected_lists(spec: StateSpec, world: World) -> dict[str, list[Reference]]:
    """Return the lists of records that the case spells out, by their key under ``output``."""
    keys = ["final_state"] if isinstance(spec, SolveTestSpec) else ["unlink_precs", "link_precs"]
    values = {key: getattr(spec.output, key) for key in keys}
    if all(value is UNSET for value in values.values()):
        return {}

    def reference(text: str, *where: str | int) -> Reference:
        found = parse_reference(text, world.platform, "output", *where)
        return found._replace(members=world.input.multichannels.get(found.parts[0] or "", ()))

    return {
        key: [
            reference(text, key, index)
            for index, text in enumerate(listed(None if value is UNSET else value))
        ]
        for key, value in values.items()
    }


def impossible_records(spec: StateSpec, world: World) -> Iterator[CaseError]:
    """Yield what the case expects although no backend could deliver it."""
    for key, references in expected_lists(spec, world).items():
        seen = set()
        for index, reference in enumerate(references):
            if not any(reference.matches(r.dist) for r in world.candidates(reference.name)):
                message = f'neither the prefix nor a channel holds "{reference}". Correct {key}.'
                yield CaseError(message, "output", key, index)
            elif reference.name in seen:
                yield CaseError(
                    f"{key} has {reference.name} twice. Keep one.", "output", key, index
                )
            seen.add(reference.name)
    for index, text in enumerate(listed(spec.output.includes)):
        wanted = parse_spec(text)
        records = world.candidates(wanted.name)
        if not wanted.is_pattern and not any(world.matches(wanted, r) for r in records):
            message = f'no record of the prefix or a channel matches "{text}". Correct includes.'
            yield CaseError(message, "output", "includes", index)
    for index, name in enumerate(listed(spec.output.names)):
        if not world.candidates(name):
            message = f'neither the prefix nor a channel has "{name}". Correct names.'
            yield CaseError(message, "output", "names", index)


def expects_relinking(spec: TestSpec, world: World) -> bool:
    """Whether the case has a record linked that is installed. No set of records shows that."""
    if not isinstance(spec, SolveForDiffTestSpec):
        return False
    for reference in expected_lists(spec, world).get("link_precs", ()):
        meant = {
            r.dist.identity for r in world.candidates(reference.name) if reference.matches(r.dist)
        }
        if (installed := world.installed.get(reference.name)) and meant == {
            installed.dist.identity
        }:
            return True
    return False


def messages_for(error: TestError, key: str, solver: str) -> list[str]:
    """Return ``message_includes`` or ``message_excludes`` as it holds for one solver."""
    messages = getattr(error, key)
    if isinstance(messages, dict) and solver not in messages:
        raise CaseError(
            f'{key} has no key for {solver}. Add one ("{solver}: []" checks nothing), or list the '
            "others under solvers.",
            *("error", key),
        )
    return listed(messages[solver] if isinstance(messages, dict) else messages)


def expected_chains(error: TestError) -> list[list[str]]:
    entries = error.entries if isinstance(error.entries, list) else listed(error.entries)
    return [listed(entry) for entry in entries]


def _check_state(spec: StateSpec, world: World) -> None:
    expected_lists(spec, world)
    for index, text in enumerate(listed(spec.output.includes)):
        parse_spec(text, "output", "includes", index)
    for index, text in enumerate(listed(spec.output.excludes)):
        where = ("output", "excludes", index)
        name = parse_spec(text, *where).name
        if not world.knows(name) and name not in listed(spec.absent):
            raise CaseError(
                f'excludes has "{text}", but neither the prefix nor a channel has that package, '
                f"so it could never fail.{did_you_mean(name, world.names())} Correct or remove it.",
                *where,
            )


def _check_error(error: TestError, world: World, absent: list[str]) -> None:
    for index, chain in enumerate(expected_chains(error)):
        for text in chain:
            parse_spec(text, "error", "entries", index)
    for key in ("requested_specs", "pinned_specs"):
        for text in listed(getattr(error, key)):
            parse_spec(text, "error", key)
        if getattr(error, key) is not None and _PIN_CONFLICT not in listed(error.exception):
            message = f"only {_PIN_CONFLICT} has {key}. Name it under exception, or remove {key}."
            raise CaseError(message, "error", key)
    if error.exception is None:
        for key, specs in (("specs_to_add", world.add), ("specs_to_remove", world.remove)):
            for index, spec in enumerate(specs):
                meant = spec.name in absent or spec.name.startswith("__") or spec.when
                if not meant and not world.knows(spec.name):
                    raise CaseError(
                        f'no channel has "{spec.name}", so any backend refuses, whatever else the '
                        f"case says.{did_you_mean(spec.name, world.names())} If that is the point, "
                        'write "exception: [PackagesNotFoundError, ResolvePackageNotFound]".',
                        *("input", key, index),
                    )


def _check_constrictions(spec: DetermineConstrictingSpecsTestSpec, world: World) -> None:
    records = spec.input.solution_records or []
    for index, record in enumerate(records):
        where = ("input", "solution_records", index)
        check_version(record.version, *where, "version")
        for text in listed(record.depends) + listed(record.constrains):
            parse_spec(text, *where)
    if world.add[0].name not in [record.name for record in records]:
        message = f"solution_records lacks the requested package {world.add[0].name}. Add it."
        raise CaseError(message, "input", "solution_records")
    for index, constriction in enumerate(spec.output.constrictions or ()):
        parse_spec(constriction.constricting_match_spec, "output", "constrictions", index)


def _check_constrained(spec: GetConstrainedPackagesTestSpec, world: World) -> None:
    given, asked = spec.input, {each.name for each in world.add}
    if not asked:
        raise CaseError("this kind examines a request. Add specs_to_add.", "input")
    indexed = {record.name for record in given.index_records or ()}
    for key, names in (("pre_packages", given.pre_packages or {}), ("index_records", indexed)):
        for name in sorted(asked.difference(names)):
            if not name.startswith("__"):
                raise CaseError(f"{key} lacks the requested package {name}. Add it.", "input", key)
    for name in sorted(set(listed(spec.output.constrained)) - asked):
        message = f"{name} is not in specs_to_add, so it cannot be held back. Correct constrained."
        raise CaseError(message, "output", "constrained")
