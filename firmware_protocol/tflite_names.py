"""The names of TFLite's statuses and telemetry sources."""

_STATUSES = {
    0: "ok",
    1: "error",
    2: "delegate_error",
    3: "application_error",
    4: "delegate_data_not_found",
    5: "delegate_data_write_error",
    6: "delegate_data_read_error",
    7: "unresolved_ops",
    8: "cancelled",
    9: "output_shape_not_known",
    15: "abort",
}
_SOURCES = (
    "unknown",
    "interpreter",
    "custom_delegate",
    "gpu",
    "nnapi",
    "hexagon",
    "xnnpack",
    "coreml",
)


def status_name(code: int) -> str:
    return _STATUSES.get(code, f"status_{code}")


def source_name(code: int) -> str:
    return _SOURCES[code] if code < len(_SOURCES) else f"source_{code}"
