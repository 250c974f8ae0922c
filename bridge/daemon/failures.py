"""Turns any exception into something that can be published."""

import logging

from bridge.model.errors import BridgeError, Problem

log = logging.getLogger(__name__)


def problem_of(error: Exception) -> Problem:
    if isinstance(error, BridgeError):
        return error.problem
    log.error("Unexpected error", exc_info=error)
    return Problem(
        "internal_error", f"pmu-bridge has a bug ({error!r}). The daemon's log has the traceback."
    )
