//! The Trace Event Format, which ui.perfetto.dev and chrome://tracing open.
//!
//! Each segment is a process, with a slice for each phase and a counter that shows the stalls.

use std::fmt::{self, Arguments};
use std::io::{self, Write};

use rustc_hash::FxHashMap;
use serde_json::json;
use strum::VariantArray;

use super::lanes::{Group, Lanes, Place};
use super::{Exporter, SIMULATED, is_simulated};
use crate::model::system::{Reading, SystemEvent};
use crate::model::text::printable;
use crate::model::{Event, Metric, Moment, Nanos, Point, Sample, SegmentId, SegmentStart};

/// The process that holds the system's readings. Ids of segments and of rows follow it.
const MACHINE: u32 = 1;

#[derive(Default)]
pub struct Perfetto {
    simulated: bool,
    segments: FxHashMap<SegmentId, (u32, Lanes)>,
    ids_given: u32,
    records: u64,
}

struct Slice<'a> {
    segment: SegmentId,
    group: Group,
    name: &'a dyn fmt::Display,
    from: Moment,
    to: Moment,
}

impl Perfetto {
    fn record(&mut self, out: &mut dyn Write, record: Arguments) -> io::Result<()> {
        self.records += 1;
        write!(out, "{}\n{record}", if self.records == 1 { "" } else { "," })
    }

    /// `what` is "process" or "thread".
    fn name(
        &mut self,
        out: &mut dyn Write,
        what: &str,
        ids: [u32; 2],
        name: &str,
    ) -> io::Result<()> {
        let mark = if self.simulated && what == "process" { SIMULATED } else { "" };
        let args = json!({ "name": printable(format!("{mark} {name}").trim_start()) });
        let [pid, tid] = ids;
        let kind = format!("{what}_name");
        let record = json!({ "ph": "M", "name": kind, "pid": pid, "tid": tid, "args": args });
        self.record(out, format_args!("{record}"))
    }

    fn unused_id(&self) -> u32 {
        MACHINE + 1 + self.ids_given
    }

    fn start(&mut self, out: &mut dyn Write, start: &SegmentStart) -> io::Result<()> {
        let pid = self.unused_id();
        self.ids_given += 1;
        self.segments.insert(start.id, (pid, Lanes::default()));
        let device = start.device.as_ref().map(|device| {
            format!(" on GPU {} {}", device.index, device.name.as_deref().unwrap_or_default())
        });
        let name = format!("segment {}{}", start.id.0, device.unwrap_or_default());
        self.name(out, "process", [pid, pid], name.trim_end())
    }

    fn launch(
        &mut self,
        out: &mut dyn Write,
        segment: SegmentId,
        sample: &Sample,
    ) -> io::Result<()> {
        let mut instants = Point::VARIANTS.iter().filter_map(|&at| Some((at, sample.at(at)?)));
        let Some(mut last) = instants.next() else { return Ok(()) };
        for metric in [Metric::Launch, Metric::Total] {
            if let Some((time, &(pid, _))) = sample.metric(metric).zip(self.segments.get(&segment))
            {
                self.counter(out, pid, &metric, last.1, "us", &Micros(time))?;
            }
        }
        for next in instants {
            let ((first, from), (second, to)) = (std::mem::replace(&mut last, next), next);
            let group = match first {
                Point::Due | Point::Submit => Group::Thread(sample.thread),
                Point::Return => Group::Queue,
                Point::Start => Group::Gpu,
                Point::End | Point::Done => Group::Results,
            };
            let name: &dyn fmt::Display =
                match Metric::VARIANTS.iter().find(|metric| metric.bounds() == (first, second)) {
                    Some(metric) => metric,
                    None => &format!("{first} to {second}"),
                };
            self.slice(out, Slice { segment, group, name, from, to })?;
        }
        Ok(())
    }

