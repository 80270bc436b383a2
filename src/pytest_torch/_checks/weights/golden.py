"""Outputs equal those stored in a golden file."""

import os
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from tempfile import mkdtemp
from typing import Any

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
from pytest_torch._running.locate import module_named, short_path
from pytest_torch._running.trace import hooked
from pytest_torch._values.compare import (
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
UPDATE = "--torch-update-golden"
_ULPS = 64
"""A module's marks may have been written on another machine, whose rounding stays below this."""
_DILUTION, _SURE = 50, 1e-3
"""A mark sums over all values, so it moves by less than the worst one. No rounding gives 1e-3."""
_RATES = (0.37, 1.91)
"""Of the chirps. They are arbitrary, and golden files and traces depend on them."""


@dataclass
class GoldenFile:
    path: Path
    update: bool
    device: str = "cpu"
    first_version: Path | None = None
    """Where an update keeps what the first of the tests that share the file gave, for all its
    processes to see. Without it, every update writes."""

    def check(self, actual: Any, *, rtol: float | None = None, atol: float | None = None) -> None:
        """Compare a value with the file, or under --torch-update-golden write the file."""
        found = _storable(leaves(actual))
        if not found or any(map(all_nan, found.values())):
            raise CheckFailure("golden: the value is empty or all NaN, so it proves nothing")
        if self.update and self._write(found, {}):
            return
        stored = self._read()
        dtypes = {t.dtype for t in only_tensors(found).values() if t.is_floating_point()}
        precision = torch.float64 if dtypes == {torch.float64} else torch.float32
        rule = Rule("golden", precision, self.device, given_tolerance(rtol, atol))
        if difference := compare(found, stored["leaves"], rule):
            lines = [f"golden: against {short_path(self.path)}, {difference.what}"]
            lines += [f"tolerance: {difference.tolerance}"] if difference.tolerance else []
            lines += [f"likely cause: {self._cause(stored)}\n{seed_line()}"]
            raise CheckFailure("\n  ".join(lines))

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
        return f"the model changed{upgrade}. If that was meant, run with {UPDATE}."

    def _read(self) -> dict[str, Any]:
        name = short_path(self.path)
        if not (path := self.first_version or self.path).is_file():
            raise CheckFailure(f"golden: {name} does not exist. Run with {UPDATE} and commit it.")
        if not (stored := _load(path)):
            raise OptionError(
                f"{name} is damaged, is not a golden file, or holds more than tensors and plain "
                f"values. Restore it, or delete it and run with {UPDATE}."
            )
        return stored

    def _write(self, found: Leaves, modules: dict[str, list[float]]) -> bool:
        """Write the file, unless this run has already done so."""
        old = _load(self.path) if self.path.is_file() else {}
        for path, leaf in found.items() if old else ():
            now, then = _finite(leaf), _finite(old["leaves"].get(path))
            if (~now & (then if then.shape == now.shape else then.all())).any():
                raise CheckFailure(
                    f"golden: {path} has NaN or infinite values that {short_path(self.path)} does "
                    "not, so the file was left as it is. Fix the model, or delete the file."
                )
        stored = {
            "format_version": FORMAT_VERSION,
            "leaves": found,
            "torch_version": str(torch.__version__),
            "seed": current().seed,
            "modules": modules,
        }
        if self.first_version and not _is_first(stored, self.first_version):
            return False
        replace_file(self.path, partial(torch.save, stored), "golden file", lambda _: bool(old))
        return True


def _is_first(stored: dict[str, Any], path: Path) -> bool:
    """Renaming a folder fails if the name is taken, so one process wins and none sees a part."""
    draft = Path(mkdtemp(dir=path.parents[1]))
    torch.save(stored, draft / path.name)
    try:
        draft.rename(path.parent)
    except OSError:
        if not path.exists():
            raise
        return False
    return True


def _finite(leaf: Any) -> Tensor:
    return torch.as_tensor(leaf if isinstance(leaf, Tensor | float) else 0, device="cpu").isfinite()


def _load(path: Path) -> dict[str, Any]:
    """What a golden file holds, or nothing if it is none. Refuses a newer format."""
    try:
        stored = attempt(torch.load, path, map_location="cpu", weights_only=True)
    except ModelError:
        return {}
    if not isinstance(stored, dict):
        return {}
    if stored.get("format_version", 1) != FORMAT_VERSION:
        raise OptionError(
            f"{short_path(path)} is in a newer format ({stored['format_version']}), so it was "
            "neither read nor overwritten. Upgrade pytest-torch."
        )
    return stored if isinstance(stored.get("leaves"), dict) else {}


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
    file, name, found = golden_file, short_path(golden_file.path), _storable(subject.expected)
    if file.update and file._write(found, _marks(subject)):
        return Passed(f"nothing, as {name} was written")
    stored = file._read()
    if not (change := against_stored(subject, found, stored["leaves"], subject.rule)):
        return Passed(f"the example against {name}")
    module = _first_changed(subject, stored.get("modules", {}), change.relative)
    return Fault(f"against {name}, {change.what}", module, file._cause(stored), change.tolerance)


def _storable(found: Leaves) -> Leaves:
    """Other objects are stored as text, because loading them would run code."""
    return {path: _plain(leaf) for path, leaf in found.items()}


def _plain(leaf: Any) -> Any:
    if isinstance(leaf, Tensor):
        return leaf.as_subclass(Tensor)
    if type(leaf) in PLAIN:
        return leaf
    return repr(leaf) if has_value(leaf) or " at 0x" not in repr(leaf) else type(leaf).__name__


def _marks(subject: Subject) -> dict[str, list[float]]:
    """For each module's first call, the marks of its inputs and then of its outputs."""
    marks: dict[str, list[float]] = {}
    running: list[tuple[str, list[float]]] = []

    def before(path: str, _: nn.Module, inputs: Inputs) -> None:
        running.append((path, _mark(inputs.tensors)))

    def after(output: Any) -> None:
        path, given = running.pop()
        marks.setdefault(path, given + _mark(output))

    subject.run(subject.example, partial(hooked, subject.model, before, after))
    return marks


def _mark(value: Any) -> list[float]:
    """Three numbers that change when any value does: the norm, and two fixed projections."""
    found = map(numbers, only_tensors(leaves(value)).values())
    parts = [tensor.where(ordinary(tensor), 0).flatten() for tensor in found]
    values = torch.cat([torch.zeros(1, dtype=torch.float64, device="cpu"), *parts])
    return [float(values.norm()), *(chirps(0, len(values)) @ values).tolist()]


def chirps(start: int, length: int) -> Tensor:
    """Two rows on which values are projected, so that their signs and their order show."""
    steps = torch.arange(start, start + length, dtype=torch.float64, device="cpu") ** 2
    return torch.stack([(rate * steps).cos() for rate in _RATES])


def _first_changed(
    subject: Subject, stored: dict[str, list[float]], relative: float
) -> nn.Module | None:
    share = max(_ULPS * torch.finfo(subject.precision).eps, min(relative / _DILUTION, _SURE))

    def same(now: list[float], then: list[float]) -> bool:
        return all(abs(a - b) <= share * then[0] for a, b in zip(now, then, strict=True))

    for path, now in _marks(subject).items():
        if (then := stored.get(path)) and same(now[:3], then[:3]) and not same(now[3:], then[3:]):
            return module_named(subject.model, path)
    return None
