//! The close watch: looks at the context switches of the GPU's clients every few milliseconds.

mod client;
mod probe;
mod thread_files;

use std::time::Duration;

use crossbeam_channel::{Receiver, Sender};

use self::client::WatchedClient;
use self::probe::WatchedProbe;
use super::read::cgroup::Limit;
use crate::model::Nanos;
use crate::model::system::{Activity, Client, Role, Signal, SystemEvent};
use crate::os::Clock;

const SHORTEST_PAUSE: Nanos = Nanos::millis(1);
/// With many busy threads to read, looks come more rarely: they take one part in so many at most.
const PARTS: f64 = 40.0;
const LOOKS_IN_A_BATCH: usize = 80;
/// Each holds a file open, and a process may have only 1,024.
const MOST_THREADS: usize = 384;

pub enum Order {
    Watch(bool),
    /// And the quota that gpulat runs under.
    Clients(Vec<Client>, Limit),
    /// Its process and its submitting threads.
    Probe(u32, Vec<u32>),
    End,
}

/// How far a counter moved since the last look.
struct Move<'a> {
    pid: u32,
    tid: u32,
    name: &'a str,
    signal: Signal,
    amount: u64,
}

struct Watch {
    clock: Clock,
    pids: Vec<u32>,
    probe_ids: Option<(u32, Vec<u32>)>,
    limit: Limit,
    /// Present while the watch is on.
    session: Option<Session>,
}

struct Session {
    clients: Vec<WatchedClient>,
    probe: WatchedProbe,
    batch: Activity,
    looks: usize,
    /// What a look takes, smoothed.
    cost: Nanos,
}

pub fn run(clock: Clock, orders: &Receiver<Order>, events: &Sender<SystemEvent>) {
    let mut watch =
        Watch { clock, pids: Vec::new(), probe_ids: None, limit: Limit::Unknown, session: None };
    loop {
        let order = match &watch.session {
            Some(_) => orders.try_recv().ok(),
            None => Some(orders.recv().unwrap_or(Order::End)),
        };
        match (order, &mut watch.session) {
            (Some(Order::End), _) => return,
            (Some(order), _) => watch.obey(order),
            (None, Some(session)) => {
                std::thread::sleep(session.pause());
                session.look(clock);
                if session.looks % LOOKS_IN_A_BATCH == 0 {
                    let _ = events.try_send(SystemEvent::Activity(Box::new(session.take_batch())));
                    session.enrol(&watch.pids);
                }
            }
            (None, None) => {}
        }
    }
}

impl Watch {
    fn obey(&mut self, order: Order) {
        match order {
            Order::Watch(wanted) => self.session = wanted.then(|| self.begin()),
            Order::Clients(mut clients, limit) => {
                // When there are too many to watch, the usual suspects come first.
                clients.sort_by_key(|client| (client.role != Role::Desktop, !client.compute));
                self.pids = clients.iter().map(|client| client.pid).collect();
                self.limit = limit;
                if let Some(session) = &mut self.session {
                    session.enrol(&self.pids);
                }
            }
            Order::Probe(pid, threads) => {
                self.probe_ids = Some((pid, threads));
                self.session = self.session.take().map(|_| self.begin());
            }
            Order::End => {}
        }
    }

    fn begin(&self) -> Session {
        let began = self.clock.now();
        let probe = WatchedProbe::new(self.probe_ids.as_ref(), self.limit.clone());
        let watched = [vec![Signal::Woke, Signal::Awake], probe.signals()].concat();
        let mut session = Session {
            clients: Vec::new(),
            probe,
            batch: Activity::default(),
            looks: 0,
            cost: Nanos::ZERO,
        };
        session.enrol(&self.pids);
        session.batch = Activity::begin(began, self.clock.now(), watched);
        session
    }
}

impl Session {
    /// Catches up with the processes and threads that came and went.
    fn enrol(&mut self, pids: &[u32]) {
        self.clients.retain(|client| pids.contains(&client.pid));
        for &pid in pids {
            if self.clients.iter().all(|client| client.pid != pid) {
                self.clients.push(WatchedClient::new(pid));
            }
        }
        let mut room = MOST_THREADS;
        let count = self.clients.len();
        for (index, client) in self.clients.iter_mut().enumerate() {
            // Each may take twice its share of what is left, since most have few threads.
            room -= client.enrol((2 * room / (count - index)).min(room));
        }
    }

