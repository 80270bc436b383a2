"""Spare Python's cycle collector the scans that find nothing.

Importing conda and running a case make hundreds of thousands of objects and hardly any garbage.
Left alone, the collector spends a quarter of a short run on them.
"""

import atexit
import gc
from collections.abc import Callable, Iterator
from contextlib import contextmanager


@contextmanager
def rare_collections() -> Iterator[None]:
    before = gc.get_threshold()
    gc.set_threshold(500_000)
    try:
        yield
    finally:
        gc.set_threshold(*before)


def freeze() -> Callable[[], None]:
    """Take every object that exists now out of the collector's sight, and return the undoing.

    A leak among them goes unreported, so this is not for a run that holds a user's own tests.
    """
    gc.freeze()
    skip_collection_at_exit()
    return gc.unfreeze


def skip_collection_at_exit() -> None:
    """The system takes back a channel's records at once. Python would need seconds to free them."""
    atexit.register(gc.freeze)
