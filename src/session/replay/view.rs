//! What the dashboard shows at a moment in a file: the whole file's analysis, with the stall log,
//! the readings and the charts as they were then.

use std::sync::Arc;

use super::cursor::Cursor;
use super::file::AnalysedFile;
use crate::model::{Moment, Nanos, SegmentId};
use crate::report::charts::{COLUMN_WIDTHS, Charts, RECENT, Timeline};
use crate::report::{Report, SegmentReport, Stall};

/// The columns of a wide terminal.
const SHOWN_COLUMNS: i64 = 300;

/// `stalls` are the last ones up to `now`.
pub fn report(
    file: &AnalysedFile,
    cursor: &Cursor,
    stalls: &[(SegmentId, Stall)],
    now: Moment,
) -> Report {
    let begun = file.report.segments.iter().filter(|segment| segment.start <= now);
    let segments = begun.map(|segment| {
        if segment.start + segment.duration < now {
            return Arc::clone(segment);
        }
        let mut segment = SegmentReport {
            running: true,
            blocked: None,
            stopped: None,
            ..SegmentReport::clone(segment)
        };
        let own = stalls.iter().filter(|(id, _)| *id == segment.id).map(|&(_, stall)| stall);
        if segment.stalls.count > segment.stalls.recent.len() as u64 {
            segment.stalls.recent = own.collect();
        }
        segment.stalls.recent.retain(|stall| stall.at <= now);
        segment.stalls.worst.retain(|stall| stall.at <= now);
        Arc::new(segment)
    });
    Report { segments: segments.collect(), system: cursor.reading.clone(), ..file.report.clone() }
}

pub fn charts(file: &AnalysedFile, cursor: &Cursor) -> Charts {
    let (mut charts, mut near) = (file.charts.clone(), cursor.charts.charts());
    for (id, metrics) in &mut charts.segments {
        let Some(recent) = near.segments.get(id) else {
            let running = file.report.segments.iter().rfind(|segment| segment.id == *id);
            if running.is_some_and(|segment| cursor.until <= segment.start + segment.duration) {
                Arc::make_mut(metrics).values_mut().for_each(|it| it.recent = Default::default());
            }
            continue;
        };
        for (metric, distribution) in Arc::make_mut(metrics) {
            let recent = recent.get(metric).cloned().unwrap_or_default();
            (distribution.recent, distribution.recent_figures) =
                (recent.recent, recent.recent_figures);
        }
    }
    for (series, timeline) in &mut charts.timelines {
        fill_in(timeline, near.timelines.remove(series).unwrap_or_default());
    }
    fill_in(&mut charts.system, near.system);
    charts
}

/// How far back from a moment the cursor must chart, for the levels that the whole file lacks.
pub fn reach(file: &AnalysedFile) -> Nanos {
    fn widest_truncated<T>(timeline: &Timeline<T>) -> Option<usize> {
        timeline.levels.iter().rposition(|level| level.truncated)
    }
    let levels = file.charts.timelines.values().map(widest_truncated);
    let level = levels.chain([widest_truncated(&file.charts.system)]).flatten().max();
    level.map_or(RECENT, |level| (COLUMN_WIDTHS[level] * SHOWN_COLUMNS).max(RECENT))
}

fn fill_in<T>(whole: &mut Timeline<T>, near: Timeline<T>) {
    for (level, near) in whole.levels.iter_mut().zip(near.levels) {
        if level.truncated {
            level.columns = near.columns;
        }
    }
}
