"""A control loop of 100 Hz on the bare driver: a kernel of 1 ms and a wait, until SIGTERM."""

import ctypes
import signal
import sys
import time

PERIOD = 0.01
PTX = b"""
.version 6.5
.target sm_50
.address_size 64
.visible .entry spin(.param .u64 nanos) {
    .reg .pred %more;
    .reg .u64 %limit, %now;
    ld.param.u64 %limit, [nanos];
    mov.u64 %now, %globaltimer;
    add.u64 %limit, %limit, %now;
again:
    mov.u64 %now, %globaltimer;
    setp.lt.u64 %more, %now, %limit;
    @%more bra again;
    ret;
}
"""
driver = ctypes.CDLL("libcuda.so.1")


def call(name, *arguments):
    status = getattr(driver, name)(*arguments)
    assert status == 0, f"{name} returned {status}"


context, module, kernel, stream = (ctypes.c_void_p() for _ in range(4))
call("cuInit", 0)
call("cuDevicePrimaryCtxRetain", ctypes.byref(context), 0)
call("cuCtxSetCurrent", context)
call("cuModuleLoadData", ctypes.byref(module), PTX)
call("cuModuleGetFunction", ctypes.byref(kernel), module, b"spin")
call("cuStreamCreate", ctypes.byref(stream), 1)
nanos = ctypes.c_uint64(1_000_000)
parameters = (ctypes.c_void_p * 1)(ctypes.addressof(nanos))

signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
due = time.monotonic()
while True:
    call("cuLaunchKernel", kernel, 1, 1, 1, 1, 1, 1, 0, stream, parameters, None)
    call("cuStreamSynchronize", stream)
    due += PERIOD * (1 + (time.monotonic() - due) // PERIOD)
    time.sleep(max(0, due - time.monotonic()))
