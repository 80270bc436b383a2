"""Write a file that users keep, so that neither it nor anything else at its path is lost."""

import os
import shutil
import uuid
from collections.abc import Callable
from pathlib import Path
from typing import BinaryIO

from pytest_torch._errors import OptionError


def replace_file(
    path: Path, write: Callable[[BinaryIO], object], kind: str, is_kind: Callable[[Path], bool]
) -> None:
    """Write a new file, or replace an empty one or one of the same `kind`.

    A link is followed, and the mode is kept. A failed write leaves the old file as it was.
    """
    target = Path(os.path.realpath(path))
    draft = target.with_name(f".{uuid.uuid4().hex}.tmp")
    try:
        if target.exists():
            if not target.is_file() or (target.stat().st_size and not is_kind(target)):
                raise OptionError(
                    f"{path} is not a {kind}, so it was left as it is. "
                    "Choose another path, or delete it if it is a damaged one."
                )
            if not os.access(target, os.W_OK):
                raise PermissionError("it is read-only")
        target.parent.mkdir(parents=True, exist_ok=True)
        try:
            with draft.open("xb") as file:
                write(file)
            if target.exists():
                shutil.copymode(target, draft)
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise OptionError(f"{path} cannot be written: {error}") from None
