//! `gpulat analyze`.

use std::path::{Path, PathBuf};

use serde::Serialize;

use super::flags::{FilterFlags, JudgingFlags, PageFile, TegrastatsFlag};
use super::output;
use super::reading::Reading;
use crate::analysis::compare::odd_one_out;
use crate::model::Failure;
use crate::report::budget::Status;
use crate::report::charts::Charts;
use crate::report::files::{self, FileReport, OddOne};
use crate::report::{Report, SCHEMA};
use crate::session::{destination, from_calls, input, pipeline};

#[derive(clap::Args)]
#[group(skip)]
pub struct Arguments {
    /// A recording, a loop's log or a profiler trace, plain or gzip; - is standard input
    ///
    /// Several files, such as runs or the ranks of a job, give one table with the odd one out.
    /// A file of tegrastats among them is taken as --tegrastats.
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// Find the cycles again, in a recording that `watch --record-calls` made
    #[arg(long)]
    from_calls: bool,
    #[command(flatten)]
    judging: JudgingFlags,
    #[command(flatten)]
    filter: FilterFlags,
    #[command(flatten)]
    board: TegrastatsFlag,
}

#[derive(Serialize)]
struct Document<'a> {
    schema: u32,
    reports: &'a [FileReport],
    odd_ones_out: &'a [OddOne],
}

pub fn run(mut arguments: Arguments) -> Result<(), Failure> {
    arguments.take_tegrastats()?;
    let inputs = arguments.files.iter().chain(&arguments.board.tegrastats);
    destination::check_apart(arguments.judging.format.path(), inputs.map(PathBuf::as_path))?;
    let page = arguments.judging.format.open_page()?;
    let [only] = &arguments.files[..] else { return arguments.side_by_side(page) };
    let (report, charts) = arguments.analyze(only, page.is_some())?;
    let judged = arguments.judging.judge(&report, false, page.zip(charts))?;
    output::print_as_is(&judged.text).and(judged.outcome)
}

impl Arguments {
    /// A file of tegrastats among other files holds the readings for those.
    fn take_tegrastats(&mut self) -> Result<(), Failure> {
        let (found, others): (Vec<_>, Vec<_>) =
            self.files.iter().cloned().partition(|path| input::is_tegrastats(path));
        match (&found[..], &self.board.tegrastats) {
            ([], _) => {}
            ([_], None) if others.is_empty() => {}
            ([one], None) => (self.board.tegrastats, self.files) = (Some(one.clone()), others),
            _ => return Err(Failure::input("there are several files of tegrastats. Give one")),
        }
        Ok(())
    }

    fn analyze(&self, path: &Path, with_charts: bool) -> Result<(Report, Option<Charts>), Failure> {
        let filter = self.board.added_to(self.filter.filter()?);
        if self.from_calls && filter != Default::default() {
            return Err(Failure::input("--from-calls takes the whole recording. Give no filter"));
        }
        let (_progress, events) = Reading::open(path, &filter)?;
        let events = if self.from_calls { from_calls::events(events) } else { events };
        pipeline::analyze_and_chart(events, self.judging.options(), with_charts)
    }

    fn side_by_side(&self, page: Option<PageFile>) -> Result<(), Failure> {
        if self.files.iter().filter(|path| input::is_stdin(path)).count() > 1 {
            return Err(Failure::input("standard input can be read only once. Give - once"));
        }
        let (mut reports, mut charts, mut failed) = (Vec::new(), Vec::new(), Vec::new());
        for path in &self.files {
            let (file, (report, charted)) =
                (input::name(path), self.analyze(path, page.is_some())?);
            charts.extend(charted);
            let (budgets, several) = (self.judging.budgets(&report), report.segments.len() > 1);
            let unmet = budgets.iter().filter(|result| result.status != Status::Met);
            failed.extend(unmet.map(|it| format!("{file}: budget {}", it.in_words(several))));
            reports.push(FileReport { file, report, budgets });
        }
        let survey = odd_one_out::survey(&reports);
        if self.judging.wants_json() {
            output::print_json(&Document {
                schema: SCHEMA,
                reports: &reports,
                odd_ones_out: &survey.odd,
            })?;
        } else {
            let build = if self.judging.full { files::full } else { files::short };
            output::print_as_is(&self.judging.format.render(&build(&reports, &survey)))?;
        }
        page.map_or(Ok(()), |file| file.write(&files::page(&reports, &survey, &charts)))?;
        if failed.is_empty() { Ok(()) } else { Err(Failure::budget(failed.join("\n"))) }
    }
}
