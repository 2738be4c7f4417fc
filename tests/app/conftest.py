import os

import pytest

from benchmarks.browser import chromium, find_chromium


@pytest.fixture(scope="module")
def browser():
    if not find_chromium():
        (pytest.fail if os.environ.get("CI") else pytest.skip)("Chromium is not installed")
    with chromium() as launched:
        yield launched
