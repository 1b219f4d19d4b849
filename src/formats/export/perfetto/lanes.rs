//! Spreads slices over rows, because the slices of one row in a trace viewer must not overlap.

use std::fmt;

use rustc_hash::FxHashMap;

use crate::model::Moment;

/// A round has at most this many streams, so a probe never needs more rows.
const MAX_LANES: usize = 64;

/// A set of neighbouring rows in the viewer.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Group {
    Frames,
    /// One of the probe's submitting threads, by its index.
    Submitter(u16),
    /// A program's thread, by the kernel's id.
    Thread(u32),
    Queue,
    Gpu,
    Results,
    Gaps,
    Annotations(&'static str),
}

impl fmt::Display for Group {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Frames => f.write_str("frames"),
            Self::Submitter(index) => write!(f, "host thread {index}"),
            Self::Thread(tid) => write!(f, "thread {tid}"),
            Self::Annotations(name) => f.write_str(name),
            Self::Queue => f.write_str("waiting for the GPU"),
            Self::Gpu => f.write_str("GPU"),
            Self::Results => f.write_str("waiting for the result"),
            Self::Gaps => f.write_str("not measured"),
        }
    }
}

pub enum Place {
    Lane(u32),
    /// A row that nothing was on before.
    NewLane(u32),
    Crowded,
}

/// Each row's id, and until when it is taken.
#[derive(Default)]
pub struct Lanes(FxHashMap<Group, Vec<(u32, Moment)>>);

impl Lanes {
    /// `unused_id` is for a new row.
    pub fn place(&mut self, group: Group, from: Moment, to: Moment, unused_id: u32) -> Place {
        let lanes = self.0.entry(group).or_default();
        if let Some((id, until)) = lanes.iter_mut().find(|(_, until)| *until <= from) {
            *until = to;
            Place::Lane(*id)
        } else if lanes.len() < MAX_LANES {
            lanes.push((unused_id, to));
            Place::NewLane(unused_id)
        } else {
            Place::Crowded
        }
    }
}
