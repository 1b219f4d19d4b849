//! A comparison as blocks.

use super::{Comparison, Pair, RunSummary, Verdict};
use crate::model::SourceKind;
use crate::model::Subject;
use crate::model::text::grouped;
use crate::report::charts::Charts;
use crate::report::document::Document;
use crate::report::sections::{self, Charted};
use crate::report::{Report, Status, words};

pub fn document(comparison: &Comparison) -> Document {
    let Comparison { judgement, a, b, .. } = comparison;
    let mut document = Document::default();
    let (status, verdict) = match judgement.verdict {
        Verdict::Better => (Status::Fine, "B is better than A"),
        Verdict::Worse => (Status::Trouble, "B is worse than A"),
        Verdict::Same => (Status::Fine, "A and B are the same"),
        Verdict::Inconclusive => (Status::Undecided, "The comparison is inconclusive"),
    };
    let simulated = [a, b].iter().any(|side| side.source.kind == SourceKind::Simulated);
    let label = if simulated { "SIMULATED: " } else { "" };
    document.verdict(status, None, &format!("{label}{verdict}: {}.", judgement.reason));
    document.bullets("In doubt", &comparison.doubts);
    document.bullets("What changed in a usual cycle", &comparison.parts);
    document.warnings(&comparison.warnings);
    let devices = comparison.devices.iter().map(|one| match one.verdict {
        Verdict::Same => format!("{}: same", one.device),
        verdict => format!("{}: {verdict}; {}", one.device, one.reason),
    });
    document.bullets(if a.subject == Subject::Program { "Loops" } else { "Devices" }, devices);
    document.space();
    document.paragraph(&format!("A: {}", describe(a)));
    document.paragraph(&format!("B: {}", describe(b)));
    document.space();
    document.headed_table(table(comparison), &[0, 4]);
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
    document.bullets("Periods", changes);
    let differences = comparison.differences.iter();
    let differences =
        differences.map(|one| format!("{}: {} in A, {} in B", one.what, one.a, one.b));
    document.bullets("What differed", differences);
    document
}

/// The comparison, and then each run with its pictures on the same scale as the other's.
pub fn page(comparison: &Comparison, runs: [(&Report, &Charts); 2]) -> Document {
    let mut page = Document::default();
    page.title(&format!("gpulat compare: {} against {}", comparison.b.name, comparison.a.name));
    page.append(document(comparison));
    let sides = [("A", &comparison.a), ("B", &comparison.b)].into_iter().zip(runs);
    let sides = sides.filter_map(|((letter, side), (report, charts))| {
        let segment = report.segments.iter().find(|segment| segment.id == side.segment)?;
        Some(Charted { title: format!("{letter}: {}", side.name), report, segment, charts })
    });
    sections::runs_on_one_scale(&mut page, &sides.collect::<Vec<_>>());
    page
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
