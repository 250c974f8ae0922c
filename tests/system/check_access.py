"""Who may change a board through the built-in broker, which the unit's sandbox must not hide."""

import json
from pathlib import Path

from tests.support.flasher import boot_with, build_id
from tests.system import machine
from tests.system.machine import AS_NOBODY, journal, new_board, run, until

REFUSALS = ("refused", "not_allowed")  # the broker's own, and the reply that it adds
AS_MEMBER = ("setpriv", "--reuid=member", "--regid=users", "--init-groups")


def test_only_a_user_who_could_open_the_port_flashes_or_resets(link, fast, monkeypatch, began):
    def verb(user, *words):
        done = run(*user, "pmu-bridge", *words, "--json", check=False)
        return json.loads(done.stdout)["error"]["code"] if done.returncode else "done"

    run("useradd", "--gid=users", "--groups=dialout,plugdev", "member", check=False)
    (image := Path("/run/app.bin")).write_bytes(b"firmware")
    image.chmod(0o644)
    boot_with(monkeypatch, build_id(b"firmware"))
    machine.configure(machine.rule(link, flash=["echo", "flash ran"], reset=["echo", "reset ran"]))
    machine.plug(fast, new_board("a1"), link)

    assert verb(AS_NOBODY, "flash", fast.name, image) in REFUSALS
    assert verb(AS_NOBODY, "reset", fast.name) in REFUSALS
    assert verb(AS_NOBODY, "profile", fast.name, "-n", "2") == "done"
    until(lambda: journal(began, "The user nobody cannot open the port"))
    assert not journal(began, "flash ran") and not journal(began, "reset ran")

    assert verb((), "flash", fast.name, image) == "done"
    machine.client().board(fast.name).reset()
    assert verb(AS_MEMBER, "reset", fast.name) == "done"
    until(lambda: journal(began, "flash ran") and len(journal(began, "reset ran")) == 2)
