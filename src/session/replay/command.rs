//! What the user can ask of the player.

use crate::model::{Moment, Nanos};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum PlayerCommand {
    /// At the end, this plays from the start again.
    TogglePause,
    Faster,
    Slower,
    /// Backwards when negative. Both seeks stop at the file's ends.
    SeekBy(Nanos),
    SeekTo(Moment),
    /// Both pause just after the stall, and describe it in the notice.
    NextStall,
    PreviousStall,
}
