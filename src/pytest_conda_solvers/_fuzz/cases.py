"""Turn what the fuzzer found into ordinary cases that state the right answer."""

from typing import Any

from .._judging.symptom import REFUSED
from .._oracle.policy import undisputed_state
from .._shrink.faults import ANSWERS, stating
from ..models import (
    DiffTestOutput,
    Limits,
    Provenance,
    SolveForDiffTestSpec,
    SolveTestSpec,
    TestOutput,
    TestSpec,
)
from .groups import Group
from .relations import RELATION_SYMPTOMS, REPEAT, Finding


def expectation_of(finding: Finding, **fields: Any) -> TestSpec:
    """Return the case that a backend fails for as long as it has the fault."""
    if finding.fault.symptom == REPEAT:
        nothing = DiffTestOutput(unlink_precs=[], link_precs=[])
        return SolveForDiffTestSpec(input=finding.given, output=nothing, **fields)
    if finding.wanted is not None:
        same = TestOutput(final_state=sorted(map(str, finding.wanted)), ordered=False)
        return SolveTestSpec(input=finding.given, output=same, **fields)
    return stating(finding.seen.answer, finding.given, **fields)


def case_of(group: Group, solver: str, backend: str, seed: int, limits: Limits | None) -> TestSpec:
    example = group.example
    seen, fault = example.finding.seen, example.finding.fault
    notes = [f"{solver} {fault.summary.removesuffix('.')}."]
    if fault.symptom not in RELATION_SYMPTOMS and not seen.verdict.shortfalls:
        notes.append(ANSWERS[seen.answer])
    if seen.answer == "either" and not (seen.solved and not seen.verdict.violations):
        notes.append("If the repaired backend refuses, change the kind to unsatisfiable.")
    if fault.symptom == REFUSED:
        state = undisputed_state(seen.world) or ()
        notes.append(f"It is: {', '.join(sorted(map(str, state))) or 'an empty environment'}.")
    shrunk = "Shrunk" if example.shrunk else "Not fully shrunk,"
    notes.append(f"{shrunk} from {f'world {example.index}' if example.index >= 0 else 'a probe'}.")
    if example.flaky:
        notes.append("It does not fail on every try.")
    return expectation_of(
        example.finding,
        name=f"{solver} {group.cause}",
        id=f"{solver}-{seed}-{group.cause}",
        description=" ".join(notes),
        provenance=Provenance(origin="fuzz", seed=seed, backend=backend),
        limits=limits if fault.needs_limits else None,
    )
