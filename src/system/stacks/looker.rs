//! The thread that looks at the watched processes, at a pace that its own cost sets.

use std::collections::BTreeMap;

use crossbeam_channel::{Receiver, RecvTimeoutError, Sender};
use itertools::Itertools;

use super::process::{Process, Round};
use super::rivals::Rivals;
use super::{Order, Watched};
use crate::model::{Moment, Nanos};
use crate::os::Clock;
use crate::os::priority::Seat;
use crate::os::scheduling::cpu_time;

/// The shortest time between rounds, and the share of a core that they may take.
const HEALTHY: (Nanos, f64) = (Nanos::millis(10), 0.007);
const URGENT: (Nanos, f64) = (Nanos::micros(2_500), 0.035);
const LONGEST_INTERVAL: Nanos = Nanos::millis(100);
/// Moving to another core costs more than a look does.
const BETWEEN_MOVES: Nanos = Nanos::millis(100);

pub fn run(
    clock: Clock,
    stacks: bool,
    orders: &Receiver<Order>,
    rounds: &Sender<(Watched, Round)>,
) {
    let mut processes = BTreeMap::<Watched, Process>::new();
    let (mut rivals, mut pace, mut seat) = (Rivals::default(), Pace::default(), Seat::default());
    let (mut next_move, mut is_apart) = (Moment::START, false);
    let (mut last, mut due, mut urgent) = (clock.now(), clock.now(), false);
    loop {
        let order = match processes.is_empty() {
            true => orders.recv().map_err(RecvTimeoutError::from),
            false => orders.recv_timeout((due - clock.now()).to_duration()),
        };
        match order {
            Ok(Order::Follow(watched, threads)) => {
                let new = || Process::new(watched.pid, clock, stacks);
                processes.entry(watched).or_insert_with(new).wanted = threads;
            }
            Ok(Order::Forget(watched)) => drop(processes.remove(&watched)),
            Ok(Order::Urgent(wanted)) => urgent = wanted,
            Err(RecvTimeoutError::Disconnected) => return,
            Err(RecvTimeoutError::Timeout) => {
                // Each look takes time from a loop that shares our core, so those stay few.
                let interval = pace.interval(if urgent && is_apart { URGENT } else { HEALTHY });
                let now = clock.now();
                // If we were held up ourselves, one look does not speak for all of that time.
                let covers = (now - last).min(due - last + interval).max(Nanos::ZERO);
                for (&watched, process) in &mut processes {
                    // While a large binary's symbols load, the channel may fill and lose rounds.
                    let _ = rounds.try_send((watched, process.look(covers, &mut rivals)));
                }
                if now >= next_move {
                    is_apart =
                        seat.keep_off(&processes.values().flat_map(Process::cores).collect_vec());
                    next_move = now + BETWEEN_MOVES;
                }
                // At a fixed pace, the looks could keep step with the loop.
                (last, due) = (now, now + interval.scaled(0.5 + fastrand::f64()));
            }
        }
    }
}

/// Follows what a round costs.
#[derive(Default)]
struct Pace {
    used: Nanos,
    mean: Nanos,
}

impl Pace {
    fn interval(&mut self, (shortest, share): (Nanos, f64)) -> Nanos {
        let before = std::mem::replace(&mut self.used, cpu_time());
        self.mean += (self.used - before - self.mean) / 64;
        self.mean.scaled(1.0 / share).clamp(shortest, LONGEST_INTERVAL)
    }
}
