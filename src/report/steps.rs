//! The steps of a traced program: their table, and what the slow ones did more of.

use std::cmp::Reverse;

use super::SegmentReport;
use super::trace::short_name;
use crate::model::Nanos;
use crate::model::text::{counted, grouped};
use crate::model::trace::{Activities, SlowSteps, Step, StepSummary};
use crate::report::document::Document;

/// The JSON has them all.
const MOST_LISTED: usize = 12;
const NAME_WIDTH: usize = 18;

fn summary(segment: &SegmentReport) -> Option<&StepSummary> {
    segment.trace.as_ref()?.steps.as_ref()
}

/// A sentence for the verdict.
pub fn in_words(segment: &SegmentReport) -> Option<String> {
    let StepSummary { count, usual, slow } = summary(segment)?;
    let busy = 100.0 * usual.gpu_busy.as_f64() / usual.duration.as_f64();
    let steps = match &segment.steps[..] {
        [one] => format!("Its one step takes {}", one.activities.duration),
        [one, two] => format!(
            "Its two steps take {} and {}",
            one.activities.duration, two.activities.duration
        ),
        _ => format!("Its {} steps usually take {}", grouped(*count), usual.duration),
    };
    let slow = slow.as_ref().map(|slow| {
        let main = differences(usual, slow).into_iter().next();
        let verb = if slow.count == 1 { "takes" } else { "take about" };
        let main = main.map(|main| format!(", with {main}")).unwrap_or_default();
        let every = segment.detail.period_of_steps.map(|period| format!(", every {period}"));
        let every = every.unwrap_or_default();
        format!(
            "; {} {verb} {}{every}{main}",
            counted(slow.count, "slow one", "slow ones"),
            slow.mean.duration
        )
    });
    Some(format!("{steps}, with the GPU busy for {busy:.0}% of it{}", slow.unwrap_or_default()))
}

/// What holds a tenth or more of the slow steps' extra time, the most first.
fn differences(usual: &Activities, slow: &SlowSteps) -> Vec<String> {
    let more = |field: fn(&Activities) -> Nanos| field(&slow.mean) - field(usual);
    let gpu = more(|it| it.gpu_busy);
    let mut parts = vec![
        ("of GPU work", gpu),
        ("in copies", more(|it| it.copies)),
        // Waiting for more GPU work is the same time seen from the host, so it is not said twice.
        ("waiting for the GPU", more(|it| it.waits) - gpu.max(Nanos::ZERO)),
        ("in allocations and loading", more(|it| it.allocations)),
        ("in launch calls", more(|it| it.launch_calls)),
        ("in the program's own code", more(|it| it.own_code)),
    ];
    parts.retain(|&(_, extra)| extra * 10 >= more(|it| it.duration));
    parts.sort_by_key(|&(_, extra)| Reverse(extra));
    parts.into_iter().map(|(what, extra)| format!("{} more {what}", extra.with_digits(2))).collect()
}

pub fn write(document: &mut Document, segment: &SegmentReport) {
    let Some(StepSummary { usual, slow, .. }) = summary(segment) else { return };
    let mut listed: Vec<&Step> = segment.steps.iter().collect();
    listed.sort_by_key(|step| Reverse(step.slow.then_some(step.activities.duration)));
    listed.truncate(MOST_LISTED);
    listed.sort_by_key(|step| step.start);
    document.heading(&match segment.steps.len() {
        ..=MOST_LISTED => "Steps".to_owned(),
        count => {
            format!("Steps: {MOST_LISTED} of {}, the slowest and the first", grouped(count as u64))
        }
    });
    let row = |name: String, at: String, it: &Activities| {
        let times = [it.duration, it.gpu_busy, it.copies, it.waits].map(|time| time.to_string());
        [name, at].into_iter().chain(times).chain([grouped(it.launches)]).collect::<Vec<_>>()
    };
    let heads = ["", "at", "duration", "GPU busy", "copies", "waits", "launches"];
    let mut rows = vec![heads.map(String::from).to_vec()];
    for step in listed {
        let skipped = step.name.chars().count().saturating_sub(NAME_WIDTH);
        let name = step.name.chars().skip(skipped).chain(step.slow.then_some('*')).collect();
        rows.push(row(name, segment.when(step.start), &step.activities));
    }
    rows.extend((segment.steps.len() > 2).then(|| row("usual".to_owned(), String::new(), usual)));
    document.headed_table(rows, &[0]);
    document.space();
    document.remark("copies, waits: time that the host is blocked in those calls");
    let Some(slow) = slow else { return };
    let mut more = differences(usual, slow);
    more.extend(
        slow.kernel.as_ref().zip(slow.kernel_extra).map(|(kernel, extra)| {
            format!("{} more in {}", extra.with_digits(2), short_name(kernel))
        }),
    );
    if slow.mean.launches * 10 > usual.launches * 11 {
        more.push(format!(
            "{} launches, against {}",
            grouped(slow.mean.launches),
            grouped(usual.launches)
        ));
    }
    document.bullets("What a slow step (*) has, on average", &more);
}
