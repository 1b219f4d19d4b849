//! Everything that a rule may look at, and the questions that several rules ask of it.

use std::sync::Arc;

use super::attribution::{Coincidence, Outcome, Suspect};
use super::evidence::{Evidence, NOTABLE, Side, Tally};
use crate::model::system::{Client, Machine, Role, Signal};
use crate::model::{Knobs, Load, Metric, Nanos, Pacing, Phase, Rate};
use crate::report::{Figures, Period, SegmentReport};

/// Stalls without a period need so many to make a pattern.
const SEVERAL: u64 = 5;
/// Or one of this length, which no control loop can ignore.
const GRAVE: Nanos = Nanos::millis(10);
/// In a shorter segment, one burst of jitter would pass for a large share of the time.
const BRIEF: Nanos = Nanos::secs(2);
/// A median needs so many launches.
const ENOUGH_SAMPLES: u64 = 10;
/// A slower probe passes between the stalls of a desktop for seconds on end.
const SPARSE_HERTZ: f64 = 30.0;

pub struct Case<'a> {
    pub segment: &'a SegmentReport,
    pub others: &'a [Arc<SegmentReport>],
    pub machine: Option<&'a Machine>,
    pub evidence: &'a Evidence,
}

/// The stalls of one side, when they are more than noise.
#[derive(Clone, Copy)]
pub struct Trouble<'a> {
    pub side: Side,
    pub tally: Tally,
    /// The worst one.
    pub period: Option<&'a Period>,
    pub lost: Nanos,
}

impl Trouble<'_> {
    pub fn typical(&self) -> Nanos {
        self.period.map_or(self.tally.mean(), |period| period.stall)
    }

    /// The period, if it follows the clock rather than the count of launches.
    pub fn interval(&self) -> Option<Nanos> {
        self.period.filter(|period| period.every_launches.is_none()).map(|period| period.period)
    }

    pub fn repeats_every(&self, expected: Nanos) -> bool {
        self.interval().is_some_and(|seen| (seen.as_f64() / expected.as_f64() - 1.0).abs() < 0.03)
    }

    pub fn phase(&self) -> Option<Phase> {
        self.period.map_or(self.tally.worst.and_then(|stall| stall.phase), |period| period.phase)
    }

    /// Whether there are enough stalls for their phase to be no accident.
    pub fn is_pattern(&self) -> bool {
        self.period.is_some() || self.tally.count >= SEVERAL
    }
}

