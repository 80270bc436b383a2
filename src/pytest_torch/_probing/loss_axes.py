"""Tell the batch from time by the loss, which may leave out steps but counts every sample."""

import torch

from pytest_torch._probing.batch_axes import Batch
from pytest_torch._running.boundary import ModelError, attempt
from pytest_torch._running.optimise import LossFn
from pytest_torch._running.subject import Subject
from pytest_torch._values.tree import map_tensors, tensors


def batch_of_loss(subject: Subject, loss_fn: LossFn, readings: list[Batch]) -> Batch | None:
    """The one reading of which the loss uses every sample, if there is just one."""
    with subject.restoring(), torch.enable_grad():
        output = map_tensors(
            lambda _, t: t.detach().requires_grad_(t.is_floating_point()), subject.forward(), ""
        )
        try:
            loss = attempt(loss_fn, output)
            attempt(torch.autograd.backward, loss)
        except ModelError:
            return None  # The loss is written for the outputs of training mode.
    grads = {path: t.grad for path, t in tensors(output).items() if t.grad is not None}

    def counts_all(batch: Batch) -> bool:
        rows = [grads[p].movedim(axis, 0) for p, axis in batch.outputs.items() if p in grads]
        return any(bool(each.reshape(batch.size, -1).any(1).all()) for each in rows)

    found = list(filter(counts_all, readings))
    return found[0] if len(found) == 1 else None
