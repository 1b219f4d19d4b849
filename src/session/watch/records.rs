//! Turns the shim's records into facts.

use std::collections::BTreeMap;

use crate::model::Device;
use crate::model::Nanos;
use crate::model::facts::{Action, Counters, DriverCall, Fact, Function, Stamp};
use crate::os::Clock;
use crate::os::shim::text;
use crate::os::shim::wire::{self, Record};

/// More threads than this do not send a name at one time.
const MOST_PARTIAL_NAMES: usize = wire::THREADS;

/// The kernels' names of which pieces are still to come.
#[derive(Default)]
pub struct PartialNames(BTreeMap<u64, Vec<u8>>);

impl PartialNames {
    /// Returns the name once it is whole.
    fn add(&mut self, piece: &wire::KernelName) -> Option<String> {
        let earlier = self.0.remove(&piece.kernel).filter(|_| piece.offset > 0);
        let mut name =
            Some(earlier.unwrap_or_default()).filter(|name| name.len() == piece.offset as usize)?;
        let length = (piece.length as usize).min(wire::LONGEST_KERNEL_NAME);
        name.extend(piece.text);
        if name.len() >= length {
            return Some(text(&name[..length]));
        }
        if self.0.len() >= MOST_PARTIAL_NAMES {
            self.0.pop_first();
        }
        self.0.insert(piece.kernel, name);
        None
    }
}

/// Absent for the name of a range, for a part of a kernel's name, and for a record that the program
/// has written over.
pub fn fact(record: Record, clock: Clock, names: &mut PartialNames) -> Option<Fact> {
    let at = |raw| clock.moment_at(raw);
    Some(match record {
        Record::Call(call) => Fact::Call(DriverCall {
            began: at(call.began),
            returned: at(call.returned),
            tid: call.thread & ((1 << wire::Call::DEVICE_SHIFT) - 1),
            function: Function::from_number(call.function)?,
            action: Action::from_number(call.action)?,
            device: ((call.thread >> wire::Call::DEVICE_SHIFT) as u8).checked_sub(1),
            stream: call.stream,
            object: call.object,
            error: call.error,
        }),
        Record::Counters(counters) => Fact::Counters(Counters {
            tid: counters.tid as u32,
            at: at(counters.at),
            cpu: Nanos(counters.cpu),
            queued: Nanos(counters.queued),
            preemptions: counters.preemptions,
            sleeps: counters.sleeps,
        }),
        Record::Mark(mark) => Fact::Stamp(Stamp {
            tid: mark.tid,
            launch: at(mark.launch),
            is_end: mark.is_end != 0,
            clock: u64::from(mark.timer) << 32 | u64::from(mark.chain),
            gpu: mark.gpu,
            recorded: at(mark.recorded),
            earliest: at(mark.earliest),
            latest: at(mark.latest),
        }),
        Record::HostFunctionRan(it) => {
            Fact::HostFunctionRan { tid: it.tid as u32, asked: at(it.asked), ran: at(it.ran) }
        }
        Record::Lost(lost) => Fact::Lost { tid: lost.tid as u32, calls: lost.calls },
        Record::ThreadName(it) => Fact::Thread { tid: it.tid as u32, name: text(&it.text) },
        Record::Device(device) => Fact::Device(Box::new(described(&device))),
        Record::KernelName(it) => Fact::Kernel { handle: it.kernel, name: names.add(&it)? },
        Record::Stream(wire::Stream { handle, priority, is_non_blocking }) => {
            Fact::Stream { handle, priority, is_non_blocking: is_non_blocking != 0 }
        }
        Record::RangeName(_) => return None,
    })
}

fn described(device: &wire::Device) -> Device {
    let known = |value: i32| (value >= 0).then_some(value);
    let words = |bytes: &[u8]| Some(text(bytes)).filter(|text| !text.is_empty());
    let version = |version: i32| format!("{}.{}", version / 1000, version % 1000 / 10);
    Device {
        index: device.ordinal.unsigned_abs(),
        name: words(&device.name),
        cuda_driver: known(device.driver_version).map(version),
        compute_capability: known(device.major).map(|major| format!("{major}.{}", device.minor)),
        pci_bus_id: words(&device.pci_bus_id),
        integrated: known(device.integrated).map(|flag| flag != 0),
    }
}
