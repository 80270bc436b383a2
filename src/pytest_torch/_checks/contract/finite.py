"""Contract sub-check: outputs hold no NaN, and no infinity that the model did not ask for."""

import math
from collections.abc import Callable
from typing import Any

from torch import Tensor
from torch.overrides import TorchFunctionMode

from pytest_torch._checks.declaring import sub_check
from pytest_torch._checks.judging import nonfinite, outputs
from pytest_torch._errors import Passed, Result
from pytest_torch._running.boundary import relay
from pytest_torch._running.subject import Subject
from pytest_torch._values.inputs import is_binary
from pytest_torch._values.tree import leaves, only_tensors


class _Overflow(TorchFunctionMode):
    """Notices an operation that makes an infinity out of finite numbers."""

    happened = False

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        given = list(leaves((args, kwargs)).values())
        result = relay(func, *args, **(kwargs or {}))
        if isinstance(result, Tensor) and _infinite(result) and not any(map(_infinite, given)):
            name = getattr(func, "__name__", "")
            log_of_mask = name.startswith("log") and is_binary(given[0])
            self.happened |= not log_of_mask and "empty" not in name
        return result


def _infinite(value: object) -> bool:
    if isinstance(value, Tensor):
        return bool(leaves(value)["output"].isinf().any())
    return isinstance(value, float) and math.isinf(value)


@sub_check("inference_contract", order=20, needs=[outputs])
def finite_outputs(subject: Subject) -> Result:
    """Outputs hold no NaN and no overflow. An infinity that the model writes itself passes."""
    for path, output in only_tensors(subject.expected).items():
        if output.isfinite().all():
            continue
        nans, infinities = int(output.isnan().sum()), int(output.isinf().sum())
        if not nans and infinities < output.numel():
            overflow = _Overflow()
            subject.run(subject.example, lambda mode=overflow: mode)  # type: ignore[misc]
            if not overflow.happened:
                continue
        count = f"{nans} NaN" if nans else f"{infinities} infinite"
        raise nonfinite(subject, f"{path} has {count} values of {output.numel()}")
    return Passed("the example")
