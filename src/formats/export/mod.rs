//! Events in the formats of other tools, written as they come.

mod csv;
mod hgrm;
mod perfetto;

use std::io::{self, Write};

pub use self::csv::Csv;
pub use self::hgrm::Hgrm;
pub use self::perfetto::Perfetto;
use crate::model::{Event, Moment, SegmentId, SourceKind};

/// The label on every export of a simulation.
const SIMULATED: &str = "SIMULATED";

pub trait Exporter {
    fn write(&mut self, event: &Event, out: &mut dyn Write) -> io::Result<()>;

    /// It may come long after the events that it is about.
    fn annotate(&mut self, _annotation: &Annotation, _out: &mut dyn Write) -> io::Result<()> {
        Ok(())
    }

    fn finish(&mut self, _out: &mut dyn Write) -> io::Result<()> {
        Ok(())
    }
}

/// What analysis says of a stretch of a segment, such as a stall and its cause.
pub struct Annotation {
    pub segment: SegmentId,
    /// The name of its row, such as "stalls".
    pub row: &'static str,
    pub name: String,
    pub from: Moment,
    pub to: Moment,
    pub details: Vec<(String, String)>,
}

fn is_simulated(event: &Event) -> bool {
    matches!(event, Event::Run(run) if run.kind == SourceKind::Simulated)
}

#[cfg(test)]
mod tests {
    use serde_json::Value;

    use super::*;
    use crate::formats::testing::run;
    use crate::model::{Device, Moment, Sample, SegmentId, SegmentStart};

    fn timeline(device_name: &str, samples: Vec<Sample>) -> Vec<Value> {
        let device = Some(Device { name: Some(device_name.to_owned()), ..Device::default() });
        let start = Event::SegmentStart(Box::new(SegmentStart { device, ..Default::default() }));
        let (mut exporter, mut out) = (Perfetto::default(), Vec::new());
        for event in [run(), start, Event::Samples { segment: SegmentId(0), samples }] {
            exporter.write(&event, &mut out).unwrap();
        }
        exporter.finish(&mut out).unwrap();
        serde_json::from_slice::<Value>(&out).unwrap()["traceEvents"].as_array().unwrap().clone()
    }

    #[test]
    fn a_name_stays_text_in_the_timeline() {
        let records = timeline("\"},{\u{1b}[2J", Vec::new());
        assert_eq!(records[1]["args"]["name"], r#"SIMULATED segment 0 on GPU 0 "},{\u{1b}[2J"#);
    }

    #[test]
    fn a_backlog_deeper_than_the_rows_loses_no_slice() {
        let waiting = |at: i64| Sample::complete([at, at, at + 1, 999, 999, 999].map(Moment));
        let records = timeline("", (0..100).map(waiting).collect());
        let queues =
            |ph| records.iter().filter(|it| it["name"] == "queue" && it["ph"] == ph).count();
        assert_eq!([queues("X"), queues("b"), queues("e")], [64, 36, 36]);
    }
}
