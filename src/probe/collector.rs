//! Turns the messages of one device's threads into events.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use crossbeam_channel::{Receiver, bounded};

use super::clock::Exchange;
use super::gpu_state::GpuState;
use super::message::{InFlight, Message, Outbox, RawSample, Signals};
use crate::model::pacing::Governor;
use crate::model::{ClockFit, Event, GapReason, Knobs, Moment, Nanos, Point, Sample, SegmentId};

/// The channel holds half a second of samples at the highest rate that we have measured.
const CAPACITY: usize = 1 << 16;
/// A launch that has been in flight this long is shown before it ends.
const BLOCKED_AFTER: Nanos = Nanos::millis(250);
const BLOCKED_EVERY: Nanos = Nanos::millis(100);
/// A smaller correction of the GPU's clock is ordinary drift, and not worth a warning.
const JUMP: Nanos = Nanos::micros(5);

pub struct Collector {
    pub segment: SegmentId,
    channel: Receiver<Message>,
    governor: Governor,
    signals: Arc<Signals>,
    launches_in_flight: Vec<Arc<InFlight>>,
    exchanges: Vec<Exchange>,
    samples: Vec<Sample>,
    /// The largest error bound among the samples since the last calibration.
    widest: Nanos,
    jump_reported: bool,
    blocked_reported_at: Moment,
}

impl Collector {
    pub fn new(segment: SegmentId, state: &GpuState) -> (Self, Outbox) {
        let governor = state.governor.restarted();
        let (sender, channel) = bounded(CAPACITY);
        let signals = Arc::new(Signals::default());
        signals.auto_interval.store(governor.interval().0, Relaxed);
        let collector = Self {
            governor,
            segment,
            channel,
            signals: Arc::clone(&signals),
            launches_in_flight: Vec::new(),
            exchanges: Vec::new(),
            samples: Vec::new(),
            widest: Nanos::ZERO,
            jump_reported: false,
            blocked_reported_at: Moment::START,
        };
        (collector, Outbox { channel: sender, signals })
    }

    /// Registers a submitting thread, and returns the cell in which it publishes its launch in
    /// flight.
    pub fn add_thread(&mut self) -> Arc<InFlight> {
        let in_flight = Arc::default();
        self.launches_in_flight.push(Arc::clone(&in_flight));
        in_flight
    }

    /// Applies the calibrations that were made during the set-up, before the segment, and returns
    /// the fit.
    pub fn finish_set_up(&mut self, state: &mut GpuState) -> Option<ClockFit> {
        while let Ok(message) = self.channel.try_recv() {
            match message {
                Message::Exchange(exchange) => self.exchanges.push(exchange),
                Message::Calibrated { from, .. } => {
                    state.clock_map.calibrate(&std::mem::take(&mut self.exchanges));
                    state.calibrated_since.get_or_insert(from);
                }
                Message::Sample(_) | Message::Rested { .. } => {}
            }
        }
        state.clock_map.fit()
    }

    pub fn drain(
        &mut self,
        state: &mut GpuState,
        knobs: &Knobs,
        now: Moment,
        events: &mut Vec<Event>,
    ) {
        let segment = self.segment;
        // Take only what is queued now, or a thread that launches flat out would keep this loop
        // going.
        for _ in 0..self.channel.len() {
            match self.channel.try_recv() {
                Ok(Message::Sample(raw)) => self.place(raw, state, knobs),
                Ok(Message::Exchange(exchange)) => self.exchanges.push(exchange),
                Ok(Message::Calibrated { from, to, cycles }) => {
                    self.flush(events);
                    events.push(Event::Gap { segment, from, to, reason: GapReason::Calibration });
                    self.recalibrate(state, to, cycles, events);
                }
                Ok(Message::Rested { from, to }) => {
                    self.flush(events);
                    events.push(Event::Gap { segment, from, to, reason: GapReason::Rest });
                }
                Err(_) => break,
            }
        }
        self.flush(events);
        self.signals.auto_interval.store(self.governor.interval().0, Relaxed);
        self.signals.rest_until.store(self.governor.rest_until().0, Relaxed);
        state.governor.clone_from(&self.governor);

        let count = self.signals.dropped.swap(0, Relaxed);
        if count > 0 {
            events.push(Event::Dropped { segment, at: now, count });
        }
        let active = self.governor.backing_off();
        if self.signals.backing_off.swap(active, Relaxed) != active {
            events.push(Event::Backoff { segment, at: now, active });
        }
        let oldest = self.launches_in_flight.iter().filter_map(|in_flight| in_flight.now()).min();
        if let Some((since, phase)) = oldest
            && now - since > BLOCKED_AFTER
            && now - self.blocked_reported_at > BLOCKED_EVERY
        {
            self.blocked_reported_at = now;
            events.push(Event::Blocked { segment, since, at: now, phase });
        }
    }

    fn place(&mut self, raw: RawSample, state: &mut GpuState, knobs: &Knobs) {
        let mut sample = Sample::EMPTY;
        (sample.thread, sample.slot) = (raw.thread, raw.slot);
        sample.set(Point::Due, raw.due);
        sample.set(Point::Submit, raw.submit);
        sample.set(Point::Return, raw.returned);
        sample.set(Point::Done, raw.done);
        let place = |stamp| state.clock_map.place(stamp, raw.submit, raw.done);
        match place(raw.start).zip(place(raw.end)) {
            Some((start, end)) => {
                sample.set(Point::Start, start.at);
                sample.set(Point::End, end.at);
                self.widest = self.widest.max(start.error_bound);
            }
            // The stamps do not fit the clock map: keep the host's instants, and calibrate again.
            None => self.signals.recalibrate.store(true, Relaxed),
        }
        self.governor.observe(&sample, knobs);
        self.samples.push(sample);
    }

    fn recalibrate(
        &mut self,
        state: &mut GpuState,
        at: Moment,
        cycles: Option<(u64, u64)>,
        events: &mut Vec<Event>,
    ) {
        let map = &mut state.clock_map;
        let jump = map.calibrate(&std::mem::take(&mut self.exchanges));
        if let Some(jump) = jump.filter(|jump| jump.0.abs() > JUMP.0)
            && !std::mem::replace(&mut self.jump_reported, true)
        {
            let text = format!(
                "The clock of GPU {} jumped by {jump} and was calibrated again. Launches that no \
                 longer fitted it have no start or end.",
                state.device.index
            );
            events.push(Event::Warning { text });
        }
        let Some(mut fit) = map.fit() else { return };
        fit.error_bound = fit.error_bound.max(std::mem::take(&mut self.widest));
        fit.gpu_mhz = cycles
            .map(|(cycles, lifetime)| (cycles as f64 * 1e3 / map.length(lifetime).as_f64()).round())
            .filter(|mhz| mhz.is_normal());
        events.push(Event::Clock { segment: self.segment, at, fit });
    }

    fn flush(&mut self, events: &mut Vec<Event>) {
        if !self.samples.is_empty() {
            let samples = std::mem::take(&mut self.samples);
            events.push(Event::Samples { segment: self.segment, samples });
        }
    }
}
