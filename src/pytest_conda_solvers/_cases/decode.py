"""Turn one parsed entry into a typed case, or say in the file's own terms what is wrong."""

import re
from collections.abc import Iterator
from typing import Any

import msgspec
from msgspec import UNSET, inspect
from msgspec.structs import replace

from .._errors import CaseError, did_you_mean
from .._specs import KNOWN_SUBDIRS
from ..models import (
    DetermineConstrictingSpecsTestSpec,
    GetConstrainedPackagesTestSpec,
    QuestionSpec,
    TestInput,
    TestModule,
    TestSpec,
    listed,
)
from .faults import known_faults
from .spellings import in_one_spelling
from .steps import in_step, steps_of

_SPEC_TYPE = inspect.type_info(TestSpec)
_PATTERN_ADVICE = {
    "name": "lower-case letters, digits and _ . + -",
    "channel": "letters, digits and _ . -, and for a label NAME/label/LABEL",
    **dict.fromkeys(
        ("multichannels", "custom_multichannels"), "names of letters, digits and _ . -"
    ),
    "tags": "letters, digits and _ . : -",
    "flags": 'lower-case letters, digits and _, with at most one ":"',
    "extra_depends": "group names of up to 64 lower-case letters, digits and _ . + -",
    "version": 'text without spaces, "/" or "-"',
    "build": 'text without spaces, "/" or "-"',
}
_PLAIN_WORDS = {"str": "text", "array": "a list", "object": "a mapping", "null": "nothing"}


def _options(info: inspect.Type) -> tuple[inspect.Type, ...]:
    return info.types if isinstance(info, inspect.UnionType) else (info,)


def _typed_keys(info: inspect.Type) -> Iterator[str]:
    """Yield the keys, at any depth, whose values are flags or numbers."""
    scalars = inspect.BoolType | inspect.IntType | inspect.FloatType
    for option in _options(info):
        if isinstance(option, inspect.ListType):
            yield from _typed_keys(option.item_type)
        elif isinstance(option, inspect.StructType):
            for field in option.fields:
                if any(isinstance(each, scalars) for each in _options(field.type)):
                    yield field.name
                yield from _typed_keys(field.type)


TYPED_KEYS = frozenset({"format_version", *_typed_keys(inspect.type_info(TestModule))})
KINDS = tuple(str(o.tag) for o in _options(_SPEC_TYPE) if isinstance(o, inspect.StructType))


def decode_spec(source: Any) -> TestSpec:
    try:
        spec: TestSpec = msgspec.convert(_hoisted(source), TestSpec)
    except msgspec.ValidationError as error:
        raise _explain(str(error), source) from None
    spec = in_one_spelling(spec)
    _check_steps(spec)
    for index, step in enumerate(steps_of(spec)):
        try:
            _refuse_ignored_fields(step)
        except CaseError as error:
            raise in_step(index, error) from None
    return spec


def _hoisted(source: Any) -> Any:
    """``platforms`` may also stand in the input, where it takes the place of ``subdirs``."""
    match source:
        case {"input": {"platforms": platforms, **given}} if "platforms" not in source:
            return {**source, "input": given, "platforms": platforms}
    return source


def on_each_platform(spec: TestSpec) -> list[TestSpec]:
    """Return the case, or one for each of its platforms, whose ID and name end in that."""
    if spec.platforms is None:
        return [spec]
    if spec.input.subdirs:
        raise CaseError("platforms and subdirs say the same. Keep one.", "input", "subdirs")
    known = set(KNOWN_SUBDIRS) - {"noarch"}
    for index, platform in enumerate(platforms := listed(spec.platforms)):
        if platform not in known or platform in platforms[:index]:
            advice = "" if platform in known else did_you_mean(platform, known)
            message = (
                f'platforms has "{platform}".{advice} List each platform once, without noarch.'
            )
            raise CaseError(message, "platforms", index)
    return [
        replace(
            spec,
            id=f"{spec.id}-{platform}",
            name=f"{spec.name} on {platform}",
            platforms=None,
            input=replace(spec.input, subdirs=[platform, "noarch"]),
        )
        for platform in platforms
    ]


def decode_input(fields: dict[str, Any]) -> TestInput:
    """Decode the ``input`` of a case alone."""
    return decode_spec(
        {"name": "-", "id": "-", "kind": "solve", "input": fields, "output": {}}
    ).input


def _check_steps(spec: TestSpec) -> None:
    if spec.steps and isinstance(spec, QuestionSpec):
        raise CaseError(
            "this kind solves nothing that a step could start from. Remove steps.", "steps"
        )
    for index, step in enumerate(spec.steps):
        if (step.output is None) == (step.error is None):
            raise CaseError(
                f"step {index + 2} needs either output or error. Write "
                '"output: {}" if it only has to succeed.',
                *("steps", index),
            )
        if (
            (output := step.output)
            and output.final_state is not UNSET
            and (output.link_precs is not UNSET or output.unlink_precs is not UNSET)
        ):
            raise CaseError(
                f"step {index + 2} has final_state beside the records to link or unlink. Keep one.",
                *("steps", index, "output"),
            )


