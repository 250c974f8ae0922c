"""Tells someone who ports the agent what works and what does not."""

from bridge.drivers.agent.conformance import measuring, wire
from bridge.drivers.agent.conformance.outcome import Outcome, attempt
from bridge.drivers.agent.conformance.probe import Probe
from bridge.drivers.connect import connect
from bridge.links.serial_port import open_serial
from bridge.model.board import LinkErrors

__all__ = ["Outcome", "check"]


async def check(port: str, baud: int) -> list[Outcome]:
    async with open_serial(port, baud) as link:
        probe = Probe(link)
        outcomes = [await attempt("hello", wire.hello(probe))]
        if outcomes[0].status == "fail":
            return outcomes
        for name, step in wire.STEPS.items():
            outcomes.append(await attempt(name, step(probe)))
        outcomes.append(await attempt("line", wire.line(probe)))
    async with connect(port, baud, LinkErrors(), lambda _: None) as driver:
        return outcomes + await measuring.check(driver)
