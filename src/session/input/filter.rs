//! Keeps a part of an event stream: some segments, some devices or a range of time.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use super::Events;
use crate::model::system::SystemEvent;
use crate::model::trace::TraceFilter;
use crate::model::{Event, Failure, Moment, Sample, SegmentId, SegmentStart};

/// Keeps the given segments, or all if the set is empty.
pub fn only_segments(events: Events, segments: BTreeSet<SegmentId>) -> Events {
    if segments.is_empty() {
        return events;
    }
    Box::new(Filtered::new(events, TraceFilter::default(), segments))
}

/// For an input that is no profiler trace: it has times and perhaps devices, but no names.
pub fn filtered(events: Events, filter: &TraceFilter, format: &str) -> Result<Events, Failure> {
    if filter.process.is_some() || filter.kernel.is_some() || filter.cycle.is_some() {
        return Err(Failure::input(format!(
            "it is {format}, and --process, --kernel and --cycle apply only to profiler traces. \
             Leave them out"
        )));
    }
    if filter.devices.is_empty() && filter.from.or(filter.to).is_none() {
        return Ok(events);
    }
    Ok(Box::new(Filtered::new(events, filter.clone(), BTreeSet::new())))
}

struct Filtered {
    /// `None` once the input has ended.
    events: Option<Events>,
    filter: TraceFilter,
    segments: BTreeSet<SegmentId>,
    /// Wanted segments that began before `--from`. Each starts with its first sample after it.
    early: BTreeMap<SegmentId, Box<SegmentStart>>,
    kept: BTreeSet<SegmentId>,
    ready: VecDeque<Event>,
    any_samples: bool,
    /// For the message when nothing is left.
    latest: Moment,
    devices_seen: BTreeSet<u32>,
    last_segment: SegmentId,
    /// The device of the input's first segment, which is the one that the readings are of.
    read_device: Option<Option<u32>>,
    /// The device of the first wanted segment, which all that follows takes to be that one.
    first_device: Option<Option<u32>>,
}

impl Filtered {
    fn new(events: Events, filter: TraceFilter, segments: BTreeSet<SegmentId>) -> Self {
        Self {
            events: Some(events),
            filter,
            segments,
            early: BTreeMap::new(),
            kept: BTreeSet::new(),
            ready: VecDeque::new(),
            any_samples: false,
            latest: Moment::START,
            devices_seen: BTreeSet::new(),
            last_segment: SegmentId(0),
            read_device: None,
            first_device: None,
        }
    }

    fn apply(&mut self, mut event: Event) {
        let until = self.filter.to.unwrap_or(Moment(i64::MAX));
        let keep = match &mut event {
            Event::SegmentStart(start) => self.start(start),
            Event::Samples { segment, samples } => self.samples(*segment, samples),
            Event::Cycles { segment, cycles, .. } => {
                cycles.retain(|cycle| self.filter.covers(cycle.submit));
                self.kept.contains(segment)
            }
            // These precede their samples, so a segment that has yet to start must start now.
            Event::Stages { segment, times } => {
                times.begins.iter().any(|&time| self.filter.covers(time)) && self.reach(*segment)
            }
            Event::Pace { segment, at, .. } => *at <= until && self.reach(*segment),
            Event::Absent { segment, absence } => {
                self.filter.covers(absence.since) && self.reach(*segment)
            }
            Event::Doubt { segment, .. }
            | Event::Withdrawn { segment }
            | Event::StopWithdrawn { segment } => self.kept.contains(segment),
            Event::SegmentEnd { segment, at } => {
                *at = until.min(*at);
                self.early.remove(segment);
                self.kept.contains(segment)
            }
            Event::Gap { segment, from, to, .. } => {
                *to = until.min(*to);
                self.kept.contains(segment) && from <= to
            }
            Event::Clock { segment, at, .. }
            | Event::Dropped { segment, at, .. }
            | Event::Backoff { segment, at, .. }
            | Event::Blocked { segment, at, .. } => {
                self.kept.contains(segment) && self.filter.covers(*at)
            }
            &mut (Event::Stopped { segment, .. } | Event::Failed { segment, .. }) => {
                self.kept.contains(&segment)
                    && event.time().is_some_and(|at| self.filter.covers(at))
            }
            Event::Trace { segment, .. }
            | Event::Kernels { segment, .. }
            | Event::BulkWork { segment, .. } => self.kept.contains(segment),
            Event::Halted { at } | Event::Refused { at, .. } => self.filter.covers(*at),
            Event::System(SystemEvent::Reading(reading)) => {
                if self.first_device.is_some() && self.first_device != self.read_device {
                    reading.forget_gpu();
                }
                self.filter.covers(reading.at)
            }
            Event::System(SystemEvent::Activity(activity)) => self.filter.covers(activity.at),
            Event::System(SystemEvent::Machine(_)) | Event::Process(_) => self.latest <= until,
            Event::Run(_)
            | Event::Tegrastats(_)
            | Event::Warning { .. }
            | Event::Facts { .. }
            | Event::Missing { .. } => true,
            Event::Stacks(looks) => looks.looks.iter().any(|look| self.filter.covers(look.0)),
        };
        self.ready.extend(keep.then_some(event));
    }

