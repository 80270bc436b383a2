"""Contract sub-check: `eval()` reaches every module."""

from torch import nn

from pytest_torch._checks.declaring import sub_check
from pytest_torch._errors import Fault, Passed, Result
from pytest_torch._running.locate import describe
from pytest_torch._running.subject import Subject
from pytest_torch._values.compare import listing


@sub_check("inference_contract", order=10)
def eval_mode(subject: Subject) -> Result:
    """Every module is in eval mode, also below an overridden `train()`."""
    model = subject.model
    training = [path for path, module in model.named_modules() if module.training]
    if not training:
        return Passed("every module")
    steps = training[0].split(".")
    above = [model.get_submodule(".".join(steps[:n])) for n in range(len(steps), -1, -1)]
    override = next((m for m in above if type(m).train is not nn.Module.train), None)
    if model.training:
        raise Fault("the model is in training mode", describe(model, model), "no model.eval().")
    raise Fault(
        f"still in training mode: {listing(training)}",
        describe(model, override or above[0]),
        "an overridden train() does not call super().train(mode).",
    )
