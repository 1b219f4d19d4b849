//! One loop of a process, from its first frames to the end of its segment.

use itertools::Itertools;

use super::chain::Chain;
use super::discovery::FEWEST_TURNS;
use super::frame::Frame;
use super::relations::Link;
use super::rhythm::{Rhythm, is_near};
use super::schedule::{Schedule, WINDOW};
use super::segments::Segments;
use super::series::{Context, Series, beat_of};
use super::stage::{StageId, Stages};
use super::warm_up;
use crate::model::facts::Hints;
use crate::model::program::PaceKind;
use crate::model::quantiles::{median, most_common};
use crate::model::text::hertz;
use crate::model::{Device, Event, LoopName, Moment, Nanos, SegmentStart, Subject};

const NOT_AWAITED: &str = "No driver call waits for these launches, so a cycle is only the host's \
    part. A stream synchronisation after them adds the GPU's.";
const SPINS: &str = "The thread spins to keep time, so a cycle reaches only from its first call to \
    its last. --cycle with an NVTX range adds the program's own code around them.";

/// What a segment's start says of where its loop runs.
pub trait Surroundings {
    /// The process and the thread, without a label.
    fn name(&self, tid: u32) -> LoopName;
    fn device(&self, index: u8) -> Device;
}

pub struct Track {
    chain: Chain,
    /// All of its stages, when one more has just been found.
    pub new_links: Option<Vec<Link>>,
    /// Its frames, until there are enough to show its rhythm.
    opening: Vec<Frame>,
    pub series: Option<Series>,
    pub device: Option<Device>,
    /// The threads of its latest frames.
    pub threads: Vec<u32>,
    /// The program went on to other work after the cycle that ended then.
    pub left_after: Option<Moment>,
    given: Option<Nanos>,
}

impl Track {
    pub fn new(links: Vec<Link>, given: Option<Nanos>) -> Self {
        let (opening, threads) = Default::default();
        Self {
            chain: Chain::new(links),
            new_links: None,
            opening,
            series: None,
            device: None,
            threads,
            left_after: None,
            given,
        }
    }

    pub fn stages(&self) -> impl Iterator<Item = StageId> {
        self.chain.stages()
    }

    pub fn main_stage(&self) -> StageId {
        let links = self.chain.links();
        links.iter().find(|link| link.is_main).unwrap_or(&links[0]).stage
    }

    /// Takes in the frames that have passed all stages. Without `now`, no more are coming.
    pub fn assemble(&mut self, stages: &mut Stages, now: Option<Moment>, context: &mut Context) {
        let Self { chain, series, opening, new_links, .. } = self;
        chain.advance(stages, now.filter(|_| new_links.is_none()), |frame| match series {
            Some(series) => series.push(frame, context),
            None => opening.push(frame),
        });
        if let Some(links) = new_links.take() {
            chain.relink(links, stages);
        }
        let recent = self.stages().flat_map(|id| stages[id].recent.iter().rev().take(8));
        self.threads =
            recent.sorted_by_key(|turn| turn.launches == 0).map(|it| it.tid).unique().collect();
        let main = &mut stages[self.main_stage()];
        let calls = median(main.recent.iter().map(|turn| u64::from(turn.calls))).unwrap_or(1);
        if let Some(series) = self.series.as_ref().filter(|_| main.lost_calls >= calls) {
            let count = main.lost_calls / calls;
            main.lost_calls %= calls;
            context.events.push(Event::Dropped { segment: series.id, at: series.latest, count });
        }
    }

    /// Whether it has the frames to open a segment. A few ranges are all that the user asked for.
    pub fn is_ready(&self, is_ranged: bool, is_last: bool) -> bool {
        let needed = if is_last || is_ranged { 1 } else { FEWEST_TURNS / 2 };
        self.series.is_none() && self.opening.len() >= needed
    }

