//! The SQLite export. Each table is scanned once; pairing is left to analysis.

use std::collections::BTreeMap;
use std::path::Path;
use std::{panic, thread};

use rustc_hash::FxHashMap;

use super::database::{Database, Row, RowCounter};
use crate::formats::traces::fields::Functions;
use crate::formats::traces::nsys::origin;
use crate::formats::traces::retention::Owner;
use crate::formats::traces::step_ranges::StepRanges;
use crate::formats::traces::{Progress, Retention, advice};
use crate::model::trace::{
    Activity, ActivityKind, Call, Format, Name, Names, Operation, OperationKind, Span, StreamWait,
    Trace, TraceFilter,
};
use crate::model::{Failure, Moment};

const KERNELS: &str = "CUPTI_ACTIVITY_KIND_KERNEL";
const GRAPHS: &str = "CUPTI_ACTIVITY_KIND_GRAPH_TRACE";
const COPIES: &str = "CUPTI_ACTIVITY_KIND_MEMCPY";
const MEMSETS: &str = "CUPTI_ACTIVITY_KIND_MEMSET";
const CALLS: &str = "CUPTI_ACTIVITY_KIND_RUNTIME";
const SYNCS: &str = "CUPTI_ACTIVITY_KIND_SYNCHRONIZATION";
const OS_CALLS: &str = "OSRT_API";
const STRINGS: &str = "StringIds";

/// `syncType` of `cudaStreamWaitEvent`.
const STREAM_WAIT_EVENT: i64 = 2;

pub fn read(path: &Path, retention: &Retention, progress: Progress) -> Result<Trace, Failure> {
    let counter = RowCounter::new(progress);
    let mut database = Database::open(path, &counter)?;
    if !database.has(STRINGS) {
        let problem = "this SQLite file is not an export of Nsight Systems";
        return Err(Failure::input(format!("{problem}. {}", advice::NSYS)));
    }
    database.expect(&[STRINGS, KERNELS, GRAPHS, COPIES, MEMSETS, CALLS, SYNCS, OS_CALLS]);
    let mut texts = FxHashMap::default();
    database.scan(STRINGS, &["id", "value"], |row| {
        texts.extend(row.integer(0).zip(row.text(1)));
    })?;
    let mut trace = Trace { format: Format::NsysSqlite, ..Trace::default() };
    let mut strings = Strings::new(&texts);
    super::descriptions::read(&mut database, &mut trace)?;
    if retention.filter.from.or(retention.filter.to).is_some() {
        let earliest = database.earliest(CALLS, "start").unwrap_or(0);
        retention.origin_by(origin::origin_by(Moment(earliest)));
    }
    let processes = trace.processes.clone();
    let keeper = Keeper { retention, processes: &processes };
    // The two largest tables are read side by side.
    let calls = thread::scope(|scope| {
        let read =
            || read_calls(&mut Database::open(path, &counter)?, &Strings::new(&texts), keeper);
        let helper = thread::Builder::new().spawn_scoped(scope, read);
        read_kernels(&mut database, &mut strings, keeper, &mut trace)?;
        Ok::<_, Failure>(match helper {
            Ok(helper) => helper.join().unwrap_or_else(|cause| panic::resume_unwind(cause)),
            Err(_) => read(),
        })
    })?;
    if trace.operations.is_empty() {
        return Err(advice::no_kernels(advice::NSYS));
    }
    read_transfers(&mut database, keeper, &mut trace)?;
    add_calls(calls?, &mut trace);
    read_waits(&mut database, &mut trace)?;
    read_activities(&mut database, &mut strings, keeper, &mut trace)?;
    read_steps(&mut database, &strings, retention.filter, &mut trace)?;
    origin::set_origin(&mut trace);
    Ok(trace)
}

#[derive(Clone, Copy)]
struct Keeper<'a> {
    retention: &'a Retention<'a>,
    processes: &'a BTreeMap<u32, String>,
}

impl Keeper<'_> {
    fn keep<T>(self, list: &mut Vec<T>, span: Span, pid: u32, device: Option<u32>, record: T) {
        let owner = Owner { process: Some((pid, self.processes)), device };
        self.retention.keep(list, span, owner, record);
    }

    fn keep_operation(self, trace: &mut Trace, operation: Option<Operation>) {
        if let Some(it) = operation {
            self.keep(&mut trace.operations, it.span, it.pid, Some(it.device), it);
        }
    }
}

struct Strings<'a> {
    texts: &'a FxHashMap<i64, String>,
    interned: FxHashMap<Option<i64>, Name>,
}

impl<'a> Strings<'a> {
    fn new(texts: &'a FxHashMap<i64, String>) -> Self {
        Self { texts, interned: FxHashMap::default() }
    }

    fn text(&self, id: Option<i64>) -> &str {
        id.and_then(|id| self.texts.get(&id)).map_or("(unnamed)", String::as_str)
    }

    fn name(&mut self, id: Option<i64>, names: &mut Names) -> Name {
        if let Some(&name) = self.interned.get(&id) {
            return name;
        }
        let name = names.intern(self.text(id));
        self.interned.insert(id, name);
        name
    }
}

/// The span in the first two columns. Work that was running when the capture ended has none.
fn span(row: &Row) -> Option<Span> {
    Some(Span { start: Moment(row.integer(0)?), end: Moment(row.integer(1)?) })
}

