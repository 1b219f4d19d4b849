//! The Trace Event Format, which ui.perfetto.dev and chrome://tracing open.
//!
//! Each segment is a process, with rows for its frames, its threads, the GPU and its stalls.

mod frames;
mod lanes;
mod writer;

use std::collections::VecDeque;
use std::io::{self, Write};

use rustc_hash::FxHashMap;
use strum::VariantArray;

use self::lanes::Group;
use self::writer::{Micros, Process, Slice, Writer};
use super::{Annotation, Exporter, is_simulated};
use crate::model::facts::{Action, Fact};
use crate::model::kernel_name::{demangled, readable};
use crate::model::program::Cycle;
use crate::model::system::{Reading, SystemEvent};
use crate::model::{Event, Metric, Moment, Point, Sample, SegmentId, SegmentStart, push_bounded};

/// The evidence about a cycle comes just before its sample, and waits among so many for it.
const CYCLES_KEPT: usize = 2_048;

#[derive(Default)]
pub struct Perfetto {
    writer: Writer,
    open: FxHashMap<SegmentId, OpenSegment>,
    /// By the kernel's id of the thread.
    thread_names: FxHashMap<u32, String>,
    /// By pid and handle.
    kernel_names: FxHashMap<(u32, u64), String>,
}

struct OpenSegment {
    name: String,
    is_a_loop: bool,
    /// The name of the thread that does most of the loop's work.
    thread: Option<String>,
    cycles: VecDeque<Cycle>,
    /// The thread of the latest cycle with evidence. A very fast loop keeps that of only some.
    tid: Option<u32>,
}

impl Perfetto {
    fn start(&mut self, out: &mut dyn Write, start: &SegmentStart) -> io::Result<()> {
        let own = start.program.as_ref().map(ToString::to_string).or(start.name.clone());
        let own = own.map(|name| format!(" ({name})")).unwrap_or_default();
        let device = start.device.as_ref().map(|device| {
            format!(" on GPU {} {}", device.index, device.name.as_deref().unwrap_or_default())
        });
        let name = format!("segment {}{own}{}", start.id.0, device.unwrap_or_default());
        self.writer.process(out, Process::Segment(start.id), &name)?;
        let thread = start.program.as_ref().and_then(|program| program.thread.clone());
        let (is_a_loop, cycles) = (start.subject.is_a_loop(), VecDeque::new());
        self.open.insert(start.id, OpenSegment { name, is_a_loop, thread, cycles, tid: None });
        Ok(())
    }

    fn sample(&mut self, out: &mut dyn Write, id: SegmentId, sample: &Sample) -> io::Result<()> {
        let (Some(open), Some(from), Some(to)) =
            (self.open.get_mut(&id), sample.begins(), sample.ends())
        else {
            return Ok(());
        };
        let (process, submit) = (Process::Segment(id), sample.at(Point::Submit));
        let place = open.cycles.iter().position(|cycle| Some(cycle.submit) == submit);
        let cycle = place.and_then(|place| open.cycles.drain(..=place).next_back());
        open.tid = cycle.as_ref().map(|cycle| cycle.tid).or(open.tid);
        if let Some((cycle, name)) = cycle.as_ref().zip(open.thread.as_ref())
            && cycle.other_tids.is_empty()
        {
            self.thread_names.entry(cycle.tid).or_insert_with(|| name.clone());
        }
        if open.is_a_loop {
            let details = &cycle.as_ref().map(frames::details).unwrap_or_default();
            let frame = Slice { process, group: Group::Frames, name: "frame", from, to, details };
            self.writer.slice(out, frame)?;
        }
        for metric in [Metric::Launch, Metric::Total] {
            if let Some(time) = sample.metric(metric) {
                self.writer.counter(out, (process, &metric, "us"), from, &Micros(time))?;
            }
        }
        let host = open.tid.map_or(Group::Submitter(sample.thread), Group::Thread);
        self.phases(out, process, host, sample)
    }

    fn phases(
        &mut self,
        out: &mut dyn Write,
        process: Process,
        host: Group,
        sample: &Sample,
    ) -> io::Result<()> {
        let instants = Point::VARIANTS.iter().filter_map(|&at| Some((at, sample.at(at)?)));
        for ((first, from), (second, to)) in instants.clone().zip(instants.skip(1)) {
            let group = match first {
                Point::Due | Point::Submit => host,
                Point::Return => Group::Queue,
                Point::Start => Group::Gpu,
                Point::End | Point::Done => Group::Results,
            };
            let metric = Metric::VARIANTS.iter().find(|metric| metric.bounds() == (first, second));
            let name = &metric.map_or_else(|| format!("{first} to {second}"), ToString::to_string);
            self.writer.slice(out, Slice { process, group, name, from, to, details: &[] })?;
        }
        Ok(())
    }

