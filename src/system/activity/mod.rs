//! Activity sampling: reads the scheduler's counters of the GPU's clients every few milliseconds,
//! so that analysis can see who was awake during a stall.

mod client;
mod submitter;
pub(super) mod thread_files;

use std::time::Duration;

use crossbeam_channel::{Receiver, Sender};

use self::client::ClientCounters;
use self::submitter::SubmitterCounters;
use super::read::cgroup::Limit;
use crate::model::Nanos;
use crate::model::system::{Activity, Client, Role, Signal, SystemEvent};
use crate::os::Clock;

const SHORTEST_PAUSE: Nanos = Nanos::millis(1);
/// Reading takes at most 1/40 of the time: with many busy threads, the pauses grow.
const TIME_SHARE_DIVISOR: f64 = 40.0;
const READS_PER_BATCH: usize = 80;
/// Each tracked thread holds a file open, and a process may have only 1,024.
const MOST_THREADS: usize = 384;

pub enum Order {
    Sample(bool),
    /// The GPU's clients, and the CPU quota that gpulat runs under.
    Clients(Vec<Client>, Limit),
    /// The measured process, and its threads that launch kernels.
    Submitters(u32, Vec<u32>),
    End,
}

/// How far a counter moved since the last look.
struct Change<'a> {
    pid: u32,
    tid: u32,
    name: &'a str,
    signal: Signal,
    amount: u64,
}

struct Sampler {
    clock: Clock,
    pids: Vec<u32>,
    submitter_ids: Option<(u32, Vec<u32>)>,
    limit: Limit,
    /// Present while sampling is on.
    sampling: Option<Sampling>,
}

struct Sampling {
    clients: Vec<ClientCounters>,
    submitters: SubmitterCounters,
    batch: Activity,
    looks: usize,
    /// A moving average of how long one read of all counters takes.
    cost: Nanos,
}

pub fn run(clock: Clock, orders: &Receiver<Order>, events: &Sender<SystemEvent>) {
    let mut sampler = Sampler {
        clock,
        pids: Vec::new(),
        submitter_ids: None,
        limit: Limit::Unknown,
        sampling: None,
    };
    loop {
        let order = match &sampler.sampling {
            Some(_) => orders.try_recv().ok(),
            None => Some(orders.recv().unwrap_or(Order::End)),
        };
        match (order, &mut sampler.sampling) {
            (Some(Order::End), _) => return,
            (Some(order), _) => sampler.obey(order),
            (None, Some(sampling)) => {
                std::thread::sleep(sampling.pause());
                sampling.look(clock);
                if sampling.looks % READS_PER_BATCH == 0 {
                    let _ = events.try_send(SystemEvent::Activity(Box::new(sampling.take_batch())));
                    sampling.track_threads(&sampler.pids);
                }
            }
            (None, None) => {}
        }
    }
}

impl Sampler {
    fn obey(&mut self, order: Order) {
        match order {
            Order::Sample(wanted) => self.sampling = wanted.then(|| self.begin()),
            Order::Clients(mut clients, limit) => {
                // With more threads than can be tracked, the likeliest culprits come first.
                clients.sort_by_key(|client| (client.role != Role::Desktop, !client.compute));
                self.pids = clients.iter().map(|client| client.pid).collect();
                self.limit = limit;
                if let Some(sampling) = &mut self.sampling {
                    sampling.track_threads(&self.pids);
                }
            }
            Order::Submitters(pid, threads) => {
                self.submitter_ids = Some((pid, threads));
                self.sampling = self.sampling.take().map(|_| self.begin());
            }
            Order::End => {}
        }
    }

    fn begin(&self) -> Sampling {
        let began = self.clock.now();
        let submitters = SubmitterCounters::new(self.submitter_ids.as_ref(), self.limit.clone());
        let watched = [vec![Signal::Woke, Signal::Awake], submitters.signals()].concat();
        let mut sampling = Sampling {
            clients: Vec::new(),
            submitters,
            batch: Activity::default(),
            looks: 0,
            cost: Nanos::ZERO,
        };
        sampling.track_threads(&self.pids);
        sampling.batch = Activity::begin(began, self.clock.now(), watched);
        sampling
    }
}

impl Sampling {
    /// Catches up with the processes and threads that came and went.
    fn track_threads(&mut self, pids: &[u32]) {
        self.clients.retain(|client| pids.contains(&client.pid));
        for &pid in pids {
            if self.clients.iter().all(|client| client.pid != pid) {
                self.clients.push(ClientCounters::new(pid));
            }
        }
        let mut limit = MOST_THREADS;
        let count = self.clients.len();
        for (index, client) in self.clients.iter_mut().enumerate() {
            // A client may take twice its share of the remaining slots, since most have few
            // threads.
            limit -= client.track_threads((2 * limit / (count - index)).min(limit));
        }
    }

