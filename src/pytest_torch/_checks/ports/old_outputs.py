"""The same keys can hold the weights of other code, which only the outputs show."""

import os
from collections.abc import Mapping
from typing import Any

from pytest_torch._checks.declaring import sub_check
from pytest_torch._checks.ports.checkpoint_files import read
from pytest_torch._checks.ports.pair import against_values
from pytest_torch._errors import Fault, NotApplicable, NotChecked, Passed, Result
from pytest_torch._running.boundary import attempt
from pytest_torch._running.subject import Subject
from pytest_torch._values.tree import leaves

__tracebackhide__ = True


@sub_check("checkpoint_loads", declared_by=["rtol", "atol"])
def old_outputs(
    subject: Subject,
    state: Mapping[str, Any],
    *,
    expected: Any = None,
    rtol: float | None = None,
    atol: float | None = None,
) -> Result:
    """With the old weights, the model gives the outputs that the old code gave."""
    if expected is None:
        if not (subject.inputs.args or subject.inputs.kwargs):
            return NotApplicable("no inputs are given")
        return NotChecked("give expected, the outputs of the old code for these inputs")
    if isinstance(expected, str | os.PathLike):
        expected = read(expected, weights_only=True)
    attempt(subject.model.load_state_dict, state, strict=False)
    subject.model.eval()
    loaded = Subject(subject.model, subject.inputs, subject.device)
    if found := against_values(
        loaded, leaves(expected), loaded.rule("checkpoint_loads", rtol, atol)
    ):
        return Fault(
            f"the checkpoint loads, but {found.what}",
            subject.model,
            "the code has changed under the same keys (an activation, an eps, an order), or a "
            "rename is wrong. localize_divergence against the old class shows the layer.",
            found.tolerance,
        )
    return Passed("the outputs, against those of the old code")
