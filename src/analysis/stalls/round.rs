//! A round is the unit that can stall: one cycle of a loop, or one launch on each of the probe's
//! streams, laid out on one timeline.

use strum::VariantArray;

use crate::model::program::Absence;
use crate::model::{Moment, Nanos, Phase, Point, Sample, TraceMark};

const PHASES: usize = Phase::VARIANTS.len();

/// A round's parts follow one another without overlap, and add up to its length.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Round {
    pub thread: u16,
    pub begins: Moment,
    /// The time in each phase. Where an instant is missing, the time of the phases around it is all
    /// counted under the first of them.
    pub parts: [Nanos; PHASES],
    /// Whether each part is the time of that phase alone.
    pub known: [bool; PHASES],
    /// Whether the source gives both the start of the call and the start of the kernel.
    pub has_launch: bool,
    /// How long before the last call returned the GPU began, as it does in a burst of launches.
    pub head_start: Nanos,
    /// Whether `begins` is a due time on a schedule, rather than the first call.
    pub scheduled: bool,
    /// The last instant that is known for all of the round's launches.
    pub reaches: Point,
    /// The time since the thread's previous round began.
    pub interval: Option<Nanos>,
    /// The time since the thread's previous round ended. It is negative if the two overlap.
    pub idle: Option<Nanos>,
    /// The cycles that never ran just before this one, if the source reports them.
    pub absence: Option<Absence>,
    /// Whether the source gives both the return of the last call and the end of the GPU's work.
    pub has_after_call: bool,
}

/// The spans in which another process's use of the GPU shows, even where the host's jitter hides it
/// in the whole round.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum GpuSpan {
    /// From the first call to the GPU's start.
    Launch,
    /// From the last call's return to the GPU's end.
    AfterCall,
    /// From the GPU's start to its end.
    Exec,
}

impl GpuSpan {
    pub const COUNT: usize = 3;
    pub const ALL: [Self; Self::COUNT] = [Self::Launch, Self::AfterCall, Self::Exec];
}

impl Round {
    pub fn length(&self) -> Nanos {
        self.parts.iter().copied().sum()
    }

    pub fn gpu_span(&self, span: GpuSpan) -> Option<Nanos> {
        let [_, call, queue, exec, _] = self.parts;
        match span {
            GpuSpan::Launch => {
                self.has_launch.then_some((call + queue - self.head_start).max(Nanos::ZERO))
            }
            GpuSpan::AfterCall => self.has_after_call.then_some(queue + exec),
            GpuSpan::Exec => Some(self.part(Phase::Exec)? + self.head_start),
        }
    }

    pub fn part(&self, phase: Phase) -> Option<Nanos> {
        self.known[phase as usize].then_some(self.parts[phase as usize])
    }

    /// The round, extended back over the time in which the loop was idle although cycles were due.
    pub fn since_idle(mut self) -> Self {
        if let Some(absence) = self.absence.filter(|it| it.idle && it.since < self.begins) {
            self.parts[0] += self.begins - absence.since;
            self.begins = absence.since;
        }
        self
    }

    pub fn overlaps_the_last(&self) -> bool {
        self.idle.is_some_and(|idle| idle < Nanos::ZERO)
    }

    pub fn ends(&self) -> Moment {
        self.begins + self.length()
    }

    /// The round without the time that it spent between `from` and `to`.
    pub fn without(mut self, from: Moment, to: Moment) -> Self {
        let mut cursor = self.begins;
        if from <= self.begins {
            self.begins = to.clamp(self.begins, self.ends());
        }
        for part in &mut self.parts {
            let end = cursor + *part;
            *part = *part - (end.min(to) - cursor.max(from)).max(Nanos::ZERO);
            cursor = end;
        }
        self
    }

    /// The round of one sample, up to the instant `last`. It is `None` with fewer than two
    /// instants.
    pub fn of(sample: &Sample, last: Point) -> Option<Self> {
        let points = &Point::VARIANTS[..=last as usize];
        let present = || points.iter().filter_map(|&point| Some((point, sample.at(point)?)));
        let mut instants = present();
        let (mut from, begins) = instants.next()?;
        let ends = present().next_back().filter(|(point, _)| *point != from)?.1.max(begins);
        let early = sample.at(Point::Return).zip(sample.at(Point::Start));
        let mut round = Self {
            thread: sample.thread,
            begins,
            parts: [Nanos::ZERO; PHASES],
            known: [false; PHASES],
            has_launch: sample.at(Point::Submit).and(sample.at(Point::Start)).is_some(),
            head_start: early
                .map_or(Nanos::ZERO, |(returned, start)| (returned - start).max(Nanos::ZERO)),
            scheduled: from == Point::Due,
            reaches: from,
            interval: None,
            idle: None,
            absence: None,
            has_after_call: sample.at(Point::Return).and(sample.at(Point::End)).is_some()
                && last >= Point::End,
        };
        let mut cursor = begins;
        for (point, at) in instants {
            let at = at.clamp(cursor, ends);
            round.parts[from as usize] = at - cursor;
            round.known[from as usize] = point as usize == from as usize + 1;
            (from, cursor) = (point, at);
        }
        round.reaches = from;
        Some(round)
    }

    /// The round of a traced launch. It runs from when the program's own earlier work was out of
    /// the way until the kernel starts. Of the kernel's run time, only an overrun is added.
    pub fn of_traced(sample: &Sample, mark: TraceMark) -> Option<Self> {
        const EXEC: usize = Phase::Exec as usize;
        let mut round = Self::of(sample, Point::Start)?;
        (round.parts[EXEC], round.known[EXEC]) = (mark.overrun, mark.overrun > Nanos::ZERO);
        Some(round.without(round.begins, round.begins + mark.backlog))
    }

    /// Adds the launch on the next stream. The host's calls add up, since they follow one another.
    /// After the last call, only the launch that ends last counts.
    pub fn joined(mut self, next: &Self) -> Self {
        const HOST: usize = Phase::Queue as usize;
        (self.reaches, self.head_start) = (self.reaches.min(next.reaches), Nanos::ZERO);
        let calls_end = |round: &Self| round.begins + round.parts[..HOST].iter().copied().sum();
        let (returned, all_returned) = (calls_end(&self), calls_end(&self).max(calls_end(next)));
        let last = if next.ends() >= self.ends() { *next } else { self };
        let call = next.parts[Phase::Call as usize].min(all_returned - returned);
        self.parts[Phase::Call as usize] += call;
        self.parts[Phase::Wake as usize] += all_returned - returned - call;
        self.parts[HOST..].copy_from_slice(&last.without(last.begins, all_returned).parts[HOST..]);
        self
    }
}