    fn take_batch(&mut self) -> Activity {
        let unwatched = self.clients.iter().filter(|client| !client.fully_tracked);
        self.batch.unwatched = unwatched.map(|client| client.pid).collect();
        self.batch.take()
    }

    fn pause(&self) -> Duration {
        let slowdown = (self.cost.as_f64() * TIME_SHARE_DIVISOR / (SHORTEST_PAUSE.as_f64() * 2.5))
            .clamp(1.0, 20.0);
        SHORTEST_PAUSE.scaled((1.0 + 3.0 * fastrand::f64()) * slowdown).to_duration()
    }

    fn look(&mut self, clock: Clock) {
        let began = clock.now();
        let mut changes = Vec::new();
        self.clients.iter_mut().for_each(|client| client.look(&mut changes));
        self.submitters.look(&mut changes);
        let ended = clock.now();
        self.batch.look(began, ended);
        for Change { pid, tid, name, signal, amount } in changes {
            self.batch.note(pid, tid, name, signal, amount.try_into().unwrap_or(u32::MAX));
        }
        self.looks += 1;
        // The cap keeps one preempted read from lengthening the following pauses.
        let took = (ended - began).min(self.cost * 4 + Nanos::micros(100));
        self.cost = (self.cost * 15 + took) / 16;
    }
}

#[cfg(test)]
mod tests {
    use std::io::{BufRead, BufReader, Write};
    use std::process::{Child, Command, Stdio};

    use rustix::process::{Pid, Signal as Kill, WaitOptions, kill_process, waitpid};

    use super::*;

    /// A process that sleeps until it is given a line.
    fn echo() -> Child {
        Command::new("cat").stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap()
    }

    fn wake(child: &mut Child) {
        writeln!(child.stdin.as_ref().unwrap(), "hello").unwrap();
        BufReader::new(child.stdout.as_mut().unwrap()).read_line(&mut String::new()).unwrap();
        let stat = format!("/proc/{}/stat", child.id());
        while !std::fs::read_to_string(&stat).unwrap().contains(") S ") {
            std::thread::sleep(Duration::from_millis(1));
        }
    }

    fn watching(pids: Vec<u32>, submitters: Option<u32>) -> (Sampling, Clock) {
        let (clock, submitter_ids) = (Clock::start(), submitters.map(|pid| (pid, vec![pid])));
        (
            Sampler { clock, pids, submitter_ids, limit: Limit::Unknown, sampling: None }.begin(),
            clock,
        )
    }

    /// Looks until something changes, and returns whose counters did.
    fn moved(sampling: &mut Sampling, clock: Clock) -> Vec<(u32, Signal)> {
        while sampling.batch.tracks.is_empty() {
            assert!(clock.now().since_start() < Nanos::secs(20), "nothing moved");
            std::thread::sleep(sampling.pause());
            sampling.look(clock);
        }
        sampling.batch.take().tracks.iter().map(|track| (track.pid, track.signal)).collect()
    }

    #[test]
    fn a_process_that_wakes_is_noted_and_one_that_has_exited_is_no_obstacle() {
        let (mut woken, mut gone) = (echo(), echo());
        wake(&mut woken);
        let (mut sampling, clock) = watching(vec![gone.id(), woken.id()], None);
        gone.kill().and_then(|()| gone.wait()).unwrap();
        wake(&mut woken);
        assert_eq!(moved(&mut sampling, clock), [(woken.id(), Signal::Woke)]);
        woken.kill().and_then(|()| woken.wait()).unwrap();
    }

    #[test]
    fn a_process_that_spins_is_noted_as_awake() {
        let while_we_live = "while kill -0 $PPID; do :; done";
        let mut spinner = Command::new("sh").args(["-c", while_we_live]).spawn().unwrap();
        let (mut sampling, clock) = watching(vec![spinner.id()], None);
        while !moved(&mut sampling, clock).contains(&(spinner.id(), Signal::Awake)) {}
        spinner.kill().and_then(|()| spinner.wait()).unwrap();
    }

    #[test]
    fn a_client_that_cannot_be_read_is_unwatched_but_not_one_that_exits_in_view() {
        let (mut exits, elsewhere) = (echo(), u32::MAX);
        let pids = vec![exits.id(), elsewhere];
        let (mut sampling, _) = watching(pids.clone(), None);
        exits.kill().and_then(|()| exits.wait()).unwrap();
        sampling.track_threads(&pids);
        assert_eq!(sampling.take_batch().unwatched, [elsewhere]);
    }

    #[test]
    fn a_stopped_submitter_is_noted() {
        let mut submitters = echo();
        let pid = Pid::from_child(&submitters);
        kill_process(pid, Kill::STOP).unwrap();
        waitpid(Some(pid), WaitOptions::UNTRACED).unwrap();
        let (mut sampling, clock) = watching(Vec::new(), Some(submitters.id()));
        assert!(moved(&mut sampling, clock).contains(&(submitters.id(), Signal::Stopped)));
        submitters.kill().and_then(|()| submitters.wait()).unwrap();
    }
}
