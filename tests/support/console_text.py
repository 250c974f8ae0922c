"""What stock firmware prints, framed as its source says. Rows start with their tag."""

M4_TITLES = [
    *("uSeconds", "Est MACs", "cycles", "cpi", "exc", "sleep", "lsu", "fold"),
    *("daccess", "dtaglookup", "dhitslookup", "dhitsline"),
    *("iaccess", "itaglookup", "ihitslookup", "ihitsline"),
]
M55_EVENTS = [
    "ARM_PMU_MVE_INST_RETIRED",
    "ARM_PMU_MVE_INT_MAC_RETIRED",
    "ARM_PMU_INST_RETIRED",
    "ARM_PMU_BUS_CYCLES",
]
TAGS = ["CONV_2D", "DEPTHWISE_CONV_2D", "RESHAPE", "SOFTMAX"]
BOOT = "PMU init done\nInitializing model...\r\nReady to receive RPC Calls"  # no line end

_M55_TITLES = (
    '"Event","Tag","uSeconds","Est MACs","MAC Eq","Output Mag","Output Shape","Filter Shape", '
    '"Stride H", "Stride W", "Dilation H", "Dilation W",'
)


def _quoted(titles):
    return ",".join(f'"{title}"' for title in titles)


def _signed(value):
    return value - 2**32 if isinstance(value, int) and value >= 2**31 else value


def _spaced(cells):
    return ", ".join(str(_signed(cell)) for cell in cells)


def _m55_rows(rows):
    def cells(row):
        return [f'"{cell}"' if at in (3, 5, 6) else cell for at, cell in enumerate(row)]

    return "".join(f"{at}, {_spaced(cells(row))}\n" for at, row in enumerate(rows))


def _announced(rows):
    return f"LogCsv {len(rows)} events (num_events_ {len(rows)}).\n"


def m4_log_csv(rows):
    header = _quoted(["Event", "Tag", *M4_TITLES])
    body = "".join(f"{at},{row[0]},{_spaced(row[1:])}\r\n" for at, row in enumerate(rows))
    return f"{_announced(rows)}{header}\r\nns_profiler_csv_header: {header}\n{body}"


def m55_log_csv(rows, events=M55_EVENTS):
    decoy = _quoted(["Event", "Tag", "uSeconds", "Est MACs", *events])
    header = _M55_TITLES + _quoted(events)
    return f"{_announced(rows)}{header}\nns_profiler_csv_header: {decoy}\n{_m55_rows(rows)}"


def sweep(rows, events):
    return (
        f"Starting model characterization, capturing {len(events)} PMU events per layer\n"
        "..................Model characterization complete.\n"
        f"Number of layers: {len(rows)}, RV: 0, Source layer count: {len(rows)}\n\n"
        f"{_M55_TITLES}{_quoted(events)}\n{_m55_rows(rows)}Model pmu print complete.\n"
    )


def neuralspot_log(rows):
    """Rows of an M4."""
    return "".join(f"{row[0]} took {row[1]} us ({_signed(row[3])} cycles).\r\n" for row in rows)


def tflm_log(rows):
    return "".join(f"{row[0]} took {row[1]} ticks ({row[1] // 1000} ms).\r\n" for row in rows)


def tflm_log_csv(rows):
    body = "".join(f"{at},{row[0]},{_signed(row[1])}\r\n" for at, row in enumerate(rows))
    return f'"Event","Tag","Ticks"\r\n{body}'


def hpx(presets, **keys):
    """`presets` maps each name to its counters and its iterations, each a list of rows."""
    iterations = len(next(iter(presets.values()))[1])
    keys = {"ITERATIONS": iterations, "NUM_PRESETS": len(presets), **keys}
    lines = ["HPX_READY", "", "--- HPX_START ---", f"HPX_PRESETS={','.join(presets)}"]
    lines += [f"HPX_{key}={value}" for key, value in keys.items()]
    lines += ["HPX_HEARTBEAT phase=clean_window_begin iters=100 est_ms=2100"]
    for name, (counters, tables) in presets.items():
        lines += ["", f"--- HPX_PRESET {name} ---"]
        for number, rows in enumerate(tables):
            lines += [f"HPX_HEARTBEAT phase=infer pass=0 iter={number} layer=8", ""]
            lines += [f"--- HPX_ITER {number} ---", _quoted(["Layer", "Op", *counters, "overflow"])]
            lines += [",".join(map(str, (at, *row, 0))) for at, row in enumerate(rows)]
    return "\n".join([*lines, "", "--- HPX_END ---", ""])


def m4_rows(run=0):
    """Made-up values, a little different in each run."""
    times = [4000 + run, 2000 + run, 20 + run, 130 + run]
    macs = [320000, 72000, 0, 0]
    return [
        (tag, us, mac, us * 96, 1, 2, 0, 3, 4, 580, 550, 0, 30, 12200, 3500, 0, 8700)
        for tag, us, mac in zip(TAGS, times, macs, strict=True)
    ]


def m55_rows(run=0):
    shapes = ("10*4*25*5*64*1", 8000, "1*25*5*64", "64*10*4*1", 2, 2, 1, 1)
    return [(*row[:3], *shapes, *(row[1] * n for n in (20, 5, 60, 96))) for row in m4_rows(run)]


def hpx_session(run=0, **keys):
    def tables(scale):
        return [[(r[0], r[3] * scale, r[1]) for r in m4_rows(run + at)] for at in range(3)]

    return hpx(
        {
            "cpu_0": (["ARM_PMU_CPU_CYCLES", "ARM_PMU_INST_RETIRED"], tables(1)),
            "memory_0": (["ARM_PMU_BUS_CYCLES", "ARM_PMU_MEM_ACCESS"], tables(2)),
        },
        **keys,
    )
