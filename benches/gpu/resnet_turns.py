"""Runs ResNet-18 for each line on standard input, "WAY SECONDS", and answers with the cycles'
times in nanoseconds. "eager" and "graph" run flat out; "paced" sleeps 4 ms after each graph."""

import gc
import json
import pathlib
import sys
import time

sys.path.insert(0, str(pathlib.Path(__file__).resolve().parents[2] / "tests/gpu"))
from workloads import resnet

models = {"eager": resnet(False), "graph": resnet(True)}
models["paced"] = models["graph"]
gc.disable()
for line in sys.stdin:
    way, seconds = line.split()
    infer, times, end = models[way], [], time.monotonic() + float(seconds)
    while time.monotonic() < end:
        began = time.perf_counter_ns()
        infer().argmax().item()
        times.append(time.perf_counter_ns() - began)
        if way == "paced":
            time.sleep(0.004)
    # The first cycles of a turn find cold caches.
    print(json.dumps(times[5:]), flush=True)
