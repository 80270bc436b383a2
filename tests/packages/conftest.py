import tempfile
from pathlib import Path

import pytest

pytest.register_assert_rewrite("jobs")


@pytest.fixture(scope="module")
def scratch():
    """A folder for environments. pytest would keep its own, gigabytes each, for three runs."""
    with tempfile.TemporaryDirectory(prefix="packages-") as folder:
        yield Path(folder)
