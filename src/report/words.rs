//! Phrases that several parts of the text share.

use serde_json::Value;

use crate::model::{Device, Knobs, Moment, Nanos, Phase, RunInfo, SourceKind, Subject};
use crate::report::Period;

pub const UNKNOWN: &str = "-";

pub fn time(time: Option<Nanos>) -> String {
    time.map_or(UNKNOWN.to_owned(), |time| time.to_string())
}

/// For the round values of an axis: "10 µs", "2.5 s", "5 min".
pub fn round_time(time: Nanos) -> String {
    let units = [(3_600e9, "h"), (60e9, "min"), (1e9, "s"), (1e6, "ms"), (1e3, "µs")];
    let fits = |&(size, _): &(f64, &str)| {
        time.as_f64().abs() >= size && (size <= 1e9 || time.as_f64() % size == 0.0)
    };
    let (size, unit) = units.into_iter().find(fits).unwrap_or((1.0, "ns"));
    format!("{} {unit}", (time.as_f64() / size * 100.0).round() / 100.0)
}

/// "0:07", "1:02:03".
pub fn elapsed(time: Nanos) -> String {
    match time.0.max(0) / 1_000_000_000 {
        seconds @ ..3_600 => format!("{}:{:02}", seconds / 60, seconds % 60),
        seconds => format!("{}:{:02}:{:02}", seconds / 3_600, seconds / 60 % 60, seconds % 60),
    }
}

/// Since the start, to the millisecond.
pub fn moment(at: Moment) -> String {
    format!("{:.3} s", at.since_start().as_secs_f64())
}

pub fn wall_clock(source: &RunInfo, at: Moment) -> Option<String> {
    let nanos = i128::from(source.started_unix_ns?) + i128::from(at.0);
    let time = jiff::Timestamp::from_nanosecond(nanos).ok()?;
    Some(time.strftime("%F %T%.3f UTC").to_string())
}

pub fn percent(share: f64) -> String {
    match 100.0 * share {
        0.0 => "0%".to_owned(),
        ..0.005 => "under 0.01%".to_owned(),
        percent @ ..1.0 => format!("{percent:.2}%"),
        percent => format!("{percent:.1}%"),
    }
}

/// "in queue (waiting for the GPU)".
pub fn place(phase: Option<Phase>) -> String {
    phase.map_or("in a phase that the source does not show".to_owned(), |phase| {
        format!("in {phase} ({})", phase.in_words())
    })
}

/// "1.00 ms in queue every 100.0 ms".
pub fn period(period: &Period) -> String {
    period_in(period, Subject::Probe)
}

/// The same, counted in the subject's launches or cycles.
pub fn period_in(period: &Period, subject: Subject) -> String {
    let phase = period.phase.map(|phase| format!(" in {phase}")).unwrap_or_default();
    let every = match period.every_launches {
        Some(count) => format!("{} (about {})", subject.counted(count), period.period),
        None => period.period.with_digits(4),
    };
    match period.beat {
        Some(beat) => format!(
            "{}{phase} on a beat of {beat}, from a source that comes every {every}",
            period.stall
        ),
        None => format!("{}{phase} every {every}", period.stall),
    }
}

pub fn source(source: &RunInfo) -> String {
    let detail = source.detail.as_ref().map(|detail| format!(" ({detail})")).unwrap_or_default();
    match source.kind {
        SourceKind::Gpu => format!("measured on a GPU{detail}"),
        SourceKind::Simulated => format!("SIMULATED{detail}"),
        SourceKind::Imported => format!("imported{detail}"),
    }
}

pub fn device(device: &Device) -> String {
    let name = device.name.as_ref().map(|name| format!(" ({name})")).unwrap_or_default();
    format!("GPU {}{name}", device.index)
}

/// Every knob by its name in the JSON, with its setting.
pub fn knobs(knobs: &Knobs) -> Vec<(String, String)> {
    let Ok(Value::Object(mut fields)) = serde_json::to_value(knobs) else { return Vec::new() };
    fields.remove("experiment");
    if let Ok(Value::Object(experiment)) = serde_json::to_value(&knobs.experiment) {
        fields.extend(experiment);
    }
    let setting = |value: Value| match value {
        Value::String(text) => text,
        Value::Array(list) if !list.is_empty() => {
            list.iter().map(Value::to_string).collect::<Vec<_>>().join(",")
        }
        Value::Null | Value::Array(_) => "unset".to_owned(),
        other => other.to_string().trim_end_matches(".0").to_owned(),
    };
    fields.into_iter().map(|(name, value)| (name, setting(value))).collect()
}

/// The knobs that are not as in `other`, and those that are `always` worth a word.
pub fn knobs_unlike(own: &Knobs, other: &Knobs, always: &[&str]) -> String {
    let pairs = knobs(own).into_iter().zip(knobs(other));
    let shown = pairs.filter(|(own, other)| own != other || always.contains(&own.0.as_str()));
    let shown = shown.map(|(own, _)| own).filter(|(name, _)| name != "devices");
    shown.map(|(name, setting)| format!("{name} {setting}")).collect::<Vec<_>>().join(", ")
}
