//! What a key asks of the world outside the dashboard.

use crate::model::Knobs;

#[derive(Clone, Debug, PartialEq)]
pub enum Action {
    Measure(Box<Knobs>),
    Halt(bool),
    SaveLastMinute,
    Play(PlaybackControl),
    Snapshot,
    Redraw,
    Suspend,
    StartDemo,
    Quit,
    /// Both quit, and say what becomes of a watched program that still runs.
    EndProgram,
    LeaveProgram,
    /// As `EndProgram`, but by Ctrl-C, which also ends a script that has started gpulat.
    Interrupt,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PlaybackControl {
    Pause,
    Slower,
    Faster,
    /// By this many seconds.
    Skip(i64),
    Start,
    End,
    NextStall,
    PreviousStall,
}
