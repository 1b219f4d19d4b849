"""Runs ResNet-18 flat out for each line on standard input, "eager SECONDS" or "graph SECONDS",
and answers with the cycles' times in nanoseconds."""

import gc
import json
import pathlib
import sys
import time

sys.path.insert(0, str(pathlib.Path(__file__).resolve().parents[2] / "tests/gpu"))
from workloads import resnet

models = {"eager": resnet(False), "graph": resnet(True)}
gc.disable()
for line in sys.stdin:
    way, seconds = line.split()
    infer, times, end = models[way], [], time.monotonic() + float(seconds)
    while time.monotonic() < end:
        began = time.perf_counter_ns()
        infer().argmax().item()
        times.append(time.perf_counter_ns() - began)
    # The first cycles of a turn find cold caches.
    print(json.dumps(times[10:]), flush=True)
