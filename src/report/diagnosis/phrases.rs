//! Small values that several sentences mention, each with its words.

use std::fmt::{self, Display, Formatter};

use crate::model::Reason;
use crate::model::system::Client;
use crate::model::text::{counted, grouped, listed, printable};
use crate::model::{Nanos, Phase, Subject};
use crate::report::{Period, Process, Stall};

const MOST_LISTED: usize = 5;

impl From<&Client> for Process {
    fn from(client: &Client) -> Self {
        Self { pid: client.pid, name: client.name.clone() }
    }
}

impl Display for Process {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        write!(f, "{} (PID {})", printable(&self.name), self.pid)
    }
}

/// At least one.
#[derive(Clone)]
pub struct Processes(Vec<Process>);

impl Processes {
    pub fn of<'a>(clients: impl IntoIterator<Item = &'a Client>) -> Option<Self> {
        let processes: Vec<_> = clients.into_iter().map(Process::from).collect();
        (!processes.is_empty()).then_some(Self(processes))
    }
}

impl Display for Processes {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        let mut names: Vec<String> = self.0.iter().map(ToString::to_string).collect();
        if names.len() > MOST_LISTED {
            let rest = names.split_off(MOST_LISTED - 1).len();
            names.push(format!("{rest} more"));
        }
        f.write_str(&listed(names))
    }
}

/// The size and the spacing of repeating stalls.
#[derive(Clone, Copy)]
pub struct Rhythm {
    stall: Nanos,
    period: Nanos,
    /// So many launches or cycles, where the stalls follow their count.
    every: Option<(u64, Subject)>,
    may_be_a_beat: bool,
    beat: Option<Nanos>,
}

impl Rhythm {
    pub fn of(period: &Period, subject: Subject) -> Self {
        Self {
            stall: period.stall,
            period: period.period,
            every: period.every_launches.map(|count| (count, subject)),
            may_be_a_beat: period.may_beat_with.is_some(),
            beat: period.beat,
        }
    }
}

impl Display for Rhythm {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        let every = self.every.map_or(self.period.with_digits(4), |(count, of)| of.counted(count));
        let doubt = if self.may_be_a_beat {
            " (or more often: this may be a beat with the loop)"
        } else {
            ""
        };
        let size = self.stall.with_digits(2);
        match self.beat {
            Some(beat) => write!(f, "every {every} (long ones of {size} on a beat of {beat})"),
            None => write!(f, "of {size} every {every}{doubt}"),
        }
    }
}

/// How often something happened during a stall, against how often it would by chance.
#[derive(Clone, Copy)]
pub struct HowOften {
    pub hits: u64,
    pub stalls: u64,
    pub chance: f64,
}

impl Display for HowOften {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        let (hits, stalls) = (grouped(self.hits), counted(self.stalls, "stall", "stalls"));
        write!(f, "in {hits} of {stalls} watched, against {:.0}% by chance", self.chance * 100.0)
    }
}

/// How a process wakes with the stalls.
#[derive(Clone)]
pub struct Waking {
    /// The id and name. Absent when the threads of the process take turns.
    pub thread: Option<(u32, String)>,
    pub how_often: HowOften,
    pub at_both_ends: bool,
}

/// Where the time of some stalls goes.
#[derive(Clone, Copy)]
pub enum Place {
    Phase(Phase),
    /// A watched program shows more than the phase.
    Difference(Reason),
    Mostly(Reason),
    OwnStreams,
}

/// ", waiting for the GPU", or nothing where that is unknown.
pub fn at(place: Option<Place>) -> String {
    match place {
        Some(Place::Phase(phase)) => format!(", {}", phase.in_words()),
        Some(Place::Difference(kind)) => format!(", {}", kind.in_words()),
        Some(Place::Mostly(kind)) => format!(", mostly {}", kind.in_words()),
        Some(Place::OwnStreams) => ", which the probe's own streams can account for".to_owned(),
        None => String::new(),
    }
}

pub fn place_of(stall: &Stall) -> String {
    at(stall.difference.map(|one| Place::Difference(one.kind)).or(stall.phase.map(Place::Phase)))
}
