"""Find inputs other than the example that the model accepts."""

from collections.abc import Iterator
from itertools import islice

from pytest_torch._running.boundary import ModelError
from pytest_torch._running.subject import Run, Subject
from pytest_torch._values.inputs import Inputs
from pytest_torch._values.tree import Leaves, only_tensors


def other_inputs(subject: Subject, wanted: int) -> Iterator[tuple[Inputs, Leaves]]:
    """Varied inputs that the model accepts, with its outputs for them."""
    nans = _count_nans(subject.expected)
    # Every second variant leaves the example's range, which a model may refuse.
    for inputs in islice(
        subject.inputs.variants(), 2 * wanted + 2 if subject.inputs.tensors else 0
    ):
        try:
            outputs = subject.run(Run(inputs))
        except ModelError:
            continue
        if _count_nans(outputs) <= nans:
            yield inputs, outputs
            if not (wanted := wanted - 1):
                return


def _count_nans(outputs: Leaves) -> int:
    return sum(int(tensor.isnan().sum()) for tensor in only_tensors(outputs).values())
