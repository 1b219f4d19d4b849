"""The checks of `gpulat watch` on a real GPU. `check` runs them."""

import concurrent.futures
import contextlib
import itertools
import json
import os
import pathlib
import random
import re
import subprocess
import sys
import time
import unittest

from harness import KEPT, beside, build, build_with_cupti, command, disturb, micros, need, periods_ms, recording

HERE = pathlib.Path(__file__).resolve().parent
TRIALS = int(os.environ.get("TRIALS", 10))


def watched(name, *program, flags=""):
    """A command line. The report and the recording are kept under this name."""
    return command(f"watch --json --report {KEPT / name}.json {recording(name)} {flags} --") + list(map(str, program))


def report_of(name):
    return json.loads((KEPT / f"{name}.json").read_text())


def main_segment(report):
    return max(report["segments"], key=lambda segment: segment["samples"])


def named(report, confidence=None):
    return {process["pid"] for segment in report["segments"] for finding in segment["findings"]
            for process in finding["processes"] if confidence in (None, finding["confidence"])}


def watch_counts():
    """Launch counts equal CUPTI's in the same process, and results are those of the program alone."""
    need("nvcc")
    with concurrent.futures.ThreadPoolExecutor(18) as pool:
        cupti = pool.submit(build_with_cupti, HERE / "cupti_reference.cpp")
        blas = pool.submit(build, HERE / "blas_loop.cu", "--default-stream=per-thread", "-lcublas")

        def printed(name, way):
            line = [blas.result()] if name == "cublas" else [sys.executable, HERE / "workloads.py", name]
            environment = {**os.environ, "XLA_PYTHON_CLIENT_PREALLOCATE": "false", "TORCHINDUCTOR_COMPILE_THREADS": "1"}
            if way == "counted":
                (KEPT / f"{name}.cupti").write_text("")
                environment.update(CUDA_INJECTION64_PATH=str(cupti.result()), CUPTI_COUNTS=f"{KEPT / name}.cupti")
            line = line if way == "alone" else watched(f"{name}-{way}", *line)
            done = subprocess.run(line, capture_output=True, text=True, timeout=150, env=environment)
            return done.stdout if done.returncode == 0 else f"{way} exited {done.returncode}: {done.stderr[-800:]}"

        runs = {name: [pool.submit(printed, name, way) for way in ("alone", "watched", "counted")]
                for name in ("eager", "graph", "compile", "cupy", "jax", "cublas")}
    wrong = []
    for name, futures in runs.items():
        results = {future.result() for future in futures}
        rows = [list(map(int, line.split()[1:])) for line in (KEPT / f"{name}.cupti").read_text().splitlines()]
        theirs = [sum(column) for column in zip(*rows)]
        programs = report_of(f"{name}-counted")["programs"]
        ours = [sum(program[count] for program in programs) for count in ("launches", "graph_launches")]
        loops = [(segment["program"]["label"], segment["samples"]) for segment in report_of(f"{name}-watched")["segments"]]
        print(f"  {name:8} ours {ours}, CUPTI's {theirs}, {'same results' if len(results) == 1 else results}, {loops}")
        wrong += [name] * (ours != theirs or not sum(ours) or len(results) > 1 or not loops)
    assert not wrong, wrong


class Loop:
    """camera_loop.py under watch. It imports at once, and takes the GPU only in `run`."""

    def __init__(self, name, *words, flags=""):
        line = watched(name, sys.executable, HERE / "camera_loop.py", *words, flags=flags)
        self.name, self.process = name, subprocess.Popen(line, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)

    def has_culprit(self):
        """By the recording so far. Reading it slows the loop a little, so this has no fixed pace."""
        time.sleep(random.random() / 2)
        so_far = subprocess.run(command(f"analyze {KEPT / self.name}.gpulat --json"), capture_output=True)
        return so_far.returncode == 0 and named(json.loads(so_far.stdout), "confirmed")

    def run(self, seconds, enough=None):
        """Returns the report after so many seconds of the loop, or once `enough` of it says so."""
        try:
            print(file=self.process.stdin, flush=True)
            assert self.process.stdout.readline() == "running\n"
            began = time.monotonic()
            while time.monotonic() < began + seconds - 1.5:
                time.sleep(1)
                if enough and enough(self):
                    break
            took = time.monotonic() - began
        finally:
            self.process.communicate(timeout=30)
        assert self.process.returncode == 0
        report = report_of(self.name)
        segment = main_segment(report)
        print(f"  {self.name}, {took:.0f} s, total {micros(segment, 'total'):.0f} us, {segment['stalls']['count']} stalls,"
              f" periods {periods_ms(segment)}: {segment['verdict']}", flush=True)
        return report


def in_turn(plans):
    """Each loop is started two turns before its own, so that importing takes no time."""
    loops = []
    for index in range(len(plans)):
        loops += [Loop(*words, flags=flags) for *words, flags in plans[len(loops) : index + 3]]
        yield loops[index]


def watch_culprit():
    """Beside a rival and a decoy, the rival and no other is named within 20 s in 9 of 10 trials."""
    right = 0
    for trial, loop in enumerate(in_turn([(f"rival-{trial}", *["graph"] * (trial % 2), "") for trial in range(TRIALS)])):
        period = (73, 47, 101, 33, 59)[trial % 5]
        with disturb(f"{period}ms") as rival, beside([sys.executable, HERE / "decoy.py", str(period)]):
            right += named(loop.run(20, enough=Loop.has_culprit)) == {rival.pid}
    assert right >= 0.9 * TRIALS, f"{right} of {TRIALS}"


