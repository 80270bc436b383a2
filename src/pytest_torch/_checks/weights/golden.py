"""Outputs equal those stored in a golden file."""

import hashlib
import os
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from tempfile import mkdtemp
from typing import Any, BinaryIO

import torch
from torch import Tensor, nn

from pytest_torch._checks.relations import outputs
from pytest_torch._checks.report import seed_line
from pytest_torch._checks.runner import check, function_of
from pytest_torch._context import current
from pytest_torch._errors import CheckFailure, Fault, OptionError, Passed, Result
from pytest_torch._probing.layout import Subject
from pytest_torch._probing.noise import against_stored
from pytest_torch._running.boundary import ModelError, attempt
from pytest_torch._running.files import replace_file
from pytest_torch._running.locate import short_path
from pytest_torch._running.trace import Call, Trace
from pytest_torch._values.compare import (
    Difference,
    Rule,
    all_nan,
    compare,
    given_tolerance,
    has_value,
    numbers,
    ordinary,
)
from pytest_torch._values.inputs import Inputs
from pytest_torch._values.tree import PLAIN, Leaves, leaves, only_tensors

FORMAT_VERSION = 1
_UPDATE = "--torch-update-golden"
_ULPS = 64
"""A module's marks may have been written on another machine, whose rounding stays below this."""
_DILUTION, _SURE = 50, 1e-3
"""A mark sums over all values, so it moves by less than the worst one. No rounding gives 1e-3."""
_RATES = (0.37, 1.91)
"""Of the two chirps on which values are projected. They are arbitrary, and files depend on them."""


@dataclass
class GoldenFile:
    path: Path
    update: bool
    device: str = "cpu"
    shared: Path | None = None
    """A folder that all processes of this run see. Without one, every update writes."""

    def check(self, actual: Any, *, rtol: float | None = None, atol: float | None = None) -> None:
        """Compare a value with the file, or under --torch-update-golden write the file."""
        found = _storable(leaves(actual))
        if not found or any(map(all_nan, found.values())):
            raise CheckFailure("golden: the value is empty or all NaN, so it proves nothing")
        if self.update and self._write(found, {}):
            return
        stored = self._read()
        dtypes = [t.dtype for t in only_tensors(found).values() if t.is_floating_point()]
        precision = torch.float64 if set(dtypes) == {torch.float64} else torch.float32
        rule = Rule("golden", precision, self.device, given_tolerance(rtol, atol))
        if difference := compare(found, stored["leaves"], rule):
            lines = [f"golden: {self._what(difference)}"]
            lines += [f"  tolerance: {difference.tolerance}"] if difference.tolerance else []
            raise CheckFailure(
                "\n".join([*lines, f"  likely cause: {self._cause(stored)}", seed_line()])
            )

    @property
    def _claim(self) -> Path | None:
        """Where this run keeps the first version that any of its tests gave for the file."""
        name = hashlib.sha256(os.fsencode(self.path)).hexdigest()
        return self.shared / name / "golden.pt" if self.update and self.shared else None

    def _cause(self, stored: dict[str, Any]) -> str:
        seed, version = stored.get("seed"), stored.get("torch_version")
        if self.update:
            return (
                "this run wrote the file for another test, call or device. "
                "Give each test its own with @pytest.mark.torch_golden(name)."
            )
        if seed is not None and current().seed not in (None, seed):
            return f"the file was written with seed {seed}. Use @pytest.mark.torch_seed({seed})."
        upgrade = f", or torch did (it was {version})" if version != str(torch.__version__) else ""
        return f"the model changed{upgrade}. If that was meant, run with {_UPDATE}."

    def _what(self, difference: Difference) -> str:
        return f"against {short_path(self.path)}, {difference.what}"

    def _read(self) -> dict[str, Any]:
        name = short_path(self.path)
        if not (path := self._claim or self.path).is_file():
            raise CheckFailure(f"golden: {name} does not exist. Run with {_UPDATE} and commit it.")
        if not isinstance((stored := _load(path)).get("leaves"), dict):
            raise OptionError(
                f"{name} is damaged, is not a golden file, or holds more than tensors and plain "
                f"values. Restore it, or delete it and run with {_UPDATE}."
            )
        return stored

    def _write(self, found: Leaves, modules: dict[str, list[float]]) -> bool:
        """Write the file, unless this run has already done so."""
        old = _load(self.path).get("leaves") if self.path.is_file() else None
        if isinstance(old, dict) and (path := _no_longer_finite(found, old)):
            raise CheckFailure(
                f"golden: {path} has NaN or infinite values that {short_path(self.path)} does not, "
                "so the file was left as it is. Fix the model, or delete the file if that is meant."
            )
        stored = {
            "format_version": FORMAT_VERSION,
            "leaves": found,
            "torch_version": str(torch.__version__),
            "seed": current().seed,
            "modules": modules,
        }
        write = partial(torch.save, stored)
        if self._claim and not _is_first(write, self._claim):
            return False
        replace_file(self.path, write, "golden file", lambda _: isinstance(old, dict))
        return True


