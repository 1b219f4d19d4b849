//! Compares runs that probed several GPUs at once, or watched several loops: each with itself, and
//! all count.

use super::{Run, compare, doubts, loops};
use crate::model::Nanos;
use crate::report::SegmentReport;
use crate::report::compare::{Comparison, DeviceVerdict, Reason, Verdict, Which};

/// The run's segment, and those that were measured beside it: on other devices, or as other loops.
pub fn together<'a>(run: &Run<'a>) -> Vec<&'a SegmentReport> {
    let end = |segment: &SegmentReport| segment.start + segment.duration;
    let beside = |other: &&SegmentReport| {
        let overlap = end(other).min(end(run.segment)) - other.start.max(run.segment.start);
        // A device that hung at once has a start, and hardly any duration.
        let started_with = other.device.is_some() && other.start == run.segment.start;
        let elsewhere = other.device.is_none() || other.device != run.segment.device;
        other.id == run.segment.id
            || run.segment.program.is_some() && other.samples > 0
            || elsewhere && (started_with || overlap > (other.duration / 2).max(Nanos::ZERO))
    };
    run.report.segments.iter().map(AsRef::as_ref).filter(beside).collect()
}

/// The place in `others` of the device that is at `place` in `own`.
pub fn counterpart(
    own: &[&SegmentReport],
    place: usize,
    others: &[&SegmentReport],
) -> Option<usize> {
    let bus = |one: &SegmentReport| one.device.as_ref()?.pci_bus_id.clone();
    let index = |one: &SegmentReport| Some(one.device.as_ref()?.index);
    let on_bus = |one| others.iter().position(|other| bus(one).is_some() && bus(one) == bus(other));
    if own.iter().chain(others).all(|one| one.program.is_some()) {
        loops::counterpart(own, place, others)
    } else if own.iter().any(|one| on_bus(one).is_some()) {
        // CUDA_VISIBLE_DEVICES renumbers the devices of one machine.
        on_bus(own[place])
    } else if own.iter().chain(others).all(|one| one.device.is_some()) {
        others.iter().position(|other| index(other) == index(own[place]))
    } else {
        (own.len() == others.len()).then_some(place)
    }
}

/// The figures are those of the device that decides.
pub fn compare_all(a: &Run, b: &Run) -> Comparison {
    let (in_a, in_b) = (together(a), together(b));
    if in_a.len() == 1 && in_b.len() == 1 {
        return compare(a, b);
    }
    let (mut devices, mut compared) = (Vec::new(), Vec::new());
    let mut unpaired: Vec<_> = in_b.iter().copied().map(Some).collect();
    for (place, &segment) in in_a.iter().enumerate() {
        let Some(other) = counterpart(&in_a, place, &in_b).and_then(|at| unpaired[at].take())
        else {
            devices.push(DeviceVerdict { segment_a: Some(segment.id), ..alone(segment, Which::A) });
            continue;
        };
        let comparison = compare(&Run { segment, ..*a }, &Run { segment: other, ..*b });
        devices.push(DeviceVerdict {
            device: name(segment),
            segment_a: Some(segment.id),
            segment_b: Some(other.id),
            verdict: comparison.judgement.verdict,
            reason: comparison.judgement.reason.clone(),
        });
        compared.push((segment.id, comparison));
    }
    let only_in_b = unpaired.into_iter().flatten();
    devices.extend(
        only_in_b.map(|one| DeviceVerdict { segment_b: Some(one.id), ..alone(one, Which::B) }),
    );

    let first = |verdict| devices.iter().find(|device| device.verdict == verdict);
    let said =
        |one: &DeviceVerdict| Reason::OnDevice(one.device.clone(), one.reason.clone().into());
    let lone = devices.iter().find(|one| one.segment_a.is_none() || one.segment_b.is_none());
    let (verdict, reason, deciding) = match (first(Verdict::Worse), first(Verdict::Better)) {
        (Some(worse), Some(better)) => {
            (Verdict::Inconclusive, said(worse).but(said(better)), Some(worse))
        }
        (Some(one), _) | (_, Some(one)) => {
            let though = |lone| Reason::Though([said(one), said(lone)].into());
            (one.verdict, lone.map_or_else(|| said(one), though), Some(one))
        }
        _ => match lone.or(first(Verdict::Inconclusive)) {
            Some(open) => {
                (Verdict::Inconclusive, said(open), Some(open).filter(|_| lone.is_none()))
            }
            None => (Verdict::Same, Reason::OnEveryDevice(devices[0].reason.clone().into()), None),
        },
    };
    let deciding = deciding.and_then(|device| device.segment_a);
    let shown = compared.into_iter().find(|(id, _)| deciding.is_none_or(|one| one == *id));
    let mut comparison = shown.map_or_else(|| compare(a, b), |(_, comparison)| comparison);
    (comparison.judgement.verdict, comparison.judgement.reason) = (verdict, reason);
    let doubts = [("A", &in_a), ("B", &in_b)].into_iter().flat_map(|(letter, segments)| {
        segments.iter().flat_map(move |it| doubts(&format!("{letter}, {}", name(it)), it))
    });
    Comparison { devices, doubts: doubts.collect(), ..comparison }
}

fn alone(segment: &SegmentReport, run: Which) -> DeviceVerdict {
    DeviceVerdict {
        device: name(segment),
        segment_a: None,
        segment_b: None,
        verdict: Verdict::Inconclusive,
        reason: Reason::OnlyMeasuredIn(run),
    }
}

fn name(segment: &SegmentReport) -> String {
    match (&segment.program, &segment.device) {
        (Some(program), _) => program.to_string(),
        (None, Some(device)) => format!("GPU {}", device.index),
        (None, None) => format!("segment {}", segment.id.0),
    }
}
