//! Flags for the form of a report.

use std::io::Write;
use std::path::{Path, PathBuf};

use crate::model::Failure;
use crate::report::document::Document;
use crate::session::replacement::Replacement;
use crate::session::{destination, input};

#[derive(clap::Args)]
pub struct FormatFlags {
    /// Print the report as one JSON document
    #[arg(long)]
    pub json: bool,
    /// Print the report as Markdown, for pasting
    #[arg(long, conflicts_with = "json")]
    markdown: bool,
    /// Also write the report as one page with charts, replacing an earlier page
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
}

impl FormatFlags {
    /// Safe to print as it is.
    pub fn render(&self, document: &Document) -> String {
        if self.markdown { document.markdown() } else { document.text() }
    }

    pub fn path(&self) -> Option<&Path> {
        self.html.as_deref()
    }

    /// Call it before the work begins, so that a bad path costs no measurement.
    pub fn open_page(&self) -> Result<Option<PageFile>, Failure> {
        let Some(path) = self.html.clone() else { return Ok(None) };
        if input::is_stdin(&path) {
            return Err(Failure::input("standard output is for the report. Give --html a file"));
        }
        check_replaceable(&path)?;
        Ok(Some(PageFile { file: Replacement::begin(&path, true)?, path }))
    }
}

pub struct PageFile {
    file: Replacement,
    path: PathBuf,
}

impl PageFile {
    pub fn write(self, page: &Document) -> Result<(), Failure> {
        let Self { mut file, path } = self;
        // Another program may have put a file there meanwhile.
        check_replaceable(&path)?;
        let written = file.writer().write_all(page.html().as_bytes()).and_then(|()| file.commit());
        written.map_err(|error| destination::unwritable(&path, &error))
    }
}

/// Whoever takes `--html` for a switch, as in `analyze --html a.gpulat b.gpulat`, must not lose a
/// recording by it.
fn check_replaceable(path: &Path) -> Result<(), Failure> {
    let is_a_page = path.extension().is_some_and(|ending| ending == "html" || ending == "htm");
    if !is_a_page && path.metadata().is_ok_and(|file| file.is_file() && file.len() > 0) {
        return Err(Failure::input(format!(
            "--html would replace {}. Give it a new name, or one that ends in .html",
            path.display()
        )));
    }
    Ok(())
}
