"""Bugs from public trackers: each is found where the zoo says, and its repaired twin passes."""

import pytest
from field_zoo import REPORTS

every_report = pytest.mark.parametrize("report", REPORTS, ids=lambda report: report.__name__)


@every_report
def test_the_repaired_twin_passes(report):
    assert report.failure(bug=False) is None


@every_report
def test_the_bug_is_found_and_its_module_named(report):
    message = report.failure(bug=True)

    if report.found_by is None:
        assert message is None, "This is found now. Set found_by, and update the manual."
    else:
        assert message is not None
        first, module = message.splitlines()[:2]
        assert report.found_by in first.partition(":")[0]
        assert module.startswith(f"  module: {report.blamed}")
