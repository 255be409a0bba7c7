import os

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=50)
settings.load_profile("seeded")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    return fail_if_skipped((yield))


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report():
    return fail_if_skipped((yield))


def fail_if_skipped(report):
    """CI installs all that the tests need, so there a skip means that a check has stopped running."""
    if report.skipped and os.environ.get("HAARTRACK_NO_SKIPS"):
        report.outcome = "failed"
    return report