    pub fn open(
        &mut self,
        hints: &Hints,
        surroundings: &impl Surroundings,
        segments: &mut Segments,
        context: &mut Context,
    ) {
        let (frames, range) = (std::mem::take(&mut self.opening), hints.cycle.as_deref());
        let beats_of = |frames: &[Frame]| {
            frames.iter().map(|frame| beat_of(frame, range.is_some())).collect_vec()
        };
        let latest = &frames[frames.len().saturating_sub(WINDOW).max(frames.len() / 4)..];
        let latest_rhythm = Rhythm::of(&beats_of(latest)).unwrap_or_default();
        let (warm_up, steady) = frames.split_at(if hints.is_warm {
            0
        } else {
            warm_up::length(&frames, &latest_rhythm)
        });
        let Some(first) = steady.first() else { return };
        // A loop that has slowed down already is held to the period that it began with.
        let opening = beats_of(&steady[..steady.len().min(WINDOW)]);
        let rhythm = Rhythm::of(&opening).filter(Rhythm::has_timer).unwrap_or(latest_rhythm);

        let tid = most_common(latest.iter().map(|frame| frame.tid)).unwrap_or(first.tid);
        let device = most_common(latest.iter().filter_map(|frame| frame.device));
        self.device = device.map(|index| surroundings.device(index));
        let mut name = surroundings.name(tid);
        let schedule = Schedule::new(rhythm, self.given).opening_with(&opening);
        name.label =
            segments.unique(&name, label(range, name.thread.as_deref(), schedule.rhythm()));
        let is_awaited =
            latest.iter().any(|frame| frame.is_awaited || frame.first_launch.is_none());
        let notes = [(!is_awaited, NOT_AWAITED), (rhythm.kind == PaceKind::Spinning, SPINS)];
        let notes = notes.into_iter().filter(|note| note.0 && range.is_none());
        let id = segments.begin(&name);
        context.events.push(Event::SegmentStart(Box::new(SegmentStart {
            id,
            at: first.first - rhythm.work,
            subject: Subject::Program,
            program: Some(name),
            device: self.device.clone(),
            tells_absences: true,
            notes: notes.map(|note| note.1.to_owned()).collect(),
            ..SegmentStart::default()
        })));

        let keeps_it = self.given.is_some_and(|given| is_near(rhythm.interval, given));
        segments.is_period_kept |= keeps_it;
        self.given.take_if(|_| keeps_it);
        let mut series = Series::new(id, schedule, range.is_some(), warm_up, first);
        steady.iter().for_each(|frame| series.push(frame.clone(), context));
        self.series = Some(series);
    }

    pub fn send(&mut self, now: Option<Moment>, segments: &Segments, context: &mut Context) {
        let Some(series) = &mut self.series else { return };
        if self.given.take_if(|_| segments.is_period_kept).is_some() {
            series.schedule.forget_given();
        }
        series.advance(now, context);
    }

    pub fn end(&mut self, segments: &mut Segments, events: &mut Vec<Event>) {
        if let Some(series) = self.series.take() {
            segments.end(series.id);
            events.push(Event::SegmentEnd { segment: series.id, at: series.latest });
        }
    }
}

/// "60 Hz", "thread mapper, 2 Hz", "frame, flat out".
fn label(range: Option<&str>, thread: Option<&str>, rhythm: &Rhythm) -> String {
    let rate = match rhythm.kind {
        _ if rhythm.interval == Nanos::ZERO => None,
        PaceKind::Timer | PaceKind::Spinning => Some(hertz(rhythm.interval)),
        PaceKind::FixedRest => Some(format!("about {}", hertz(rhythm.interval))),
        PaceKind::FlatOut => Some("flat out".to_owned()),
        PaceKind::Irregular => Some("no steady rate".to_owned()),
    };
    let thread = thread.map(|name| format!("thread {name}"));
    range.map(str::to_owned).into_iter().chain(thread).chain(rate).join(", ")
}
