//! Short wordings that several panels share.

use jiff::Timestamp;
use jiff::tz::TimeZone;
use strum::VariantArray;

use crate::model::Phase;
use crate::model::text::grouped;
use crate::model::{Knob, Knobs, Metric, Moment, Nanos, RunInfo, Subject};
use crate::report::SegmentReport;
pub use crate::report::words::{elapsed, round_time};

/// Stands for a figure that the source lacks.
pub const UNKNOWN: &str = "–";

pub fn time(time: Option<Nanos>) -> String {
    time.map_or(UNKNOWN.to_owned(), |time| time.to_string())
}

/// Local time, if the source says when it began.
pub fn wall_clock(source: &RunInfo, at: Moment, format: &str) -> Option<String> {
    let nanos = i128::from(source.started_unix_ns?) + i128::from(at.0);
    let time = Timestamp::from_nanosecond(nanos).ok()?.to_zoned(TimeZone::system());
    Some(time.strftime(format).to_string())
}

pub fn rate(hertz: f64) -> String {
    if hertz < 10.0 { format!("{hertz:.1}/s") } else { format!("{}/s", grouped(hertz as u64)) }
}

pub fn bytes(count: u64) -> String {
    bytesize::ByteSize(count).display().si().to_string()
}

pub fn meaning(metric: Metric, subject: Subject) -> &'static str {
    match metric {
        Metric::Total if subject == Subject::Log => "the whole cycle",
        Metric::Total if subject == Subject::Program => "a whole turn of the loop",
        Metric::Launch if subject == Subject::Program => "from the first call to the GPU's start",
        Metric::Wake if subject == Subject::Program => Phase::Wake.meaning(subject),
        Metric::Call if subject == Subject::Program => Phase::Call.meaning(subject),
        Metric::Exec if subject == Subject::Program => Phase::Exec.meaning(subject),
        Metric::Notify if subject == Subject::Program => Phase::Notify.meaning(subject),
        Metric::Launch => "from the call to the kernel's start",
        Metric::Total => "from due until the result is ready",
        Metric::Wake => "waiting for the CPU",
        Metric::Call => "inside the launch call",
        Metric::Queue => "waiting for the GPU",
        Metric::Exec => "the kernel runs",
        Metric::Notify => "waiting for the result",
    }
}

/// Each knob with its value, always in the same order: "memory pinned".
pub fn settings(knobs: &Knobs) -> Vec<String> {
    let keyed = Knob::VARIANTS.iter().map(|knob| format!("{knob} {}", knob.value(knobs)));
    let others = [
        format!("size {}", knobs.size),
        format!("threads {}", knobs.threads),
        format!("pacing {}", knobs.pacing),
        format!("idle {}", time(knobs.experiment.idle_gap)),
    ];
    keyed.chain(others).collect()
}

/// The settings of `after` that differ from `before`.
pub fn changes(before: &Knobs, after: &Knobs) -> Vec<String> {
    let before = settings(before);
    settings(after).into_iter().filter(|setting| !before.contains(setting)).collect()
}

pub fn device(segment: &SegmentReport) -> Option<String> {
    let device = segment.device.as_ref()?;
    Some(device.name.clone().unwrap_or_else(|| format!("GPU {}", device.index)))
}

/// A short name that tells a segment from those that run beside it.
pub fn timeline(segment: &SegmentReport) -> String {
    if let Some(name) = &segment.name {
        return name.clone();
    }
    match (&segment.program, &segment.device) {
        (Some(kind), _) => kind.label.clone(),
        (_, Some(device)) if segment.subject == Subject::Probe => format!("GPU {}", device.index),
        (_, Some(device)) => format!("Segment {}, GPU {}", segment.id.0, device.index),
        (_, None) => format!("Segment {}", segment.id.0),
    }
}

pub fn none_yet(subject: Subject) -> String {
    format!("No {} yet.", subject.plural())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn times_read_as_people_say_them() {
        let times = [Nanos(100), Nanos::micros(10), Nanos::millis(2_500), Nanos::secs(100)];
        assert_eq!(times.map(round_time), ["100 ns", "10 µs", "2.5 s", "100 s"]);
        assert_eq!(round_time(Nanos::secs(300)), "5 min");
        assert_eq!([7, 3_723].map(|s| elapsed(Nanos::secs(s))), ["0:07", "1:02:03"]);
    }
}
