"""A 50 Hz loop on the fake driver. Every tenth frame is late, and its names would be markup in HTML."""

import ctypes
import threading
import time

THREAD = '<script>"&amp;'
PR_SET_NAME = 15


def save():
    time.sleep(0.06)


def loop():
    ctypes.CDLL(None).prctl(PR_SET_NAME, THREAD.encode())
    cuda, kernel, work = ctypes.CDLL("libcuda.so.1"), ctypes.c_void_p(), ctypes.c_uint64(1_000_000)
    cuda.cuInit(0)
    cuda.cuCtxSetCurrent(ctypes.c_void_p(1))
    cuda.cuModuleGetFunction(ctypes.byref(kernel), b"", b"work_kernel<img src=y>")
    arguments = (ctypes.c_void_p * 1)(ctypes.addressof(work))
    for frame in range(1, 500):
        time.sleep(0.02 - time.monotonic() % 0.02)
        cuda.cuLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, None, arguments, None)
        if frame % 10 == 0:
            save()
        cuda.cuLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, None, arguments, None)
        cuda.cuStreamSynchronize(None)


threading.Thread(target=loop, name=THREAD).start()
