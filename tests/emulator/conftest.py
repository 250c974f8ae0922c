import pytest

from tests.support import emulator
from tests.support.tools import shared_folder


@pytest.fixture(scope="session")
def runtime(tmp_path_factory):
    return emulator.stand_in_runtime(tmp_path_factory)


@pytest.fixture(autouse=True, scope="session")
def cache(tmp_path_factory):
    """One for the whole run, and never the user's own."""
    folder = shared_folder(tmp_path_factory, "emulator-cache")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_CACHE_HOME", str(folder))
        patch.delenv("PMU_BRIDGE_RUNTIME", raising=False)
        yield folder
