//! `gpulat sweep idle --record`, as it ran on an H100.

use std::path::Path;
use std::sync::Arc;

use super::*;
use crate::analysis::sweep::IdleSetting;
use crate::model::trace::TraceFilter;

#[test]
fn a_real_idle_penalty_inside_the_call_is_not_blamed_on_the_gpu() {
    let file = Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("tests/fixtures/recordings/v1-h100-sweep-idle.gpulat");
    let mut trials = vec![Trial::default()];
    for event in
        crate::session::input::open(&file, &TraceFilter::default(), Arc::new(|_| ())).unwrap()
    {
        let trial = trials.last_mut().unwrap();
        trial.absorb(&event.unwrap());
        if trial.is_over() {
            trials.push(Trial::default());
        }
    }
    let setting = |trial: &Trial| {
        let Knobs { pacing, experiment, .. } = trial.starts().next()?.knobs.clone()?;
        Some(IdleSetting { gap: experiment.idle_gap?, pacing, keep_alive: experiment.keep_alive })
    };
    let mut settings: Vec<_> = trials.iter().filter_map(setting).collect();
    settings.sort_by_key(|own| (own.gap, own.keep_alive, own.pacing as u8));
    settings.dedup();
    let mut measurements = Measurements::new(&settings, &[0], None);
    for trial in trials {
        if let Some(setting) = setting(&trial) {
            measurements.enter(setting, trial);
        }
    }

    let conclusion = measurements.findings().conclusion.join("\n");
    for phrase in ["(after 10 ms)", "From 300 ms on", "driver's time on the CPU", "stays near 19"] {
        assert!(conclusion.contains(phrase), "no \"{phrase}\" in:\n{conclusion}");
    }
}
