"""ResNet-18 at 100 Hz on a fixed grid, in the NVTX range "frame", with trouble on request.

Usage: camera_loop.py [graph] [allocate] [pause] [CGROUP]. Once PyTorch is imported, it takes the
GPU when a line arrives on standard input, prints "running", and ends when that input closes.
"""

import ctypes
import pathlib
import select
import sys
import threading
import time

import torch
import torchvision  # noqa: F401 (imported while another loop has the GPU)

from workloads import resnet

PERIOD = 0.01


def allocate():
    cuda, context, memory = ctypes.CDLL("libcuda.so.1"), ctypes.c_void_p(), ctypes.c_void_p()
    cuda.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0)
    cuda.cuCtxSetCurrent(context)
    while True:
        time.sleep(0.067)
        assert cuda.cuMemHostAlloc(ctypes.byref(memory), ctypes.c_size_t(16 << 20), 0) == 0
        cuda.cuMemFreeHost(memory)


if not sys.stdin.readline():
    sys.exit()
infer = resnet("graph" in sys.argv)
for _ in range(10):
    infer().argmax().item()
if "allocate" in sys.argv:
    threading.Thread(target=allocate, daemon=True).start()
for cgroup in filter(lambda word: word.startswith("/"), sys.argv[1:]):
    pathlib.Path(cgroup, "cgroup.procs").write_text("0")
print("running", flush=True)
due, cycle = time.monotonic(), 0
while not select.select([sys.stdin], [], [], 0)[0]:
    with torch.cuda.nvtx.range("frame"):
        infer().argmax().item()
    cycle += 1
    due += PERIOD * (1 + (time.monotonic() - due) // PERIOD)
    # As the garbage collector does, it computes on past the next cycle's time.
    while "pause" in sys.argv and cycle % 37 == 0 and time.monotonic() < due + 0.004:
        sum(range(1000))
    time.sleep(max(0, due - time.monotonic()))
