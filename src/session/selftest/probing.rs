//! The checks that run the probe.

use serde_json::Value;

use super::{NO_MANAGED_MEMORY, Runner};
use crate::model::text::counted;
use crate::model::{Memory, Nanos};
use crate::probe::trial_loop::Outcome;
use crate::report::selftest::Check;
use crate::system::family;

/// Beyond this, the time of a usual launch is lost in the clock's error.
const WIDEST_BOUND: Nanos = Nanos::micros(100);
/// Two crystals differ by some tens of parts in a million.
const MOST_DRIFT_PPM: f64 = 1_000.0;

fn probe(runner: &Runner, flags: &str) -> Result<Value, String> {
    let line = format!("run --json --rate 500 --pacing sleep {flags}");
    Ok(runner.start(runner.command(&line))?.answer()?)
}

pub fn in_memory(runner: &Runner, memory: Memory, gpu: &Outcome) -> Check {
    let id = format!("probe-{memory}");
    if memory == Memory::Managed && !gpu.has_managed_memory {
        return Check::skipped(&id, NO_MANAGED_MEMORY);
    }
    if let Some(check) = runner.refusal(&id) {
        return check;
    }
    let seen = probe(runner, &format!("--duration 400ms --memory {memory}")).and_then(|report| {
        let segment = &report["segments"][0];
        if segment["verified"] != true {
            return Err("The GPU's results were not found equal to the CPU's".to_owned());
        }
        let median = segment["metrics"]["launch"]["p50_ns"].as_i64().map(Nanos);
        let median = median.ok_or("No launch could be timed")?;
        let launches = counted(segment["samples"].as_u64().unwrap_or(0), "launch", "launches");
        Ok(format!("The results are right, and {launches} took {median} in the median"))
    });
    Check::new(
        &id,
        seen,
        "The probe cannot be trusted in this memory mode, nor can `sweep memory`.",
    )
}

pub fn clock(runner: &Runner) -> Check {
    if let Some(check) = runner.refusal("clock") {
        return check;
    }
    let mut is_drift_known = false;
    let seen = probe(runner, "--duration 2.5s").and_then(|report| {
        let fit = &report["segments"][0]["clock"];
        let time =
            |name| fit[name].as_i64().map(Nanos).ok_or("The clocks could not be tied together");
        let (bound, tick) = (time("error_bound_ns")?, time("tick_ns")?);
        let drift = fit["drift_ppm"].as_f64();
        is_drift_known = drift.is_some();
        let seen = format!(
            "The GPU's clock is placed within {bound} and steps by {tick}. {}",
            drift.map_or("Its drift could not be measured in this time".to_owned(), |drift| {
                format!("It drifts by {drift:.1} ppm")
            })
        );
        let warnings = report["warnings"].as_array().into_iter().flatten();
        if let Some(jump) = warnings.filter_map(Value::as_str).find(|it| it.contains("jumped")) {
            return Err(jump.to_owned());
        }
        let holds =
            bound <= WIDEST_BOUND && drift.is_none_or(|drift| drift.abs() <= MOST_DRIFT_PPM);
        if holds { Ok(seen) } else { Err(seen) }
    });
    let meaning = "`launch`, `queue`, `exec` and `notify` may be wrong here. `total`, `wake` and \
        `call` use only the host's clock. A busy machine can cause this, so try again on an idle one.";
    match seen {
        Ok(seen) if !is_drift_known => Check::skipped("clock", &seen),
        _ => Check::new("clock", seen, meaning),
    }
}

pub fn rival(runner: &Runner) -> Check {
    if let Some(check) = runner.refusal("rival") {
        return check;
    }
    let seen = name_rival(runner);
    let meaning = "gpulat may not tell you which process delays your loop here. Stop other GPU \
        programs, such as the desktop, and try again.";
    match seen.transpose() {
        Some(seen) => Check::new("rival", seen, meaning),
        None => Check::skipped("rival", "Under MPS, one process does not hold up another"),
    }
}

/// Absent when a rival can have no effect.
fn name_rival(runner: &Runner) -> Result<Option<String>, String> {
    // The period has no simple ratio to the 100 ms at which every CUDA process wakes.
    let mut rival =
        runner.start(runner.command("disturb --period 73ms --busy 5ms --duration 30s"))?;
    let report = probe(runner, "--duration 8s")?;
    rival.check_alive()?;
    let segment = &report["segments"][0];
    let mut findings = segment["findings"].as_array().into_iter().flatten();
    let Some(finding) = findings.find(|finding| finding["cause"] == "gpu-contention") else {
        return match segment["probe"]["mps_client"] == true {
            true => Ok(None),
            false => {
                Err("A process held the GPU for 5 ms in every 73, and was not noticed".to_owned())
            }
        };
    };
    let planted = family::descendants(rival.pid());
    let is_planted = |process: &Value| planted.iter().any(|&pid| process["pid"] == pid);
    let confidence = finding["confidence"].as_str().unwrap_or_default();
    match is_planted(&finding["processes"][0]) {
        true => Ok(Some(format!(
            "A process that held the GPU for 5 ms in every 73 was named ({confidence})"
        ))),
        false => {
            Err("A rival's stalls were seen, but it was not the process that was named".to_owned())
        }
    }
}
