//! What the dashboard costs in a 120x40 terminal: `cargo bench --bench dashboard`.
//!
//! It watches the demo, or with `-- --gpu` the real GPU. The exit status says whether every
//! target was met.
#![allow(clippy::unwrap_used)]

#[allow(dead_code)]
#[path = "../tests/cli/support/terminal.rs"]
mod terminal;

use std::process::{Command, ExitCode};
use std::time::{Duration, Instant};

use terminal::Terminal;

const VIEWS: [&str; 7] =
    ["overview", "timeline", "periods", "stalls", "findings", "segments", "system"];
/// Together, the views last until the last minute that is kept in memory is full.
const EACH_VIEW: Duration = Duration::from_secs(10);
const KEY_PRESSES: usize = 100;
const SEEKS: usize = 20;
const KNOB_CHANGES: usize = 1_000;

fn main() -> ExitCode {
    let mut met = true;
    let mut report = |what: &str, figure: f64, unit: &str, limit: f64| {
        met &= figure <= limit;
        let verdict = if figure <= limit { "" } else { "  MISSED" };
        println!("{what:<44}{figure:>7.1} {unit:<5} (at most {limit}){verdict}");
    };

    let mut terminal = open(&[]);
    let (start, cpu_before) = (Instant::now(), cpu_seconds(&terminal));
    for (key, view) in (1..).zip(VIEWS) {
        terminal.press(&key.to_string());
        report(&format!("output, {view}"), kilobytes_a_second(&mut terminal), "KB/s", 20.0);
    }
    let cpu = (cpu_seconds(&terminal) - cpu_before) / start.elapsed().as_secs_f64();
    report("main process, share of a core", 100.0 * cpu, "%", 5.0);
    report("main process, peak memory", peak_mebibytes(&terminal), "MiB", 50.0);
    terminal.press("1++++");
    report("output, overview at the closest zoom", kilobytes_a_second(&mut terminal), "KB/s", 20.0);
    drop(terminal);

    for (name, flags) in [("default", &[][..]), ("--fps 1", &["--fps", "1"])] {
        let [median, p95] = key_milliseconds(&mut open(flags));
        report(&format!("key to screen, {name}, median"), median, "ms", 50.0);
        report(&format!("key to screen, {name}, 95th of 100"), p95, "ms", 50.0);
    }

    let mut terminal = open(&["--fps", "30"]);
    turn_knobs(&mut terminal);
    report("peak memory after 1,000 knob changes", peak_mebibytes(&terminal), "MiB", 50.0);
    report("key to screen after them, median", key_milliseconds(&mut terminal)[0], "ms", 50.0);
    drop(terminal);

    let [slowest, memory] = replay_ten_hours();
    report("replay of ten hours, slowest seek", slowest, "ms", 1_000.0);
    report("replay of ten hours, peak memory", memory, "MiB", 100.0);
    ExitCode::from(u8::from(!met))
}

fn open(flags: &[&str]) -> Terminal {
    let real = std::env::args().any(|argument| argument == "--gpu");
    let mut terminal = Terminal::open(&[if real { &[] } else { &["--demo"][..] }, flags].concat());
    terminal.wait_for(" above ");
    terminal
}

fn watch(terminal: &mut Terminal, length: Duration) {
    let start = Instant::now();
    while start.elapsed() < length {
        terminal.read();
    }
}

fn kilobytes_a_second(terminal: &mut Terminal) -> f64 {
    terminal.output.clear();
    watch(terminal, EACH_VIEW);
    terminal.output.len() as f64 / 1e3 / EACH_VIEW.as_secs_f64()
}

/// Opening and closing the help redraws nearly every cell.
fn key_milliseconds(terminal: &mut Terminal) -> [f64; 2] {
    let mut random = fastrand::Rng::with_seed(1);
    let mut times: Vec<_> = (0..KEY_PRESSES)
        .map(|press| {
            watch(terminal, Duration::from_millis(random.u64(30..130)));
            let start = Instant::now();
            terminal.press("?");
            terminal.wait_for(if press % 2 == 0 { "Esc close" } else { "Tab view" });
            start.elapsed().as_secs_f64() * 1e3
        })
        .collect();
    times.sort_by(f64::total_cmp);
    [times[KEY_PRESSES / 2], times[KEY_PRESSES * 95 / 100 - 1]]
}

fn turn_knobs(terminal: &mut Terminal) {
    for (key, shown) in [("w", "wait sync"), ("W", "wait poll")].iter().cycle().take(KNOB_CHANGES) {
        terminal.press(key);
        terminal.wait_for(shown);
        watch(terminal, Duration::from_millis(50));
    }
}

/// The slowest seek in milliseconds, until the screen has the new position and its last 10 s, and
/// the peak memory. `RECORDING` may name an earlier recording of this kind.
fn replay_ten_hours() -> [f64; 2] {
    let folder = tempfile::tempdir().unwrap();
    let path = std::env::var("RECORDING").unwrap_or_else(|_| {
        let path = format!("{}/night.gpulat", folder.path().display());
        let mut run = Command::new(env!("CARGO_BIN_EXE_gpulat"));
        run.args(["run", "--demo", "--duration", "10h", "--record", &path]);
        assert!(run.output().unwrap().status.success());
        path
    });
    let mut terminal = Terminal::open(&["replay", &path]);
    while !terminal.text().contains(" end 10:00:") {
        terminal.read();
    }
    let (mut random, mut minute, mut slowest) = (fastrand::Rng::with_seed(1), 0, Duration::ZERO);
    terminal.press("\x1b[H");
    for _ in 0..SEEKS {
        let target = random.usize(60..600);
        let keys =
            "]".repeat(target.saturating_sub(minute)) + &"[".repeat(minute.saturating_sub(target));
        let (start, place) =
            (Instant::now(), format!("paused {}:{:02}:", target / 60, target % 60));
        terminal.press(&keys);
        terminal.wait_until(&place, |screen| {
            let samples =
                screen.split_once("Percentiles").and_then(|(_, rest)| rest.split_once(" of "));
            let samples = samples.and_then(|(_, rest)| rest.split_once(','));
            screen.contains(&place)
                && samples
                    .is_some_and(|(thousands, _)| thousands.parse().is_ok_and(|it: u32| it >= 19))
        });
        (minute, slowest) = (target, slowest.max(start.elapsed()));
        terminal.wait_until("the whole timeline", |screen| !screen.contains("seeking"));
    }
    [slowest.as_secs_f64() * 1e3, peak_mebibytes(&terminal)]
}

fn about(terminal: &Terminal, file: &str) -> String {
    std::fs::read_to_string(format!("/proc/{}/{file}", terminal.pid())).unwrap()
}

/// User and system time, of all threads.
fn cpu_seconds(terminal: &Terminal) -> f64 {
    const TICKS_A_SECOND: f64 = 100.0;
    let stat = about(terminal, "stat");
    let fields = stat.rsplit(')').next().unwrap().split_whitespace();
    fields.skip(11).take(2).map(|ticks| ticks.parse::<f64>().unwrap()).sum::<f64>() / TICKS_A_SECOND
}

fn peak_mebibytes(terminal: &Terminal) -> f64 {
    let status = about(terminal, "status");
    let kibibytes = status.split("VmHWM:").nth(1).unwrap().split_whitespace().next().unwrap();
    kibibytes.parse::<f64>().unwrap() / 1024.0
}
