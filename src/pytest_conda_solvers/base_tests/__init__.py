"""The test classes behind the YAML cases and the white-box tests."""

import pytest

pytest.register_assert_rewrite(f"{__name__}.solve")
