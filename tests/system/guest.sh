#!/bin/bash
# What the guest runs after its boot: the documented install command, then the checks.
set -eu
export HOME=/root PMU_BRIDGE_IN_GUEST=1

echo "Installing, which takes some minutes under emulation."
cd /share/source
PIP_NO_INDEX=1 PIP_FIND_LINKS=/share/wheels systemd/install.sh ||
    { journalctl --no-pager -u pmu-bridge; exit 1; }

# From a folder without the source, so that the checks import what was installed.
cp -r tests "$HOME"
cd "$HOME"
mapfile -t options < <(grep . /share/options)
PYTHONPATH=/share/tools /opt/pmu-bridge/bin/python -m pytest tests/system -v -rP --tb=short \
    --color=no --import-mode=importlib --timeout=400 -o asyncio_mode=auto \
    -o asyncio_default_fixture_loop_scope=function -o 'python_files=check_*.py' "${options[@]}"
