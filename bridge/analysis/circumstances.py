"""What a reader must know before believing a comparison."""

from collections.abc import Iterator

from bridge.analysis.origin import origin
from bridge.model.comparison import Note
from bridge.model.result import Result

_FEW_SAMPLES = 5
_DISTORTING = ("cold", "debug_build", "unstable", "pass_drift", "overflow", "impossible", "dropped")


def circumstances(base: Result, new: Result) -> Iterator[Note]:
    yield from _origins(base, new)

    old, young = _facts(base), _facts(new)
    for name, before in old.items():
        if before and young[name] and before != young[name]:
            message = f"The {name.replace('_', ' ')} differs: {before} → {young[name]}."
            yield Note(f"different_{name}", message)
    # An emulator runs every model with one image.
    two_models = len({old["model_hash"], young["model_hash"]} - {""}) == 2
    if base.board.firmware and base.board.firmware == new.board.firmware and not two_models:
        missed = "run" if new.board.emulated else "flashed"
        yield Note(
            "same_build",
            f"Both results have the build id {base.board.firmware[:16]}. "
            f"If you meant to compare two builds, the new one was not {missed}.",
        )

    # An emulator's counts repeat exactly, so one sample is enough.
    sampled = [[] if each.board.emulated else each.layers for each in (base, new)]
    single = [bool(side) and all(layer.spread is None for layer in side) for side in sampled]
    if which := _which(*single):
        yield Note(
            "single_samples",
            f"Single samples in {which}: with no recorded spread, a change may be noise.",
        )
    partly = [any(layer.spread is None for layer in side) for side in sampled]
    if which := _which(*(some and not every for some, every in zip(partly, single, strict=True))):
        message = f"Single samples for some layers of {which}: their change may be noise."
        yield Note("single_samples", message)
    counts = [sum(each.iterations for each in result.passes) for result in (base, new)]
    few = (bool(side) and 1 < n < _FEW_SAMPLES for side, n in zip(sampled, counts, strict=True))
    if which := _which(*few):
        message = f"Fewer than {_FEW_SAMPLES} inferences in {which}: the noise is a rough guess."
        yield Note("few_samples", message)

    for code in _DISTORTING:
        found = (any(each.code == code for each in result.findings) for result in (base, new))
        if which := _which(*found):
            yield Note("finding", f"The warning {code} is on {which}. See it with pmu-bridge show.")


def _origins(base: Result, new: Result) -> Iterator[Note]:
    old, young = origin(base.board), origin(new.board)
    if old == young == "emulated":
        message = "Both results are emulated: real code's counts, but no time or cycles."
        yield Note("emulated", message)
    elif old == young == "simulated":
        yield Note("simulated", "Both results are simulated, not measured on hardware.")
    elif which := _which(old == "simulated", young == "simulated"):
        message = f"Only {which} is simulated: the change says nothing about hardware."
        yield Note("simulated_against_real", message)
    elif which := _which(old == "emulated", young == "emulated"):
        message = f"Only {which} is emulated: hardware also counts interrupts, and its own hooks."
        yield Note("emulated_against_real", message)


def _which(base: bool, new: bool) -> str:
    if base and new:
        return "both results"
    return "the base" if base else "the new result" if new else ""


def _facts(result: Result) -> dict[str, str | None]:
    board, properties = result.board, result.board.properties
    return {
        "chip": board.chip,
        "clock": f"{board.clock_hz / 1e6:.9g} MHz" if board.clock_hz else None,
        "model": board.model,
        "model_hash": properties.get("model_sha256", "")[:16],
        "runtime": properties.get("runtime"),
        "variant": properties.get("variant"),
        "compiler": properties.get("compiler"),
        "interrupt_masking": "on" if result.mask_interrupts else "off",
    }