    /// A recording that `--record-calls` made has every driver call. A launch takes its kernel's name.
    fn fact(&mut self, out: &mut dyn Write, pid: u32, fact: &Fact) -> io::Result<()> {
        match fact {
            Fact::Thread { tid, name } => drop(self.thread_names.insert(*tid, name.clone())),
            Fact::Kernel { handle, name } => {
                self.kernel_names.insert((pid, *handle), readable(&demangled(name)));
            }
            Fact::Call(call) if !call.is_range_edge() => {
                let (process, group) = (Process::Calls(pid), Group::Thread(call.tid));
                if !self.writer.has(process) {
                    self.writer.process(out, process, &format!("driver calls of PID {pid}"))?;
                }
                let kernel = self.kernel_names.get(&(pid, call.object));
                let kernel = kernel.filter(|_| call.action == Action::Launch);
                let name = kernel.map_or(call.function.name(), String::as_str);
                let (from, to) = (call.began, call.returned);
                self.writer.slice(out, Slice { process, group, name, from, to, details: &[] })?;
            }
            _ => {}
        }
        Ok(())
    }

    fn reading(&mut self, out: &mut dyn Write, reading: &Reading) -> io::Result<()> {
        let values = [
            ("CPU load", "percent", reading.cpu_load_percent),
            ("GPU load", "percent", reading.gpu_load_percent),
            ("GPU clock", "MHz", reading.gpu_mhz.map(|mhz| mhz as f32)),
        ];
        for (name, unit, value) in values {
            if let Some(value) = value.filter(|it| it.is_finite() && reading.at >= Moment::START) {
                self.writer.counter(out, (Process::Machine, &name, unit), reading.at, &value)?;
            }
        }
        Ok(())
    }
}

impl Exporter for Perfetto {
    fn write(&mut self, event: &Event, out: &mut dyn Write) -> io::Result<()> {
        if !self.writer.has(Process::Machine) {
            self.writer.simulated = is_simulated(event);
            self.writer.process(out, Process::Machine, "machine")?;
        }
        match *event {
            Event::SegmentStart(ref start) => self.start(out, start)?,
            Event::SegmentEnd { segment, .. } => drop(self.open.remove(&segment)),
            Event::Withdrawn { segment } => {
                if let Some(OpenSegment { name, .. }) = self.open.remove(&segment) {
                    let name = format!("{name}: a warm-up or a part of a loop, in no report");
                    self.writer.process(out, Process::Segment(segment), &name)?;
                }
            }
            Event::Cycles { segment, ref cycles, .. } => {
                if let Some(open) = self.open.get_mut(&segment) {
                    let capacity = CYCLES_KEPT.max(cycles.len());
                    cycles
                        .iter()
                        .for_each(|it| push_bounded(&mut open.cycles, it.clone(), capacity));
                }
            }
            Event::Samples { segment, ref samples } => {
                samples.iter().try_for_each(|sample| self.sample(out, segment, sample))?;
            }
            Event::Gap { segment, from, to, reason } => {
                let (process, name) =
                    (Process::Segment(segment), &format!("{reason:?}").to_lowercase());
                self.writer.slice(
                    out,
                    Slice { process, group: Group::Gaps, name, from, to, details: &[] },
                )?;
            }
            Event::Stacks(ref looks) => {
                let threads = looks.states.iter().map(|state| &state.thread);
                self.thread_names.extend(threads.map(|it| (it.tid, it.name.to_string())));
            }
            Event::Facts { ref process, ref facts } => {
                facts.iter().try_for_each(|fact| self.fact(out, process.pid, fact))?;
            }
            Event::System(SystemEvent::Reading(ref reading)) => self.reading(out, reading)?,
            _ => {}
        }
        Ok(())
    }

    fn annotate(&mut self, annotation: &Annotation, out: &mut dyn Write) -> io::Result<()> {
        let Annotation { segment, row, ref name, from, to, ref details } = *annotation;
        let (process, group) = (Process::Segment(segment), Group::Annotations(row));
        self.writer.slice(out, Slice { process, group, name, from, to, details })
    }

    fn finish(&mut self, out: &mut dyn Write) -> io::Result<()> {
        self.writer.finish(out, &self.thread_names)
    }
}