    fn take_batch(&mut self) -> Activity {
        let unwatched = self.clients.iter().filter(|client| !client.in_full_view);
        self.batch.unwatched = unwatched.map(|client| client.pid).collect();
        self.batch.take()
    }

    fn pause(&self) -> Duration {
        let stretch =
            (self.cost.as_f64() * PARTS / (SHORTEST_PAUSE.as_f64() * 2.5)).clamp(1.0, 20.0);
        SHORTEST_PAUSE.scaled((1.0 + 3.0 * fastrand::f64()) * stretch).to_duration()
    }

    fn look(&mut self, clock: Clock) {
        let began = clock.now();
        let mut moves = Vec::new();
        self.clients.iter_mut().for_each(|client| client.look(&mut moves));
        self.probe.look(&mut moves);
        let ended = clock.now();
        self.batch.look(began, ended);
        for Move { pid, tid, name, signal, amount } in moves {
            self.batch.note(pid, tid, name, signal, amount.try_into().unwrap_or(u32::MAX));
        }
        self.looks += 1;
        // One look that was itself held up must not slow the next ones.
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

    /// It sleeps until it is given a line.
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

    fn watching(pids: Vec<u32>, probe: Option<u32>) -> (Session, Clock) {
        let (clock, probe_ids) = (Clock::start(), probe.map(|pid| (pid, vec![pid])));
        (Watch { clock, pids, probe_ids, limit: Limit::Unknown, session: None }.begin(), clock)
    }

    /// Looks until something moves, and returns whose counters did.
    fn moved(session: &mut Session, clock: Clock) -> Vec<(u32, Signal)> {
        while session.batch.tracks.is_empty() {
            assert!(clock.now().since_start() < Nanos::secs(20), "nothing moved");
            std::thread::sleep(session.pause());
            session.look(clock);
        }
        session.batch.take().tracks.iter().map(|track| (track.pid, track.signal)).collect()
    }

    #[test]
    fn a_process_that_wakes_is_noted_and_one_that_has_exited_is_no_obstacle() {
        let (mut woken, mut gone) = (echo(), echo());
        wake(&mut woken);
        let (mut session, clock) = watching(vec![gone.id(), woken.id()], None);
        gone.kill().and_then(|()| gone.wait()).unwrap();
        wake(&mut woken);
        assert_eq!(moved(&mut session, clock), [(woken.id(), Signal::Woke)]);
        woken.kill().and_then(|()| woken.wait()).unwrap();
    }

    #[test]
    fn a_process_that_spins_is_noted_as_awake() {
        let while_we_live = "while kill -0 $PPID; do :; done";
        let mut spinner = Command::new("sh").args(["-c", while_we_live]).spawn().unwrap();
        let (mut session, clock) = watching(vec![spinner.id()], None);
        while !moved(&mut session, clock).contains(&(spinner.id(), Signal::Awake)) {}
        spinner.kill().and_then(|()| spinner.wait()).unwrap();
    }

    #[test]
    fn a_client_that_cannot_be_read_is_unwatched_but_not_one_that_exits_in_view() {
        let (mut exits, elsewhere) = (echo(), u32::MAX);
        let pids = vec![exits.id(), elsewhere];
        let (mut session, _) = watching(pids.clone(), None);
        exits.kill().and_then(|()| exits.wait()).unwrap();
        session.enrol(&pids);
        assert_eq!(session.take_batch().unwatched, [elsewhere]);
    }

    #[test]
    fn a_stopped_probe_is_noted() {
        let mut probe = echo();
        let pid = Pid::from_child(&probe);
        kill_process(pid, Kill::STOP).unwrap();
        waitpid(Some(pid), WaitOptions::UNTRACED).unwrap();
        let (mut session, clock) = watching(Vec::new(), Some(probe.id()));
        assert!(moved(&mut session, clock).contains(&(probe.id(), Signal::Stopped)));
        probe.kill().and_then(|()| probe.wait()).unwrap();
    }
}
