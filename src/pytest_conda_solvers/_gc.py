"""Hold Python's cycle collector back while conda is imported or a case runs.

Both make hundreds of thousands of objects and hardly any garbage, so the default threshold
spends a tenth of a run on scans that find nothing.
"""

import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def rare_collections() -> Iterator[None]:
    before = gc.get_threshold()
    gc.set_threshold(500_000)
    try:
        yield
    finally:
        gc.set_threshold(*before)
