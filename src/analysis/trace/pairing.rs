//! Finds the call behind each GPU operation, and makes one launch of each call that ran kernels.

use std::collections::BTreeMap;

use super::launch::{Launch, LaunchGroup};
use crate::analysis::statistics::partition_near;
use crate::model::Nanos;
use crate::model::trace::{Call, Operation, OperationKind, Role, Trace};

/// The calls and operations of one process.
pub struct TracedProcess<'a> {
    pub pid: u32,
    /// By correlation.
    pub calls: &'a [Call],
    /// By start.
    pub operations: &'a [Operation],
    /// For each operation, where its call is in `calls`.
    callers: Vec<Option<u32>>,
    /// For each call, where its launch is in `launches`.
    launched: Vec<Option<u32>>,
    /// By start.
    pub launches: Vec<Launch>,
    /// For each launch, where its first operation is in `operations`.
    pub first_operations: Vec<usize>,
}

/// Puts a trace in the order that [`processes`] needs.
pub fn sort(trace: &mut Trace) {
    trace.calls.sort_by_key(|call| (call.pid, call.correlation, call.span.start));
    trace.operations.sort_by_key(|operation| (operation.pid, operation.span.start));
}

/// The id, calls and operations of each process that did anything on a GPU.
pub fn by_process(trace: &Trace) -> impl Iterator<Item = (u32, &[Call], &[Operation])> {
    trace.operations.chunk_by(|one, next| one.pid == next.pid).map(|operations| {
        let pid = operations[0].pid;
        let from = trace.calls.partition_point(|call| call.pid < pid);
        let to = trace.calls.partition_point(|call| call.pid <= pid);
        (pid, &trace.calls[from..to], operations)
    })
}

pub fn processes(trace: &Trace) -> impl Iterator<Item = TracedProcess<'_>> {
    by_process(trace).map(|(pid, calls, operations)| TracedProcess::new(pid, calls, operations))
}

/// For each operation, where its call is in `calls`.
pub fn callers(calls: &[Call], operations: &[Operation]) -> Vec<Option<u32>> {
    let mut latest = 0;
    let find = |operation| caller(calls, operation, latest).inspect(|&found| latest = found);
    operations.iter().map(find).collect()
}

impl<'a> TracedProcess<'a> {
    fn new(pid: u32, calls: &'a [Call], operations: &'a [Operation]) -> Self {
        let callers = callers(calls, operations);
        let paired = || {
            operations
                .iter()
                .zip(&callers)
                .enumerate()
                .filter_map(|(index, (it, caller))| Some((index, it, (*caller)? as usize)))
        };
        let mut has_kernel = vec![false; calls.len()];
        paired().for_each(|(_, it, caller)| has_kernel[caller] |= it.kind == OperationKind::Kernel);
        let mut launched = vec![None; calls.len()];
        let (mut launches, mut first_operations) = (Vec::<Launch>::new(), Vec::new());
        // A graph has started once any of its nodes has, and that may be a copy or a memset.
        for (index, operation, caller) in paired().filter(|&(_, _, caller)| has_kernel[caller]) {
            let place = *launched[caller].get_or_insert_with(|| {
                launches.push(begin_launch(calls[caller], operation));
                first_operations.push(index);
                launches.len() as u32 - 1
            });
            let launch = &mut launches[place as usize];
            if operation.kind == OperationKind::Kernel {
                if launch.kernels == 0 {
                    (launch.kernel, launch.blocks) = (operation.name, operation.blocks);
                }
                launch.kernels += 1;
                launch.run.end = launch.run.end.max(operation.span.end);
            }
        }
        Self { pid, calls, operations, callers, launched, launches, first_operations }
    }

    pub fn caller(&self, operation: usize) -> Option<&'a Call> {
        self.callers[operation].map(|caller| &self.calls[caller as usize])
    }

    /// Each kernel, with its call if that is known.
    pub fn kernels(&self) -> impl Iterator<Item = (&'a Operation, Option<&'a Call>)> {
        let all = self.operations.iter().enumerate();
        all.filter(|(_, operation)| operation.kind == OperationKind::Kernel)
            .map(|(index, kernel)| (kernel, self.caller(index)))
    }

    pub fn on_device(&self, device: u32) -> impl Iterator<Item = &'a Operation> {
        self.operations.iter().filter(move |operation| operation.device == device)
    }

    /// A driver call within a runtime call is the same launch, and is not counted.
    pub fn calls_without_kernel(&self) -> impl Iterator<Item = &'a Call> {
        let mut outer: Option<&Call> = None;
        self.calls.iter().zip(&self.launched).filter_map(move |(call, launched)| {
            let inner = outer.is_some_and(|outer| {
                outer.correlation == call.correlation && call.span.start <= outer.span.end
            });
            if !inner {
                outer = Some(call);
            }
            let launches = matches!(call.role, Role::Launch | Role::GraphLaunch);
            (launches && !inner && launched.is_none()).then_some(call)
        })
    }

    /// Moves the launches out, by device.
    pub fn take_groups(&mut self) -> Vec<LaunchGroup> {
        let mut by_device = BTreeMap::<u32, Vec<Launch>>::new();
        let mut devices =
            self.first_operations.iter().map(|&kernel| self.operations[kernel].device);
        if let Some(first) = devices.clone().next() {
            // Those of one device stay where they are, since most programs use no other.
            self.launches.retain(|launch| {
                let other = devices.next().filter(|&device| device != first);
                other.map(|device| by_device.entry(device).or_default().push(*launch)).is_none()
            });
            self.launches.shrink_to_fit();
            by_device.insert(first, std::mem::take(&mut self.launches));
        }
        let group = |(device, mut launches): (u32, Vec<Launch>)| {
            launches.sort_by_key(Launch::submit);
            LaunchGroup { pid: self.pid, device, launches, ..LaunchGroup::default() }
        };
        by_device.into_iter().map(group).collect()
    }
}

/// Among nested calls with one id, picks the outermost. Where ids have wrapped round, picks the
/// latest call before the operation's start.
fn caller(calls: &[Call], operation: &Operation, near: u32) -> Option<u32> {
    const MOST_WITH_ONE_ID: usize = 64;
    let id = Some(operation.correlation).filter(|&id| id != 0)?;
    let first = partition_near(calls, near as usize, |call| call.correlation < id);
    let matching = (first..calls.len()).take_while(|&index| calls[index].correlation == id);
    let chosen = matching.take(MOST_WITH_ONE_ID).reduce(|chosen, next| {
        let begins = calls[next].span.start;
        if calls[chosen].span.end < begins && begins <= operation.span.start {
            next
        } else {
            chosen
        }
    });
    chosen.map(|index| index as u32)
}

fn begin_launch(call: Call, kernel: &Operation) -> Launch {
    Launch {
        call,
        run: kernel.span,
        kernel: kernel.name,
        stream: kernel.stream,
        blocks: kernel.blocks,
        kernels: 0,
        ready: None,
        inferred: false,
        shared_gpu: false,
        backlog: Nanos::ZERO,
        routine: Nanos::ZERO,
        overrun: Nanos::ZERO,
        first_use: false,
        cold: false,
        reason: None,
    }
}
