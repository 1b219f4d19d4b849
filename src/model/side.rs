//! The phases, grouped by the causes that show in them.

use super::Phase;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Side {
    Host,
    Call,
    Gpu,
    /// The source lacks the instants that would tell.
    Unknown,
}

impl Side {
    pub const COUNT: usize = 4;
    pub const ALL: [Self; Self::COUNT] = [Self::Host, Self::Call, Self::Gpu, Self::Unknown];

    pub fn of(phase: Option<Phase>) -> Self {
        match phase {
            Some(Phase::Wake | Phase::Notify) => Self::Host,
            Some(Phase::Call) => Self::Call,
            Some(Phase::Queue | Phase::Exec) => Self::Gpu,
            None => Self::Unknown,
        }
    }
}
