import re
from pathlib import Path

import pytest

from bridge.daemon.config import BoardConfig, Timing, load_config
from bridge.model.errors import UsageError
from bridge.mqtt.address import Broker

SAMPLE = Path(__file__).parents[2] / "configs" / "pmu-bridge.toml"


def test_the_sample_loads_and_flags_override_it(monkeypatch, tmp_path):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path))
    config = load_config(SAMPLE, name="rack", boards={"vision": "/dev/x"}, broker="hub:1884")
    assert config.timing == Timing()
    assert config.boards["kws"] == BoardConfig("/dev/ttyACM0", labels={"rack": "a"})
    assert config.boards["vision"] == BoardConfig("/dev/x", baud=921600)
    assert config.broker == Broker("hub", 1884)
    assert config.state_dir == tmp_path / "pmu-bridge" / "rack"


def test_a_file_saved_on_windows_is_the_same(tmp_path):
    copy = tmp_path / "copy.toml"
    copy.write_text(SAMPLE.read_text(), encoding="utf-8-sig", newline="\r\n")
    assert load_config(copy) == load_config(SAMPLE)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("brocker = 'x'", "Did you mean broker?"),
        ("[boards.a]\nprot = 'x'", "'boards.a.prot'. Did you mean port?"),
        ("[boards.a]\nport = 'x'\nbaud = 'fast'", "`boards.a.baud`"),
        ("[boards.a]", "`boards.a.port` is required"),
        ("[boards]\na = 'x'", "must be a table"),
        ("[boards.'a/b']\nport = 'x'", "A-Za-z0-9"),
        ("[boards.a]\nport = 'x'\n[boards.b]\nport = 'x'", "both have the port"),
        ("broker = 'http://x'\n[boards.a]\nport = 'x'", "mqtt://HOST:PORT"),
        ("broker = 'x:99999'\n[boards.a]\nport = 'x'", "mqtt://HOST:PORT"),
        ("prefix = 'a/#'\n[boards.a]\nport = 'x'", "prefix"),
        ("name = ''\n[boards.a]\nport = 'x'", "bridge name"),
        ("name =", "not valid TOML"),
        ("", "no board"),
    ],
)
def test_a_bad_config_names_its_fault(tmp_path, text, words):
    path = tmp_path / "bad.toml"
    path.write_text(text)
    with pytest.raises(UsageError) as caught:
        load_config(path)
    assert words in caught.value.message


def test_the_samples_commands_load_and_name_files_that_are_shipped(tmp_path):
    text = re.sub(r"(?m)^# ?", "", SAMPLE.read_text())
    lines = re.findall(r"(?m)^(?:flash|reset) = \[[^]]*]", text)
    assert len(lines) == 5
    for line in lines:
        (file := tmp_path / "one.toml").write_text(f"[boards.a]\nport = 'x'\n{line}")
        board = load_config(file).boards["a"]
        for word in board.flash or board.reset:
            if word.startswith("/etc/") and not word.endswith(".pack"):
                assert SAMPLE.with_name(Path(word).name).exists()
