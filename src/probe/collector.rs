//! Turns the messages of one device's threads into events.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use crossbeam_channel::{Receiver, bounded};

use super::clock::Exchange;
use super::message::{Flight, Message, Outbox, RawSample, Signals};
use super::station::Station;
use crate::model::pacing::Governor;
use crate::model::{ClockFit, Event, GapReason, Knobs, Moment, Nanos, Point, Sample, SegmentId};

/// Half a second at the highest rate seen.
const CAPACITY: usize = 1 << 16;
/// A launch that has been in flight this long is shown before it ends.
const BLOCKED_AFTER: Nanos = Nanos::millis(250);
const BLOCKED_EVERY: Nanos = Nanos::millis(100);
/// A smaller correction is the clock's ordinary wander.
const JUMP: Nanos = Nanos::micros(5);

pub struct Collector {
    pub segment: SegmentId,
    channel: Receiver<Message>,
    signals: Arc<Signals>,
    flights: Vec<Arc<Flight>>,
    exchanges: Vec<Exchange>,
    samples: Vec<Sample>,
    /// The widest bound of the samples that were placed since the last calibration.
    widest: Nanos,
    said_jump: bool,
    said_blocked: Moment,
}

impl Collector {
    pub fn new(segment: SegmentId, station: &Station) -> (Self, Outbox) {
        let (sender, channel) = bounded(CAPACITY);
        let signals = Arc::new(Signals::default());
        signals.auto_interval.store(station.governor.interval().0, Relaxed);
        let collector = Self {
            segment,
            channel,
            signals: Arc::clone(&signals),
            flights: Vec::new(),
            exchanges: Vec::new(),
            samples: Vec::new(),
            widest: Nanos::ZERO,
            said_jump: false,
            said_blocked: Moment::START,
        };
        (collector, Outbox { channel: sender, signals })
    }

    /// A place for one more thread to show its launch in flight.
    pub fn add_flight(&mut self) -> Arc<Flight> {
        let flight = Arc::default();
        self.flights.push(Arc::clone(&flight));
        flight
    }

    /// Takes in the calibrations of the set-up, which lie before the segment, and returns the fit.
    pub fn settle(&mut self, station: &mut Station) -> Option<ClockFit> {
        while let Ok(message) = self.channel.try_recv() {
            match message {
                Message::Exchange(exchange) => self.exchanges.push(exchange),
                Message::Calibrated { from, .. } => {
                    station.clock_map.calibrate(&std::mem::take(&mut self.exchanges));
                    station.calibrated_since.get_or_insert(from);
                }
                Message::Sample(_) => {}
            }
        }
        station.clock_map.fit()
    }

    pub fn drain(
        &mut self,
        station: &mut Station,
        knobs: &Knobs,
        now: Moment,
        events: &mut Vec<Event>,
    ) {
        let segment = self.segment;
        // Only what is there now: a sender that never rests must not keep us here.
        for _ in 0..self.channel.len() {
            match self.channel.try_recv() {
                Ok(Message::Sample(raw)) => self.place(raw, station, knobs),
                Ok(Message::Exchange(exchange)) => self.exchanges.push(exchange),
                Ok(Message::Calibrated { from, to, cycles }) => {
                    self.flush(events);
                    events.push(Event::Gap { segment, from, to, reason: GapReason::Calibration });
                    self.recalibrate(station, to, cycles, events);
                }
                Err(_) => break,
            }
        }
        self.flush(events);
        self.signals.auto_interval.store(station.governor.interval().0, Relaxed);

        let count = self.signals.dropped.swap(0, Relaxed);
        if count > 0 {
            events.push(Event::Dropped { segment, at: now, count });
        }
        let active = Governor::governs(knobs) && station.governor.backing_off;
        if self.signals.backing_off.swap(active, Relaxed) != active {
            events.push(Event::Backoff { segment, at: now, active });
        }
        let oldest = self.flights.iter().filter_map(|flight| flight.now()).min();
        if let Some((since, phase)) = oldest
            && now - since > BLOCKED_AFTER
            && now - self.said_blocked > BLOCKED_EVERY
        {
            self.said_blocked = now;
            events.push(Event::Blocked { segment, since, at: now, phase });
        }
    }

    fn place(&mut self, raw: RawSample, station: &mut Station, knobs: &Knobs) {
        let mut sample = Sample::EMPTY;
        (sample.thread, sample.slot) = (raw.thread, raw.slot);
        sample.set(Point::Due, raw.due);
        sample.set(Point::Submit, raw.submit);
        sample.set(Point::Return, raw.returned);
        sample.set(Point::Done, raw.done);
        let place = |stamp| station.clock_map.place(stamp, raw.submit, raw.done);
        match place(raw.start).zip(place(raw.end)) {
            Some((start, end)) => {
                sample.set(Point::Start, start.at);
                sample.set(Point::End, end.at);
                self.widest = self.widest.max(start.error_bound);
            }
            // The host's instants still hold, and the device's stay unknown.
            None => self.signals.recalibrate.store(true, Relaxed),
        }
        station.governor.observe(&sample, knobs);
        self.samples.push(sample);
    }

    fn recalibrate(
        &mut self,
        station: &mut Station,
        at: Moment,
        cycles: Option<(u64, u64)>,
        events: &mut Vec<Event>,
    ) {
        let map = &mut station.clock_map;
        let jump = map.calibrate(&std::mem::take(&mut self.exchanges));
        if let Some(jump) = jump.filter(|jump| jump.0.abs() > JUMP.0)
            && !std::mem::replace(&mut self.said_jump, true)
        {
            let text = format!(
                "The clock of GPU {} jumped by {jump} and was calibrated again. Launches that no \
                 longer fitted it have no start or end.",
                station.device.index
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
