//! Flags that say what counts as too slow.

use serde::Serialize;

use super::{FormatFlags, PageFile, positive_time};
use crate::analysis::{Options, budget};
use crate::cli::output;
use crate::model::{Failure, Nanos};
use crate::report::budget::{Budget, BudgetResult, Status};
use crate::report::charts::Charts;
use crate::report::{Report, sections};

#[derive(clap::Args)]
pub struct StallFlags {
    /// Count a launch as a stall above this time, instead of a threshold from the data
    #[arg(long, value_name = "TIME", value_parser = positive_time)]
    stall_threshold: Option<Nanos>,
    /// Count the cycles that take longer than this or are skipped, and their longest streak
    #[arg(long, value_name = "TIME", value_parser = positive_time)]
    deadline: Option<Nanos>,
}

impl StallFlags {
    pub fn options(&self) -> Options {
        let Self { stall_threshold, deadline } = *self;
        Options { stall_threshold, deadline, ..Options::default() }
    }
}

/// For `run` and `analyze`.
#[derive(clap::Args)]
pub struct JudgingFlags {
    #[command(flatten)]
    stalls: StallFlags,
    /// Exit with status 1 unless this holds, as in launch.p99.9=100us; can be repeated
    ///
    /// METRIC is launch, total, wake, call, queue, exec or notify. FIGURE is min, mean, max or a
    /// percentile. stalls.count=N and deadline.misses=N limit those counts. Too few samples for
    /// a percentile is not a pass.
    #[arg(long, value_name = "METRIC.FIGURE=LIMIT", value_parser = str::parse::<Budget>)]
    budget: Vec<Budget>,
    /// Stop at the first launch that takes longer than this, and explain it
    #[arg(long, value_name = "TIME", value_parser = positive_time)]
    stop_on: Option<Nanos>,
    /// Print the whole report, instead of the short one that fits a screen
    #[arg(long)]
    pub full: bool,
    #[command(flatten)]
    pub format: FormatFlags,
}

#[derive(Serialize)]
struct Document<'a> {
    #[serde(flatten)]
    report: &'a Report,
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    budgets: &'a [BudgetResult],
}

impl JudgingFlags {
    pub fn options(&self) -> Options {
        Options { stop_on: self.stop_on, budgets: self.budget.clone(), ..self.stalls.options() }
    }

    pub fn wants_json(&self) -> bool {
        self.format.json
    }

    pub fn budgets(&self, report: &Report) -> Vec<BudgetResult> {
        self.budget.iter().flat_map(|&one| budget::judge(one, report)).collect()
    }

    /// Also writes the page, if one is wanted. A run that was cut short meets no budget.
    pub fn judge(
        &self,
        report: &Report,
        cut_short: bool,
        page: Option<(PageFile, Charts)>,
    ) -> Result<Judged, Failure> {
        let mut budgets = self.budgets(report);
        for result in budgets.iter_mut().filter(|one| cut_short && one.status == Status::Met) {
            result.status = Status::CutShort;
        }
        let text = match (self.format.json, self.full) {
            (true, _) => output::json(&Document { report, budgets: &budgets })?,
            (_, true) => self.format.render(&sections::full(report, &budgets)),
            _ => self.format.render(&sections::short(report, &budgets)),
        };
        let written = page.map_or(Ok(()), |(file, charts)| {
            file.write(&sections::page(report, &budgets, &charts))
        });
        let failed = budgets.iter().filter(|result| result.status != Status::Met);
        let failed: Vec<_> = failed.map(|one| one.in_words(report.segments.len() > 1)).collect();
        let budgets = match failed.is_empty() {
            true => Ok(()),
            false => Err(Failure::budget(format!("budget {}", failed.join("\nbudget ")))),
        };
        Ok(Judged { text, outcome: written.and(budgets) })
    }
}

pub struct Judged {
    /// The report with its budgets, as text or JSON, safe to print as it is.
    pub text: String,
    /// An error when the page could not be written, or a budget was not met.
    pub outcome: Result<(), Failure>,
}
