//! Samples the machine during a measurement, on background threads.

use std::thread;
use std::time::{Duration, Instant};

use crossbeam_channel::{Receiver, RecvTimeoutError, Sender, bounded, unbounded};

use super::activity::{self, Order as SamplerOrder};
use super::reader::MachineReader;
use super::tree::Tree;
use crate::model::system::{Machine, SystemEvent};
use crate::model::{Event, Knobs, Rate, SegmentStart};
use crate::os::Clock;

/// Events that may wait for the caller: about a minute of activity sampling. Later ones are lost.
const BACKLOG: usize = 512;
/// Below this rate the GPU may sleep between launches, and asking it anything would wake it.
const IDLE_BELOW_HERTZ: f64 = 5.0;

/// Samples the machine until dropped. Neither its methods nor dropping it block, so a read that
/// hangs cannot hold up the measurement.
pub struct Monitor {
    reader: Sender<Order>,
    sampler: Sender<SamplerOrder>,
    events: Receiver<SystemEvent>,
    sampling: bool,
    /// The submitting threads of the segments that run.
    probe_threads: Vec<u32>,
    followed: Option<Followed>,
}

enum Order {
    Probe { pci_bus_id: Option<String>, mps_client: Option<bool>, let_gpu_sleep: bool },
    Program(Followed),
    Urgent(bool),
}

/// The watched process that takes the probe's place.
#[derive(Clone, Debug, PartialEq)]
pub struct Followed {
    pub pid: u32,
    pub pci_bus_id: Option<String>,
    /// No other watched process launches, so this one is nobody's rival.
    pub alone: bool,
}

impl Monitor {
    /// `app` is the user's own program.
    pub fn start(clock: Clock, app: Option<u32>) -> Self {
        Self::start_with(MachineReader::new(Tree::LIVE, app), clock)
    }

    pub fn beside_program(clock: Clock) -> Self {
        Self::start_with(MachineReader::new(Tree::LIVE, None).counting_family(), clock)
    }

    fn start_with(machine: MachineReader, clock: Clock) -> Self {
        let (reader, orders) = unbounded();
        let (sampler, sampler_orders) = unbounded();
        let (sender, events) = bounded(BACKLOG);
        let poller = Poller {
            clock,
            events: sender.clone(),
            sampler: sampler.clone(),
            sent: None,
            mps_client: None,
            no_rival: None,
        };
        // If a thread cannot start, the measurement goes on without system readings.
        let named = |name: &str| thread::Builder::new().name(name.to_owned());
        let _ = named("system").spawn(move || poller.run(machine, &orders));
        let _ = named("activity").spawn(move || activity::run(clock, &sampler_orders, &sender));
        Self { reader, sampler, events, sampling: false, probe_threads: Vec::new(), followed: None }
    }

    /// Sees the probe's events, to learn which process, threads and device are ours.
    pub fn observe(&mut self, event: &Event) {
        if let Event::SegmentStart(start) = event {
            self.follow(start);
        }
    }

    fn follow(&mut self, start: &SegmentStart) {
        let knobs = start.knobs.as_ref();
        let first_device = knobs.and_then(|knobs| knobs.devices.first());
        let device = start.device.as_ref();
        if first_device.zip(device).is_none_or(|(&first, device)| device.index == first) {
            self.probe_threads.clear();
            let _ = self.reader.send(Order::Probe {
                pci_bus_id: device.and_then(|device| device.pci_bus_id.clone()),
                mps_client: start.probe.as_ref().and_then(|probe| probe.mps_client),
                let_gpu_sleep: knobs.is_some_and(lets_gpu_sleep),
            });
        }
        if let Some(probe) = &start.probe {
            self.probe_threads.extend(&probe.thread_ids);
            let _ =
                self.sampler.send(SamplerOrder::Submitters(probe.pid, self.probe_threads.clone()));
        }
    }

    /// `threads` are those that launch, the most important first. Only a change costs anything.
    pub fn follow_program(&mut self, followed: Followed, threads: Vec<u32>) {
        if threads != self.probe_threads {
            let _ = self.sampler.send(SamplerOrder::Submitters(followed.pid, threads.clone()));
            self.probe_threads = threads;
        }
        if self.followed.replace(followed.clone()).as_ref() != Some(&followed) {
            let _ = self.reader.send(Order::Program(followed));
        }
    }

    /// Turns the sampling of other processes' threads on or off. It costs about 3% of a core.
    pub fn sample_activity(&mut self, wanted: bool) {
        if std::mem::replace(&mut self.sampling, wanted) != wanted {
            let _ = self.reader.send(Order::Urgent(wanted));
            let _ = self.sampler.send(SamplerOrder::Sample(wanted));
        }
    }

    /// Appends what has been read since the last call.
    pub fn drain(&mut self, events: &mut Vec<Event>) {
        events.extend(self.events.try_iter().map(Event::System));
    }
}

