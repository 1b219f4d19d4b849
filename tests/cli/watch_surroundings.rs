//! A watched program gets the driver, the priority and the cores that it would get alone.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::Path;
use std::process::Command;

use rustix::process::Pid;
use rustix::thread::{CpuSet, sched_getaffinity};

use crate::support::watched::{Watched, labels, started};
use crate::support::{fake, text};

#[test]
fn a_compiler_can_link_against_the_driver_on_the_search_path() {
    let source = "int cuInit(int), cuDeviceGetCount(int *); \
        int main(void) { int count = 0; return cuInit(0) || cuDeviceGetCount(&count) || count != 1; }";
    let script = format!(
        "cd $XDG_RUNTIME_DIR && echo '{source}' >jit.c && \
         cc jit.c -L${{LD_LIBRARY_PATH%%:*}} -lcuda -o jit && ./jit"
    );
    assert_eq!(Watched::script("", &script).report()["programs"][0]["name"], "jit");
}

/// A copy of the fake driver, laid out as NVIDIA's packages are.
fn install(folder: &Path, name: &str) {
    fs::create_dir_all(folder).unwrap();
    fs::copy(fake::driver().join("libcuda.so.1"), folder.join(name)).unwrap();
    symlink(name, folder.join("libcuda.so.1")).unwrap();
}

#[test]
fn a_driver_that_a_script_appends_to_the_search_path_is_the_one_that_runs() {
    let root = tempfile::tempdir().unwrap();
    let place = |name: &str| root.path().canonicalize().unwrap().join(name);
    install(&place("system"), "libcuda.so.1.1");
    install(&place("robot"), "libcuda.so.1.1");
    install(&place("toolkit/compat/lib.real"), "libcuda.so.575.1");
    for (appended, expected) in
        [("none", "system"), ("robot", "robot"), ("toolkit/compat/lib.real", "toolkit")]
    {
        let script = format!(
            "unset LD_PRELOAD; export LD_LIBRARY_PATH=$LD_LIBRARY_PATH:{}; LD_DEBUG=libs $LOOP 2>&1 | grep 'calling init'",
            place(appended).display()
        );
        let mut watched = Watched::script("", &script);
        // This stands in for the system's cache of libraries.
        watched
            .command
            .env_remove("LD_LIBRARY_PATH")
            .env("LD_PRELOAD", place("system/libcuda.so.1"));
        let loaded = text(watched.command.env("CUDA_HOME", place("toolkit")));
        let drivers: Vec<_> =
            loaded.lines().filter(|line| line.contains(place("").to_str().unwrap())).collect();
        assert!(drivers.len() == 1 && drivers[0].contains(expected), "{loaded}");
        assert!(!labels(&watched.written()).is_empty());
    }
}

fn threads(pid: u32) -> Vec<u32> {
    let entries = fs::read_dir(format!("/proc/{pid}/task")).unwrap().flatten();
    entries.map(|entry| entry.file_name().to_str().unwrap().parse().unwrap()).collect()
}

fn cores(thread: u32) -> CpuSet {
    sched_getaffinity(Pid::from_raw(thread as i32)).unwrap()
}

/// Runs `watch` behind `prefix`, and hands `check` the program's id and those of gpulat's threads.
fn behind(prefix: &[&str], check: impl Fn(u32, Vec<u32>)) {
    let mut command = Command::new(prefix[0]);
    command
        .args(&prefix[1..])
        .arg(env!("CARGO_BIN_EXE_gpulat"))
        .env("LD_LIBRARY_PATH", fake::driver());
    command.args([
        "watch",
        "--report",
        "/dev/null",
        "--",
        "sh",
        "-c",
        "echo running; echo $$; read _",
    ]);
    let (mut child, lines) = started(&mut command);
    let program = std::io::BufRead::lines(lines).next().unwrap().unwrap().parse().unwrap();
    check(program, threads(child.id()));
    drop(child.stdin.take());
    child.wait().unwrap();
}

#[test]
fn the_program_keeps_its_core_and_gpulat_takes_the_others() {
    let all = cores(1);
    let core = (0..CpuSet::MAX_CPU).find(|&core| cores(0).is_set(core)).unwrap();
    behind(&["taskset", "-c", &core.to_string()], |program, own| {
        assert!(cores(program).is_set(core) && cores(program).count() == 1);
        assert!(own.iter().all(|&thread| cores(thread).is_set(core) == (all.count() == 1)));
    });
}

#[test]
fn the_program_keeps_its_real_time_priority_and_gpulat_does_not() {
    if !Command::new("chrt").args(["-f", "1", "true"]).status().unwrap().success() {
        return eprintln!("skipped: this user may not use real-time priorities");
    }
    let policy = |thread: u32| text(Command::new("chrt").args(["-p", &thread.to_string()]));
    for prefix in [&["chrt", "-f", "1"][..], &["chrt", "-R", "-f", "1"]] {
        behind(prefix, |program, own| {
            assert!(policy(program).contains("SCHED_FIFO"));
            assert!(own.iter().all(|&thread| policy(thread).contains("SCHED_OTHER")));
        });
    }
}

/// What `mishaps lock` prints after this label, alone and watched.
fn alone_and_watched(label: &str) -> [String; 2] {
    let program = fake::driver().join("mishaps");
    let mut alone = Command::new(&program);
    alone.args(["1", "lock"]).env("LD_LIBRARY_PATH", fake::driver());
    let mut watched = Watched::script("", &format!("exec {} 1 lock", program.display()));
    [text(&mut alone), text(&mut watched.command)].map(|output| {
        output.lines().find_map(|line| line.strip_prefix(label)).unwrap().trim().to_owned()
    })
}

#[test]
fn the_driver_that_is_opened_by_its_path_has_all_its_functions() {
    let [alone, watched] = alone_and_watched("driver:");
    assert!(alone.ends_with(" 1"), "{alone}");
    assert_eq!(alone, watched);
}

#[test]
fn locking_all_memory_locks_little_more_than_the_ring() {
    let kib = |amount: String| amount.trim_end_matches(" kB").parse::<u32>().unwrap();
    let [alone, watched] = alone_and_watched("VmLck:").map(kib);
    assert!(watched - alone < 2_560, "{alone} KiB alone, {watched} KiB watched");
}

#[test]
fn fewer_events_are_used_where_they_are_dear() {
    let events = |micros: &str| {
        let mut watched = Watched::new("", "cycles=400 period=3000").with("FAKE_EVENT", micros);
        let output = text(&mut watched.command);
        assert!(watched.written()["segments"][0]["metrics"]["total"].is_object());
        output.split("events: ").nth(1).unwrap().trim().parse::<u32>().unwrap()
    };
    let (cheap, dear) = (events("0"), events("2000"));
    assert!(dear * 3 < cheap, "{cheap} cheap events, {dear} dear ones");
}
