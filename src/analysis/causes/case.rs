//! Everything that a rule may look at, and the questions that several rules ask of it.

use std::cmp::Reverse;

use super::stall_group::StallGroup;
use crate::analysis::evidence::Evidence;
use crate::analysis::stalls::SPARSE_HERTZ;
use crate::model::Reason;
use crate::model::system::{Client, Machine, Role, Tegrastats};
use crate::model::trace::{Format, LateLaunches, TraceFacts, Waits};
use crate::model::{Knobs, Load, Metric, Nanos, OwnWait, Pacing, Side, Subject};
use crate::report::diagnosis::{Explanation, Loss, Symptom};
use crate::report::remedy::Remedy;
use crate::report::trace::example;
use crate::report::{Confidence, Figures, SegmentReport};
use itertools::Itertools;

/// A median needs so many samples.
const ENOUGH_SAMPLES: u64 = 10;
/// The share of the time that everyday jitter costs on a host, more so on a virtual one.
pub const HOST_NOISE: f64 = 0.005;
pub const RIVALS: &[Role] = &[Role::Desktop, Role::Other];

pub struct Case<'a> {
    pub segment: &'a SegmentReport,
    pub others: Vec<&'a SegmentReport>,
    pub machine: Option<&'a Machine>,
    pub evidence: &'a Evidence,
    pub groups: Vec<StallGroup<'a>>,
    /// What earlier rules have accounted for.
    pub covered: Vec<Loss>,
}

