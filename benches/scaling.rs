//! `analyze` on ten times the samples takes at most twelve times the time, in under 64 MiB, and a
//! log of durations at most a fifth longer than one of instants: `cargo bench --bench scaling`.
//! The exit status says whether all of that held.
#![allow(clippy::unwrap_used)]

use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::Path;
use std::process::{Command, ExitCode, Stdio};
use std::time::Duration;

const GPULAT: &str = env!("CARGO_BIN_EXE_gpulat");
const RATE_HZ: u64 = 2_000;
const SAMPLES: [u64; 2] = [500_000, 5_000_000];
const REPEATS: usize = 3;
const MAX_RATIO: f64 = 12.0;
const LOG_ROWS: u64 = 1_000_000;
const MAX_LOG_RATIO: f64 = 1.2;
const MAX_MIB: f64 = 64.0;

#[derive(Clone, Copy)]
struct Cost {
    cpu_seconds: f64,
    peak_mib: f64,
}

fn main() -> ExitCode {
    let folder = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
    let mut met = durations_keep_up(folder.path());
    for (format, make) in [("sample CSV", write_csv as fn(&Path, u64)), ("recording", record)] {
        let files = SAMPLES.map(|samples| folder.path().join(format!("{format} {samples}")));
        files.iter().zip(SAMPLES).for_each(|(file, samples)| make(file, samples));
        // Both sizes get the same time, or the short one would more often find a quiet moment.
        let repeat = |_| [0, 1].map(|size| mean_cost(&files[size], SAMPLES[1] / SAMPLES[size]));
        let runs: Vec<_> = (0..REPEATS).map(repeat).collect();
        let [small, large] = [0, 1].map(|size| Cost {
            cpu_seconds: runs.iter().map(|run| run[size].cpu_seconds).fold(f64::MAX, f64::min),
            peak_mib: runs.iter().map(|run| run[size].peak_mib).fold(0.0, f64::max),
        });
        for (samples, Cost { cpu_seconds, peak_mib }) in SAMPLES.into_iter().zip([small, large]) {
            println!(
                "{format}, {samples:>7} samples: {cpu_seconds:5.2} s of CPU, {peak_mib:4.1} MiB"
            );
        }
        let ratio = large.cpu_seconds / small.cpu_seconds;
        println!("{format}: {ratio:.1} times the time (target: at most {MAX_RATIO})\n");
        met &= ratio <= MAX_RATIO && large.peak_mib < MAX_MIB;
    }
    ExitCode::from(u8::from(!met))
}

/// The same 100 Hz loop as three instants, and as three durations.
fn durations_keep_up(folder: &Path) -> bool {
    let paths = ["instants", "durations"].map(|name| folder.join(name));
    let [mut instants, mut durations] =
        paths.each_ref().map(|it| BufWriter::new(File::create(it).unwrap()));
    writeln!(instants, "cycle,due_ns,submit_ns,done_ns").unwrap();
    writeln!(durations, "cycle,wake_us,compute_us,response_us").unwrap();
    let mut random = fastrand::Rng::with_seed(1);
    for cycle in 0..LOG_ROWS {
        let (due, wake) = (cycle * 10_000_000, random.u64(10_000..30_000));
        let work = random.u64(3_900_000..3_950_000) + u64::from(cycle % 100 == 0) * 2_000_000;
        writeln!(instants, "{cycle},{due},{},{}", due + wake, due + wake + work).unwrap();
        let [wake, work, all] = [wake, work, wake + work].map(|nanos| nanos as f64 / 1e3);
        writeln!(durations, "{cycle},{wake:.3},{work:.3},{all:.3}").unwrap();
    }
    drop((instants, durations));
    let runs: Vec<_> = (0..2 * REPEATS).map(|_| paths.each_ref().map(|it| analyze(it))).collect();
    let [instants, durations] =
        [0, 1].map(|log| runs.iter().map(|run| run[log].cpu_seconds).fold(f64::MAX, f64::min));
    let (ratio, peak_mib) = (durations / instants, runs[0][1].peak_mib);
    println!("{LOG_ROWS} rows of instants: {instants:.2} s of CPU");
    println!("{LOG_ROWS} rows of durations: {durations:.2} s of CPU, {peak_mib:.1} MiB");
    println!("durations: {ratio:.2} times the time (target: at most {MAX_LOG_RATIO})\n");
    ratio <= MAX_LOG_RATIO && peak_mib < MAX_MIB
}

/// A dithered loop that is held up for 1 ms every 100 ms.
fn write_csv(path: &Path, samples: u64) {
    let (mut file, mut random) =
        (BufWriter::new(File::create(path).unwrap()), fastrand::Rng::with_seed(1));
    writeln!(file, "due_ns,submit_ns,return_ns,start_ns,end_ns,done_ns").unwrap();
    let (interval, mut done) = (1_000_000_000 / RATE_HZ, 0);
    for _ in 0..samples {
        let due = done + random.u64(interval / 2..interval * 3 / 2);
        let submit = due + random.u64(50..150);
        let returned = submit + random.u64(3_500..4_500);
        let held = 1_000_000_u64.saturating_sub(returned % 100_000_000);
        let start = returned + held + random.u64(1_500..2_500);
        let end = start + 400;
        done = end + random.u64(800..1_300);
        writeln!(file, "{due},{submit},{returned},{start},{end},{done}").unwrap();
    }
    file.flush().unwrap();
}

/// The simulated desktop, which has system readings and suspects too.
fn record(path: &Path, samples: u64) {
    let (rate, duration) = (RATE_HZ.to_string(), format!("{}s", samples / RATE_HZ));
    let mut run = Command::new(GPULAT);
    run.args(["run", "--demo", "--rate", &rate, "--duration", &duration, "--record"]).arg(path);
    assert!(run.output().unwrap().status.success());
}

fn mean_cost(file: &Path, times: u64) -> Cost {
    let costs: Vec<_> = (0..times).map(|_| analyze(file)).collect();
    Cost {
        cpu_seconds: costs.iter().map(|cost| cost.cpu_seconds).sum::<f64>() / times as f64,
        peak_mib: costs.iter().map(|cost| cost.peak_mib).fold(0.0, f64::max),
    }
}

/// Watches the process in /proc. Its time is still there once it has ended, but not its memory.
fn analyze(file: &Path) -> Cost {
    let mut child =
        Command::new(GPULAT).arg("analyze").arg(file).stdout(Stdio::null()).spawn().unwrap();
    let proc =
        |name: &str| std::fs::read_to_string(format!("/proc/{}/{name}", child.id())).unwrap();
    let field =
        |text: &str, index| text.split_whitespace().nth(index).unwrap().parse::<f64>().unwrap();
    let mut peak_mib = 0.0;
    while let Some((_, peak)) = proc("status").split_once("VmHWM:") {
        peak_mib = field(peak, 0) / 1024.0;
        std::thread::sleep(Duration::from_millis(5));
    }
    // User and system time, in hundredths of a second.
    let stat = proc("stat");
    let cpu_seconds = (field(&stat, 13) + field(&stat, 14)) / 100.0;
    assert!(child.wait().unwrap().success());
    Cost { cpu_seconds, peak_mib }
}
