"""What the checks and the benchmarks on a real GPU share."""

import contextlib
import glob
import json
import os
import pathlib
import re
import shlex
import shutil
import subprocess
import tempfile
import time
import unittest

ROOT = pathlib.Path(__file__).resolve().parents[2]
GPULAT = os.path.abspath(os.environ.get("GPULAT") or shutil.which("gpulat") or ROOT / "target/release/gpulat")
# Recordings, reports and snapshots are left here, to be looked at afterwards.
KEPT = pathlib.Path(os.environ.get("GPULAT_KEEP") or tempfile.mkdtemp(prefix="gpulat-")).resolve()
KEPT.mkdir(parents=True, exist_ok=True)


def need(program):
    if not shutil.which(program):
        raise unittest.SkipTest(f"needs {program}")


def build(source, *flags):
    program = pathlib.Path(tempfile.mkdtemp()) / source.stem
    subprocess.run(["nvcc", "-O2", "-arch=native", source, "-o", program, *flags], check=True)
    return program


def build_with_cupti(source):
    """A library for CUDA_INJECTION64_PATH."""
    toolkit = pathlib.Path(shutil.which("nvcc")).resolve().parents[1]
    headers, libraries = (os.path.dirname(glob.glob(f"{toolkit}/**/{name}", recursive=True)[0])
                          for name in ("cupti.h", "libcupti.so"))
    return build(source, "-shared", "-Xcompiler=-fPIC", f"-I{headers}", f"-L{libraries}",
                 f"-Xlinker=-rpath={libraries}", "-lcupti")


def command(line):
    return [GPULAT, *shlex.split(line)]


def output(line, timeout=120, **options):
    done = subprocess.run(command(line), capture_output=True, text=True, timeout=timeout, **options)
    assert done.returncode == 0, f"gpulat {line} exited {done.returncode}: {done.stderr}"
    return done.stdout


def report(line, **options):
    return json.loads(output(f"{line} --json", **options))


def recording(name):
    return f"--record {KEPT / name}.gpulat --force"


def run(flags, keep=None, **options):
    """The only segment of a headless run."""
    (segment,) = report(f"run {flags} {recording(keep) if keep else ''}", **options)["segments"]
    return segment


def micros(segment, metric, figure="p50"):
    return segment["metrics"][metric][f"{figure}_ns"] / 1000


def periods_ms(segment):
    return [period["period_ns"] / 1e6 for period in segment["periods"] if not period["harmless"]]


@contextlib.contextmanager
def beside(arguments):
    """Runs a process that prints a line on standard error once it is at work."""
    process = subprocess.Popen(arguments, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL,
                               stderr=subprocess.PIPE, text=True)
    try:
        first = process.stderr.readline()
        assert process.poll() is None, f"{arguments} ended: {first}"
        yield process
    finally:
        process.terminate()
        process.communicate(timeout=15)


def disturb(period, busy="1ms"):
    return beside(command(f"disturb --period {period} --busy {busy} --duration 10m"))


def probe_of(pid):
    """The id of the probe process of a running gpulat."""

    def child():
        found = subprocess.run(["pgrep", "-P", str(pid), "-f", "__probe"], capture_output=True, text=True)
        return found.stdout.split()[:1]

    return int(until(child, 20, "a probe process")[0])


def cpu_seconds(pid):
    """Of all the process's threads, those that have ended included, and none of its children."""
    return time.clock_gettime((~pid << 3) | 2)


def peak_mib(pid):
    return int(re.search(r"VmHWM:\s*(\d+)", pathlib.Path(f"/proc/{pid}/status").read_text())[1]) / 1024


def until(condition, seconds, what):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, f"no {what} within {seconds} s"
        time.sleep(0.1)
    return result


class Dashboard:
    """The dashboard in a tmux server of its own."""

    def __init__(self, flags="", size=(120, 40)):
        self.folder = tempfile.mkdtemp()
        line = shlex.join(command(f"{flags} --snapshot-dir {KEPT}"))
        self.tmux("new-session", "-d", "-x", str(size[0]), "-y", str(size[1]), "-e", "LANG=C.UTF-8",
                  "-e", "COLORTERM=truecolor", f"exec {line}")
        self.pid = int(self.tmux("display", "-p", "#{pane_pid}"))

    def tmux(self, *arguments):
        line = ["tmux", "-u", "-S", f"{self.folder}/socket", *arguments]
        return subprocess.run(line, capture_output=True, text=True, timeout=10).stdout

    def screen(self):
        return self.tmux("capture-pane", "-p")

    def press(self, *keys):
        self.tmux("send-keys", *keys)

    def resize(self, columns, rows):
        self.tmux("resize-window", "-x", str(columns), "-y", str(rows))

    def shows(self, pattern, seconds=20):
        try:
            return until(lambda: re.search(pattern, self.screen()), seconds, repr(pattern))
        except AssertionError as error:
            raise AssertionError(f"{error}\n{self.screen()}") from None

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.press("q")
        try:
            until(lambda: not self.tmux("list-sessions"), 15, "end of the dashboard")
        finally:
            self.tmux("kill-server")
