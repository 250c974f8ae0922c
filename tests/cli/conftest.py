import json

import pytest

from bridge.cli import main
from tests.support.brokers import free_port


@pytest.fixture
def run(capsys, monkeypatch, tmp_path):
    """Runs a command line and checks its status. Gives its output, parsed if it is JSON."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PMU_BRIDGE_BROKER", f"mqtt://127.0.0.1:{free_port()}")
    monkeypatch.setattr("bridge.client.client.WAIT_S", 0.5)

    def run(line, status=0):
        actual = main(line.split())
        out, err = capsys.readouterr()
        assert actual == status, err
        return json.loads(out) if "--json" in line else out + err

    return run
