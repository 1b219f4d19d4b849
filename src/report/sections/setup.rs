//! What was measured, where and how well.

use super::program;
use crate::model::text::{counted, grouped};
use crate::model::{ClockFit, Knobs, Moment, Nanos, Pacing};
use crate::report::document::Document;
use crate::report::words;
use crate::report::{Report, SegmentReport};

/// Above this rate neither the CPU nor the GPU gets to fall asleep.
const KEEPS_AWAKE_HZ: f64 = 100.0;

pub fn source(document: &mut Document, report: &Report) {
    let started = words::wall_clock(&report.source, Moment::START).map(|at| format!(", {at}"));
    let source = words::source(&report.source);
    let version = &report.source.version;
    document.field("Source", &format!("{source}{}, gpulat {version}", started.unwrap_or_default()));
}

pub fn machine(document: &mut Document, report: &Report) {
    let Some(machine) = &report.machine else { return };
    let named = |name: &str, value: &Option<String>| Some(format!("{name}{}", value.as_ref()?));
    let parts = [
        named("", &machine.board),
        named("L4T ", &machine.l4t),
        named("power mode ", &machine.power_mode),
        machine.clocks_pinned.map(|yes| format!("clocks {}pinned", if yes { "" } else { "not " })),
        named("driver ", &machine.driver),
        named("Linux ", &machine.kernel),
    ];
    let known: Vec<String> = parts.into_iter().flatten().collect();
    if !known.is_empty() {
        document.field("Machine", &known.join(", "));
    }
}

pub fn segment(document: &mut Document, segment: &SegmentReport) {
    if let Some(kind) = program::kind(segment) {
        document.field("Cycle", &kind);
    }
    if let Some(device) = &segment.device {
        let cuda = device.cuda_driver.as_ref().map(|version| format!(", CUDA {version}"));
        document.field("Device", &(words::device(device) + &cuda.unwrap_or_default()));
    }
    if let Some(knobs) = &segment.knobs {
        let always = ["connections", "kernel", "memory", "rate", "size", "streams", "wait"];
        document.field("Knobs", &words::knobs_unlike(knobs, &Knobs::default(), &always));
    }
    measured(document, segment);
    if let Some(warm_up) = &segment.warm_up {
        document.field("Warm-up", &warm_up.to_string());
    }
    if segment.dropped > 0 {
        let dropped = counted(segment.dropped, "sample", "samples");
        document.field("Dropped", &format!("{dropped} more, which no figure below includes"));
    }
    if let Some(fit) = &segment.clock {
        document.field("Clock", &clock(fit));
    }
    if let Some(blocked) = segment.blocked {
        let (since, place) = (words::moment(blocked.since), words::place(Some(blocked.phase)));
        let text =
            format!("the launch at {since} had not come back after {}, {place}", blocked.so_far);
        document.field("Blocked", &text);
    }
}

pub fn measured(document: &mut Document, segment: &SegmentReport) {
    let rate = segment.rate_hz.map(|rate| match rate {
        ..10.0 => format!(", {rate:.2} a second"),
        _ => format!(", {} a second", grouped(rate.round() as u64)),
    });
    let launches = segment.subject.counted(segment.samples);
    let rate = rate.or(segment.untimed.then(|| " of work, without the pauses".to_owned()));
    // The sum of times that overlap, or that are repeated, is no length of time.
    let time = format!(" in {}{}", segment.measured, rate.unwrap_or_default());
    let is_known = !segment.untimed || segment.measure.is_work();
    document.field("Measured", &(launches + if is_known { &time } else { "" }));
}

pub fn notes(segment: &SegmentReport) -> Vec<String> {
    let mut notes = segment.notes.clone();
    notes.extend(segment.backed_off.filter(|&time| time > Nanos::ZERO).map(|time| {
        format!(
            "For {} the probe held back to spare another process on the GPU, which pays for a \
             context switch after each launch. That time weighs less in the percentiles and in the \
             time lost, and periods may be counted only before it. To measure that program without slowing it: `gpulat watch -- PROGRAM`.",
            time.with_digits(2)
        )
    }));
    let spins = segment.knobs.as_ref().is_some_and(|knobs| knobs.pacing == Pacing::Spin);
    if spins && segment.rate_hz.is_some_and(|rate| rate >= KEEPS_AWAKE_HZ) {
        notes.push(
            "A fast, spinning probe keeps the CPU and the GPU awake, and so hides what a pause \
             costs. If your program sleeps between launches, try `--pacing sleep` at its `--rate`, \
             or `gpulat sweep idle`."
                .to_owned(),
        );
    }
    notes
}

fn clock(fit: &ClockFit) -> String {
    let tick = if fit.tick > Nanos::ZERO { format!(", tick {}", fit.tick) } else { String::new() };
    let drift = fit.drift_ppm.map(|ppm| format!(", drift {ppm:+.1} ppm")).unwrap_or_default();
    format!("GPU times are right to within {}{tick}{drift}", fit.error_bound)
}
