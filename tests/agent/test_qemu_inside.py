"""Recording, telemetry, symbols and tensors, from an emulated core through a daemon and broker."""

import asyncio
import json
from contextlib import aclosing, asynccontextmanager
from dataclasses import replace
from typing import get_args

import numpy as np
import pytest

from bridge.cli import main
from bridge.client import Client
from bridge.model.telemetry import ReportKind, Setting
from bridge.mqtt.connection import connect
from bridge.mqtt.topics import Topics
from examples.qemu import reference
from tests.support import qemu
from tests.support.bench import NAME, bench_config, running_daemon
from tests.support.brokers import running_broker

IMAGE = np.random.default_rng(6).integers(-128, 128, (1, 16, 16, 3), np.int8)
SYMBOLS = ["stem/conv", "block/depthwise", "block/pointwise"]
SYMBOLS += ["head/pool", "head/dense", "head/softmax"]
SETTINGS = [
    Setting("runtime", "interpreter", {"kernels": "plain C", "type": "int8"}),
    Setting("accelerator", "custom_delegate", {"present": "no"}),
]


@pytest.fixture
async def config(tmp_path_factory, tmp_path):
    with qemu.board(tmp_path_factory, "m55", link=tmp_path / "m55"):
        async with running_broker("embedded", tmp_path) as broker:
            yield bench_config(tmp_path, broker, ["m55"])


@asynccontextmanager
async def served(config):
    async with asyncio.timeout(30), running_daemon(config), Client(config.broker) as client:
        yield client


async def test_a_live_recording_arrives_while_the_application_loops(config):
    async with served(config) as client, aclosing(client.watch("m55", samples=True)) as updates:
        await anext(updates)
        job = await client.board("m55").start()
        batch = await anext(each.content async for each in updates if each.kind == "events")
        await client.board("m55").clear()
        await anext(each async for each in updates if each.kind == "events")
        result = await client.board("m55").stop()
    assert (batch.job, result.id) == (job, job)
    assert [each["tag"] for each in batch.events[:3]] == [
        "features",
        "CONV_2D",
        "DEPTHWISE_CONV_2D",
    ]
    span, *layers = result.layers
    assert (span.kind, [each.symbol for each in layers]) == ("span", SYMBOLS)
    assert [each.estimated_macs for each in layers[:3]] == [13824, 4608, 8192]
    assert result.total.elapsed_us == pytest.approx(sum(each.elapsed_us for each in layers))
    assert result.valid
    assert result.recording.inferences
    assert result.recording.dropped == 0
    assert result.recording.latency_us["min"] > result.total.elapsed_us + span.elapsed_us
    slowest = max(layers, key=lambda each: each.elapsed_us)
    assert result.board.properties["slowest_layer"] == slowest.tag


async def test_all_six_kinds_of_telemetry_arrive_and_settings_reach_a_later_daemon(config):
    topics = Topics(NAME, config.prefix).board("m55")
    reports, lines = {}, []
    async with connect(config.broker) as listener:
        await listener.subscribe(topics.telemetry, topics.log)
        async with served(config):
            while len(reports) < 6 or not lines:
                message = await listener.receive()
                content = json.loads(message.payload)
                if message.topic == topics.telemetry:
                    reports[content.pop("kind")] = content
                elif content["source"] == "board":
                    lines.append((content["level"], content["message"]))
    assert set(reports) == set(get_args(ReportKind))
    assert reports["event"].items() >= {"source": "interpreter", "status": "ok"}.items()
    assert reports["op_event"].items() >= {"name": "SOFTMAX", "operator": 5, "subgraph": 0}.items()
    assert reports["delegate_op_event"].items() >= {"source": "custom_delegate", "code": 19}.items()
    assert lines == [("info", "No accelerator, so the core runs every layer.")]

    later = replace(config, state_dir=config.state_dir.with_name("later"))
    async with served(later) as client:
        assert (await client.board("m55").profile(iterations=1)).board.settings == SETTINGS


async def test_every_layers_tensor_equals_the_reference(config):
    async with served(config) as client:
        result = await client.board("m55").tensors(input=IMAGE)
    assert [each.symbol for each in result.tensors[1:]] == SYMBOLS
    expected = [IMAGE, *reference.layer_outputs(given=IMAGE)]
    for found, array in zip(result.tensors, expected, strict=True):
        assert (found.type, tuple(found.shape), found.data) == (
            "int8",
            array.shape,
            array.tobytes(),
        )
    assert (result.tensors[-1].scale, result.tensors[-1].zero_point) == (1 / 256, -128)
    assert result.valid


def test_compare_names_the_layer_with_the_planted_fault(tmp_path_factory, tmp_path, capsys):
    np.save(tmp_path / "input.npy", IMAGE)
    outputs = {str(n): each for n, each in enumerate(reference.layer_outputs(given=IMAGE))}
    np.savez(tmp_path / "reference.npz", input=IMAGE, **outputs)
    for name, defines in (("good", ()), ("bad", ("PLANT_FAULT",))):
        with qemu.board(tmp_path_factory, "m55", *defines) as port:
            files = ["-i", f"{tmp_path}/input.npy", "-o", f"{tmp_path}/{name}.npz"]
            assert main(["tensors", "--port", str(port), *files]) == 0

    def compare(base, new):
        capsys.readouterr()
        status = main(["compare", f"{tmp_path}/{base}.npz", f"{tmp_path}/{new}.npz"])
        return status, " ".join(capsys.readouterr().out.split())

    status, said = compare("reference", "good")
    assert (status, "6 tensors compared, all equal" in said) == (0, True)
    for base in ("good", "reference"):
        status, said = compare(base, "bad")
        assert status == 1
        assert "first layer that diverges is 1 (DEPTHWISE_CONV_2D, block/depthwise)" in said
