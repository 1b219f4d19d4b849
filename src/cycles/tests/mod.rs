//! Call lists go through the finder, as they would live: real ones, and made-up ones.

mod applications;
mod made_up;
mod program;
mod real;
mod timers;

use super::{Finder, Segments};
use crate::model::facts::{Fact, Hints, Observed};
use crate::model::program::{CycleRole, Pace};
use crate::model::quantiles::median;
use crate::model::{Event, Metric, Moment, Nanos, Sample};

const POLL_EVERY: Nanos = Nanos::millis(40);

/// What was said of one loop.
#[derive(Default)]
struct Found {
    label: String,
    /// When its segment opened.
    at: Moment,
    samples: Vec<Sample>,
    /// How many of those came before the program ended.
    sent_live: usize,
    absent: u64,
    dropped: u64,
    warm_up: usize,
    paces: Vec<Pace>,
    notes: Vec<String>,
    is_withdrawn: bool,
}

impl Found {
    fn totals(&self) -> impl Iterator<Item = Nanos> {
        self.samples.iter().filter_map(|sample| sample.metric(Metric::Total))
    }

    fn median(&self) -> Nanos {
        median(self.totals()).unwrap_or_default()
    }

    /// The numbers of the cycles that took longer than this, with their milliseconds.
    fn over(&self, millis: i64) -> Vec<(usize, i64)> {
        let rounded = self.totals().map(|total| (total.as_f64() / 1e6).round() as i64);
        rounded.enumerate().filter(|&(_, total)| total > millis).collect()
    }
}

/// The loops, those with the most cycles first, and the warnings. Each fact has the moment at
/// which it became known.
fn find(mut facts: Vec<(Moment, Fact)>, hints: Hints) -> (Vec<Found>, Vec<String>) {
    facts.sort_by_key(|(at, _)| *at);
    let mut finder =
        Finder::new(Observed { name: "robot".to_owned(), hints, ..Observed::default() });
    let (mut segments, mut loops, mut warnings) = (Segments::default(), Vec::new(), Vec::new());
    let mut now = Moment::START;
    let mut add = |fact: &Fact, now: Moment| {
        if *fact == Fact::End {
            loops.iter_mut().for_each(|found: &mut Found| found.sent_live = found.samples.len());
        }
        let mut events = Vec::new();
        finder.add(fact, &mut segments, &mut events);
        events.into_iter().for_each(|event| note(event, now, &mut loops, &mut warnings));
    };
    for (at, fact) in &facts {
        while now + POLL_EVERY < *at {
            now += POLL_EVERY;
            add(&Fact::Now(now), now);
        }
        add(fact, now);
    }
    add(&Fact::End, now);
    loops.retain(|found: &Found| !found.is_withdrawn);
    loops.sort_by_key(|found: &Found| std::cmp::Reverse(found.samples.len()));
    (loops, warnings)
}

fn note(mut event: Event, now: Moment, loops: &mut Vec<Found>, warnings: &mut Vec<String>) {
    let index = event.segment_mut().map_or(0, |id| id.0 as usize);
    match event {
        Event::SegmentStart(start) => loops.push(Found {
            label: start.program.unwrap().label,
            at: now,
            notes: start.notes,
            ..Found::default()
        }),
        Event::Samples { samples, .. } => loops[index].samples.extend(samples),
        Event::Absent { absence, .. } => loops[index].absent += absence.count,
        Event::Dropped { count, .. } => loops[index].dropped += count,
        Event::Pace { pace, .. } => loops[index].paces.push(pace),
        Event::Cycles { cycles, .. } => {
            loops[index].warm_up += cycles.iter().filter(|it| it.role == CycleRole::WarmUp).count();
        }
        Event::Withdrawn { .. } => loops[index].is_withdrawn = true,
        Event::Warning { text } => warnings.push(text),
        _ => {}
    }
}