    fn slice(&mut self, out: &mut dyn Write, slice: Slice) -> io::Result<()> {
        let (Slice { segment, group, name, from, to }, unused_id) = (slice, self.unused_id());
        let Some((pid, lanes)) = self.segments.get_mut(&segment).filter(|_| from < to) else {
            return Ok(());
        };
        let pid = *pid;
        let tid = match lanes.place(group, from, to, unused_id) {
            Place::Lane(tid) => tid,
            Place::NewLane(tid) => {
                self.ids_given += 1;
                self.name(out, "thread", [pid, tid], &group.to_string())?;
                tid
            }
            // With every row taken, write an asynchronous slice, which the viewer lays out itself.
            Place::Crowded => {
                let id = self.records;
                return [('b', from), ('e', to)].into_iter().try_for_each(|(ph, at)| {
                    let ts = Micros(at.since_start());
                    self.record(out, format_args!(
                        r#"{{"ph":"{ph}","cat":"gpulat","name":"{name}","pid":{pid},"tid":{pid},"id2":{{"local":"{id}"}},"ts":{ts}}}"#
                    ))
                });
            }
        };
        let (ts, dur) = (Micros(from.since_start()), Micros(to - from));
        self.record(
            out,
            format_args!(
                r#"{{"ph":"X","name":"{name}","pid":{pid},"tid":{tid},"ts":{ts},"dur":{dur}}}"#
            ),
        )
    }

    fn reading(&mut self, out: &mut dyn Write, reading: &Reading) -> io::Result<()> {
        let values = [
            ("CPU load", "percent", reading.cpu_load_percent),
            ("GPU load", "percent", reading.gpu_load_percent),
            ("GPU clock", "MHz", reading.gpu_mhz.map(|mhz| mhz as f32)),
        ];
        values.into_iter().try_for_each(|(name, unit, value)| {
            let value = value.filter(|value| value.is_finite() && reading.at >= Moment::START);
            value
                .map_or(Ok(()), |value| self.counter(out, MACHINE, &name, reading.at, unit, &value))
        })
    }

    fn counter(
        &mut self,
        out: &mut dyn Write,
        pid: u32,
        name: &dyn fmt::Display,
        at: Moment,
        unit: &str,
        value: &dyn fmt::Display,
    ) -> io::Result<()> {
        let ts = Micros(at.since_start());
        self.record(
            out,
            format_args!(
                r#"{{"ph":"C","name":"{name}","pid":{pid},"ts":{ts},"args":{{"{unit}":{value}}}}}"#
            ),
        )
    }
}

impl Exporter for Perfetto {
    fn write(&mut self, event: &Event, out: &mut dyn Write) -> io::Result<()> {
        if self.records == 0 {
            self.simulated = is_simulated(event);
            write!(out, r#"{{"displayTimeUnit":"ns","traceEvents":["#)?;
            self.name(out, "process", [MACHINE, MACHINE], "machine")?;
        }
        match *event {
            Event::SegmentStart(ref start) => self.start(out, start),
            Event::SegmentEnd { segment, .. } => {
                self.segments.remove(&segment);
                Ok(())
            }
            Event::Samples { segment, ref samples } => {
                samples.iter().try_for_each(|sample| self.launch(out, segment, sample))
            }
            Event::Gap { segment, from, to, reason } => {
                let name = &format!("{reason:?}").to_lowercase();
                self.slice(out, Slice { segment, group: Group::Gaps, name, from, to })
            }
            Event::System(SystemEvent::Reading(ref reading)) => self.reading(out, reading),
            _ => Ok(()),
        }
    }

    fn finish(&mut self, out: &mut dyn Write) -> io::Result<()> {
        writeln!(out, "\n]}}")
    }
}

/// Prints microseconds, the format's unit, with three decimals so that no nanosecond is lost.
struct Micros(Nanos);

impl fmt::Display for Micros {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (sign, nanos) = (if self.0 < Nanos::ZERO { "-" } else { "" }, self.0.0.unsigned_abs());
        write!(f, "{sign}{}.{:03}", nanos / 1_000, nanos % 1_000)
    }
}