/// Decodes the `globalPid` or `globalTid` in the third column.
fn process_and_thread(row: &Row) -> (u32, i64) {
    let global = row.integer(2).unwrap_or(0);
    ((global >> 24) as u32 & 0xFF_FFFF, global & 0xFF_FFFF)
}

const OPERATION: [&str; 6] = ["start", "end", "globalPid", "correlationId", "deviceId", "streamId"];

fn operation(row: &Row, kind: OperationKind, name: Name, blocks: u32) -> Option<Operation> {
    let (span, (pid, _)) = (span(row)?, process_and_thread(row));
    let (correlation, device, stream) = (row.id(3), row.id(4), row.id(5));
    Some(Operation { span, pid, correlation, name, device, stream, blocks, kind })
}

fn read_kernels(
    database: &mut Database,
    strings: &mut Strings,
    keeper: Keeper,
    trace: &mut Trace,
) -> Result<(), Failure> {
    let more = ["demangledName?", "shortName?", "gridX?", "gridY?", "gridZ?"];
    database.scan(KERNELS, &[&OPERATION[..], &more].concat(), |row| {
        let name = strings.name(row.integer(6).or_else(|| row.integer(7)), &mut trace.names);
        let blocks = row.id(8).saturating_mul(row.id(9)).saturating_mul(row.id(10));
        keeper.keep_operation(trace, operation(row, OperationKind::Kernel, name, blocks));
    })?;
    database.scan(GRAPHS, &[&OPERATION[..], &["graphExecId?", "graphId?"]].concat(), |row| {
        let id = row.integer(6).or_else(|| row.integer(7)).unwrap_or(0);
        let name = trace.names.intern(&format!("graph {id}"));
        keeper.keep_operation(trace, operation(row, OperationKind::Kernel, name, 0));
    })
}

fn read_transfers(
    database: &mut Database,
    keeper: Keeper,
    trace: &mut Trace,
) -> Result<(), Failure> {
    for (table, name) in [(COPIES, "copy"), (MEMSETS, "memset")] {
        let name = trace.names.intern(name);
        database.scan(table, &OPERATION, |row| {
            keeper.keep_operation(trace, operation(row, OperationKind::Transfer, name, 0));
        })?;
    }
    Ok(())
}

/// Runs on its own thread, so it interns names in its own table. [`add_calls`] merges the two.
fn read_calls(
    database: &mut Database,
    strings: &Strings,
    keeper: Keeper,
) -> Result<(Vec<Call>, Names), Failure> {
    let (mut calls, mut names) = (Vec::new(), Names::default());
    let (mut functions, mut known) = (Functions::default(), FxHashMap::default());
    database.scan(CALLS, &["start", "end", "globalTid", "correlationId", "nameId"], |row| {
        let id = row.integer(4);
        let look_up = || functions.look_up(strings.text(id).as_bytes(), &mut names);
        if let (name, Some(role)) = *known.entry(id).or_insert_with(look_up)
            && let Some(span) = span(row)
        {
            let (pid, tid) = process_and_thread(row);
            let call = Call { span, pid, tid, correlation: row.id(3), name, role };
            keeper.keep(&mut calls, span, pid, None, call);
        }
    })?;
    Ok((calls, names))
}

fn add_calls((calls, names): (Vec<Call>, Names), trace: &mut Trace) {
    let renamed: FxHashMap<_, _> =
        names.iter().map(|(name, text)| (name, trace.names.intern(text))).collect();
    trace.calls = calls;
    trace.calls.iter_mut().for_each(|call| call.name = renamed[&call.name]);
}

fn read_waits(database: &mut Database, trace: &mut Trace) -> Result<(), Failure> {
    database.scan(SYNCS, &["start", "end", "globalPid?", "streamId?", "syncType?"], |row| {
        if let (Some(span), Some(STREAM_WAIT_EVENT)) = (span(row), row.integer(4)) {
            let (pid, _) = process_and_thread(row);
            trace.waits.push(StreamWait { at: span.start, pid, stream: row.id(3) });
        }
    })
}

fn read_activities(
    database: &mut Database,
    strings: &mut Strings,
    keeper: Keeper,
    trace: &mut Trace,
) -> Result<(), Failure> {
    for table in [OS_CALLS, "PROFILER_OVERHEAD", "CUPTI_ACTIVITY_KIND_OVERHEAD"] {
        database.scan(table, &["start", "end", "globalTid?", "nameId?"], |row| {
            let id = row.integer(3);
            let kind = match strings.text(id) {
                "ioctl" => ActivityKind::Ioctl,
                _ if table == OS_CALLS => return,
                text => ActivityKind::of_overhead(text),
            };
            let (name, (pid, tid)) = (strings.name(id, &mut trace.names), process_and_thread(row));
            let tid = Some(tid);
            if let Some(span) = span(row) {
                keeper.keep(
                    &mut trace.activities,
                    span,
                    pid,
                    None,
                    Activity { span, pid, tid, name, kind },
                );
            }
        })?;
    }
    Ok(())
}

fn read_steps(
    database: &mut Database,
    strings: &Strings,
    filter: &TraceFilter,
    trace: &mut Trace,
) -> Result<(), Failure> {
    let mut ranges = StepRanges::default();
    database.scan("NVTX_EVENTS", &["start?", "end?", "globalTid?", "text?", "textId?"], |row| {
        let name = row.bytes(3).unwrap_or_else(|| strings.text(row.integer(4)).as_bytes());
        if let Some(span) = span(row) {
            ranges.add(name, span, process_and_thread(row).0, filter, trace);
        }
    })?;
    ranges.finish(filter, trace)
}
