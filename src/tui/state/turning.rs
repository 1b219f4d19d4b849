//! Which knobs a key asks for, and when to ask the user first.

use crate::model::{Direction, Knob, Knobs, Load, Rate};
use crate::report::Live;

/// From here on, a round keeps the GPU busy enough for a neighbour to notice.
const MANY_STREAMS: u16 = 8;
const BIG_GRAPH: u32 = 100;

#[derive(Default)]
pub struct Turning {
    /// The latest step, whatever became of it.
    last: Option<(Knob, Knobs)>,
}

pub enum Turn {
    Go(Knobs),
    Ask(Question),
}

/// Whether to add heavy load beside somebody else's work.
pub struct Question {
    pub knob: Knob,
    pub knobs: Knobs,
    /// Who else computes on the GPU.
    pub neighbour: String,
}

impl Turning {
    pub fn turn(&mut self, knob: Knob, direction: Direction, live: &Live) -> Option<Turn> {
        let in_effect = live.report.segments.last().and_then(|segment| segment.knobs.as_ref());
        let now = live.pending.as_ref().or(in_effect)?;
        // Stepping on from the last step, not from what came of it, gets past a refused value.
        let last = self.last.take().filter(|(last, _)| *last == knob).map(|(_, knobs)| knobs);
        let mut next = knob.step(last.as_ref().unwrap_or(now), direction);
        if knob.value(&next) == knob.value(now) {
            next = knob.step(&next, direction);
        }
        self.last = Some((knob, next.clone()));
        // An earlier change that was still pending then may have been refused since.
        let knobs = with_knob(knob, &next, now.clone());
        Some(match neighbour(live).filter(|_| adds_heavy_load(now, &knobs)) {
            Some(neighbour) => Turn::Ask(Question { knob, knobs, neighbour }),
            None => Turn::Go(knobs),
        })
    }

    pub fn forget(&mut self) {
        self.last = None;
    }
}

fn with_knob(knob: Knob, from: &Knobs, mut knobs: Knobs) -> Knobs {
    match knob {
        Knob::Memory => knobs.memory = from.memory,
        Knob::Streams => knobs.streams = from.streams,
        Knob::Connections => knobs.connections = from.connections,
        Knob::Kernel => knobs.kernel = from.kernel,
        Knob::Graph => knobs.graph = from.graph,
        Knob::Wait => knobs.wait = from.wait,
        Knob::Rate => knobs.rate = from.rate,
        Knob::Load => knobs.load = from.load,
    }
    knobs
}

fn adds_heavy_load(now: &Knobs, next: &Knobs) -> bool {
    let heavy_streams = next.streams >= MANY_STREAMS || next.load == Load::Streams;
    // A fixed rate does not back off, and at auto's own rate it costs a busy neighbour a quarter.
    let insistence = |rate| match rate {
        Rate::Hertz(hertz) if hertz >= Rate::AUTO_HERTZ => hertz,
        Rate::Max => f64::INFINITY,
        _ => 0.0,
    };
    (next.load != now.load && next.load != Load::None)
        || (next.streams > now.streams && heavy_streams)
        || (next.graph > now.graph && next.graph >= BIG_GRAPH)
        || insistence(next.rate) > insistence(now.rate)
}

fn neighbour(live: &Live) -> Option<String> {
    let clients = live.report.machine.iter().flat_map(|machine| &machine.clients);
    let computing: Vec<_> = clients.filter(|client| client.compute).collect();
    let felt = live.report.segments.iter().any(|segment| segment.running && segment.backing_off);
    match computing[..] {
        [] => felt.then(|| "another process".to_owned()),
        [one] => Some(format!("{} (PID {})", one.name, one.pid)),
        [first, second] => Some(format!("{} and {}", first.name, second.name)),
        [first, ..] => Some(format!("{} and {} others", first.name, computing.len() - 1)),
    }
}
