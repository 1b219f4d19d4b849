//! The sample CSV. Every cell is a number, so a spreadsheet finds no formula in it.

use std::io::{self, Write};

use strum::VariantArray;

use super::{Exporter, SIMULATED, is_simulated};
use crate::model::{Event, Point, Sample, SegmentId};

#[derive(Default)]
pub struct Csv {
    simulated: bool,
    /// Whether there are columns for a trace's marks. Unknown until the header is written.
    marks: Option<bool>,
    rows: Vec<u8>,
}

impl Csv {
    fn header(&mut self, marks: bool) -> io::Result<()> {
        for point in Point::VARIANTS {
            write!(self.rows, "{point}_ns,")?;
        }
        write!(self.rows, "segment,thread,slot")?;
        if marks {
            write!(self.rows, ",backlog_ns,first_use,overrun_ns")?;
        }
        if self.simulated {
            write!(self.rows, ",{SIMULATED}")?;
        }
        self.marks = Some(marks);
        writeln!(self.rows)
    }

    fn row(&mut self, segment: SegmentId, sample: &Sample) -> io::Result<()> {
        for &point in Point::VARIANTS {
            match sample.at(point) {
                Some(moment) => write!(self.rows, "{},", moment.0)?,
                None => self.rows.push(b','),
            }
        }
        write!(self.rows, "{},{},{}", segment.0, sample.thread, sample.slot)?;
        if self.marks == Some(true) {
            let mark = sample.trace.unwrap_or_default();
            write!(
                self.rows,
                ",{},{},{}",
                mark.backlog.0,
                u8::from(mark.first_use),
                mark.overrun.0
            )?;
        }
        self.rows.write_all(if self.simulated { b",1\n" } else { b"\n" })
    }
}

impl Exporter for Csv {
    fn write(&mut self, event: &Event, out: &mut dyn Write) -> io::Result<()> {
        self.simulated |= is_simulated(event);
        let Event::Samples { segment, samples } = event else { return Ok(()) };
        self.rows.clear();
        for sample in samples {
            if self.marks.is_none() {
                self.header(sample.trace.is_some())?;
            }
            self.row(*segment, sample)?;
        }
        out.write_all(&self.rows)
    }
}