def _refuse_ignored_fields(spec: TestSpec) -> None:
    """Refuse a field that would have no effect, because its author expects one."""
    given = spec.input
    if isinstance(spec, DetermineConstrictingSpecsTestSpec):
        if len(listed(given.specs_to_add)) != 1 or not given.solution_records:
            raise CaseError(
                "this kind examines one spec against a solution. Give exactly one spec in "
                "specs_to_add, and the solution in solution_records.",
                "input",
            )
    elif given.solution_records:
        raise CaseError(
            "solution_records counts only for kind determine_constricting_specs. "
            "List installed packages under prefix.",
            *("input", "solution_records"),
        )
    for key in ("pre_packages", "post_packages", "index_records"):
        if (getattr(given, key) is None) == isinstance(spec, GetConstrainedPackagesTestSpec):
            raise CaseError(
                f"{key} belongs to the kind get_constrained_packages, and to no other. "
                f"{'Add' if getattr(given, key) is None else 'Remove'} it, or change the kind.",
                *("input", key),
            )
    if given.force_remove and not given.specs_to_remove:
        raise CaseError(
            "force_remove has nothing to remove. Add specs_to_remove.", "input", "force_remove"
        )
    solvers = {fault.solver for fault in known_faults(spec)}
    if isinstance(spec.xfail_reason, dict):
        for name in spec.xfail_reason.keys() - solvers:
            raise CaseError(
                f'xfail_reason has "{name}", which xfail_solvers lacks. Add it there, or remove '
                "the reason.",
                *("xfail_reason", name),
            )


def _explain(message: str, source: Any) -> CaseError:
    """Reword a message of msgspec, such as "Invalid enum value 'x' - at `$.input.command`"."""
    text, _, path = message.partition(" - at `")
    of_key = path.startswith("key` in ")
    where = _path_of(f"{path}[...]" if of_key else path, source, message)
    field = "".join(f"[{s}]" if isinstance(s, int) else f".{s}" for s in where)[1:] or "the entry"
    value, options = _descend(source, where)
    if of_key:
        advice = _PATTERN_ADVICE.get(str(where[-2]), "text")
        return CaseError(f'{where[-2]} has the key "{where[-1]}". Use {advice}.', *where)

    if unknown := re.fullmatch(r"Object contains unknown field `(.*)`", text, re.DOTALL):
        known = [f.name for o in options if isinstance(o, inspect.StructType) for f in o.fields]
        advice = did_you_mean(unknown[1], known) or f" Its keys are: {', '.join(known)}."
        return CaseError(f'{field} has the unknown key "{unknown[1]}".{advice}', *where, unknown[1])
    if missing := re.fullmatch(r"Object missing required field `(\w+)`", text):
        advice = f" with one of: {', '.join(KINDS)}" if missing[1] == "kind" else ""
        return CaseError(f'{field} lacks the key "{missing[1]}". Add it{advice}.', *where)
    if text.startswith(("Invalid enum value", "Invalid value")):
        literals = [str(v) for o in options if isinstance(o, inspect.LiteralType) for v in o.values]
        choices = literals or KINDS
        advice = f"{did_you_mean(str(value), choices)} Use one of: {', '.join(choices)}."
        return CaseError(f'{field} is "{value}".{advice}', *where)
    key = next((step for step in reversed(where) if isinstance(step, str)), "")
    if "matching regex" in text and key in _PATTERN_ADVICE:
        return CaseError(f'{field} is "{value}". Use {_PATTERN_ADVICE[key]}.', *where)
    if "of length >= 1" in text or value is None:
        advice = "Give it a value ([] is an empty list, {} an empty mapping) or remove the key."
        if value is not None:
            advice = "That would check nothing: fill it in, or remove the key."
        return CaseError(f"{field} is empty. {advice}", *where)
    text = re.sub(r"\b(str|array|object|null)\b", lambda word: _PLAIN_WORDS[word[0]], text)
    text = text.replace("`", "").replace(" | ", " or ")
    return CaseError(f"{field}: {text[0].lower()}{text[1:]}. Correct the value.", *where)


def _path_of(path: str, source: Any, message: str) -> list[str | int]:
    """Read a path of msgspec. It has "[...]" for any key, so find the one that alone gives it."""
    where: list[str | int] = []
    for field, index in re.findall(r"\.(\w+)|\[(\d+|\.\.\.)\]", path):
        if index == "...":
            keys = _descend(source, where)[0]
            field = next(key for key in keys if _fault(_only(source, where, key)) == message)
        where.append(int(index) if index.isdigit() else field)
    return where


def _only(node: Any, where: list[str | int], key: str) -> Any:
    """Return a copy in which the mapping at a path has just one of its keys."""
    if not where:
        return {key: node[key]}
    changed = node.copy()
    changed[where[0]] = _only(node[where[0]], where[1:], key)
    return changed


def _fault(source: Any) -> str | None:
    try:
        msgspec.convert(source, TestSpec)
    except msgspec.ValidationError as error:
        return str(error)
    return None


def _descend(source: Any, where: list[str | int]) -> tuple[Any, tuple[inspect.Type, ...]]:
    """Return the value at a path, and the types that the format allows there."""
    kind = source.get("kind") if isinstance(source, dict) else None
    options = tuple(o for o in _options(_SPEC_TYPE) if getattr(o, "tag", None) == kind)
    for step in where:
        source = source[step]
        below = [o.item_type for o in options if isinstance(o, inspect.ListType)]
        if isinstance(step, str):
            structs = [o for o in options if isinstance(o, inspect.StructType)]
            below = [f.type for o in structs for f in o.fields if f.name == step]
            below += (o.value_type for o in options if isinstance(o, inspect.DictType))
        options = tuple(option for info in below for option in _options(info))
    return source, options
