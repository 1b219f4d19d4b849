"""Runs ResNet-18 under `gpulat watch`, and switches the watching off and on every few cycles.

Two Python processes differ in speed by more than watching costs, so one process gives both sides. For
"off", it sets the word by which gpulat tells the shim to pass calls straight through, and stops gpulat.
The arguments are ways, as `resnet_turns.py` has them, each with its seconds: "paced:30". It prints the
cycles' times in nanoseconds, by way and side.
"""

import ctypes
import gc
import json
import os
import pathlib
import random
import signal
import sys
import time

sys.path.insert(0, str(pathlib.Path(__file__).resolve().parents[2] / "tests/gpu"))
from workloads import resnet

# Where `closed` is in `Buffer` (shim/wire.rs).
CLOSED_AT = 128
CYCLES, UNSETTLED = 24, 4

models = {"eager": resnet(False), "graph": resnet(True)}
models["paced"] = models["graph"]
with open("/proc/self/maps") as maps:
    (buffer,) = [int(line.split("-")[0], 16) for line in maps if "memfd:gpulat" in line]
closed = ctypes.c_uint32.from_address(buffer + CLOSED_AT)
os.sched_setaffinity(0, {max(os.sched_getaffinity(0)) // 2})
gc.disable()


def switch(side):
    closed.value = side == "off"
    os.kill(os.getppid(), signal.SIGSTOP if side == "off" else signal.SIGCONT)


def cycle(way):
    began = time.perf_counter_ns()
    models[way]().argmax().item()
    took = time.perf_counter_ns() - began
    if way == "paced":
        time.sleep(0.004)
    return took


results = {}
try:
    for way, seconds in (argument.split(":") for argument in sys.argv[1:]):
        times, end = results.setdefault(way, {"off": [], "on": []}), time.monotonic() + float(seconds)
        while time.monotonic() < end:
            for side in random.sample(list(times), 2):
                switch(side)
                times[side] += [cycle(way) for _ in range(CYCLES)][UNSETTLED:]
finally:
    switch("on")
print(json.dumps(results))