impl<'a> Case<'a> {
    /// The groups of stalls that are more than noise.
    pub fn troubles(&self) -> impl Iterator<Item = &StallGroup<'a>> {
        self.groups.iter().filter(|group| group.matters)
    }

    pub fn trouble(&self, side: Side) -> Option<&StallGroup<'a>> {
        self.troubles().find(|group| group.side == side)
    }

    /// The same, if no earlier rule has accounted for it.
    pub fn unexplained(&self, side: Side) -> Option<&StallGroup<'a>> {
        self.trouble(side).filter(|_| !self.covered.contains(&Loss::Stalls(side)))
    }

    pub fn subject(&self) -> Subject {
        self.segment.subject
    }

    pub fn knobs(&self) -> Option<&'a Knobs> {
        self.segment.knobs.as_ref()
    }

    pub fn figures(&self, metric: Metric) -> Option<&'a Figures> {
        figures(self.segment, metric)
    }

    /// `each` for every sample, all together.
    pub fn spent(&self, each: Nanos) -> Nanos {
        each.scaled(self.segment.samples as f64)
    }

    /// Whether a loss stands out from the jitter of any machine.
    pub fn is_costly(&self, lost: Nanos) -> bool {
        lost >= self.segment.duration.scaled(HOST_NOISE).max(Nanos::millis(1))
    }

    pub fn on_jetson(&self) -> bool {
        self.machine.is_some_and(Machine::is_jetson)
            || self.integrated() == Some(true)
            || self.segment.detail.tegrastats.is_some()
    }

    /// What tegrastats read, if that holds for this segment.
    pub fn tegrastats(&self) -> Option<&'a Tegrastats> {
        self.segment.detail.tegrastats.as_deref().filter(|it| it.covers_the_run())
    }

    /// The way to pin the clocks that suits this machine, as far as it is known.
    pub fn pin_clocks(&self) -> Remedy {
        match (self.machine, self.integrated()) {
            (None, None) if !self.on_jetson() => Remedy::pin_clocks_on_any_machine(),
            (machine, _) => Remedy::pin_clocks(machine, self.on_jetson()),
        }
    }

    pub fn integrated(&self) -> Option<bool> {
        self.segment.device.as_ref()?.integrated
    }

    pub fn clients(&self, roles: &'a [Role]) -> impl Iterator<Item = &'a Client> + use<'a> {
        self.evidence.attribution.clients().filter(|client| roles.contains(&client.role))
    }

    /// Whether some other process, seen or hidden, could be behind the stalls.
    pub fn may_have_a_rival(&self, stalls: &StallGroup) -> bool {
        self.machine.is_none_or(|machine| machine.hidden_processes != Some(0))
            || self.clients(RIVALS).any(|client| !stalls.clears(client))
    }

    pub fn trace(&self) -> Option<&'a TraceFacts> {
        self.evidence.trace.as_deref()
    }

    /// The samples that the source shows to be late for this reason. With the reason in plain
    /// view, a small loss is worth a finding.
    pub fn late(&self, reason: Reason) -> Option<&'a LateLaunches> {
        let mut kinds = self.trace()?.late.iter();
        kinds.find(|late| late.reason == reason && late.time_lost >= Nanos::micros(200))
    }

    /// Explains the launches that were late for these reasons, if there are any. `judge` gets the costliest.
    pub fn explain_late(
        &self,
        reasons: &[Reason],
        judge: impl Fn(&LateLaunches) -> (Confidence, Remedy),
    ) -> Option<Explanation> {
        let kinds = reasons.iter().filter_map(|&reason| self.late(reason));
        let kinds = kinds.sorted_by_key(|late| Reverse(late.time_lost)).collect_vec();
        let worst = kinds.first()?;
        let (confidence, remedy) = judge(worst);
        let stalls = self.trouble(Side::Call).filter(|it| it.reason == Some(worst.reason));
        let periodic = stalls.filter(|it| it.period().is_some()).map(StallGroup::symptom);
        let explanation =
            Explanation::new(confidence, periodic.unwrap_or(Symptom::of_late(worst)), remedy)
                .losing(kinds.iter().map(|late| late.time_lost).sum())
                .covering(stalls.map(|it| Loss::Stalls(it.side)))
                .facts(kinds.iter().flat_map(|it| [Symptom::of_late(it).to_string(), example(it)]));
        Some(explanation)
    }

    /// Whether the file leaves out copies and streams, and so hides some of the program's work.
    pub fn lacks_streams(&self) -> bool {
        self.trace().is_some_and(|facts| facts.format == Format::NsysCsv)
    }

    /// One step lower where the source could hide another explanation.
    pub fn as_far_as_seen(&self, confidence: Confidence) -> Confidence {
        match confidence {
            _ if !self.lacks_streams() => confidence,
            Confidence::Confirmed => Confidence::Likely,
            _ => Confidence::Possible,
        }
    }

    /// The share of the time that the subject's own kernels keep the GPU busy.
    pub fn own_gpu_share(&self) -> Option<f64> {
        Some(self.figures(Metric::Exec)?.mean.as_secs_f64() * self.segment.rate_hz?)
    }

    /// Whether waits for the GPU may be waits for a program's earlier work, which the source does
    /// not set apart.
    pub fn has_unmarked_backlog(&self) -> bool {
        let evidence = self.evidence;
        let busy = self.own_gpu_share().is_some_and(|share| share >= 0.3);
        let as_a_rule = busy && evidence.overlapping * 10 >= self.segment.samples;
        let in_stalls = evidence.overlapping_stalls * 2 > evidence.stalls[Side::Gpu as usize].count;
        self.subject().is_a_loop() && (as_a_rule || in_stalls)
    }

    /// How long samples wait in `metric` with none of the program's earlier work ahead of them.
    pub fn idle_waits(&self, metric: Metric) -> Option<Waits> {
        if let Some(trace) = self.trace() {
            return trace.idle_queue;
        }
        let &Figures { p50, p90, mean, .. } = self.figures(metric)?;
        (!self.has_unmarked_backlog()).then_some(Waits {
            count: self.segment.samples,
            p50,
            p90,
            mean,
        })
    }

    /// How long a sample may wait for its subject's own work. Absent when that has no bound, so that
    /// no wait points to a rival.
    pub fn own_wait(&self) -> Option<Nanos> {
        let Some(knobs) = self.knobs() else {
            // A cycle may wait for one of every other kind in its process.
            let pid = |segment: &SegmentReport| segment.program.as_ref().map(|program| program.pid);
            let own = self
                .on_this_device()
                .filter(|it| pid(it).is_some() && pid(it) == pid(self.segment));
            let others = own.filter_map(|other| Some(other.metrics.get(&Metric::Exec)?.p90)).sum();
            return (!self.has_unmarked_backlog()).then_some(others);
        };
        let exec = self.figures(Metric::Exec)?.p90;
        let own = OwnWait::of(knobs, knobs.streams.saturating_sub(1), exec)?;
        (!self.gpu_may_power_off()).then_some(own.queue)
    }

    /// The probe's rate, if it is too low for an absence of stalls to mean much.
    pub fn sparse_rate(&self) -> Option<f64> {
        self.segment.rate_hz.filter(|&rate| self.subject() == Subject::Probe && rate < SPARSE_HERTZ)
    }

    /// Whether the launches come from a probe that does nothing to make its own calls slow.
    pub fn is_lone_probe(&self) -> bool {
        self.knobs().is_some_and(|knobs| knobs.threads == 1) && !self.allocates()
    }

    /// How many of the probe's threads spin between launches.
    pub fn spinning_threads(&self) -> u64 {
        let spinning = self.knobs().filter(|knobs| knobs.pacing == Pacing::Spin);
        spinning.map_or(0, |knobs| u64::from(knobs.threads) * knobs.devices.len().max(1) as u64)
    }

    /// Whether the probe runs a load that allocates and frees.
    pub fn allocates(&self) -> bool {
        self.knobs().is_some_and(|k| k.load == Load::Alloc || k.experiment.alloc_threads > 0)
    }

    /// Whether some gaps between the probe's launches are long enough for a Jetson to power its
    /// GPU off.
    pub fn gpu_may_power_off(&self) -> bool {
        let allowed = self.machine.and_then(|machine| machine.rail_gating) != Some(false);
        let delay = self.machine.and_then(|machine| machine.rail_gating_delay);
        // Pacing is dithered, so a gap can be half as long again as the mean.
        let longest = self.knobs().map_or(Nanos::ZERO, |knobs| knobs.idle_gap().scaled(1.5));
        self.on_jetson() && allowed && longest >= delay.unwrap_or(Nanos::millis(500))
    }

    /// The probe's other segments on this device, newest first, whose knobs equal these after
    /// `align` has copied over the ones that may differ.
    pub fn comparable(
        &self,
        align: impl Fn(&mut Knobs, &Knobs),
    ) -> impl Iterator<Item = (&'a SegmentReport, &'a Knobs)> {
        let ours = self.knobs();
        self.on_this_device().filter_map(move |other| {
            let (ours, theirs) = (ours?, other.knobs.as_ref()?);
            let mut aligned = theirs.clone();
            align(&mut aligned, ours);
            (aligned == *ours).then_some((other, theirs))
        })
    }

    /// The other segments on this device, newest first.
    pub fn on_this_device(&self) -> impl Iterator<Item = &'a SegmentReport> {
        let index = |segment: &SegmentReport| segment.device.as_ref().map(|device| device.index);
        self.others.iter().rev().copied().filter(move |other| index(other) == index(self.segment))
    }
}

/// Absent too while the samples are too few for a median.
pub fn figures(segment: &SegmentReport, metric: Metric) -> Option<&Figures> {
    segment.metrics.get(&metric).filter(|_| segment.samples >= ENOUGH_SAMPLES)
}
