"""Holds a CUDA context and wakes every PERIOD_MS on the CPU alone; 0 never wakes."""

import ctypes
import random
import sys
import time

cuda, context = ctypes.CDLL("libcuda.so.1"), ctypes.c_void_p()
assert cuda.cuInit(0) == 0 and cuda.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0) == 0
print("ready", file=sys.stderr, flush=True)
period = float(sys.argv[1]) / 1000 or 3600
due = time.monotonic() + period * random.random()
while True:
    time.sleep(max(0, due - time.monotonic()))
    due += period
