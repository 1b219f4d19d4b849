"""A 50 Hz camera loop on the fake driver, in which every tenth frame meets the trouble that the
argument names. It runs until it is killed."""
import ctypes, gc, os, queue, select, sys, threading, time, zlib

trouble = sys.argv[1]
cuda, kernel, work = ctypes.CDLL("libcuda.so.1"), ctypes.c_void_p(), ctypes.c_uint64(1_000_000)
cuda.cuInit(0)
cuda.cuCtxSetCurrent(ctypes.c_void_p(1))
cuda.cuModuleGetFunction(ctypes.byref(kernel), b"", b"work")
arguments = (ctypes.c_void_p * 1)(ctypes.addressof(work))
frames, publish = queue.Queue(maxsize=1), threading.Semaphore(0)
picture = b"".join(b"%d" % (n * n) for n in range(50_000))
silent, _ = os.pipe()
heap = [[n] for n in range(600_000 if trouble == "gc" else 0)]


def capture():
    due = time.monotonic()
    for number in range(1, 1 << 60):
        while due < time.monotonic():
            due += 0.02
        late = 0.07 if trouble == "camera" and number % 10 == 0 else 0
        time.sleep(max(0, due + late - time.monotonic()))
        if not frames.full():
            frames.put(number)


def send_telemetry():
    steps = range(2_500_000)
    while publish.acquire():
        time.sleep(0.005)
        if trouble == "device":
            ctypes.PyDLL(None).usleep(85_000)
        else:
            sum(steps)


def save_snapshot():
    zlib.compress(picture, 7)


def launch():
    cuda.cuLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, None, arguments, None)


threading.Thread(target=capture, name="capture", daemon=True).start()
threading.Thread(target=send_telemetry, name="telemetry", daemon=True).start()
for count in range(1, 1 << 60):
    frames.get()
    launch()
    if count % 10 == 0 and trouble == "slow":
        save_snapshot()
    if count % 10 == 0 and trouble == "gc":
        gc.collect()
    if count % 10 == 0 and trouble == "device":
        publish.release()
        select.select([silent], [], [], 0.1)
    launch()
    cuda.cuStreamSynchronize(None)
    if count % 10 == 0 and trouble == "gil":
        publish.release()
