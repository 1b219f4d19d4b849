//! The SQLite export. Each table is scanned once; pairing is left to analysis.

use std::path::Path;
use std::{panic, thread};

use rustc_hash::FxHashMap;

use super::database::{Database, Row, RowCounter};
use crate::formats::traces::fields::Functions;
use crate::formats::traces::{Progress, advice};
use crate::model::trace::{
    Activity, ActivityKind, Call, Format, Gpu, Name, Names, Operation, OperationKind, Span,
    StreamWait, Trace,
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

pub fn read(path: &Path, progress: Progress) -> Result<Trace, Failure> {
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
    // The two largest tables are read side by side.
    let calls = thread::scope(|scope| {
        let read = || read_calls(&mut Database::open(path, &counter)?, &Strings::new(&texts));
        let helper = thread::Builder::new().spawn_scoped(scope, read);
        read_kernels(&mut database, &mut strings, &mut trace)?;
        Ok::<_, Failure>(match helper {
            Ok(helper) => helper.join().unwrap_or_else(|cause| panic::resume_unwind(cause)),
            Err(_) => read(),
        })
    })?;
    if trace.operations.is_empty() {
        return Err(advice::no_kernels(advice::NSYS));
    }
    read_transfers(&mut database, &mut trace)?;
    add_calls(calls?, &mut trace);
    read_waits(&mut database, &mut trace)?;
    read_activities(&mut database, &mut strings, &mut trace)?;
    read_descriptions(&mut database, &mut trace)?;
    super::set_origin(&mut trace);
    Ok(trace)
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
    trace: &mut Trace,
) -> Result<(), Failure> {
    let more = ["demangledName?", "shortName?", "gridX?", "gridY?", "gridZ?"];
    database.scan(KERNELS, &[&OPERATION[..], &more].concat(), |row| {
        let name = strings.name(row.integer(6).or_else(|| row.integer(7)), &mut trace.names);
        let blocks = row.id(8).saturating_mul(row.id(9)).saturating_mul(row.id(10));
        trace.operations.extend(operation(row, OperationKind::Kernel, name, blocks));
    })?;
    database.scan(GRAPHS, &[&OPERATION[..], &["graphExecId?", "graphId?"]].concat(), |row| {
        let id = row.integer(6).or_else(|| row.integer(7)).unwrap_or(0);
        let name = trace.names.intern(&format!("graph {id}"));
        trace.operations.extend(operation(row, OperationKind::Kernel, name, 0));
    })
}

fn read_transfers(database: &mut Database, trace: &mut Trace) -> Result<(), Failure> {
    for (table, name) in [(COPIES, "copy"), (MEMSETS, "memset")] {
        let name = trace.names.intern(name);
        database.scan(table, &OPERATION, |row| {
            trace.operations.extend(operation(row, OperationKind::Transfer, name, 0));
        })?;
    }
    Ok(())
}

/// Runs on its own thread, so it interns names in its own table. [`add_calls`] merges the two.
fn read_calls(database: &mut Database, strings: &Strings) -> Result<(Vec<Call>, Names), Failure> {
    let (mut calls, mut names) = (Vec::new(), Names::default());
    let (mut functions, mut known) = (Functions::default(), FxHashMap::default());
    database.scan(CALLS, &["start", "end", "globalTid", "correlationId", "nameId"], |row| {
        let id = row.integer(4);
        let look_up = || functions.look_up(strings.text(id).as_bytes(), &mut names);
        if let (name, Some(role)) = *known.entry(id).or_insert_with(look_up)
            && let Some(span) = span(row)
        {
            let (pid, tid) = process_and_thread(row);
            calls.push(Call { span, pid, tid, correlation: row.id(3), name, role });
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
            trace.activities.extend(span(row).map(|span| Activity { span, pid, tid, name, kind }));
        })?;
    }
    Ok(())
}

fn read_descriptions(database: &mut Database, trace: &mut Trace) -> Result<(), Failure> {
    database.scan("PROCESSES", &["pid?", "name?"], |row| {
        trace.processes.extend(row.text(1).map(|name| (row.id(0), name)));
    })?;
    database.scan("TARGET_INFO_SESSION_START_TIME", &["utcEpochNs?"], |row| {
        trace.zero_unix_ns = row.integer(0);
    })?;
    let mut by_id = FxHashMap::default();
    let columns =
        ["id?", "cuDevice?", "name?", "smCount?", "computeMajor?", "computeMinor?", "isDiscrete?"];
    database.scan("TARGET_INFO_GPU", &columns, |row| {
        let version = row.integer(4).zip(row.integer(5));
        let gpu = Gpu {
            name: row.text(2),
            multiprocessors: Some(row.id(3)).filter(|&count| count > 0),
            compute_capability: version.map(|(major, minor)| format!("{major}.{minor}")),
            integrated: row.integer(6).map(|discrete| discrete == 0),
        };
        by_id.insert(row.id(0), gpu.clone());
        trace.gpus.insert((None, row.integer(1).map_or(row.id(0), |id| id as u32)), gpu);
    })?;
    // Under CUDA_VISIBLE_DEVICES, each process numbers the GPUs its own way.
    database.scan("TARGET_INFO_CUDA_DEVICE", &["gpuId?", "cudaId?", "pid?"], |row| {
        if let Some(gpu) = by_id.get(&row.id(0)) {
            trace.gpus.insert((Some(row.id(2)), row.id(1)), gpu.clone());
        }
    })
}
