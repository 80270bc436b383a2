"""Read an ``environment.yml`` with conda's own reader."""

import warnings
from contextlib import redirect_stdout
from io import StringIO

from conda import CondaError
from conda.env.env import from_yaml

from .._errors import SolverTestsError


def read_environment(text: str) -> tuple[list[str], list[str]]:
    """Return the channels and the specs, without conda's advice on style."""
    with redirect_stdout(StringIO()), warnings.catch_warnings(action="ignore"):
        try:
            environment = from_yaml(text)
        except CondaError as error:
            raise SolverTestsError(" ".join(str(error).split())) from None
    return list(environment.channels), list(environment.dependencies.get("conda", ()))
