"""System tools that tests need."""

import os
import shutil

import pytest


def require(tool):
    """The tool's path. Without it the test skips, except in CI, which must run everything."""
    path = shutil.which(tool) or shutil.which(tool, path="/usr/sbin:/usr/local/sbin")
    if path is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{tool} is not installed")
    return path
