//! What happens: the first sentence of a finding, and the heart of the verdict.

use super::clocks::Clock;
use super::phrases::{Place, Rhythm, at};
use crate::model::text::{counted, grouped, printable};
use crate::model::trace::Reason;
use crate::model::{Metric, Nanos, Subject};
use crate::report::Period;

pub(super) const LIKE_A_GOVERNOR: &str = "as when a governor lowers the clocks between cycles";

#[derive(Clone)]
pub enum Symptom {
    /// Worst first.
    Periodic(Vec<Rhythm>, Option<Place>),
    /// The sizes are the time lost, beyond the usual.
    Stalls {
        count: u64,
        shortest: Nanos,
        longest: Nanos,
        place: Option<Place>,
    },
    /// Most samples wait this long for the GPU, or else one in ten does.
    UsualWait {
        most: bool,
        wait: Nanos,
    },
    /// Without a count, most do.
    BehindStreams {
        count: Option<u64>,
        wait: Nanos,
    },
    SlowCalls(Nanos),
    /// Samples that were late for a reason that the source shows.
    Late {
        count: u64,
        typical: Nanos,
        reason: Reason,
    },
    /// Without a percentage, most do.
    Backlog {
        percent: Option<u64>,
        wait: Nanos,
        /// How long calls block because the driver's queue is full.
        blocked: Option<Nanos>,
    },
    SlowFirst(Nanos),
    /// Without a count, the first uses are steps of setting up.
    FirstUses {
        lost: Nanos,
        count: Option<u64>,
    },
    /// Without a gap, the pauses are the program's own.
    SlowAfterIdle {
        gap: Option<Nanos>,
        always: bool,
        takes: Nanos,
    },
    LateGpu {
        index: u32,
        wait: Nanos,
        others: Nanos,
    },
    QuotaUsedUp {
        program: Option<String>,
        times: u64,
    },
    SlowKernel {
        fastest: Nanos,
        usual: Nanos,
    },
    SettlesSlower {
        fast: Nanos,
        slow: Nanos,
    },
    SlowOnLowClocks {
        clocks: Vec<Clock>,
        fast: Nanos,
        slow: Nanos,
    },
    /// `ratio` times the reference.
    SlowOnFreeClocks {
        metric: Metric,
        median: Nanos,
        ratio: f64,
    },
    ClocksHeldDown {
        share: f64,
    },
}

impl Symptom {
    pub fn of_period(period: &Period, subject: Subject) -> Self {
        Self::Periodic(vec![Rhythm::of(period, subject)], period.phase.map(Place::Phase))
    }

