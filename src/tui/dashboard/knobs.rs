//! Which knobs a key asks for, and when to ask the user first.

use crate::model::{Direction, Knob, Knobs, Load, Rate};
use crate::report::Live;
use crate::tui::scene::Question;

/// With this many streams or graph nodes, a round keeps the GPU busy enough for a neighbour to notice.
const MANY_STREAMS: u16 = 8;
const BIG_GRAPH: u32 = 100;

#[derive(Default)]
pub struct KnobStepper {
    /// The latest step that was asked for, even if it was refused or declined.
    last: Option<(Knob, Knobs)>,
}

pub enum Turn {
    Go(Knobs),
    Ask(Question),
}

impl KnobStepper {
    pub fn turn(&mut self, knob: Knob, direction: Direction, live: &Live) -> Option<Turn> {
        let in_effect = live.report.segments.last().and_then(|segment| segment.knobs.as_ref());
        let now = live.pending.as_ref().or(in_effect)?;
        // Stepping on from the value last asked for, not the one in effect, gets past a refusal.
        let last = self.last.take().filter(|(last, _)| *last == knob).map(|(_, knobs)| knobs);
        let mut next = knob.step(last.as_ref().unwrap_or(now), direction);
        if knob.value(&next) == knob.value(now) {
            next = knob.step(&next, direction);
        }
        self.last = Some((knob, next.clone()));
        // Only this knob is taken over: a change to another one may have been refused since.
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
    let fixed_rate = |rate| match rate {
        Rate::Hertz(hertz) if hertz >= Rate::AUTO_HERTZ => hertz,
        Rate::Max => f64::INFINITY,
        _ => 0.0,
    };
    (next.load != now.load && next.load != Load::None)
        || (next.streams > now.streams && heavy_streams)
        || (next.graph > now.graph && next.graph >= BIG_GRAPH)
        || fixed_rate(next.rate) > fixed_rate(now.rate)
}

fn neighbour(live: &Live) -> Option<String> {
    let clients = live.report.machine.iter().flat_map(|machine| &machine.clients);
    let computing: Vec<_> = clients.filter(|client| client.compute).collect();
    let backing_off =
        live.report.segments.iter().any(|segment| segment.running && segment.backing_off);
    match computing[..] {
        [] => backing_off.then(|| "another process".to_owned()),
        [one] => Some(format!("{} (PID {})", one.name, one.pid)),
        [first, second] => Some(format!("{} and {}", first.name, second.name)),
        [first, ..] => Some(format!("{} and {} others", first.name, computing.len() - 1)),
    }
}
