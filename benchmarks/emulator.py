"""How long `pmu-bridge measure` takes for a full sweep, once the runner is cached.

PMU_BRIDGE_RUNTIME=DIR python -m benchmarks.emulator kws_ref_model.tflite vww_96_int8.tflite
"""

import argparse
import json
import statistics
import subprocess
import sys
import time

RUNS = 3
TARGETS_S = {"kws": 10, "vww": 30}  # MLPerf Tiny's keyword spotter, and its visual wake words


def measure(model, *options):
    began = time.monotonic()
    command = [sys.executable, "-m", "bridge", "measure", model, "--json", *options]
    done = subprocess.run(command, stdout=subprocess.PIPE)
    if done.returncode:
        sys.exit(done.returncode)
    return time.monotonic() - began, json.loads(done.stdout)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    for name in TARGETS_S:
        parser.add_argument(name, help="the .tflite file")
    models = vars(parser.parse_args())
    measure(models["kws"], "-e", "inst_retired")  # fills the cache
    missed = False
    for name, target_s in TARGETS_S.items():
        times, results = zip(*(measure(models[name]) for _ in range(RUNS)), strict=True)
        counters = results[0]["total"]["counters"]
        repeats = all(each["layers"] == results[0]["layers"] for each in results)
        seconds = statistics.median(times)
        missed |= seconds > target_s or not repeats
        print(
            f"{name}: {len(counters)} events of {counters['ARM_PMU_INST_RETIRED']:,} instructions "
            f"in {seconds:.1f} s (target {target_s} s); the {RUNS} runs "
            f"{'gave the same counts' if repeats else 'DIFFER'}"
        )
    sys.exit(missed)


if __name__ == "__main__":
    main()
