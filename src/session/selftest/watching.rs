//! The checks that run a built-in loop alone, and then under `watch`.

use std::fs;

use serde_json::Value;
use strum::VariantArray;

use super::{NO_MANAGED_MEMORY, Runner};
use crate::model::Nanos;
use crate::probe::own_program;
use crate::probe::trial_loop::{COMMAND, GPU_TIME, Kind, LAUNCHES_A_FRAME, Outcome, PERIOD};
use crate::report::selftest::Check;

const FRAMES: u64 = 200;
/// A twentieth of the loop's period.
const DEAREST: Nanos = Nanos(PERIOD.0 / 20);

struct Trial {
    alone: Outcome,
    watched: Outcome,
    report: Value,
}

pub fn checks(runner: &Runner, gpu: &Outcome) -> Vec<Check> {
    let (mut checks, mut trials) = (Vec::new(), Vec::new());
    for &kind in Kind::VARIANTS {
        let (id, how) = match kind {
            Kind::Plain => ("watch-results", "copies"),
            Kind::Managed => ("watch-managed", "managed memory"),
            Kind::Events => ("watch-events", "managed memory and event waits"),
        };
        if kind != Kind::Plain && !gpu.has_managed_memory {
            checks.push(Check::skipped(id, NO_MANAGED_MEMORY));
            continue;
        }
        if let Some(check) = runner.refusal(id) {
            checks.push(check);
            continue;
        }
        let (seen, meaning) = match run_alone(runner, kind) {
            Err(trouble) => (
                Err(trouble),
                "The loop fails even without `watch`, so the fault may be the driver's.",
            ),
            Ok(alone) => (
                run_watched(runner, kind, alone).map(|trial| trials.push(trial)),
                "The loop works alone, so `watch` can break such a program here. Do not use it on a robot.",
            ),
        };
        let seen = seen.map(|()| format!("A loop with {how} has the same results as alone"));
        checks.push(Check::new(id, seen, meaning));
    }
    let of_all = |id, judge: fn(&[Trial]) -> Result<String, String>, meaning| match trials[..] {
        [] => Check::untried(id, "no loop ran to its end"),
        _ => Check::new(id, judge(&trials), meaning),
    };
    checks.extend([
        of_all("watch-frames", frames, "`watch` may miss frames here, or count some twice."),
        of_all(
            "watch-gpu-time",
            gpu_time,
            "`watch` may blame the wrong side of a stall here. Another GPU program can cause this too.",
        ),
        of_all(
            "watch-cost",
            cost,
            "`watch` slows a fast loop noticeably here. Allow for that, and try again on an idle machine.",
        ),
    ]);
    checks
}

fn run_alone(runner: &Runner, kind: Kind) -> Result<Outcome, String> {
    Ok(runner.start(runner.command(&format!("{COMMAND} {kind} {FRAMES}")))?.answer()?)
}

fn run_watched(runner: &Runner, kind: Kind, alone: Outcome) -> Result<Trial, String> {
    let file = runner.file(&format!("{kind}.json"));
    let mut command = runner.command("watch --no-screen --json --report");
    command.arg(&file).arg("--").arg(own_program());
    command.args([COMMAND, &kind.to_string(), &FRAMES.to_string()]);
    let watched = runner.start(command)?.answer()?;
    let report = fs::read(file).ok().and_then(|bytes| serde_json::from_slice(&bytes).ok());
    Ok(Trial { alone, watched, report: report.ok_or("`watch` left no report")? })
}

fn frames(trials: &[Trial]) -> Result<String, String> {
    for Trial { report, .. } in trials {
        let (segment, count) =
            (&report["segments"][0], |value: &Value| value.as_u64().unwrap_or(0));
        if segment.is_null() {
            return Err(report["warnings"][0].as_str().unwrap_or("No loop was found").to_owned());
        }
        let launches = count(&report["programs"][0]["launches"]);
        let frames = count(&segment["samples"]) + count(&segment["warm_up"]["cycles"]);
        // The first frame may be taken for a part of the set-up, and the last for one of the end.
        if launches != FRAMES * LAUNCHES_A_FRAME || !(FRAMES - 2..=FRAMES).contains(&frames) {
            return Err(format!(
                "Of {FRAMES} frames with {} launches, {frames} frames and {launches} launches were counted",
                FRAMES * LAUNCHES_A_FRAME
            ));
        }
    }
    Ok(format!("Each loop's {FRAMES} frames were found, with all their launches"))
}

fn gpu_time(trials: &[Trial]) -> Result<String, String> {
    let of_trial =
        |trial: &Trial| trial.report["segments"][0]["metrics"]["exec"]["p50_ns"].as_i64();
    let time = median(trials.iter().filter_map(of_trial).map(Nanos))
        .ok_or("The GPU's times are missing")?;
    let seen = format!("GPU work of {GPU_TIME} was timed at {time}");
    // A small kernel and the gap after it come on top.
    if (GPU_TIME.scaled(0.95)..GPU_TIME.scaled(1.4)).contains(&time) { Ok(seen) } else { Err(seen) }
}

fn cost(trials: &[Trial]) -> Result<String, String> {
    let alone = median(trials.iter().filter_map(|trial| trial.alone.median));
    let added =
        median(trials.iter().filter_map(|trial| Some(trial.watched.median? - trial.alone.median?)));
    let (alone, added) = alone.zip(added).ok_or("The loop did not time its frames")?;
    let seen = match added > Nanos::ZERO {
        true => format!("Watching added {added} to a frame of {alone}"),
        false => format!("Watching added nothing measurable to a frame of {alone}"),
    };
    if added <= DEAREST { Ok(seen) } else { Err(seen) }
}

fn median(times: impl Iterator<Item = Nanos>) -> Option<Nanos> {
    let mut times: Vec<_> = times.collect();
    times.sort();
    times.get(times.len() / 2).copied()
}
