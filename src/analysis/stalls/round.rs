//! The unit that can stall: one launch on each stream, laid out on one timeline.

use strum::VariantArray;

use crate::model::program::Absence;
use crate::model::{Moment, Nanos, Phase, Point, Sample, TraceMark};

const PHASES: usize = Phase::VARIANTS.len();

/// Its parts follow one another and add up to its length.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Round {
    pub thread: u16,
    pub begins: Moment,
    /// A span that covers several phases, for lack of instants, stands at the first of them.
    pub parts: [Nanos; PHASES],
    /// Whether each part is that phase alone.
    pub known: [bool; PHASES],
    /// The source tells when the call began and when the kernel did.
    pub has_launch: bool,
    /// How long before the last call returned the GPU began, as it does in a burst of launches.
    pub head_start: Nanos,
    /// It begins when it was due.
    pub scheduled: bool,
    /// The last instant that all of its launches have.
    pub reaches: Point,
    /// Since the thread's previous round began.
    pub interval: Option<Nanos>,
    /// Since that round ended: negative if the two overlap.
    pub idle: Option<Nanos>,
    /// The cycles just before it that never ran, where the source tells of them.
    pub absence: Option<Absence>,
    /// The source tells when the last call returned and when the GPU was done.
    pub has_after_call: bool,
}

/// The spans in which a rival shows, even where the host's jitter hides it in the whole round.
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

    /// The round with the time before it in which the loop stood idle while cycles fell due.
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

    /// `None` for a sample with fewer than two instants.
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

    /// A traced launch counts until its kernel starts, from when the program's own work let it.
    /// Of the kernel, only an overrun counts.
    pub fn of_traced(sample: &Sample, mark: TraceMark) -> Option<Self> {
        const EXEC: usize = Phase::Exec as usize;
        let mut round = Self::of(sample, Point::Start)?;
        (round.parts[EXEC], round.known[EXEC]) = (mark.overrun, mark.overrun > Nanos::ZERO);
        Some(round.without(round.begins, round.begins + mark.backlog))
    }

    /// The calls follow one another. After the last, only the launch that ends last matters.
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