    fn start(&mut self, start: &SegmentStart) -> bool {
        let (device, devices) = (start.device.as_ref().map(|it| it.index), &self.filter.devices);
        self.devices_seen.extend(device);
        self.last_segment = self.last_segment.max(start.id);
        let wanted = (self.segments.is_empty() || self.segments.contains(&start.id))
            && (devices.is_empty() || device.is_some_and(|index| devices.contains(&index)));
        self.read_device.get_or_insert(device);
        self.first_device = self.first_device.or(wanted.then_some(device));
        if let Some(at) = self.filter.from.filter(|&from| wanted && start.at < from) {
            self.early.insert(start.id, Box::new(SegmentStart { at, ..start.clone() }));
        }
        wanted && self.filter.covers(start.at) && self.kept.insert(start.id)
    }

    fn samples(&mut self, segment: SegmentId, samples: &mut Vec<Sample>) -> bool {
        self.latest = samples.iter().filter_map(Sample::ends).fold(self.latest, Moment::max);
        samples.retain(|sample| sample.begins().is_some_and(|time| self.filter.covers(time)));
        let keep = !samples.is_empty() && self.reach(segment);
        self.any_samples |= keep;
        keep
    }

    /// Starts the segment if it was waiting for the range, and tells whether it is kept.
    fn reach(&mut self, segment: SegmentId) -> bool {
        if let Some(start) = self.early.remove(&segment) {
            self.kept.insert(segment);
            self.ready.push_back(Event::SegmentStart(start));
        }
        self.kept.contains(&segment)
    }

    fn empty_result_error(&self) -> Option<Failure> {
        let missing = self.filter.devices.iter().find(|index| !self.devices_seen.contains(index));
        Some(Failure::input(if let Some(id) = self.segments.difference(&self.kept).next() {
            format!("there is no segment {}: the last is {}", id.0, self.last_segment.0)
        } else if missing.is_some() && self.devices_seen.is_empty() {
            "it does not say which GPU a launch ran on. Leave --device out".to_owned()
        } else if let Some(index) = missing {
            format!(
                "it has no launches on GPU {index}, only on {:?}",
                Vec::from_iter(&self.devices_seen)
            )
        } else if !self.any_samples {
            let end = self.latest.since_start();
            format!("the flags leave no launches. Times count from the run's start, up to {end}")
        } else {
            return None;
        }))
    }
}

impl Iterator for Filtered {
    type Item = Result<Event, Failure>;

    fn next(&mut self) -> Option<Self::Item> {
        while self.ready.is_empty() {
            match self.events.as_mut()?.next() {
                Some(Ok(event)) => self.apply(event),
                last => {
                    self.events = None;
                    return last.or_else(|| self.empty_result_error().map(Err));
                }
            }
        }
        self.ready.pop_front().map(Ok)
    }
}
