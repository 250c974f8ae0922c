"""Another CMake project builds against the agent's target."""

import subprocess
from pathlib import Path

import firmware_protocol
from tests.support.tools import require

AGENT = Path(firmware_protocol.__file__).parent / "agent"

PROJECT = f"""
cmake_minimum_required(VERSION 3.13)
project(application C)
add_subdirectory("{AGENT.as_posix()}" agent)
add_executable(application main.c)
target_link_libraries(application PRIVATE pmu_bridge::agent)
"""

# Only an agent that is really there refuses an empty config.
MAIN = """
#include <stdio.h>
#include "pmu_bridge.h"
int main(void) {
    static pmub_agent_t agent;
    static pmub_config_t config;
    printf(pmub_init(&agent, &config) == PMUB_ERROR_LINK ? "on" : "off");
    return pmub_poll(&agent);
}
"""


def run(*command):
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def test_one_project_builds_with_the_agent_on_and_off(tmp_path):
    cmake = require("cmake")
    (tmp_path / "CMakeLists.txt").write_text(PROJECT)
    (tmp_path / "main.c").write_text(MAIN)
    build = tmp_path / "build"
    for options, state in ([], "on"), (["-DPMUB_DISABLE=ON"], "off"):
        run(cmake, "-S", tmp_path, "-B", build, *options)
        run(cmake, "--build", build)
        assert run(build / "application") == state
