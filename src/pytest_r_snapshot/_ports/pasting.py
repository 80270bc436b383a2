"""Show inputs as Python code that gives them back exactly. repr() rounds arrays and cuts frames."""

import re
import textwrap
from collections.abc import Callable, Mapping
from pathlib import PurePath
from typing import Any

from ..errors import UnsupportedValueError
from . import codec

_IMPORTS = {
    r"\bdatetime\.": "import datetime",
    r"\bZoneInfo\(": "from zoneinfo import ZoneInfo",
    r"\bDecimal\(": "from decimal import Decimal",
    r"\bPath\(": "from pathlib import Path",
    r"\bnp\.": "import numpy as np",
    r"\bpd\.": "import pandas as pd",
    r"\bnw\.": "import narwhals as nw",
    r"\bsparse\.": "from scipy import sparse",
    r"(?<![.'])\bNA\b": "from pytest_r_snapshot import NA",
}


def shown_inputs(inputs: Mapping[str, object], in_r: str) -> str:
    code = "\n".join(f"{name} = {_as_code(value)}" for name, value in inputs.items())
    imports = [line for use, line in _IMPORTS.items() if re.search(use, code)]
    sides = {"Python": "\n".join([*imports, code]), "R": in_r}
    return "\n".join(
        f"  in {side}:\n{textwrap.indent(text, '    ')}" for side, text in sides.items() if text
    )


class _Code(str):
    def __repr__(self) -> str:
        return str(self)


def _as_code(value: object) -> str:
    if isinstance(value, PurePath):
        return f"Path({value.as_posix()!r})"
    try:
        return repr(codec.decode(codec.encode(value), _WRITERS))
    except UnsupportedValueError:
        return repr(value)


def _code(template: str) -> Callable[..., _Code]:
    return lambda *first, **more: _Code(template.format(*first, **more))


def _array(items: list[Any], dtype: str, shape: Any = None, mask: Any = None) -> _Code:
    code = f"np.array({items}, {dtype!r})"
    if mask is not None:
        code = f"np.ma.array({code}, mask={mask})"
    if shape is None:
        return _Code(f"{code}[0]")
    return _Code(code if len(shape) == 1 else f"{code}.reshape({shape})")


def _moment(text: str, zone: str | None = None) -> _Code:
    code = f"datetime.datetime.fromisoformat({text!r})"
    return _Code(f"{code}.astimezone(ZoneInfo({zone!r}))" if zone else code)


def _series(column: list[Any], **more: Any) -> _Code:
    given = "".join(f", {key}={part!r}" for key, part in more.items() if part is not None)
    return _Code(f"pd.Series({column[1]!r}, dtype={column[0]!r}{given})")


def _frame(columns: list[Any], names: list[Any], index: Any) -> _Code:
    data = dict(zip(names, map(_series, columns), strict=True))
    return _Code(f"pd.DataFrame({data}).set_axis({index})")


def _arrow(columns: list[Any], library: str, is_frame: bool) -> _Code:
    series = {
        name: _Code(f"nw.new_series({name!r}, {items}, nw.{dtype}(), backend={library!r})")
        for name, dtype, items in columns
    }
    code = f"nw.from_dict({series}, backend={library!r})" if is_frame else series[columns[0][0]]
    return _Code(f"{code}.to_native()")


_WRITERS: dict[str, Callable[..., Any]] = codec.DECODERS | {
    "float": _code("float({!r})"),
    "complex": _code("complex(*{})"),
    "datetime": _moment,
    "NA": lambda of: _Code({"R": "NA", "NaT": "pd.NaT"}.get(of, "pd.NA")),
    "array": _array,
    "timestamp": _code("pd.Timestamp({})"),
    "factor": _code("pd.Categorical.from_codes({}, {levels}, ordered={ordered})"),
    "range": _code("pd.RangeIndex(*{}, name={name!r})"),
    "frame": _frame,
    "series": _series,
    "index": _code("pd.Index({0[1]!r}, {0[0]!r}, name={name!r})"),
    "pandas": lambda column: _Code(f"{_series(column)}.array"),
    "sparse": _code("sparse.{}(sparse.coo_array(({data}, tuple({at})), shape=tuple({shape})))"),
    "arrow": _arrow,
}
