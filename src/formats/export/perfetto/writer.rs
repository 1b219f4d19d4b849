//! Writes the records of the Trace Event Format, and gives processes and rows their ids.

use std::fmt::{self, Arguments};
use std::io::{self, Write};

use rustc_hash::FxHashMap;
use serde_json::{Map, Value, json};

use super::lanes::{Group, Lanes, Place};
use crate::formats::export::SIMULATED;
use crate::model::text::printable;
use crate::model::{Moment, Nanos, SegmentId};

/// What the viewer shows as a process.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Process {
    Machine,
    Segment(SegmentId),
    /// The driver calls of a watched process, by its pid.
    Calls(u32),
}

pub struct Slice<'a> {
    pub process: Process,
    pub group: Group,
    pub name: &'a str,
    pub from: Moment,
    pub to: Moment,
    /// The viewer lists them when the slice is clicked.
    pub details: &'a [(String, String)],
}

#[derive(Default)]
pub struct Writer {
    pub simulated: bool,
    processes: FxHashMap<Process, (u32, Lanes)>,
    /// The ids of each row of a program's thread, and the thread's own id. Their names come last,
    /// because a thread's name may be learnt late.
    thread_rows: Vec<([u32; 2], u32)>,
    last_id: u32,
    records: u64,
}

impl Writer {
    pub fn has(&self, process: Process) -> bool {
        self.processes.contains_key(&process)
    }

    /// Adds the process, or gives it a new name.
    pub fn process(&mut self, out: &mut dyn Write, process: Process, name: &str) -> io::Result<()> {
        let &mut (pid, _) = self.processes.entry(process).or_insert_with(|| {
            self.last_id += 1;
            (self.last_id, Lanes::default())
        });
        let mark = if self.simulated { SIMULATED } else { "" };
        self.name(out, "process_name", [pid, pid], format!("{mark} {name}").trim())
    }

    pub fn slice(&mut self, out: &mut dyn Write, slice: Slice) -> io::Result<()> {
        let Slice { process, group, name, from, to, details } = slice;
        let Some((pid, lanes)) = self.processes.get_mut(&process).filter(|_| from < to) else {
            return Ok(());
        };
        let (pid, place) = (*pid, lanes.place(group, from, to, self.last_id + 1));
        let mut common = format!(r#""name":{},"pid":{pid}"#, Value::from(printable(name)));
        if !details.is_empty() {
            let pairs = details.iter().map(|(key, text)| (printable(key), printable(text).into()));
            common += &format!(r#","args":{}"#, Value::from(pairs.collect::<Map<_, _>>()));
        }
        let tid = match place {
            Place::Lane(tid) => tid,
            Place::NewLane(tid) => {
                self.last_id = tid;
                match group {
                    Group::Thread(own) => self.thread_rows.push(([pid, tid], own)),
                    _ => self.name(out, "thread_name", [pid, tid], &group.to_string())?,
                }
                tid
            }
            // With every row taken, write an asynchronous slice, which the viewer lays out itself.
            Place::Crowded => {
                let id = self.records;
                return [('b', from), ('e', to)].into_iter().try_for_each(|(ph, at)| {
                    let ts = Micros(at.since_start());
                    self.record(out, format_args!(
                        r#"{{"ph":"{ph}","cat":"gpulat",{common},"tid":{pid},"id2":{{"local":"{id}"}},"ts":{ts}}}"#
                    ))
                });
            }
        };
        let (ts, dur) = (Micros(from.since_start()), Micros(to - from));
        self.record(out, format_args!(r#"{{"ph":"X",{common},"tid":{tid},"ts":{ts},"dur":{dur}}}"#))
    }

    /// The name and the unit are our own words, and need no escaping.
    pub fn counter(
        &mut self,
        out: &mut dyn Write,
        (process, name, unit): (Process, &dyn fmt::Display, &str),
        at: Moment,
        value: &dyn fmt::Display,
    ) -> io::Result<()> {
        let Some(&(pid, _)) = self.processes.get(&process) else { return Ok(()) };
        let ts = Micros(at.since_start());
        self.record(
            out,
            format_args!(
                r#"{{"ph":"C","name":"{name}","pid":{pid},"ts":{ts},"args":{{"{unit}":{value}}}}}"#
            ),
        )
    }

    pub fn finish(
        &mut self,
        out: &mut dyn Write,
        threads: &FxHashMap<u32, String>,
    ) -> io::Result<()> {
        for (ids, own) in std::mem::take(&mut self.thread_rows) {
            let name = threads.get(&own).map(|name| format!(" ({name})")).unwrap_or_default();
            self.name(out, "thread_name", ids, &format!("{}{name}", Group::Thread(own)))?;
        }
        writeln!(out, "\n]}}")
    }

    fn name(
        &mut self,
        out: &mut dyn Write,
        kind: &str,
        ids: [u32; 2],
        name: &str,
    ) -> io::Result<()> {
        let ([pid, tid], args) = (ids, json!({ "name": printable(name) }));
        let record = json!({ "ph": "M", "name": kind, "pid": pid, "tid": tid, "args": args });
        self.record(out, format_args!("{record}"))
    }

    fn record(&mut self, out: &mut dyn Write, record: Arguments) -> io::Result<()> {
        self.records += 1;
        let lead =
            if self.records == 1 { r#"{"displayTimeUnit":"ns","traceEvents":["# } else { "," };
        write!(out, "{lead}\n{record}")
    }
}

/// Prints microseconds, the format's unit, with three decimals so that no nanosecond is lost.
pub struct Micros(pub Nanos);

impl fmt::Display for Micros {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (sign, nanos) = (if self.0 < Nanos::ZERO { "-" } else { "" }, self.0.0.unsigned_abs());
        write!(f, "{sign}{}.{:03}", nanos / 1_000, nanos % 1_000)
    }
}
