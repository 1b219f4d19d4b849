//! Stalls, their periods, and the deadline.

use strum::VariantArray;

use crate::model::text::{counted, grouped};
use crate::model::{Phase, RunInfo};
use crate::report::document::Document;
use crate::report::words;
use crate::report::{Period, SegmentReport, Stall, StallPattern};

const WORST_SHOWN: usize = 3;

pub fn stalls(document: &mut Document, source: &RunInfo, segment: &SegmentReport) {
    let stalls = &segment.stalls;
    let Some(threshold) = segment.stalls_counted_over() else {
        let many = segment.subject.plural();
        return document.heading(&format!("Stalls: too few {many} to tell what is usual"));
    };
    let usual = match (stalls.usual, segment.shift) {
        (_, Some(shift)) => format!(" (the usual moved from {} to {})", shift.before, shift.after),
        _ if !segment.modes.is_empty() && segment.periods.is_empty()
            || segment.stalls_are_relative() =>
        {
            String::new()
        }
        _ if segment.slow_spell.is_some() => String::new(),
        (Some(usual), None) => format!(" ({usual} is usual)"),
        (None, None) => String::new(),
    };
    if stalls.count == 0 {
        return document.heading(&format!("Stalls: none over {threshold}{usual}"));
    }
    document.heading(&format!(
        "Stalls: {} over {threshold}{usual}, which lost {}, {} of the time",
        grouped(stalls.count),
        stalls.time_lost,
        words::percent(segment.share_lost())
    ));
    let moved = stalls.thresholds.filter(|all| all.highest > all.lowest.scaled(1.5));
    if let Some(moved) = moved.filter(|_| segment.shift.is_some()) {
        document.remark(&format!("At times the threshold was as high as {}.", moved.highest));
    }
    if segment.stalls_are_a_speed() && segment.periods.is_empty() {
        document.remark("The cycles of the slower speed count as stalls here.");
    }
    let mut phases: Vec<_> = stalls.by_phase.iter().collect();
    phases.sort_by_key(|(_, share)| std::cmp::Reverse(share.time_lost));
    let rows = phases.iter().map(|(phase, share)| {
        let (count, lost) = (counted(share.count, "stall", "stalls"), share.time_lost);
        vec![
            phase.to_string(),
            count,
            format!("{lost} lost"),
            phase.meaning(segment.subject).to_owned(),
        ]
    });
    document.table(rows, &[0, 3]);
    let rows = segment.stages.iter().filter(|stage| stage.stalls > 0).map(|stage| {
        let (count, lost) = (counted(stage.stalls, "stall", "stalls"), stage.time_lost);
        vec![format!("stage {}", stage.name), count, format!("{lost} lost")]
    });
    document.table(rows, &[0]);
    super::program::differences(document, segment);
    // A stall of the GPU's side, or of a lower level, may be shorter than most cycles.
    let relative =
        stalls.worst.iter().take(WORST_SHOWN).any(|it| Some(it.length) <= segment.median());
    document.heading(if relative {
        "Some of them, by how much longer than usual"
    } else {
        "Longest"
    });
    let rows = stalls.worst.iter().take(WORST_SHOWN).map(|stall| {
        let phase = stall.phase.map(|phase| format!("in {phase}"));
        vec![
            if relative { format!("+{}", stall.excess) } else { stall.length.to_string() },
            stall.stage.map(|stage| format!("in {stage}")).or(phase).unwrap_or_default(),
            format!("at {}", segment.when_stalled(stall)),
            match stall.difference {
                Some(difference) => difference.to_string(),
                None => words::wall_clock(source, stall.at).unwrap_or_default(),
            },
        ]
    });
    document.table(rows, &[1, 2, 3]);
}

pub fn periods(document: &mut Document, segment: &SegmentReport) {
    let (many, stalled) = (segment.subject.plural(), segment.stalls.count > 0);
    let why_none = match segment.stalls.pattern {
        StallPattern::Irregular if segment.after_pauses.is_some() => {
            "none; stalls follow the loop's pauses".to_owned()
        }
        StallPattern::Irregular => "none that matters; the stalls are irregular".to_owned(),
        StallPattern::RateTooLow => format!("the rate of {many} is too low to tell"),
        StallPattern::Crowded => format!(
            "over a quarter of the {many} were held up, too many to tell. The source may repeat \
             faster than they come; a higher --stall-threshold may show a slower one"
        ),
        StallPattern::TooShort if stalled && segment.shift.is_some() => {
            "too few separate stalls to tell".to_owned()
        }
        StallPattern::TooShort if stalled => {
            "too few stalls to tell; a period needs about 8".to_owned()
        }
        _ => String::new(),
    };
    if !why_none.is_empty() {
        document.heading(&format!("Periods: {why_none}"));
    } else if !segment.periods.is_empty() {
        document.heading("Periods");
    }
    for period in &segment.periods {
        document.bullet([describe(period, segment)]);
    }
    if segment.periods.iter().any(|period| period.beat.is_some()) {
        let beat = "The loop keeps a fixed schedule, so it runs into the source only when the two \
                    line up: that is the beat. At other times it pays just for a context switch.";
        document.remark(beat);
    }
    if let Some(step) = segment.periods.iter().find_map(|period| period.may_beat_with) {
        let beat = format!(
            "The {many} come every {step}, so they meet a shorter stall only when the two line \
             up, and its source may repeat faster than shown. To find out, vary the loop's \
             timing at random, or run `gpulat run` beside it."
        );
        document.remark(&beat);
    }
}

pub fn deadline(document: &mut Document, segment: &SegmentReport) {
    let Some(deadline) = segment.deadline else { return };
    let (limit, cycles) = (deadline.limit, counted(deadline.cycles, "cycle", "cycles"));
    let Some(streak_at) = deadline.longest_streak_at else {
        return document.heading(&format!("Deadline of {limit}: no miss in {cycles}"));
    };
    document.heading(&format!(
        "Deadline of {limit}: {} in {cycles} ({}), of which {} skipped. The longest streak is {}, \
         at {}",
        counted(deadline.misses, "miss", "misses"),
        words::percent(deadline.misses as f64 / deadline.cycles as f64),
        grouped(deadline.skipped),
        grouped(deadline.longest_streak),
        segment.when(streak_at)
    ));
}

pub fn stopped_by(document: &mut Document, source: &RunInfo, segment: &SegmentReport) {
    let Some(stall) = &segment.stopped_by else { return };
    let noun = segment.subject.noun();
    let clock = words::wall_clock(source, stall.at).map(|at| format!(" ({at})"));
    document.heading(&format!(
        "Stopped at {}{} by a {noun} that took {}, mostly {}",
        segment.when_stalled(stall),
        clock.unwrap_or_default(),
        stall.length,
        words::place(stall.phase)
    ));
    document.table(time_budget(stall, segment), &[0, 2]);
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
        "{}{}: {} times{}, {} lost; the odds of a coincidence are under {}{}",
        words::period_in(period, segment.subject),
        if period.may_beat_with.is_some() { ", which may be a beat" } else { "" },
        grouped(period.count),
        if throughout { String::new() } else { format!(" from {first} to {last}") },
        period.time_lost,
        period.odds(),
        if period.harmless { "; too small to matter" } else { "" }
    )
}
