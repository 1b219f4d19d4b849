//! Sorts PyTorch's events into a [`Trace`].

use rustc_hash::FxHashMap;
use serde::Deserialize;

use super::broken::Broken;
use super::event::{RawEvent, identifier, micros};
use crate::formats::json::{ScanError, unescaped};
use crate::formats::traces::fields::{Functions, blocks_in};
use crate::formats::traces::retention::Owner;
use crate::formats::traces::step_ranges::StepRanges;
use crate::formats::traces::{Retention, advice};
use crate::model::trace::{
    Activity, ActivityKind, Call, Format, Gpu, Operation, OperationKind, StreamWait, Trace,
};
use crate::model::{Failure, Moment, Nanos};

/// Timestamps beyond this (the year 2001) count from 1970.
const WALL_CLOCK: Moment = Moment(Nanos::secs(1_000_000_000).0);

const KERNELS: [&[u8]; 2] = [b"kernel", b"Kernel"];
const TRANSFERS: [&[u8]; 4] = [b"gpu_memcpy", b"gpu_memset", b"Memcpy", b"Memset"];
const CALLS: [&[u8]; 3] = [b"cuda_runtime", b"cuda_driver", b"Runtime"];
/// The categories that `record_function` has had.
const RANGES: [&[u8]; 3] = [b"user_annotation", b"cpu_op", b"Operator"];

pub struct Builder<'a> {
    retention: &'a Retention<'a>,
    pub broken: Broken,
    ranges: StepRanges,
    trace: Trace,
    functions: Functions,
    earliest: Option<Moment>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct DeviceProperties {
    id: u32,
    name: Option<String>,
    num_sms: Option<u32>,
    compute_major: Option<u32>,
    compute_minor: Option<u32>,
}

impl<'a> Builder<'a> {
    pub fn new(retention: &'a Retention) -> Self {
        let (broken, ranges, trace, functions) = Default::default();
        Self { retention, broken, ranges, trace, functions, earliest: None }
    }

    /// Whether losing the event, of which only a part may have been read, could change the report.
    pub fn may_need(event: &RawEvent) -> bool {
        let category = &event.category;
        category.is_empty()
            || KERNELS.contains(category)
            || TRANSFERS.contains(category)
            || CALLS.contains(category)
    }

    pub fn add(&mut self, event: &RawEvent) -> Result<(), ScanError> {
        match event.phase {
            b"X" => {}
            b"M" if event.name == b"process_name" => {
                self.trace.processes.insert(id(event.pid), unescaped(event.label).into_owned());
                return Ok(());
            }
            _ => return Ok(()),
        }
        // A zero is a stamp that was never filled in.
        if let Some(start) = micros(event.ts).filter(|&time| time != Nanos::ZERO) {
            let start = Moment::START + start;
            self.retention.origin_by(start);
            self.earliest = Some(self.earliest.map_or(start, |earliest| earliest.min(start)));
        }
        match event.category {
            category if KERNELS.contains(&category) => {
                self.add_operation(event, OperationKind::Kernel)
            }
            category if TRANSFERS.contains(&category) => {
                self.add_operation(event, OperationKind::Transfer)
            }
            category if CALLS.contains(&category) => self.add_call(event),
            category if RANGES.contains(&category) => {
                let filter = self.retention.filter;
                if filter.is_step(event.name) || category == RANGES[0] {
                    self.ranges.add(
                        event.name,
                        event.span()?,
                        id(event.pid),
                        filter,
                        &mut self.trace,
                    );
                }
                Ok(())
            }
            b"cuda_sync" if event.name == b"Stream Wait Event" => {
                let (at, stream) = (event.span()?.start, id(event.stream));
                self.trace.waits.push(StreamWait { at, pid: 0, stream });
                Ok(())
            }
            b"overhead" => {
                let text = unescaped(event.name);
                let (name, kind) =
                    (self.trace.names.intern(&text), ActivityKind::of_overhead(&text));
                self.trace.activities.push(Activity {
                    span: event.span()?,
                    pid: 0,
                    tid: None,
                    name,
                    kind,
                });
                Ok(())
            }
            _ => Ok(()),
        }
    }

