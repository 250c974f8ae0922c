import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def test_data():
    """Ambiq's published captures and models, which are not ours to ship."""
    folder = os.environ.get("PMU_BRIDGE_TEST_DATA")
    if not folder:
        pytest.skip("PMU_BRIDGE_TEST_DATA is not set")
    return Path(folder)
