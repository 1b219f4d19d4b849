//! Profiler traces: Nsight Systems and PyTorch. `docs/traces.md` describes them.

mod advice;
mod fields;
mod nsys;
mod progress;
mod pytorch;
mod retention;
mod step_ranges;
mod temporary;

use std::io::BufRead;
use std::path::Path;

use self::progress::Progress;
pub use self::retention::Retention;
use crate::model::Failure;
use crate::model::trace::Trace;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    NsysReport,
    NsysSqlite,
    NsysStats,
    PyTorch,
}

/// Also recognises `nsys stats` reports that cannot be used, so that [`read`] can name the right one.
/// Call it before the log reader, which would accept their column "Start (ns)".
pub fn recognise(head: &[u8]) -> Option<Kind> {
    if head.starts_with(b"SQLite format 3\0") {
        Some(Kind::NsysSqlite)
    } else if head.starts_with(b"NVIDIA Tegra Profiler Report") {
        Some(Kind::NsysReport)
    } else if pytorch::recognise(head) {
        Some(Kind::PyTorch)
    } else {
        nsys::stats::recognise(head).then_some(Kind::NsysStats)
    }
}

/// `path` is given when `reader` yields that file's own bytes.
pub fn read(
    kind: Kind,
    path: Option<&Path>,
    reader: Box<dyn BufRead + Send>,
    retention: &Retention,
    progress: Progress,
) -> Result<Trace, Failure> {
    let trace = match kind {
        Kind::PyTorch => pytorch::read(reader, retention),
        Kind::NsysStats => nsys::stats::read(reader, retention),
        Kind::NsysSqlite => temporary::on_disk(path, reader, "report.sqlite", |file| {
            nsys::sqlite::read(file, retention, progress)
        }),
        Kind::NsysReport => {
            let plain = Path::new("report.nsys-rep");
            // `nsys` accepts a report only if its name ends in .nsys-rep.
            let usable = path.filter(|path| path.extension() == plain.extension());
            temporary::on_disk(usable, reader, plain, |file| {
                nsys::report::read(file, path.unwrap_or(plain), retention, progress)
            })
        }
    };
    // A trace that did not fit may seem to lack its kernels, so this error comes first.
    retention.check_room()?;
    Ok(Trace { pruned: retention.is_pruned(), ..trace? })
}
