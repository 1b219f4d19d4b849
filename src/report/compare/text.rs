//! A comparison as text.

use super::{Comparison, Pair, RunSummary, Verdict};
use crate::model::SourceKind;
use crate::model::Subject;
use crate::model::text::grouped;
use crate::report::text::page::Page;
use crate::report::text::words;

pub fn text(comparison: &Comparison) -> String {
    let Comparison { judgement, a, b, .. } = comparison;
    let mut page = Page::default();
    let verdict = match judgement.verdict {
        Verdict::Better => "B is better than A",
        Verdict::Worse => "B is worse than A",
        Verdict::Same => "A and B are the same",
        Verdict::Inconclusive => "The comparison is inconclusive",
    };
    let simulated = [a, b].iter().any(|side| side.source.kind == SourceKind::Simulated);
    let label = if simulated { "SIMULATED: " } else { "" };
    page.paragraph("", &format!("{label}{verdict}: {}.", judgement.reason));
    page.warnings(&comparison.warnings);
    let devices = comparison.devices.iter().map(|one| match one.verdict {
        Verdict::Same => format!("{}: same", one.device),
        verdict => format!("{}: {verdict}; {}", one.device, one.reason),
    });
    page.bullets(
        if a.subject == Subject::Program { "Loops" } else { "Devices" },
        &devices.collect::<Vec<_>>(),
    );
    page.space();
    page.paragraph("A: ", &describe(a));
    page.paragraph("B: ", &describe(b));
    page.space();
    page.table(&table(comparison), &[0, 4]);
    let periods = &judgement.periods;
    let changes = [
        ("went", &periods.went),
        ("came", &periods.came),
        ("stayed", &periods.stayed),
        ("undecided", &periods.undecided),
    ];
    let changes = changes.iter().flat_map(|(change, periods)| {
        periods.iter().map(move |period| format!("{change}: {}", words::period(period)))
    });
    page.bullets("Periods", &changes.collect::<Vec<_>>());
    let differences = comparison.differences.iter();
    let differences =
        differences.map(|one| format!("{}: {} in A, {} in B", one.what, one.a, one.b));
    page.bullets("What differed", &differences.collect::<Vec<_>>());
    page.finish()
}

fn describe(side: &RunSummary) -> String {
    let launches = side.subject.counted(side.samples);
    let source = words::source(&side.source);
    format!("{}, segment {}, {source}: {launches} in {}", side.name, side.segment.0, side.measured)
}

fn table(comparison: &Comparison) -> Vec<Vec<String>> {
    let Comparison { judgement, a, b, .. } = comparison;
    let row = |Pair { figure, a, b, verdict }: &Pair| {
        let verdict = verdict.map(|verdict| verdict.to_string()).unwrap_or_default();
        let change = change(a.as_f64(), b.as_f64());
        vec![figure.replacen('.', " ", 1), a.to_string(), b.to_string(), change, verdict]
    };
    let mut rows = vec![["", "A", "B", "change"].map(String::from).to_vec()];
    rows.extend(judgement.figures.iter().map(row));
    rows.push(vec!["stalls".to_owned(), grouped(a.stalls), grouped(b.stalls)]);
    rows.push(vec![
        "time lost".to_owned(),
        words::percent(a.share_lost),
        words::percent(b.share_lost),
        change(a.share_lost, b.share_lost),
    ]);
    // It also weighs their sizes and periods, so it belongs to neither row above.
    let verdict = judgement.stalls.to_string();
    rows.push(["stalls overall", "", "", "", &verdict].map(String::from).to_vec());
    if let (Some(a), Some(b), Some(verdict)) = (a.deadline, b.deadline, judgement.misses) {
        let (name, change) =
            (format!("misses of {}", a.limit), change(a.share_missed(), b.share_missed()));
        rows.push(vec![name, grouped(a.misses), grouped(b.misses), change, verdict.to_string()]);
    }
    rows
}

fn change(a: f64, b: f64) -> String {
    match b / a {
        ratio if !ratio.is_finite() => String::new(),
        ratio @ 10.0.. => format!("{ratio:.0}x"),
        ratio @ 2.0.. => format!("{ratio:.1}x"),
        0.0 => "-100%".to_owned(),
        ..0.01 => "-99%".to_owned(),
        ratio => format!("{:+}%", (100.0 * (ratio - 1.0)).round() as i64),
    }
}
