//! What a look can be blamed on. Late turns with the same suspect are pooled.

use std::sync::Arc;

use crate::model::Reason;
use crate::model::stacks::{Activity, Awaited, Frame, Lock, Stack, State};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Suspect {
    /// A function, with all that it calls. Absent where no stack could be read.
    Computing(Option<Frame>),
    Collecting,
    /// With the name of the holder.
    Lock(Lock, Option<Arc<str>>),
    /// A wait for another thread in this function, on something that has no known holder.
    OtherThread(Option<Frame>),
    Blocking(Option<Frame>),
    LateInput,
    Faults,
    Preempted,
    /// The cycle's calls show its cause, and the looks only say where in the code that was.
    AddedWork(Reason),
}

impl Suspect {
    /// For a thread that does not rest. A computing one is narrowed down to a function later.
    pub fn of(state: &State) -> Option<Self> {
        let function = || blamable(&state.stack).next().map(Frame::function_alone);
        Some(match &state.activity {
            Activity::Running | Activity::Behind(_) => Self::Computing(None),
            Activity::Collecting => Self::Collecting,
            Activity::Faulting => Self::Faults,
            Activity::Locked { lock: Lock::Gil, holder: Some(holder) } if holder.collecting => {
                Self::Collecting
            }
            Activity::Locked { lock, holder } => {
                Self::Lock(*lock, holder.as_ref().map(|holder| holder.thread.name.clone()))
            }
            Activity::Blocked { on: Awaited::Thread, .. } => Self::OtherThread(function()),
            Activity::Blocked { .. } => Self::Blocking(function()),
            Activity::Unknown => return None,
        })
    }

    pub fn matches(&self, state: &State) -> bool {
        match self {
            Self::Computing(Some(function)) => {
                is_computing(state)
                    && blamable(&state.stack).any(|it| it.is_in_function_of(function))
            }
            _ => Self::of(state).as_ref() == Some(self),
        }
    }
}

pub fn is_computing(state: &State) -> bool {
    matches!(state.activity, Activity::Running | Activity::Behind(_))
}

/// The user's own frames, innermost first. A thread that has none is all a library's, and then its
/// innermost frame must do.
pub fn blamable(stack: &Stack) -> impl Iterator<Item = &Frame> {
    let named = stack.0.first().filter(|frame| frame.function.is_some());
    stack.own().chain(named.filter(|_| stack.own().next().is_none()))
}
