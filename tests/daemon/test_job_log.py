from bridge.sim import Faults, Settings
from tests.daemon.listener import listening
from tests.support.bench import running_bench


async def test_a_result_carries_the_faults_of_its_own_line(tmp_path):
    boards = {"kws": Settings(), "noisy": Settings(faults=Faults(bit_errors=1e-4))}
    async with running_bench(tmp_path, boards) as bench, listening(bench.broker) as client:
        for board in boards:
            assert (await client.run("profile", board, id="a", iterations=40))["status"] == "done"
    assert client.on("kws/results/a")[0]["log"] == []
    [line] = client.on("noisy/results/a")[0]["log"]
    assert (line["level"], line["job"]) == ("warning", "a")
    assert "damaged frames" in line["message"]
