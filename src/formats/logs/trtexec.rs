//! The file that `trtexec --exportTimes` writes: one object for each inference.
//!
//! trtexec enqueues an inference while the one before still runs, and its host and GPU times are
//! not aligned. So the wait after the enqueue says nothing, and a cycle is what trtexec calls
//! latency: the copy in, the compute and the copy out.

use super::cycle::{Cycle, Cycles, Log};
use super::records::{JsonRecords, Records};
use crate::formats::text::{Numbers, quoted};
use crate::model::plausibility::TimeCheck;
use crate::model::text::counted;
use crate::model::{Failure, Moment, Nanos, Point, Sample, TimeUnit};

/// Each field's name, and the one that it had before TensorRT 8.
const FIELDS: [[&str; 2]; 6] = [
    ["startComputeMs"; 2],
    ["h2dMs", "inMs"],
    ["computeMs"; 2],
    ["d2hMs", "outMs"],
    ["startEnqMs"; 2],
    ["endEnqMs"; 2],
];
/// So many of `FIELDS` must be there.
const REQUIRED: usize = 4;
const STAGES: [&str; 3] = ["h2d", "compute", "d2h"];

struct Inferences {
    records: JsonRecords,
    columns: [Option<usize>; FIELDS.len()],
    /// How many started before their enqueue, and by how much at most.
    early: (u64, Nanos),
    /// The time in all enqueue calls, and in all computes.
    sums: (Nanos, Nanos),
}

fn columns(records: &JsonRecords) -> [Option<usize>; FIELDS.len()] {
    let names = records.shape().names;
    FIELDS.map(|field| names.iter().position(|name| field.contains(&name.as_str())))
}

pub fn recognise(records: &JsonRecords) -> bool {
    columns(records)[..REQUIRED].iter().all(Option::is_some)
}

pub fn open(records: JsonRecords) -> Log {
    let (early, sums) = Default::default();
    let inferences = Inferences { columns: columns(&records), records, early, sums };
    let mut log = Log::new("trtexec times", inferences);
    log.start.stages = STAGES.map(String::from).to_vec();
    let note = "A cycle is one inference, and `total` is trtexec's latency: the copy in, the \
                compute and the copy out.";
    log.start.notes.push(note.to_owned());
    log
}

impl Cycles for Inferences {
    fn next_cycle(&mut self, _: &mut TimeCheck) -> Result<Option<Cycle>, Failure> {
        let Some(row) = self.records.next_row()? else { return Ok(None) };
        let cell = |field: usize| self.columns[field].and_then(|column| row.cell(column));
        let time = |field: usize| {
            let cell = cell(field).unwrap_or_default();
            { Numbers::PLAIN }.nanos(cell, TimeUnit::Millis).map_err(|bad| {
                row.failure(format_args!("`{}` {} {bad}", FIELDS[field][0], quoted(cell)))
            })
        };
        // The instants have six digits, too few after some seconds. The durations stay exact.
        let (start, h2d, compute, d2h) = (Moment::START + time(0)?, time(1)?, time(2)?, time(3)?);
        if let (Ok(enqueued), Ok(returned)) = (time(4), time(5)) {
            let early = enqueued - start.since_start();
            self.early = (self.early.0 + u64::from(early > Nanos::ZERO), self.early.1.max(early));
            self.sums = (self.sums.0 + returned - enqueued, self.sums.1 + compute);
        }
        let mut sample = Sample::EMPTY;
        sample.set(Point::Due, start - h2d);
        sample.set(Point::Start, start);
        sample.set(Point::End, start + compute);
        sample.set(Point::Done, start + compute + d2h);
        let stages = [h2d, compute, d2h].map(Some).to_vec();
        Ok(Some(Cycle { stages, ..Cycle::new(sample, start - h2d, row.line) }))
    }

    fn warnings(&self) -> Vec<String> {
        let ((early, most), (enqueue, compute)) = (self.early, self.sums);
        let unaligned = (early > 0).then(|| {
            format!(
                "{} up to {most} before the enqueue, so trtexec's host and GPU times are not \
                 aligned and launch times are not known. The durations are not affected.",
                counted(early, "inference starts", "inferences start")
            )
        });
        let host_bound = (enqueue > compute.scaled(0.8)).then(|| {
            format!(
                "The enqueue calls take {:.0}% as long as the compute, so the host may set the \
                 pace. Try trtexec with --useCudaGraph.",
                100.0 * enqueue.as_f64() / compute.as_f64()
            )
        });
        unaligned.into_iter().chain(host_bound).collect()
    }
}
