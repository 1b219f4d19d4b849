//! Why a comparison has its verdict, as data, and the words for it.

use std::fmt::{self, Formatter};

use serde::{Serialize, Serializer};
use strum::Display;

use crate::model::Nanos;
use crate::model::text::grouped;
use crate::report::words::{percent, period};
use crate::report::{Deadline, Period, SlowSpell};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Display)]
pub enum Which {
    A,
    B,
}

/// Pairs are of A and of B.
#[derive(Clone, Debug, PartialEq)]
pub enum Reason {
    NoDifference,
    NothingInCommon,
    TooShort,
    /// With its name, such as "launch.p99".
    Figure(String, [Nanos; 2]),
    Misses([Deadline; 2]),
    /// Shares of the measured time.
    TimeLost([f64; 2]),
    StallsReplaced([f64; 2]),
    /// Only this run has the period, and the other would have shown it.
    Period(Period, Which),
    PeriodInOneRun(Period),
    /// Only this run has it.
    SlowSpell(SlowSpell, Which),
    Frequency {
        size: Nanos,
        in_queue: bool,
        a_minute: [f64; 2],
    },
    /// `lacking` does not show these stalls, but could hardly have.
    Unproven {
        stalls: Unproven,
        lacking: Which,
        why: Handicap,
    },
    Unfinished([u64; 2]),
    Doubtful(Which),
    OnlyMeasuredIn(Which),
    WithinNoise(Box<Reason>),
    InSharedInstants(Box<Reason>),
    OnDevice(String, Box<Reason>),
    OnEveryDevice(Box<Reason>),
    But(Box<[Reason; 2]>),
    /// The first decides in spite of the second.
    Though(Box<[Reason; 2]>),
}

#[derive(Clone, Debug, PartialEq)]
pub enum Unproven {
    Period(Period),
    ShareLost(f64),
    Any,
}

/// What keeps a run from showing stalls.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Handicap {
    /// Smaller stalls than this drown in its noise.
    Noise(Nanos),
    Rate {
        own: f64,
        other: f64,
    },
    Duration,
}

impl Reason {
    pub fn but(self, other: Self) -> Self {
        Self::But(Box::new([self, other]))
    }
}

fn moved<T: PartialOrd + Copy>([a, b]: [T; 2], in_words: impl Fn(T) -> String) -> String {
    format!("{} from {} to {}", if b > a { "rose" } else { "fell" }, in_words(a), in_words(b))
}

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        match self {
            Self::NoDifference => {
                f.write_str("they differ no more than two runs of the same thing")
            }
            Self::NothingInCommon => f.write_str("the two have no metric in common"),
            Self::TooShort => f.write_str("a run is too short; measure for longer"),
            Self::Figure(name, times) => {
                write!(f, "{} {}", name.replacen('.', " ", 1), moved(*times, |it| it.to_string()))
            }
            Self::Misses(both) => {
                let share = |(share, misses)| format!("{} ({})", grouped(misses), percent(share));
                let change = moved(both.map(|one| (one.share_missed(), one.misses)), share);
                write!(f, "misses of the deadline of {} {change}", both[0].limit)
            }
            Self::TimeLost(shares) => write!(f, "time lost to stalls {}", moved(*shares, percent)),
            Self::StallsReplaced(shares) => {
                write!(f, "one kind of stall replaced another, and {}", Self::TimeLost(*shares))
            }
            Self::Period(one, Which::A) => write!(f, "the stall of {} is gone", period(one)),
            Self::Period(one, Which::B) => write!(f, "the stall of {} has appeared", period(one)),
            Self::PeriodInOneRun(one) => write!(f, "only one run shows {}", period(one)),
            Self::SlowSpell(SlowSpell { duration, during, .. }, run) => {
                write!(f, "only in {run} did cycles take {during} for {duration}")
            }
            Self::Frequency { size, in_queue, a_minute } => {
                let place = if *in_queue { " in queue" } else { "" };
                let change = moved(*a_minute, |rate| format!("{rate:.0}"));
                write!(f, "occasions with stalls of over {size}{place} {change} a minute")
            }
            Self::Unproven { stalls, lacking, why } => {
                let with = if *lacking == Which::A { Which::B } else { Which::A };
                let what = match stalls {
                    Unproven::Any => return write!(f, "the stalls may differ: {lacking} {why}"),
                    Unproven::Period(one) => format!("the stall of {}", period(one)),
                    Unproven::ShareLost(share) => {
                        format!("as much as {} of the time lost to stalls", percent(*share))
                    }
                };
                write!(f, "only {with} shows {what}, and {lacking} {why}")
            }
            Self::Unfinished(counts) => {
                let [a, b] = counts.map(grouped);
                write!(f, "launches that never finished number {a} in A and {b} in B")
            }
            Self::Doubtful(run) => {
                write!(f, "the times of {run} are in doubt: `gpulat analyze` says why")
            }
            Self::OnlyMeasuredIn(run) => write!(f, "measured only in {run}"),
            Self::WithinNoise(change) => {
                write!(f, "{change}, which may not recur; repeat both, for longer")
            }
            Self::InSharedInstants(reason) => write!(f, "{reason}, in the instants that both have"),
            Self::OnDevice(device, reason) => match **reason {
                Self::OnlyMeasuredIn(_) => write!(f, "{device} was {reason}"),
                _ => write!(f, "on {device}, {reason}"),
            },
            Self::OnEveryDevice(reason) => write!(f, "on every device, {reason}"),
            Self::But(both) => write!(f, "{}, but {}", both[0], both[1]),
            Self::Though(both) => write!(f, "{}, though {}", both[0], both[1]),
        }
    }
}

impl fmt::Display for Handicap {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        match *self {
            Self::Noise(margin) => write!(f, "varies too much to show a stall under {margin}"),
            Self::Rate { own, other } => {
                let [few, many] = [own, other].map(|rate| grouped(rate.round() as u64));
                write!(
                    f,
                    "launched too rarely to tell ({few} times a second, against {many}); use one rate"
                )
            }
            Self::Duration => f.write_str("is too short to tell; measure for longer"),
        }
    }
}

impl Serialize for Reason {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}