    pub(super) fn in_words(&self, subject: Subject) -> String {
        let (one, many) = (subject.noun(), subject.plural());
        let about = |time: Nanos| time.with_digits(2);
        match *self {
            Self::Periodic(ref rhythms, place) => {
                let each: Vec<_> = rhythms.iter().map(ToString::to_string).collect();
                format!("Stalls {}{}", each.join(" and "), at(place))
            }
            Self::Stalls { count: 1, longest, place, .. } => {
                format!("One stall of {}{}", about(longest), at(place))
            }
            Self::Stalls { count, shortest, longest, place } => {
                let (shortest, longest) = (about(shortest), about(longest));
                let from = if shortest == longest { String::new() } else { shortest + " to " };
                format!("{} stalls of {from}{longest}{}", grouped(count), at(place))
            }
            Self::UsualWait { most, wait } => {
                let who = if most {
                    format!("Most {many} wait")
                } else {
                    format!("One {one} in ten waits")
                };
                let idle = match subject {
                    Subject::Trace => " when none of the program's own work is on it",
                    _ => "",
                };
                format!("{who} {} for the GPU{idle}", about(wait))
            }
            Self::BehindStreams { count: None, wait } => {
                format!("Most {many} wait {} behind other streams", about(wait))
            }
            Self::BehindStreams { count: Some(count), wait } => {
                let count = subject.counted(count);
                format!("{count} waited about {} behind other streams", about(wait))
            }
            Self::SlowCalls(median) => format!("Most launch calls take {}", about(median)),
            Self::Late { count, typical, reason } => {
                format!(
                    "{} waited about {} {}",
                    subject.counted(count),
                    about(typical),
                    why(reason)
                )
            }
            Self::Backlog { percent, wait, blocked } => format!(
                "{} {many} wait behind the program's own earlier work, typically {}{}. That is no stall",
                percent.map_or("Most".to_owned(), |percent| format!("{percent}% of the")),
                about(wait),
                blocked
                    .map(|call| format!(
                        ", and calls block for {} when that fills the driver's queue",
                        about(call)
                    ))
                    .unwrap_or_default()
            ),
            Self::SlowFirst(length) => format!("The first {one} took {}", about(length)),
            Self::FirstUses { lost, count: Some(count) } => {
                format!("First uses cost {}, in {}", about(lost), subject.counted(count))
            }
            Self::FirstUses { lost, count: None } => {
                format!("First uses cost {} more than later ones", about(lost))
            }
            Self::SlowAfterIdle { gap, always, takes } => {
                let verb = if always { "takes" } else { "often takes" };
                let when = gap.map_or("the program pauses, its next".to_owned(), |gap| {
                    format!("about {gap} of idleness, a")
                });
                format!("After {when} {one} {verb} {}", about(takes))
            }
            Self::LateGpu { index, wait, others } => {
                format!("GPU {index} starts kernels {wait} after the call, the others {others}")
            }
            Self::QuotaUsedUp { ref program, times } => {
                let name = program.as_deref().map_or("Your program".to_owned(), printable);
                format!("{name} ran out of CPU quota {}", counted(times, "time", "times"))
            }
            Self::SlowKernel { fastest, usual } => {
                format!("Throttled, the kernel takes {fastest} at best, instead of {usual}")
            }
            Self::SettlesSlower { fast, slow } => {
                format!("The {many} start at {fast} and settle at {slow}, {LIKE_A_GOVERNOR}")
            }
            Self::SlowOnLowClocks { ref clocks, fast, slow } => {
                let names: Vec<_> = clocks.iter().map(ToString::to_string).collect();
                let are = if names.len() > 1 { "clocks are" } else { "clock is" };
                format!(
                    "In total, a {one} takes {slow} instead of {fast} while the {} {are} low",
                    names.join(" and ")
                )
            }
            Self::SlowOnFreeClocks { metric, median, ratio } => format!(
                "The median {metric} takes {median}, {ratio:.1} times the reference, on clocks that are not pinned"
            ),
            Self::ClocksHeldDown { share } => {
                format!("The clocks were held down {:.0}% of the time", share * 100.0)
            }
        }
    }
}

/// For a period that is left out because it equals the step of a traced program.
pub fn own_rhythm_note(period: &Period) -> String {
    let stalls = Symptom::of_period(period, Subject::Trace).in_words(Subject::Trace);
    format!(
        "{stalls}. That is the rhythm of the program's own loop, so it is not listed as a period."
    )
}

fn why(reason: Reason) -> &'static str {
    match reason {
        Reason::FirstUse => "for a first use",
        Reason::Allocation => "while another thread allocated or freed memory",
        Reason::OtherLoad => "while another thread loaded code",
        Reason::Ioctl => "in an ioctl of the launching thread",
        Reason::Profiler => "while the profiler did its own work",
        Reason::NodeTracing => "in the call of a graph that the profiler follows node by node",
        Reason::AfterPause => "after a pause",
        Reason::RoutineCall => "in the call, always at the same places in the program",
        Reason::RoutineQueue => "for the GPU, always at the same places in the program",
        Reason::Call => "in the call, with nothing in the trace to say why",
        Reason::Queue => "for an idle GPU",
    }
}
