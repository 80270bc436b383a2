"""Run an entry of a file, set the verdict against what is known, and word the result."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from .._cases.paths import is_bundled
from .._cases.suite import Entry
from .._errors import CaseError, InexpressibleError
from .._solving.backend import Backend, describe_backend
from .._solving.capabilities import CONDA_POLICY
from .._solving.outcome import Outcome
from ..models import listed
from .harness import Harness, Result
from .known import PASS, Expectation, ExpectationsFile
from .symptom import Symptom

Status = Literal["pass", "fail", "xfail", "xpass", "differs", "skip", "error"]

# What another tool may do differently on a case that is tagged as conda's policy.
_MATTERS_OF_POLICY = ("other-answer", "refused", "solved", "other-error")


@dataclass(frozen=True)
class Report:
    status: Status
    """"fail" is the fault of the backend, "error" that of the case or its set-up."""
    reason: str = ""
    """One line: why the case is skipped, is expected to fail, or differs."""
    symptom: Symptom | None = None
    text: str = ""
    outcome: Outcome | None = None
    lacks: tuple[str, ...] = ()
    line: Expectation | None = None
    """What an expectations file must say of the case for the run to be green."""


def run_entry(
    harness: Harness,
    entry: Entry,
    backend: Backend,
    known: ExpectationsFile | None = None,
    prefix: Path | None = None,
) -> Report:
    report = _by_the_case(harness, entry, backend, prefix)
    return _by_the_list(report, entry, known) if known and report.status != "error" else report


def _by_the_case(harness: Harness, entry: Entry, backend: Backend, prefix: Path | None) -> Report:
    if reason := entry.skip_reason(backend.family):
        return Report("skip", reason)
    try:
        result = harness.run(entry.spec, backend, prefix)
    except InexpressibleError as error:
        return Report("skip", str(error), lacks=tuple(error.lacks))
    except CaseError as error:
        return Report("error", text=entry.explain(error))

    verdict, fault = result.verdict, entry.known_fault(backend.family, backend.version)
    report = Report("pass", symptom=verdict.symptom, outcome=result.outcome)
    if not verdict.symptom:
        if not fault:
            return report
        text = (
            f"{entry.locate()} passes. Take {backend.family} out of xfail_solvers, or name the "
            f'versions that fail, as in "{backend.family} <{backend.version}".'
        )
        line = Expectation(PASS, "passes, although the case lists it under xfail_solvers")
        return replace(report, status="xpass", reason=fault.reason, text=text, line=line)

    differs = not fault and _may_differ(entry, backend, verdict.symptom)
    verb = "differs from conda" if differs else "fails"
    place = entry.locate("steps", result.step - 1) if result.step else entry.locate()
    step = f" in step {result.step + 1}" if entry.spec.steps else ""
    lines = [
        f"{place} ({entry.spec.id}) {verb} on {describe_backend(backend)}{step}.",
        *verdict.lines(),
        *map(entry.explain, verdict.mistakes),
    ]
    report = replace(report, text="\n".join(lines))
    if verdict.mistakes:
        return replace(report, status="error")
    if fault and (not fault.symptom or verdict.symptom.is_like(Symptom.parse(fault.symptom))):
        return replace(report, status="xfail", reason=fault.reason)
    if differs:
        return replace(report, status="differs", reason=f"not conda's choice: {_gist(result)}")
    advice = _advice(entry)
    if fault:
        advice = (
            f'xfail_solvers expects "{fault.symptom}", and this is "{verdict.symptom}". '
            "If that is the same fault, change the symptom there."
        )
    text = f"{report.text}\n{advice}"
    return replace(
        report, status="fail", text=text, line=Expectation(verdict.symptom, _gist(result))
    )


def _by_the_list(report: Report, entry: Entry, known: ExpectationsFile) -> Report:
    key = known.key(entry)
    line = known.lines.get(key)
    if (
        line
        and report.status == "xfail"
        and report.symptom
        and line.outcome.is_like(report.symptom)
    ):
        # The line says what the dataset says. It is true, so it may stay.
        return replace(report, reason=line.reason or report.reason, line=line)
    needed = report.line
    if needed and (known.updating or (line and line.outcome.is_like(needed.outcome))):
        reason = (line and line.reason) or needed.reason
        if needed.outcome == PASS:
            return replace(report, status="pass", text="")
        return replace(report, status="xfail", reason=reason)
    if not line or known.updating:
        return report
    now = {"skip": f"is skipped ({report.reason})", "differs": "only differs from conda"}.get(
        report.status, f'fails as "{report.symptom}"' if report.symptom else "passes"
    )
    text = (
        f'{known.locate(key)}: {key} is listed as "{line.outcome}", but it {now}. '
        "Change the line, or run with --conda-update-expectations."
    )
    if report.status in ("fail", "xfail"):
        return replace(report, status="fail", text=f"{text}\n{report.text}")
    return replace(report, status="xpass", reason=line.reason, text=text)


def _may_differ(entry: Entry, backend: Backend, symptom: Symptom) -> bool:
    if CONDA_POLICY in backend.capabilities:
        return False
    is_policy = CONDA_POLICY in listed(entry.spec.tags)
    return symptom.kind == "other-error-class" or (is_policy and symptom.kind in _MATTERS_OF_POLICY)


def _gist(result: Result) -> str:
    return " ".join(" ".join(result.verdict.lines()[:2]).split())[:200]


def _advice(entry: Entry) -> str:
    how = "with --conda-update-expectations" if is_bundled(entry.path) else "under xfail_solvers"
    return f'If the backend is wrong, list it {how}. "conda-solver-tests serve" replays the case.'
