"""Fewer passes and iterations, on the C agent, with no number changed."""

import pytest

from bridge.analysis.report import analyse
from bridge.drivers.base import Observer
from bridge.model.commands import Characterize
from firmware_protocol.catalogue import SWEEP
from tests.support.host_agent import Layer, driven

COUNTED = [event.name for event in SWEEP if event.name != "ARM_PMU_CPU_CYCLES"]
# With the cycles, 20 need 32 bits, as in the keyword spotter.
COUNTS = {name: (100_000 if n < 19 else 1000) + n for n, name in enumerate(COUNTED)}


async def sweep(driver, **job):
    samples = await driver.collect(Characterize(**job), SWEEP, Observer())
    return analyse(samples, samples.source)


async def test_widths_are_learnt_once_and_save_a_third_of_the_passes():
    async with driven([Layer("CONV_2D", 500_000, COUNTS)]) as (board, driver):
        first = await sweep(driver)
        after_first = board.tell().inferences
        second = await sweep(driver)
        assert after_first - (board.tell().inferences - after_first) == 9  # the look
    for analysis in (first, second):
        assert [each.iterations for each in analysis.passes] == [5] * 12
        assert analysis.layers[0].counters == COUNTS | {"ARM_PMU_CPU_CYCLES": 500_000}


async def test_what_overflows_later_is_measured_again_at_32_bits():
    usual, burst = Layer("ADD", 500_000, COUNTS), Layer("MUL", 500_000, {COUNTED[40]: 80_000})
    burst.period = 20  # so not in the look, and in every pass
    async with driven([usual, burst]) as (_, driver):
        analysis = await sweep(driver, iterations=20)
    assert analysis.layers[1].counters[COUNTED[40]] == 80_000
    assert analysis.layers[0].counters == COUNTS | {"ARM_PMU_CPU_CYCLES": 500_000}
    assert "overflow" not in {finding.code for finding in analysis.findings}
    assert analysis.passes[-1].events == [COUNTED[40]]


@pytest.mark.parametrize(("noise", "fewest", "most"), [(32, 5, 5), (3000, 20, 100)])
async def test_a_noisy_board_gets_more_iterations(noise, fewest, most):
    async with driven([Layer("ADD", 100_000, noise=noise)]) as (_, driver):
        samples = await driver.collect(Characterize(), SWEEP[:2], Observer())
    assert fewest <= len(samples.passes[0].snapshots) <= most