def _no_longer_finite(new: Leaves, old: Leaves) -> str | None:
    """The first output that is not finite in a place where the stored one is."""

    def finite(leaf: Any) -> Tensor:
        return torch.as_tensor(
            leaf if isinstance(leaf, Tensor | float) else 0, device="cpu"
        ).isfinite()

    for path, leaf in new.items():
        now, then = finite(leaf), finite(old.get(path))
        if (~now & (then if then.shape == now.shape else then.all())).any():
            return path
    return None


def _is_first(write: Callable[[BinaryIO], object], claim: Path) -> bool:
    """Renaming a folder fails if the name is taken, so one process wins and none sees a part."""
    draft = Path(mkdtemp(dir=claim.parents[1]))
    with (draft / claim.name).open("wb") as file:
        write(file)
    try:
        draft.rename(claim.parent)
    except OSError:
        if not claim.exists():
            raise
        return False
    return True


def _load(path: Path) -> dict[str, Any]:
    """What a file holds, or nothing if it is damaged. Refuses a newer format."""
    try:
        stored = attempt(torch.load, path, map_location="cpu", weights_only=True)
    except ModelError:
        return {}
    if isinstance(stored, dict) and stored.get("format_version", 1) != FORMAT_VERSION:
        raise OptionError(
            f"{short_path(path)} is in a newer format ({stored['format_version']}), so it was "
            "neither read nor overwritten. Upgrade pytest-torch."
        )
    return stored if isinstance(stored, dict) else {}


@function_of("golden")
def assert_golden(
    model: nn.Module,
    inputs: Any,
    path: str | os.PathLike[str],
    *,
    update: bool = False,
    **options: Any,
) -> None:
    """Compare the model's outputs with a golden file, or with `update` write the file."""
    matches_golden(model, inputs, GoldenFile(Path(path), update), **options)


@check("golden", order=80, needs=[outputs], tolerance=True)
def matches_golden(subject: Subject, golden_file: GoldenFile) -> Result:
    """Outputs equal those in `__golden__/<ClassName>.pt`."""
    file, found = golden_file, _storable(subject.expected)
    if file.update and file._write(found, {key: new for key, (_, new) in _marks(subject).items()}):
        return Passed(f"nothing, as {short_path(file.path)} was written")
    stored = file._read()
    if difference := against_stored(subject, found, stored["leaves"], subject.rule):
        module = _first_changed(subject, stored.get("modules", {}), difference)
        return Fault(file._what(difference), module, file._cause(stored), difference.tolerance)
    return Passed(f"the example against {short_path(file.path)}")


def _storable(found: Leaves) -> Leaves:
    """Other objects are stored as text, because loading them would run code."""
    return {path: _plain(leaf) for path, leaf in found.items()}


def _plain(leaf: Any) -> Any:
    if isinstance(leaf, Tensor):
        return leaf.as_subclass(Tensor)
    if type(leaf) in PLAIN:
        return leaf
    return repr(leaf) if has_value(leaf) or " at 0x" not in repr(leaf) else type(leaf).__name__


def _marks(subject: Subject) -> dict[str, tuple[Call, list[float]]]:
    """For each module's first call, the marks of its inputs and then of its outputs."""
    marks: dict[str, tuple[Call, list[float]]] = {}

    entering: dict[Call, list[float]] = {}

    class Marking(Trace):
        def started(self, call: Call) -> None:
            entering[call] = [] if call.turn else _mark(call.inputs.tensors)
            call.inputs = Inputs((), {})

        def ended(self, call: Call, output: Any) -> None:
            if not call.turn:
                marks[call.path] = call, entering[call] + _mark(output)

    subject.run(subject.example, Marking(subject.model).recording)
    return marks


def _mark(value: Any) -> list[float]:
    """Three numbers that change when any value does: the norm, and two fixed projections."""
    found = [numbers(tensor) for tensor in only_tensors(leaves(value)).values()]
    values = torch.cat(
        [torch.zeros(1, device="cpu"), *(t.where(ordinary(t), 0).flatten() for t in found)]
    ).double()
    steps = torch.arange(len(values), dtype=torch.float64, device="cpu") ** 2
    return [float(values.norm()), *(float(values @ (rate * steps).cos()) for rate in _RATES)]


def _first_changed(
    subject: Subject, stored: dict[str, list[float]], difference: Difference
) -> nn.Module | None:
    threshold = max(
        _ULPS * torch.finfo(subject.precision).eps, min(difference.relative / _DILUTION, _SURE)
    )

    def same(now: list[float], then: list[float]) -> bool:
        return all(abs(a - b) <= threshold * then[0] for a, b in zip(now, then, strict=True))

    for path, (call, now) in _marks(subject).items():
        if (then := stored.get(path)) and same(now[:3], then[:3]) and not same(now[3:], then[3:]):
            return call.module
    return None
