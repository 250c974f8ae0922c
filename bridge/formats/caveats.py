"""What every export says about a result that must not be taken at face value."""

from bridge.model.result import Result


def caveats(result: Result) -> list[str]:
    said = ["SIMULATED: not measured on hardware"] if result.board.simulated else []
    if not result.valid:
        errors = ", ".join(each.code for each in result.findings if each.level == "error")
        said.append(f"INVALID: {errors or 'see the result'}")
    return said


def with_caveats(title: str, result: Result) -> str:
    """They come first, because viewers cut a long title short."""
    return " - ".join([*caveats(result), title])
