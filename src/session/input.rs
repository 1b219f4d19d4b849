//! Opens any file that gpulat reads as a stream of events.

use std::fs::File;
use std::io::{self, ErrorKind, Read};
use std::path::Path;
use std::sync::Arc;

use crate::formats::text::{self, Unpacked};
use crate::formats::{recording, samples};
use crate::model::text::printable;
use crate::model::trace::TraceFilter;
use crate::model::{Event, Failure};

pub type Events = Box<dyn Iterator<Item = Result<Event, Failure>> + Send>;

/// Told how much of the input has been read, from 0 to 1. A pipe has no known length, and is silent.
pub type Progress = Arc<dyn Fn(f64) + Send + Sync>;

/// The format is told by content. `-` is standard input.
pub fn open(path: &Path, filter: &TraceFilter) -> Result<Events, Failure> {
    open_with_progress(path, filter, silently())
}

pub fn silently() -> Progress {
    Arc::new(|_| {})
}

pub fn open_with_progress(
    path: &Path,
    filter: &TraceFilter,
    progress: Progress,
) -> Result<Events, Failure> {
    let name = name(path);
    let named = move |failure: Failure| Failure {
        message: format!("{name}: {}", failure.message),
        ..failure
    };
    let events = bytes(path, progress)
        .and_then(text::unpack)
        .and_then(|unpacked| events(unpacked, filter))
        .map_err(&named)?;
    Ok(Box::new(events.map(move |event| event.map_err(&named))))
}

pub fn is_stdin(path: &Path) -> bool {
    path == Path::new("-")
}

/// The input as messages call it.
pub fn name(path: &Path) -> String {
    if is_stdin(path) { "standard input".to_owned() } else { printable(&path.to_string_lossy()) }
}

fn bytes(path: &Path, progress: Progress) -> Result<Box<dyn Read + Send>, Failure> {
    if is_stdin(path) {
        return Ok(Box::new(io::stdin()));
    }
    let unreadable = |error: io::Error| match error.kind() {
        ErrorKind::NotFound => Failure::input("there is no such file. Check the path"),
        _ => Failure::input(format!("cannot open it: {error}")),
    };
    let file = File::open(path).map_err(unreadable)?;
    let metadata = file.metadata().map_err(unreadable)?;
    if metadata.is_dir() {
        return Err(Failure::input("it is a folder. Name a file in it"));
    }
    Ok(Box::new(Metered { file, read: 0, length: metadata.len(), progress }))
}

fn events(unpacked: Unpacked, filter: &TraceFilter) -> Result<Events, Failure> {
    let Unpacked { head, reader, .. } = unpacked;
    if recording::recognise(&head) {
        refuse_filter(filter, "a recording")?;
        return Ok(Box::new(recording::Reader::new(reader, &head)?));
    }
    if let Some(header) = samples::recognise(&head) {
        refuse_filter(filter, "a sample CSV")?;
        return Ok(Box::new(samples::Reader::new(reader, &head, &header)?));
    }
    Err(Failure::input(if head.trim_ascii().is_empty() {
        "it is empty"
    } else {
        "the format is unknown. gpulat reads its own recordings, Nsight Systems and PyTorch \
         traces, and CSV with a header row, within the first 64 KiB, that names at least two of \
         due_ns, submit_ns, return_ns, start_ns, end_ns and done_ns"
    }))
}

fn refuse_filter(filter: &TraceFilter, format: &str) -> Result<(), Failure> {
    if *filter == TraceFilter::default() {
        return Ok(());
    }
    Err(Failure::input(format!(
        "it is {format}, and the filter flags apply only to profiler traces. Leave them out"
    )))
}

struct Metered {
    file: File,
    read: u64,
    length: u64,
    progress: Progress,
}

impl Read for Metered {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.file.read(buffer)?;
        self.read += count as u64;
        if self.length > 0 {
            (self.progress)((self.read as f64 / self.length as f64).min(1.0));
        }
        Ok(count)
    }
}