    fn add_operation(&mut self, event: &RawEvent, kind: OperationKind) -> Result<(), ScanError> {
        // The GPU's rows show the device as their process, and the stream as their thread.
        let either = |argument: &[u8], row| id(if argument.is_empty() { row } else { argument });
        let operation = Operation {
            span: event.span()?,
            pid: 0,
            correlation: id(event.correlation),
            name: self.trace.names.intern(&unescaped(event.name)),
            device: either(event.device, event.pid),
            stream: either(event.stream, event.tid),
            blocks: blocks_in(event.grid),
            kind,
        };
        let owner = Owner { process: None, device: Some(operation.device) };
        self.retention.keep(&mut self.trace.operations, operation.span, owner, operation);
        Ok(())
    }

    fn add_call(&mut self, event: &RawEvent) -> Result<(), ScanError> {
        if let (name, Some(role)) = self.functions.look_up(event.name, &mut self.trace.names) {
            let call = Call {
                span: event.span()?,
                pid: id(event.pid),
                tid: identifier(event.tid).unwrap_or(0),
                correlation: id(event.correlation),
                name,
                role,
            };
            self.retention.keep(&mut self.trace.calls, call.span, Owner::default(), call);
        }
        Ok(())
    }

    /// An unreadable list is ignored: only the GPUs' names and sizes are lost.
    pub fn describe_gpus(&mut self, json: &[u8]) {
        for device in serde_json::from_slice::<Vec<DeviceProperties>>(json).unwrap_or_default() {
            let version = device.compute_major.zip(device.compute_minor);
            let gpu = Gpu {
                name: device.name,
                multiprocessors: device.num_sms,
                compute_capability: version.map(|(major, minor)| format!("{major}.{minor}")),
                integrated: None,
            };
            self.trace.gpus.insert((None, device.id), gpu);
        }
    }

    pub fn set_base_time(&mut self, unix_ns: Option<i64>) {
        self.trace.zero_unix_ns = unix_ns;
    }

    pub fn finish(self) -> Result<Trace, Failure> {
        let mut trace = self.trace;
        if !trace.operations.iter().any(|operation| operation.kind == OperationKind::Kernel) {
            let advice = format!("{}. {}", advice::PYTORCH, advice::CUPTI);
            return Err(self.broken.first.unwrap_or_else(|| advice::no_kernels(&advice)));
        }
        self.ranges.finish(self.retention.filter, &trace)?;
        self.broken.report(&mut trace);
        trace.format = Format::PyTorch;
        trace.origin = self.earliest.unwrap_or_default();
        if trace.origin > WALL_CLOCK {
            trace.zero_unix_ns = Some(0);
        }
        assign_processes(&mut trace);
        Ok(trace)
    }
}

/// An identifier, or 0. CUDA's are 32 bits wide, and some versions print them with a sign.
fn id(text: &[u8]) -> u32 {
    identifier(text).unwrap_or(0) as u32
}

/// Only calls say which process they belong to. The profiler writes one file for each process,
/// but people merge them.
fn assign_processes(trace: &mut Trace) {
    let first = trace.calls.first().map_or(0, |call| call.pid);
    if trace.calls.iter().all(|call| call.pid == first) {
        trace.operations.iter_mut().for_each(|operation| operation.pid = first);
        trace.waits.iter_mut().for_each(|wait| wait.pid = first);
        trace.activities.iter_mut().for_each(|activity| activity.pid = first);
        return;
    }
    // A correlation id or stream keeps its process, or has none once two processes use it.
    let claim = |owner: &mut Option<u32>, pid| *owner = owner.filter(|&owner| owner == pid);
    let mut by_correlation = FxHashMap::default();
    for call in &trace.calls {
        claim(by_correlation.entry(call.correlation).or_insert(Some(call.pid)), call.pid);
    }
    let owner = |operation: &Operation| *by_correlation.get(&operation.correlation)?;
    let mut by_stream = FxHashMap::default();
    for operation in &trace.operations {
        if let Some(pid) = owner(operation) {
            claim(by_stream.entry((operation.device, operation.stream)).or_insert(Some(pid)), pid);
        }
    }
    for operation in &mut trace.operations {
        let of_stream = || *by_stream.get(&(operation.device, operation.stream))?;
        operation.pid = owner(operation).or_else(of_stream).unwrap_or(0);
    }
    trace.waits.clear();
    if trace.operations.iter().any(|operation| operation.pid == 0) {
        trace.warnings.push(
            "This file merges several processes, and some GPU work could belong to more than \
             one. It is left out. Analyze each process's own trace instead."
                .to_owned(),
        );
    }
}
