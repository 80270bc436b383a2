"""Contract sub-check: a call in eval mode changes no parameter or buffer."""

from contextlib import suppress

from pytest_torch._checks.declaring import sub_check
from pytest_torch._checks.judging import outputs
from pytest_torch._errors import Fault, Passed, Result
from pytest_torch._probing.history import changes_by
from pytest_torch._running.adapter import is_persistent
from pytest_torch._running.boundary import ModelError
from pytest_torch._running.locate import describe, qualified
from pytest_torch._running.state import Snapshot
from pytest_torch._running.subject import Subject
from pytest_torch._values.compare import listing


@sub_check("inference_contract", order=70, needs=[outputs])
def no_state_mutation(subject: Subject) -> Result:
    """No parameter or buffer changes in eval mode."""
    changed = [place for place in changes_by(subject, subject.inputs) if place.kind != "attribute"]
    subject.snapshot.restore(thorough=bool(changed))
    if changed and not any(
        p.kind == "parameter" or is_persistent(p.module, p.name) for p in changed
    ):
        # A buffer that is not saved may be a cache, which the first call fills for good.
        with subject.restoring():
            subject.call(subject.inputs)
            filled = Snapshot(subject.model, subject.device)
            subject.call(subject.inputs)
            with suppress(ModelError):
                subject.call(next(subject.inputs.variants()))
            changed = [place for place in filled.changes() if place.kind != "attribute"]
    if changed:
        names = [qualified(subject.model, place.module, place.name) for place in changed]
        raise Fault(
            f"a call in eval mode changed {listing(names)}",
            describe(subject.model, changed[0].module),
            "an update that should be under `if self.training:`.",
        )
    return Passed("the example")
