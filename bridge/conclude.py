"""Samples in, a result out: the same for a job, a table that a board printed, and a file."""

import re
import time
from typing import TYPE_CHECKING, NamedTuple

from bridge.analysis.report import analyse
from bridge.formats.model_match import with_model, without_model
from bridge.model.board import Identity
from bridge.model.commands import Command
from bridge.model.errors import UsageError
from bridge.model.parsing import new_id
from bridge.model.result import Result, ResultBoard
from bridge.model.samples import Samples
from bridge.model.status import timestamp

if TYPE_CHECKING:
    from bridge.formats.tflite_model import Model


class Measurement(NamedTuple):
    result: Result
    samples: Samples


class Occasion(NamedTuple):
    """Why a result is made."""

    command: str
    trigger: str  # on_demand, board or import
    board: str
    request: Command = Command()
    started: float | None = None  # Unix time; None for now


def conclude(
    samples: Samples, identity: Identity, model: "Model | None", occasion: Occasion
) -> Measurement:
    """Takes seconds for a large job, so keep it off the event loop."""
    identity = samples.source or identity
    if model is not None:
        if identity.properties.get("model_sha256", model.sha256) != model.sha256:
            raise UsageError(
                "model_mismatch",
                "The firmware was built from another model: their SHA-256 differ. Name that file.",
            )
        samples = with_model(samples, model)
    elif identity.protocol != "agent":
        samples = without_model(samples)
    analysis = analyse(samples, identity)
    request, started = occasion.request, occasion.started or time.time()
    result = Result(
        id=request.id or new_id(),
        group=request.group,
        command=occasion.command,
        trigger=occasion.trigger,
        board=ResultBoard(
            name=re.sub(r"[^A-Za-z0-9_.-]", "_", occasion.board)[:64],
            uid=identity.uid,
            chip=identity.chip,
            clock_hz=identity.clock_hz,
            firmware=identity.firmware,
            model=identity.model,
            simulated=identity.simulated,
            properties=identity.properties,
        ),
        started=timestamp(started),
        duration_ms=max(round(1000 * (time.time() - started)), 0),
        warmup=samples.warmup,
        mask_interrupts=getattr(request, "mask_interrupts", False),
        event_count=samples.event_count,
        passes=analysis.passes,
        metadata=request.metadata,
        valid=analysis.valid,
        findings=analysis.findings,
        total=analysis.total,
        inference=analysis.inference,
        layers=analysis.layers,
    )
    return Measurement(result, samples)