impl Drop for Monitor {
    fn drop(&mut self) {
        // The poller holds the sampler's channel open and may hang, so closing ours is not enough.
        let _ = self.sampler.send(SamplerOrder::End);
    }
}

fn lets_gpu_sleep(knobs: &Knobs) -> bool {
    knobs.experiment.idle_gap.is_some()
        || matches!(knobs.rate, Rate::Hertz(hertz) if hertz < IDLE_BELOW_HERTZ)
}

struct Poller {
    clock: Clock,
    events: Sender<SystemEvent>,
    sampler: Sender<SamplerOrder>,
    sent: Option<Machine>,
    mps_client: Option<bool>,
    /// A watched process that is left out of the clients.
    no_rival: Option<u32>,
}

impl Poller {
    fn run(mut self, mut reader: MachineReader, orders: &Receiver<Order>) {
        reader.read_settings();
        reader.read_clients(true);
        self.publish(&reader);
        // Starting NVML stalls launches, so it happens now, while the probe starts too.
        reader.open_driver();
        let mut due = Instant::now();
        loop {
            match orders.recv_deadline(due) {
                Ok(Order::Probe { pci_bus_id, mps_client, let_gpu_sleep }) => {
                    (reader.let_gpu_sleep, self.mps_client) = (let_gpu_sleep, mps_client);
                    reader.choose_device(pci_bus_id);
                }
                Ok(Order::Program(Followed { pid, pci_bus_id, alone })) => {
                    self.no_rival = alone.then_some(pid);
                    reader.follow(pid);
                    reader.choose_device(pci_bus_id);
                    due = Instant::now();
                }
                Ok(Order::Urgent(urgent)) => {
                    reader.set_urgent(urgent);
                    reader.read_clients(false);
                    self.publish(&reader);
                }
                Err(RecvTimeoutError::Timeout) => {
                    reader.read_settings();
                    reader.read_clients(false);
                    self.publish(&reader);
                    let reading = Box::new(reader.reading(self.clock.now()));
                    let _ = self.events.try_send(SystemEvent::Reading(reading));
                    // At a fixed pace, whatever these reads disturb would show as a period.
                    due = Instant::now() + Duration::from_secs_f64(0.5 + fastrand::f64());
                }
                Err(RecvTimeoutError::Disconnected) => return,
            }
        }
    }

    fn publish(&mut self, reader: &MachineReader) {
        let mut machine = reader.machine.clone();
        machine.clients.retain(|client| Some(client.pid) != self.no_rival);
        if self.mps_client.is_some() {
            machine.mps.get_or_insert_default().client = self.mps_client;
        }
        // A change in the count of hidden processes alone is not worth an event.
        let hidden = self.sent.as_ref().map(|sent| sent.hidden_processes);
        let hidden = hidden.filter(|&sent| sent > Some(0) && machine.hidden_processes > Some(0));
        let hidden_processes = hidden.unwrap_or(machine.hidden_processes);
        if self.sent != Some(Machine { hidden_processes, ..machine.clone() }) {
            let _ = self
                .sampler
                .send(SamplerOrder::Clients(machine.clients.clone(), reader.own_limit.clone()));
            let sent = self.events.try_send(SystemEvent::Machine(Box::new(machine.clone())));
            self.sent = sent.ok().map(|()| machine);
        }
    }
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;
    use crate::model::system::Reading;
    use crate::model::{Experiment, Nanos};

    fn reading_where(monitor: &Monitor, wanted: impl Fn(&Reading) -> bool) -> Reading {
        let deadline = Instant::now() + Duration::from_secs(20);
        loop {
            match monitor.events.recv_deadline(deadline).unwrap() {
                SystemEvent::Reading(reading) if wanted(&reading) => return *reading,
                _ => {}
            }
        }
    }

    #[test]
    fn a_clock_that_appears_late_is_read_and_an_idle_gpu_is_left_alone() {
        let root = tempfile::tempdir().unwrap();
        let write = |path: &str, text: &str| {
            let path = root.path().join(path);
            fs::create_dir_all(path.parent().unwrap())
                .and_then(|()| fs::write(path, text))
                .unwrap();
        };
        write("sys/devices/platform/gpu.0/load", "125\n");
        let mut monitor =
            Monitor::start_with(MachineReader::new(Tree::at(root.path()), None), Clock::start());
        let first = reading_where(&monitor, |_| true);
        assert_eq!((first.gpu_mhz, first.gpu_load_percent), (None, Some(12.5)));

        let experiment = Experiment { idle_gap: Some(Nanos::secs(1)), ..Experiment::default() };
        let knobs = Some(Knobs { experiment, ..Knobs::default() });
        monitor.observe(&Event::SegmentStart(Box::new(SegmentStart {
            knobs,
            ..SegmentStart::default()
        })));
        write("sys/class/devfreq/17000000.gpu/cur_freq", "306000000\n");
        let later = reading_where(&monitor, |reading| {
            reading.gpu_load_percent.is_none() && reading.gpu_mhz.is_some()
        });
        assert_eq!(later.gpu_mhz, Some(306));
    }
}
