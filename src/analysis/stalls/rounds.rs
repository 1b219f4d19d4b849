//! Gathers each thread's samples into rounds.

use std::collections::BTreeMap;

use super::round::Round;
use crate::model::program::Absence;
use crate::model::{Moment, Point, Sample};

#[derive(Clone)]
pub struct Rounds {
    /// The number of launches in a round, if the source gives it.
    width: Option<u16>,
    threads: BTreeMap<u16, ThreadRounds>,
    /// The cycles that never ran, to be attached to the next round.
    absence: Option<Absence>,
}

#[derive(Clone, Default)]
struct ThreadRounds {
    /// The round that more launches may join, and the slot of its latest launch.
    open: Option<(Round, u16)>,
    /// When the thread's latest round began and ended.
    latest: Option<(Moment, Moment)>,
}

impl Rounds {
    pub fn new(width: Option<u16>) -> Self {
        Self { width, threads: BTreeMap::new(), absence: None }
    }

    pub fn absent(&mut self, absence: Absence) {
        self.absence = Some(absence);
    }

    /// Returns the round that this sample completes. Call `ended_by` first.
    pub fn push(&mut self, sample: &Sample) -> Option<Round> {
        if let Some(mark) = sample.trace {
            return Round::of_traced(sample, mark).filter(|_| !mark.first_use);
        }
        let launch = Round::of(sample, Point::Done)?;
        let thread = self.threads.entry(sample.thread).or_default();
        let round = match thread.open.take() {
            Some((round, _)) => round.joined(&launch),
            None => Round {
                interval: thread.latest.map(|(began, _)| launch.begins - began),
                idle: thread.latest.map(|(_, ended)| launch.begins - ended),
                absence: self.absence.take(),
                ..launch
            },
        };
        thread.latest = Some((round.begins, round.ends()));
        let full = self.width.is_some_and(|width| sample.slot >= width.saturating_sub(1));
        thread.open = (!full).then_some((round, sample.slot));
        full.then_some(round)
    }

    /// Takes the open round that this sample cannot join.
    pub fn ended_by(&mut self, next: &Sample) -> Option<Round> {
        let open = &mut self.threads.get_mut(&next.thread)?.open;
        Some(open.take_if(|(_, slot)| next.slot <= *slot)?.0)
    }

    pub fn finish(&mut self) -> Vec<Round> {
        self.threads.values_mut().filter_map(|thread| Some(thread.open.take()?.0)).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::{Nanos, TraceMark};

    fn only_round(samples: &[Sample]) -> Round {
        let mut rounds = Rounds::new(None);
        let mut found = Vec::new();
        for sample in samples {
            found.extend(rounds.ended_by(sample));
            found.extend(rounds.push(sample));
        }
        found.extend(rounds.finish());
        assert_eq!(found.len(), 1);
        found[0]
    }

    #[test]
    fn a_kernel_that_ran_inside_its_call_is_not_counted_again() {
        let round = only_round(&[Sample::complete([0, 1, 400, 10, 12, 402].map(Moment))]);
        assert_eq!(round.parts, [1, 399, 0, 0, 2].map(Nanos));
    }

    #[test]
    fn a_delay_that_every_stream_saw_counts_once() {
        let first = Sample::complete([0, 1, 5, 1_000, 1_002, 1_006].map(Moment));
        let mut second = Sample::complete([5, 6, 10, 1_003, 1_005, 1_007].map(Moment));
        second.slot = 1;
        assert_eq!(only_round(&[first, second]).parts, [2, 8, 993, 2, 2].map(Nanos));
    }

    #[test]
    fn a_traced_launch_loses_its_backlog_and_its_kernel() {
        let mut sample = Sample::EMPTY;
        let instants = [(Point::Submit, 0), (Point::Return, 5), (Point::Start, 900)];
        for (point, at) in instants.into_iter().chain([(Point::End, 5_000)]) {
            sample.set(point, Moment(at));
        }
        sample.trace = Some(TraceMark { backlog: Nanos(800), ..TraceMark::default() });
        let round = only_round(&[sample]);
        assert_eq!((round.begins, round.length()), (Moment(800), Nanos(100)));
    }
}
