"""A repeated id says that nothing ran. The client's own repeats do not."""

import asyncio
import json

import pytest

from bridge.cli import main
from bridge.client import BridgeError, Client, load_result
from bridge.client.exchange import Exchange
from bridge.sim import Faults, Settings
from tests.support.bench import running_bench

SMALL = {"kws": Settings(layers=2)}


async def test_every_verb_with_an_id_says_when_it_is_a_replay(tmp_path, capsys):
    async with running_bench(tmp_path, SMALL) as bench:

        async def run(line):
            assert await asyncio.to_thread(main, [*line.split(), "--broker", bench.broker.url]) == 0
            return capsys.readouterr()

        for line in (
            "profile kws -n1 --id a",
            "characterize --any name=kws -n1 --id b",
            "profile --all name=kws -n1 --id c",
            "configure kws stall --id d",
            "tensors kws --id e",
            "start kws --count 1 --id f",
        ):
            assert "Replay" not in "".join(await run(line))
            assert "Replay:" in (await run(line)).out, line
            out, err = await run(f"{line} --json")
            assert '"replayed":true' in out and "Replay:" in err, line

        assert "Recording g" in (await run("start kws --id g")).out
        assert "Replay" not in "".join(await run("stop kws"))
        out, _ = await run("start kws --id g")
        assert "Replay:" in out and "Recording g" not in out
        for line in ("fetch kws a", "show kws:a"):
            assert "Replay" not in "".join(await run(line))
            assert not json.loads((await run(f"{line} --json")).out)["replayed"]
        await run(f"profile kws -n1 --id a -o {tmp_path}/a.json")
        assert load_result(tmp_path / "a.json").replayed


async def test_python_calls_say_it_too(tmp_path):
    boards = {**SMALL, "bad": Settings(faults=Faults(fail_after=0))}
    async with running_bench(tmp_path, boards) as bench, Client(bench.broker) as client:
        board = client.board("kws")
        assert [(await board.profile(id="a")).replayed for _ in range(2)] == [False, True]
        await board.configure(["stall"], id="b")
        with pytest.warns(UserWarning, match="Replay"):
            await board.configure(["stall"], id="b")
        await (await board.acquire("ci", id="c")).release()
        with pytest.raises(BridgeError, match="does not hold"):
            await board.acquire("ci", id="c")
        for is_replay in (False, True):
            with pytest.raises(BridgeError) as caught:
                await client.board("bad").profile(id="d")
            assert ("Replay" in caught.value.message) == is_replay


async def test_a_command_that_is_sent_again_for_a_lost_answer_is_no_replay(tmp_path, monkeypatch):
    hear, deaf = Exchange._hear, True

    def hear_after_the_end(self, topic, payload):
        nonlocal deaf
        if not deaf:
            hear(self, topic, payload)
        elif topic.kind == "jobs" and b'"done"' in payload and b'"finished"' in payload:
            deaf = False

    monkeypatch.setattr(Exchange, "_hear", hear_after_the_end)
    async with (
        running_bench(tmp_path, SMALL) as bench,
        Client(bench.broker, patience_s=8) as client,
    ):
        assert not (await client.board("kws").profile(iterations=1, id="a")).replayed
        deaf = True
        assert (await client.board("kws").profile(iterations=1, id="a")).replayed
