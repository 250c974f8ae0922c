#!/bin/bash
# What the guest runs after its boot. The install command has enabled the service.
set -eu
export HOME=/root PMU_BRIDGE_IN_GUEST=1 PIP_NO_INDEX=1 PIP_FIND_LINKS=/share/wheels

systemctl start pmu-bridge || { journalctl --no-pager -u pmu-bridge; exit 1; }

# From a folder without the source, so that the checks import what was installed.
cp -r /share/source/tests "$HOME"
cd "$HOME"
mapfile -t options < <(grep . /share/options)
PYTHONPATH=/opt/tools /opt/pmu-bridge/bin/python -m pytest tests/system -v -rP --tb=short \
    --color=no --import-mode=importlib --timeout=600 --durations=10 -o asyncio_mode=auto \
    -o asyncio_default_fixture_loop_scope=function -o 'python_files=check_*.py' "${options[@]}"