@contextlib.contextmanager
def cpu_quota(percent):
    """A new cgroup with this quota, or None where we may not make one."""
    root = pathlib.Path("/sys/fs/cgroup")
    old = (root / "cpu/cpu.cfs_quota_us").exists()
    folder = root / ("cpu" if old else "") / f"gpulat-check-{os.getpid()}"
    try:
        folder.mkdir()
        if not old and not (folder / "cpu.max").exists():
            (root / "cgroup.subtree_control").write_text("+cpu")
        (folder / ("cpu.cfs_quota_us" if old else "cpu.max")).write_text(str(percent * 1000))
        made = folder
    except OSError as error:
        made = print(f"  no cgroup: {error}")
    try:
        yield made
    finally:
        with contextlib.suppress(OSError):
            folder.rmdir()


def watch_causes():
    """Alone nobody is named. An allocating thread, a pause and a quota each get their own answer."""
    with cpu_quota(15) as cgroup:
        expected = {("alone", ""): None, ("allocate", "allocate", ""): "slow-call", ("pause", "pause", ""): "host-stall"}
        if cgroup:
            expected["quota", cgroup, ""] = "cpu-quota"
        expected["range", "graph", "--cycle frame"] = None
        wrong = []
        for loop, cause in zip(in_turn(list(expected)), expected.values()):
            report = loop.run({"alone": 20, "range": 4}.get(loop.name, 12))
            found = [finding["cause"] for finding in main_segment(report)["findings"]]
            wrong += [(loop.name, found)] * bool(named(report) or cause and found[:1] != [cause])
    assert not wrong, wrong
    assert main_segment(report_of("range"))["program"]["label"].startswith("frame")
    if not cgroup:
        raise unittest.SkipTest("all but the quota passed; that needs a cgroup that can be written")


def watch_code():
    """A C++ program's slow function, mutex and blocking read each head the report within 15 s, in
    three runs of three. With no trouble, no code is named."""
    need("nvcc")
    program = build(HERE / "troubles.cu", "-g")
    expected = {"none": None, "slow": ("slow-code", "replan"), "mutex": ("lock-wait", "rebuild_map"),
                "read": ("blocking-io", "read_odometry")}
    wrong = []
    for trouble, run in itertools.product(expected, range(3)):
        name = f"code-{trouble}-{run}"
        subprocess.run(watched(name, program, trouble), env={**os.environ, "SECS": "12"}, check=True, timeout=60,
                       capture_output=True)
        segment = main_segment(report_of(name))
        blamed = [(finding["cause"], finding["code"][0]["function"]) if finding["code"] else None
                  for finding in segment["findings"]]
        print(f"  {name}: {segment['verdict']}", flush=True)
        is_right = blamed[:1] == [expected[trouble]] if expected[trouble] else not any(blamed)
        wrong += [(name, blamed, segment["notes"])] * (not is_right)
    assert not wrong, wrong


def watch_growth():
    """A kernel whose time depends on its data heads the report in three runs of three. Without
    crowded frames, no kernel is blamed."""
    need("nvcc")
    program, wrong = build(HERE / "growing_kernel.cu", "-std=c++17"), []
    for run, scene in enumerate(["crowds"] * 3 + ["quiet"]):
        subprocess.run(watched(f"growth-{run}", program, scene), check=True, timeout=60, capture_output=True)
        segment = main_segment(report_of(f"growth-{run}"))
        blamed = [(finding["cause"], kernel["name"]) for finding in segment["findings"] for kernel in finding["kernels"]]
        print(f"  {scene}: {segment['verdict']}", flush=True)
        wrong += [blamed] * (blamed[:1] != [("slow-kernel", "suppress_overlaps")] * (scene == "crowds"))
    assert not wrong, wrong


def watch_kernel_times():
    """The five costliest kernels of a GPU-bound eager model are CUPTI's five, each within 15%."""
    program, reference = [sys.executable, HERE / "busy_model.py"], KEPT / "busy-cupti.json"
    subprocess.run([*program, reference], env={**os.environ, "SECS": "1"}, check=True, timeout=90, capture_output=True)
    subprocess.run(watched("busy", *program), check=True, timeout=90, capture_output=True)
    theirs = sorted(json.loads(reference.read_text()), key=lambda kernel: -kernel["time_ns"])[:5]
    ours = main_segment(report_of("busy"))["kernels"][:5]
    # Demanglers write templates differently, so a kernel is matched by the words of its short name.
    for kernel in ours:
        words = re.findall(r"[A-Za-z_]\w+", kernel["name"])
        (same,) = [other for other in theirs if round(other["launches"]) == kernel["launches"]
                   and all(word in other["name"] for word in words)]
        ratio = kernel["time_ns"] / same["time_ns"]
        print(f"  {ratio:.3f} of CUPTI's {same['time_ns'] / 1e3:.0f} µs in {kernel['launches']} launches of {kernel['name']}")
        assert 0.85 <= ratio <= 1.15
    assert len(ours) == 5


CHECKS = [watch_counts, watch_culprit, watch_causes, watch_code, watch_growth, watch_kernel_times]