impl<'a> Case<'a> {
    pub fn knobs(&self) -> Option<&'a Knobs> {
        self.segment.knobs.as_ref()
    }

    pub fn figures(&self, metric: Metric) -> Option<&'a Figures> {
        figures(self.segment, metric)
    }

    pub fn is_trace(&self) -> bool {
        self.evidence.is_trace
    }

    pub fn on_jetson(&self) -> bool {
        let integrated = self.segment.device.as_ref().and_then(|device| device.integrated);
        self.machine.is_some_and(Machine::is_jetson) || integrated == Some(true)
    }

    pub fn outcome(&self, side: Side) -> &'a Outcome {
        self.evidence.attribution.outcome(side)
    }

    pub fn signal(&self, side: Side, signal: Signal) -> Option<Coincidence> {
        self.outcome(side).signals.get(&signal).copied()
    }

    /// Whether the probe was stopped by a signal in much of the time that it lost on the host.
    pub fn was_stopped(&self, side: Side) -> bool {
        let (stopped, host) = (self.evidence.stopped, self.evidence.tallies[Side::Host as usize]);
        self.signal(side, Signal::Stopped).is_some()
            || (stopped.count > 0 && stopped.lost * 4 >= host.lost)
    }

    pub fn clients(&self, roles: &'a [Role]) -> impl Iterator<Item = &'a Client> + use<'a> {
        self.evidence.attribution.clients().filter(|client| roles.contains(&client.role))
    }

    /// The share of the time that the launches spend in `metric`, by its median.
    pub fn duty(&self, metric: Metric) -> Option<f64> {
        Some(self.figures(metric)?.p50.as_secs_f64() * self.segment.rate_hz?)
    }

    /// The share of the time that the launches' own kernels keep the GPU busy.
    pub fn own_gpu_share(&self) -> Option<f64> {
        Some(self.figures(Metric::Exec)?.mean.as_secs_f64() * self.segment.rate_hz?)
    }

    /// `each` for every launch, all together.
    pub fn spent(&self, each: Nanos) -> Nanos {
        each.scaled(self.segment.samples as f64)
    }

    /// The probe's rate, if it is too low for an absence of stalls to mean much.
    pub fn sparse_rate(&self) -> Option<f64> {
        self.knobs().and(self.segment.rate_hz).filter(|&rate| rate < SPARSE_HERTZ)
    }

    /// Whether the launches come from the probe, which does nothing to make its own calls slow.
    pub fn is_lone_probe(&self) -> bool {
        self.knobs().is_some_and(|knobs| knobs.threads == 1) && !self.allocates()
    }

    /// How many of the probe's threads spin between launches.
    pub fn spinning_threads(&self) -> usize {
        let spinning = self.knobs().filter(|k| k.pacing == Pacing::Spin);
        spinning.map_or(0, |knobs| usize::from(knobs.threads) * knobs.devices.len().max(1))
    }

    pub fn allocates(&self) -> bool {
        self.knobs().is_some_and(|k| k.load == Load::Alloc || k.experiment.alloc_threads > 0)
    }

    /// Whether some gaps between launches are long enough for a Jetson to power its GPU off.
    pub fn gpu_may_power_off(&self) -> bool {
        let allowed = self.machine.and_then(|machine| machine.rail_gating) != Some(false);
        let delay = self.machine.and_then(|machine| machine.rail_gating_delay);
        // Pacing is dithered, so a gap can be half as long again as the mean.
        let longest = self.knobs().map_or(Nanos::ZERO, |knobs| idle_gap(knobs).scaled(1.5));
        self.on_jetson() && allowed && longest >= delay.unwrap_or(Nanos::millis(500))
    }

    pub fn trouble(&self, side: Side) -> Option<Trouble<'a>> {
        let the_hosts = side == Side::Call && self.host_stalls_hit_calls();
        Some(self.stalls_on(side)).filter(|stalls| !the_hosts && self.matters(stalls))
    }

    pub fn matters(&self, stalls: &Trouble) -> bool {
        // Hosts always stall a little, virtual ones more. A GPU that is ours alone does not.
        let noise = if stalls.side == Side::Gpu { 0.000_5 } else { 0.005 };
        let costly = stalls.lost >= self.segment.duration.max(BRIEF).scaled(noise);
        let named = !self.outcome(stalls.side).lineup.sources.is_empty();
        stalls.period.is_some()
            || stalls.tally.longest() >= GRAVE
            || (stalls.is_pattern() && (costly || named))
    }

    /// The stalls of a side, noise or not.
    pub fn stalls_on(&self, side: Side) -> Trouble<'a> {
        let tally = self.evidence.tallies[side as usize];
        let lost = tally.lost.max(self.periods_on(side).map(|period| period.time_lost).sum());
        Trouble { side, tally, period: self.periods_on(side).next(), lost }
    }

    /// Worst first.
    pub fn periods_on(&self, side: Side) -> impl Iterator<Item = &'a Period> + use<'a> {
        let all = self.segment.periods.iter();
        all.filter(move |p| !p.harmless && p.stall >= NOTABLE && Side::of(p.phase) == side)
    }

    /// Which period of a side is the suspect's, when the side has several.
    pub fn period_of(&self, suspect: &Suspect, side: Side) -> Option<&'a Period> {
        self.periods_on(side).nth(1)?;
        let own = suspect.period_among(self.periods_on(side).map(|period| period.period))?;
        self.periods_on(side).find(|period| period.period == own)
    }

    /// Whether the processes that were named leave some stalls of the side unexplained.
    pub fn is_partly_explained(&self, side: Side) -> bool {
        let lineup = &self.outcome(side).lineup;
        let named = lineup.sources.iter().filter(|source| source.len() == 1).flatten();
        let owned: Vec<_> = named.filter_map(|suspect| self.period_of(suspect, side)).collect();
        let several = self.periods_on(side).nth(1).is_some();
        lineup.partial || (several && self.periods_on(side).any(|period| !owned.contains(&period)))
    }

    /// A host stall strikes wherever the thread is, and so now and then inside the call.
    pub fn host_stalls_hit_calls(&self) -> bool {
        let lost_core = [Signal::Stopped, Signal::Preempted, Signal::RunQueueUs, Signal::Throttled]
            .into_iter()
            .any(|signal| self.signal(Side::Call, signal).is_some_and(|c| c.explains() >= 0.6));
        let (call, host) = (self.stalls_on(Side::Call).tally, self.stalls_on(Side::Host).tally);
        let duty = self.duty(Metric::Call).unwrap_or(0.0).min(0.9);
        let by_chance = call.lost <= host.lost.scaled((3.0 * duty / (1.0 - duty)).max(0.15))
            && call.longest() <= host.longest() * 2;
        let own_period = self.stalls_on(Side::Call).period.is_some() && duty < 0.1;
        call.count > 0 && !self.allocates() && (lost_core || (by_chance && !own_period))
    }

    /// Earlier segments on the same device, whose knobs equal these once `align` has had its way.
    pub fn comparable(
        &self,
        align: impl Fn(&mut Knobs, &Knobs),
    ) -> impl Iterator<Item = (&'a SegmentReport, &'a Knobs)> {
        let (segment, ours) = (self.segment, self.knobs());
        let index = |segment: &SegmentReport| segment.device.as_ref().map(|device| device.index);
        self.others.iter().rev().filter_map(move |other| {
            let (ours, theirs) = (ours?, other.knobs.as_ref()?);
            let mut aligned = theirs.clone();
            align(&mut aligned, ours);
            let same = other.id != segment.id && index(other) == index(segment) && aligned == *ours;
            same.then_some((&**other, theirs))
        })
    }
}

/// Absent too while the launches are too few for a median.
pub fn figures(segment: &SegmentReport, metric: Metric) -> Option<&Figures> {
    segment.metrics.get(&metric).filter(|_| segment.samples >= ENOUGH_SAMPLES)
}

/// How long the knobs leave the GPU alone between launches.
pub fn idle_gap(knobs: &Knobs) -> Nanos {
    knobs.experiment.idle_gap.unwrap_or(match knobs.rate {
        Rate::Max => Nanos::ZERO,
        Rate::Auto => Nanos::from_f64(1e9 / Rate::AUTO_HERTZ),
        Rate::Hertz(hertz) => Nanos::from_f64(1e9 / hertz),
    })
}
