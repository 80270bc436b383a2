"""The known faults of a case: which releases of which solver fail it, how, and why."""

from typing import NamedTuple

from .._errors import CaseError
from .._specs import Spec, SpecError, spec_of
from ..models import TestSpec, listed

_NEWEST = "9999!0"


class KnownFault(NamedTuple):
    solver: str
    versions: Spec | None
    """None for every release."""
    symptom: str
    """Empty if any failure will do."""
    reason: str

    def holds_for(self, version: str) -> bool:
        """A build whose version is no conda version is taken for the newest."""
        if self.versions is None:
            return True
        try:
            return self.versions.takes_version(version)
        except SpecError:
            return self.versions.takes_version(_NEWEST)


def known_faults(spec: TestSpec) -> list[KnownFault]:
    given, reasons = spec.xfail_solvers, spec.xfail_reason
    found = []
    symptoms = given if isinstance(given, dict) else dict.fromkeys(listed(given), "")
    for key, symptom in symptoms.items():
        solver, _, releases = key.strip().partition(" ")
        try:
            versions = spec_of(f"solver[version='{releases}']") if releases else None
        except SpecError as error:
            message = f'"{key}": {error}. Write a solver and its versions, as "micromamba <2.1".'
            raise CaseError(message, "xfail_solvers", key) from None
        reason = reasons.get(solver) if isinstance(reasons, dict) else reasons
        found.append(KnownFault(solver, versions, symptom, reason or f"expected to fail on {key}"))
    return found
