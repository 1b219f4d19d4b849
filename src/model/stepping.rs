//! The values that a key steps a knob through.

use strum::{Display, VariantArray};

use super::{Kernel, Knobs, Load, Memory, Rate, Wait};

/// The knobs that have a key.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Display, VariantArray)]
#[strum(serialize_all = "lowercase")]
pub enum Knob {
    Memory,
    Streams,
    Connections,
    Kernel,
    Graph,
    Wait,
    Rate,
    Load,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Direction {
    Forward,
    Backward,
}

const STREAMS: [u16; 7] = [1, 2, 4, 8, 16, 32, 64];
const CONNECTIONS: [Option<u8>; 7] = [None, Some(1), Some(2), Some(4), Some(8), Some(16), Some(32)];
const GRAPHS: [u32; 5] = [0, 1, 10, 100, 701];
const RATES: [Rate; 5] =
    [Rate::Auto, Rate::Hertz(20.0), Rate::Hertz(200.0), Rate::Hertz(2_000.0), Rate::Max];

impl Knob {
    pub fn step(self, knobs: &Knobs, direction: Direction) -> Knobs {
        let mut next = knobs.clone();
        match self {
            Self::Memory => turn(&mut next.memory, Memory::VARIANTS, direction, |v| v as u8),
            Self::Streams => turn(&mut next.streams, &STREAMS, direction, |v| v),
            Self::Connections => turn(&mut next.connections, &CONNECTIONS, direction, |v| v),
            Self::Kernel => turn(&mut next.kernel, Kernel::VARIANTS, direction, |v| v as u8),
            Self::Graph => turn(&mut next.graph, &GRAPHS, direction, |v| v),
            Self::Wait => turn(&mut next.wait, Wait::VARIANTS, direction, |v| v as u8),
            Self::Load => turn(&mut next.load, Load::VARIANTS, direction, |v| v as u8),
            Self::Rate => turn(&mut next.rate, &RATES, direction, |rate| match rate {
                Rate::Auto => 0.0,
                Rate::Hertz(hertz) => hertz,
                Rate::Max => f64::INFINITY,
            }),
        }
        next
    }

    /// The knob's setting as people read it.
    pub fn value(self, knobs: &Knobs) -> String {
        match self {
            Self::Memory => knobs.memory.to_string(),
            Self::Streams => knobs.streams.to_string(),
            Self::Connections => knobs.connections.map_or("unset".to_owned(), |n| n.to_string()),
            Self::Kernel => knobs.kernel.to_string(),
            Self::Graph if knobs.graph == 0 => "off".to_owned(),
            Self::Graph => knobs.graph.to_string(),
            Self::Wait => knobs.wait.to_string(),
            Self::Rate => knobs.rate.to_string(),
            Self::Load => knobs.load.to_string(),
        }
    }
}

/// Moves to the nearest stop, which also serves a value that a flag set between two stops.
fn turn<T: Copy, Rank: PartialOrd>(
    value: &mut T,
    stops: &[T],
    direction: Direction,
    rank: impl Fn(T) -> Rank,
) {
    let now = rank(*value);
    let next = match direction {
        Direction::Forward => stops.iter().find(|&&stop| rank(stop) > now).or(stops.first()),
        Direction::Backward => stops.iter().rfind(|&&stop| rank(stop) < now).or(stops.last()),
    };
    *value = next.copied().unwrap_or(*value);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_step_back_undoes_a_step_forward() {
        for knob in Knob::VARIANTS {
            let stepped = knob.step(&Knobs::default(), Direction::Forward);
            assert_ne!(stepped, Knobs::default());
            assert_eq!(knob.step(&stepped, Direction::Backward), Knobs::default());
        }
    }

    #[test]
    fn a_value_between_stops_goes_to_its_neighbours() {
        let nine = Knobs { streams: 9, ..Knobs::default() };
        assert_eq!(Knob::Streams.step(&nine, Direction::Forward).streams, 16);
        assert_eq!(Knob::Streams.step(&nine, Direction::Backward).streams, 8);
    }
}
