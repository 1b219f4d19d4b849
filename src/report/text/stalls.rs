//! Stalls, their periods, and the deadline.

use strum::VariantArray;

use super::page::Page;
use super::words;
use crate::model::text::{counted, grouped};
use crate::model::{Phase, RunInfo};
use crate::report::{Period, SegmentReport, Stall, StallPattern};

const WORST_SHOWN: usize = 3;

pub fn stalls(page: &mut Page, source: &RunInfo, segment: &SegmentReport) {
    let stalls = &segment.stalls;
    let Some(threshold) = stalls.counted_over() else {
        return page.heading("Stalls: too few launches to tell what is usual");
    };
    let usual = match (stalls.usual, segment.shift) {
        (_, Some(shift)) => format!(" (the usual moved from {} to {})", shift.before, shift.after),
        (Some(usual), None) => format!(" ({usual} is usual)"),
        (None, None) => String::new(),
    };
    if stalls.count == 0 {
        return page.heading(&format!("Stalls: none over {threshold}{usual}"));
    }
    page.heading(&format!(
        "Stalls: {} over {threshold}{usual}, which lost {}, {} of the time",
        grouped(stalls.count),
        stalls.time_lost,
        words::percent(segment.share_lost())
    ));
    let moved = stalls.thresholds.filter(|all| all.highest > all.lowest.scaled(1.5));
    if let Some(moved) = moved.filter(|_| segment.shift.is_some()) {
        page.paragraph("  ", &format!("At times the threshold was as high as {}.", moved.highest));
    }
    let mut phases: Vec<_> = stalls.by_phase.iter().collect();
    phases.sort_by_key(|(_, share)| std::cmp::Reverse(share.time_lost));
    let rows = phases.iter().map(|(phase, share)| {
        let (count, lost) = (counted(share.count, "stall", "stalls"), share.time_lost);
        vec![phase.to_string(), count, format!("{lost} lost"), phase.in_words().to_owned()]
    });
    page.table(&rows.collect::<Vec<_>>(), &[0, 3]);
    let rows = segment.stages.iter().filter(|stage| stage.stalls > 0).map(|stage| {
        let (count, lost) = (counted(stage.stalls, "stall", "stalls"), stage.time_lost);
        vec![format!("stage {}", stage.name), count, format!("{lost} lost")]
    });
    page.table(&rows.collect::<Vec<_>>(), &[0]);
    page.heading("Longest");
    let rows = stalls.worst.iter().take(WORST_SHOWN).map(|stall| {
        let phase = stall.phase.map(|phase| format!("in {phase}"));
        vec![
            stall.length.to_string(),
            stall.stage.map(|stage| format!("in {stage}")).or(phase).unwrap_or_default(),
            format!("at {}", segment.when_stalled(stall)),
            words::wall_clock(source, stall.at).unwrap_or_default(),
        ]
    });
    page.table(&rows.collect::<Vec<_>>(), &[1, 2, 3]);
}

pub fn periods(page: &mut Page, segment: &SegmentReport) {
    let pattern = match segment.stalls.pattern {
        StallPattern::Irregular => Some("Periods: none that matters; the stalls are irregular"),
        StallPattern::RateTooLow => Some("Periods: the rate of launches is too low to tell"),
        StallPattern::Crowded => Some(
            "Periods: over a quarter of the launches stalled, too many to tell; try a higher \
             --stall-threshold",
        ),
        StallPattern::TooShort if segment.shift.is_some() && segment.stalls.count > 0 => {
            Some("Periods: too few separate stalls to tell; see the note on the usual launch")
        }
        StallPattern::TooShort if segment.stalls.count > 0 => {
            Some("Periods: too few stalls to tell; a period needs about 8 cycles")
        }
        _ => (!segment.periods.is_empty()).then_some("Periods"),
    };
    pattern.into_iter().for_each(|heading| page.heading(heading));
    for period in &segment.periods {
        page.paragraph("  - ", &describe(period, segment));
    }
    if let Some(step) = segment.periods.iter().find_map(|period| period.may_beat_with) {
        let beat = format!(
            "The launches come every {step}, so they meet a shorter stall only when the two line \
             up, and its source may repeat faster than shown. To find out, vary the loop's \
             timing at random, or run `gpulat run` beside it."
        );
        page.paragraph("  ", &beat);
    }
}

pub fn deadline(page: &mut Page, segment: &SegmentReport) {
    let Some(deadline) = segment.deadline else { return };
    let (limit, cycles) = (deadline.limit, counted(deadline.cycles, "cycle", "cycles"));
    let Some(streak_at) = deadline.longest_streak_at else {
        return page.heading(&format!("Deadline of {limit}: no miss in {cycles}"));
    };
    page.heading(&format!(
        "Deadline of {limit}: {} in {cycles} ({}), of which {} skipped. The longest streak is {}, \
         at {}",
        counted(deadline.misses, "miss", "misses"),
        words::percent(deadline.misses as f64 / deadline.cycles as f64),
        grouped(deadline.skipped),
        grouped(deadline.longest_streak),
        segment.when(streak_at)
    ));
}

pub fn stopped_by(page: &mut Page, source: &RunInfo, segment: &SegmentReport) {
    let Some(stall) = &segment.stopped_by else { return };
    let clock = words::wall_clock(source, stall.at).map(|at| format!(" ({at})"));
    page.heading(&format!(
        "Stopped at {}{} by a launch that took {}, mostly {}",
        segment.when_stalled(stall),
        clock.unwrap_or_default(),
        stall.length,
        words::place(stall.phase)
    ));
    page.table(&time_budget(stall, segment), &[0, 2]);
}

fn time_budget(stall: &Stall, segment: &SegmentReport) -> Vec<Vec<String>> {
    let row = |&phase: &Phase| {
        let median = segment.metrics.get(&phase.metric()).map(|figures| figures.p50);
        let took = stall.phases[phase as usize]?;
        Some(vec![phase.to_string(), took.to_string(), format!("median {}", words::time(median))])
    };
    Phase::VARIANTS.iter().filter_map(row).collect()
}

fn describe(period: &Period, segment: &SegmentReport) -> String {
    let slack = (period.period * 10).max(segment.duration / 10);
    let throughout = period.first - segment.start < slack
        && segment.start + segment.duration - period.last < slack;
    let (first, last) = (segment.when(period.first), segment.when(period.last));
    format!(
        "{}{}: {} times{}, {} lost; significance {:.0}{}",
        words::period(period),
        if period.may_beat_with.is_some() { ", which may be a beat" } else { "" },
        grouped(period.count),
        if throughout { String::new() } else { format!(" from {first} to {last}") },
        period.time_lost,
        period.significance,
        if period.harmless { "; too small to matter" } else { "" }
    )
}
