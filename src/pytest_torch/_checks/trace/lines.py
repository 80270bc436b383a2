"""The lines of a trace, the fingerprints in them, and their file."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from enum import StrEnum
from functools import lru_cache
from pathlib import Path

import torch
from torch import Tensor

from pytest_torch._checks.weights.golden import chirps
from pytest_torch._errors import Fault, OptionError
from pytest_torch._probing.noise import Move
from pytest_torch._running.files import replace_file
from pytest_torch._running.locate import short_path
from pytest_torch._values.compare import FILL, numbers, ordinary
from pytest_torch._values.tensors import coarsest
from pytest_torch._values.tree import leaves

FORMAT_VERSION = 1
WHOLE = "."
NOT_FINITE = "with NaN"
_HEADING = "# pytest-torch trace, format "
_COLUMNS = "# phase | module | what | details | norm and two projections"
_SMALL = 2**14
"""Up to so many values are summed in float64. Of more, each row is first summed in float32."""

Key = tuple[str, str, str]


class Phase(StrEnum):
    """Those that the code tells apart. Others are named as they are recorded, such as "step 2"."""

    BUILT = "model"
    EVAL = "eval"
    ENLARGED = "eval with faint weights moved"
    STATEFUL = "after other inputs"
    AUTOCAST = "under autocast"
    BFLOAT16 = "in bfloat16"
    TRAINED = "trained"
    RELOADED = "trained and reloaded"
    LAYOUT = "layout"


@dataclass
class Line:
    phase: str
    module: str
    what: str
    details: str = ""
    numbers: tuple[float, ...] = ()
    callers: tuple[str, ...] = ()
    """The modules that were running, the innermost first. This and the rest are not stored."""
    fault: Fault | None = None
    dtype: torch.dtype = torch.float32

    def __post_init__(self) -> None:
        self.phase, self.what, self.details = map(_cell, (self.phase, self.what, self.details))
        self.module = module_name(self.module)

    @property
    def key(self) -> Key:
        return self.phase, self.module, self.what

    @property
    def kind(self) -> str:
        return self.what.partition(":")[0]

    @property
    def norm(self) -> float:
        return self.numbers[0] if self.numbers else 0.0

    @property
    def is_of_training(self) -> bool:
        return self.phase.startswith(("step", Phase.TRAINED))

    def __str__(self) -> str:
        numbers = " ".join(f"{number:.7g}" for number in self.numbers)
        return " | ".join([*self.key, self.details, numbers]).rstrip(" |")


Record = Callable[[Move], list[Line]]
"""Records phases, perhaps after the weights were moved by the size of a rounding error."""


def _cell(text: str) -> str:
    """Names are the user's, and may hold what parts cells or lines."""
    return " ".join(text.replace("|", "/").split())


def module_name(path: str) -> str:
    return _cell(path) or WHOLE


def by_key(lines: Iterable[Line]) -> dict[Key, Line]:
    return {line.key: line for line in lines}


def measured(
    phase: str, module: str, what: str, found: Sequence[Tensor], *, shapes: bool = True
) -> Line:
    """A line with the norm of some tensors and two projections, which show a sign or an order."""
    found = list(leaves(list(found), copies=False).values())
    norms, projections, nans = [], torch.zeros(2, dtype=torch.float64, device="cpu"), False
    for index, rows in enumerate(map(_rows, found)):
        if not (norm := _norm(rows)) < FILL and not -FILL < rows.min() <= rows.max() < FILL:
            nans |= bool(rows.isnan().any())
            norm = _norm(rows := rows.where(ordinary(rows), 0).double())
        norms.append(norm)
        with torch.autocast("cpu", enabled=False):
            across = _chirps(1, rows.shape[1], rows.dtype) @ rows.T
        projections += (across * _chirps(2 + 17 * index, len(rows), torch.float64)).sum(1)
    sizes = [f"{t.dtype}{list(t.shape)}".removeprefix("torch.").replace(" ", "") for t in found]
    details = (sizes if len(sizes) < 5 else [f"{len(sizes)} tensors"]) if shapes else []
    details += [NOT_FINITE] if nans else []
    figures = math.hypot(*norms), *projections.tolist()
    return Line(phase, module, what, " ".join(details), figures, dtype=coarsest(found))


def _rows(values: Tensor) -> Tensor:
    if values.numel() <= _SMALL or values.dtype != torch.float32:
        values = numbers(values)
    return values.reshape(-1, values.shape[-1] if values.ndim and values.numel() else 1)


def _norm(rows: Tensor) -> float:
    return float(torch.linalg.vector_norm(torch.linalg.vector_norm(rows, dim=1).double()))


@lru_cache(maxsize=64)
def _chirps(start: int, length: int, dtype: torch.dtype) -> Tensor:
    return chirps(start, length).to(dtype)


def is_trace(path: Path) -> bool:
    with path.open("rb") as file:
        return _HEADING.encode() in file.readline(100)


def read_trace(path: Path) -> dict[Key, Line]:
    name = short_path(path)
    heading, *rows = path.read_text(encoding="utf-8-sig", errors="replace").splitlines() or [""]
    if not heading.startswith(_HEADING):
        raise OptionError(f"{name} is not a trace. Restore it, or delete it and record it again.")
    if (version := heading.removeprefix(_HEADING).strip()) != str(FORMAT_VERSION):
        raise OptionError(
            f"{name} is in a newer format ({version}), so it was neither read nor overwritten. "
            "Upgrade pytest-torch."
        )
    lines: dict[Key, Line] = {}
    for number, row in enumerate(rows, 2):
        if row.strip() and not row.startswith("#"):
            line = _parsed(row)
            if line is None or lines.setdefault(line.key, line) != line:
                raise OptionError(
                    f"{name}:{number} is damaged, as by a merge conflict: {row:.80}. "
                    "Restore the file, or delete it and record it again."
                )
    return lines


def _parsed(row: str) -> Line | None:
    cells = [each.strip() for each in row.split("|")]
    try:
        phase, module, what, details, figures = [*cells, "", ""][: max(5, len(cells))]
        return Line(phase, module, what, details, tuple(map(float, figures.split())))
    except ValueError:
        return None


def write_trace(path: Path, lines: dict[Key, Line]) -> None:
    rows = [str(lines[key]) for key in sorted(lines)]
    text = "\n".join([f"{_HEADING}{FORMAT_VERSION}", _COLUMNS, *rows, ""])
    replace_file(path, lambda file: file.write(text.encode()), "trace", is_trace)
