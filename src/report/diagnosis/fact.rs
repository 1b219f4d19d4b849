//! The evidence that several causes give. What only one of them says is in its rule.

use std::fmt::{self, Display, Formatter};

use super::phrases::{HowOften, Processes, Rhythm, Waking};
use crate::model::Side;
use crate::model::system::Signal;
use crate::model::text::{counted, grouped, printable};
use crate::report::Process;
use crate::report::cycle::Difference;

pub enum Fact {
    LostOn(Side),
    /// In `count` of a watched program's stalls.
    Different {
        worst: Difference,
        count: u64,
        of: u64,
    },
    Woke(Process, Waking),
    Inseparable(Processes),
    PeriodOwner(Rhythm, Option<Processes>),
    Coincides(Signal, HowOften),
    Rose {
        counter: &'static str,
        by: u64,
    },
    GpuClock {
        mhz: f64,
        top: f64,
    },
}

impl Display for Fact {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        match self {
            Self::LostOn(side) => f.write_str(match side {
                Side::Host => "The time is lost on the host, not on the GPU",
                Side::Call => "The time goes inside the launch call, not waiting for the GPU",
                Side::Gpu => {
                    "The launch call returns in time, and then the kernel waits for the GPU"
                }
                Side::Unknown => "The source does not show where the time goes",
            }),
            Self::Different { worst, count, of } => {
                let stalls = counted(*of, "stall", "stalls");
                write!(
                    f,
                    "In {} of {stalls}, the cycle was {}",
                    grouped(*count),
                    worst.kind.in_words()
                )?;
                let mut call = worst.call.zip(worst.call_took).into_iter();
                call.try_for_each(|(name, took)| {
                    write!(f, "; in the longest, {} took {took} of it", printable(&name))
                })
            }
            Self::Woke(process, Waking { thread, how_often, at_both_ends }) => {
                match thread {
                    Some((tid, _)) if *tid == process.pid => {}
                    Some((tid, name)) => write!(f, "Thread {tid} ({}) of ", printable(name))?,
                    None => f.write_str("One thread or another of ")?,
                }
                let when = if *at_both_ends {
                    ": mostly twice, as if to submit work and to collect it"
                } else {
                    ""
                };
                write!(f, "{process} woke {how_often}{when}")
            }
            Self::Inseparable(who) => write!(
                f,
                "{who} wake too close together to tell apart: stop one, and measure again"
            ),
            Self::PeriodOwner(rhythm, Some(who)) => write!(f, "The stalls {rhythm} go with {who}"),
            Self::PeriodOwner(rhythm, None) => {
                write!(f, "The stalls {rhythm} go with no process that was watched")
            }
            Self::Coincides(signal, how_often) => write!(f, "{} {how_often}", happening(*signal)),
            Self::Rose { counter, by } => write!(f, "{counter} rose by {}", grouped(*by)),
            Self::GpuClock { mhz, top } => {
                write!(f, "The GPU ran at {mhz:.0} MHz, against {top:.0}")
            }
        }
    }
}

fn happening(signal: Signal) -> &'static str {
    match signal {
        Signal::Stopped => "The process was stopped by a signal or a debugger",
        Signal::Preempted => "The submitting thread was preempted",
        Signal::RunQueueUs => "The submitting thread waited in the run queue",
        Signal::Throttled => "It was throttled",
        _ => "A thread woke",
    }
}
