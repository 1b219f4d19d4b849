//! Opens any file that gpulat reads as a stream of events.

mod filter;
mod lost_frames;
mod remedy;
mod withdrawn;

use std::fs::File;
use std::io::{self, ErrorKind, Read};
use std::path::Path;
use std::sync::Arc;

pub use self::filter::only_segments;
pub use self::withdrawn::without_withdrawn;
use crate::analysis;
use crate::formats::tegrastats::{self, Beside, Readings};
use crate::formats::text::{self, Decoded};
use crate::formats::{logs, recording, traces, unsupported};
use crate::model::text::printable;
use crate::model::trace::TraceFilter;
use crate::model::{Event, Failure, Nanos, RunInfo, Sample, SourceKind};
use crate::os::memory_for_data;

pub type Events = Box<dyn Iterator<Item = Result<Event, Failure>> + Send>;

/// Told how much of the input has been read, from 0 to 1. Never called for a pipe.
pub type Progress = Arc<dyn Fn(f64) + Send + Sync>;

/// The format is told by content. `-` is standard input.
pub fn open(path: &Path, filter: &TraceFilter, progress: Progress) -> Result<Events, Failure> {
    let board =
        filter.tegrastats.as_deref().map(|path| read_tegrastats(path).map_err(naming(path)));
    let (mut board, named) = (board.transpose()?.map(Beside::new), naming(path));
    let mut events = bytes(path, Arc::clone(&progress))
        .and_then(text::decode)
        .and_then(|decoded| events(path, decoded, filter, &progress, &mut board))
        .map_err(&named)?;
    if let Some(unaligned) = board {
        let run = events.next();
        events = Box::new(
            run.into_iter().chain(unaligned.finish(Nanos::ZERO).into_iter().map(Ok)).chain(events),
        );
    }
    Ok(Box::new(events.map(move |event| event.map_err(&named))))
}

/// Only a regular file is looked into, since a pipe cannot be read twice.
pub fn is_tegrastats(path: &Path) -> bool {
    let decoded = || bytes(path, Arc::new(|_| ())).and_then(text::decode);
    !is_stdin(path) && path.is_file() && decoded().is_ok_and(|it| tegrastats::recognise(&it.head))
}

fn read_tegrastats(path: &Path) -> Result<Readings, Failure> {
    let decoded = text::decode(bytes(path, Arc::new(|_| ()))?)?;
    if !tegrastats::recognise(&decoded.head) {
        let advice = "Make one with `sudo tegrastats --logfile FILE`";
        return Err(Failure::input(format!("it is not the output of tegrastats. {advice}")));
    }
    Readings::read(decoded.reader)
}

/// Puts the input's name before a message.
fn naming(path: &Path) -> impl Fn(Failure) -> Failure + use<> {
    let name = name(path);
    move |failure| Failure { message: format!("{name}: {}", failure.message), ..failure }
}

/// Takes the events up to the first batch of samples, and returns them with its first sample.
pub fn until_first_sample(
    events: &mut impl Iterator<Item = Result<Event, Failure>>,
) -> Result<(Vec<Event>, Option<Sample>), Failure> {
    let (mut opening, mut first) = (Vec::new(), None);
    while first.is_none()
        && let Some(event) = events.next().transpose()?
    {
        if let Event::Samples { samples, .. } = &event {
            first = samples.first().copied();
        }
        opening.push(event);
    }
    Ok((opening, first))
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
    Ok(Box::new(ProgressReader { file, read: 0, length: metadata.len(), progress }))
}

fn events(
    path: &Path,
    decoded: Decoded,
    filter: &TraceFilter,
    progress: &Progress,
    board: &mut Option<Beside>,
) -> Result<Events, Failure> {
    let Decoded { head, reader, unchanged } = decoded;
    let unused = filter.log.unused_note().map(|text| Ok(Event::Warning { text }));
    if recording::recognise(&head) {
        let events = recording::Reader::new(reader, &head)?.chain(unused);
        return filter::filtered(Box::new(events), filter, "a recording");
    }
    if tegrastats::recognise(&head) {
        let readings = Readings::read(reader)?;
        let run = RunInfo::new(SourceKind::Imported, Some("tegrastats".to_owned()), None);
        let events = [Event::Run(run), Event::Tegrastats(Arc::new(readings.alone()))];
        let warning = readings.warning().map(|text| Event::Warning { text });
        return Ok(Box::new(events.into_iter().chain(warning).map(Ok)));
    }
    if let Some(failure) = unsupported::recognise(&head) {
        return Err(failure);
    }
    if let Some(kind) = traces::recognise(&head).filter(|_| !logs::is_json(&head)) {
        let is_file = !is_stdin(path) && path.is_file();
        let on_disk = (unchanged && is_file).then_some(path);
        let retention = traces::Retention::new(filter, memory_for_data(), is_file);
        let mut trace = traces::read(kind, on_disk, reader, &retention, &**progress)?;
        if let Some(retention) = retention.for_rereading(&trace) {
            drop(trace);
            let reader = text::decode(bytes(path, Arc::clone(progress))?)?.reader;
            trace = traces::read(kind, on_disk, reader, &retention, &**progress)?;
        }
        return Ok(Box::new(analysis::trace::events(trace, filter)?.map(Ok).chain(unused)));
    }
    if let Some(events) =
        logs::open(reader, &head, &filter.log, board).map_err(remedy::with_commands)?
    {
        let events = match events.may_lose_frames() {
            false => Box::new(events),
            true => lost_frames::added_to(Box::new(events), filter.log.period),
        };
        return filter::filtered(events, filter, "a log");
    }
    Err(Failure::input(if head.trim_ascii().is_empty() {
        "it is empty"
    } else {
        "the format is unknown. gpulat reads its own recordings; Nsight Systems, PyTorch and ONNX \
         Runtime profiles; trtexec's times; and logs that, within the first 64 KiB, have a column \
         such as latency_ms, lines such as \"took 4.9 ms\", or two of the columns due_ns, \
         submit_ns, return_ns, start_ns, end_ns and done_ns"
    }))
}

struct ProgressReader {
    file: File,
    read: u64,
    length: u64,
    progress: Progress,
}

impl Read for ProgressReader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.file.read(buffer)?;
        self.read += count as u64;
        if self.length > 0 {
            (self.progress)((self.read as f64 / self.length as f64).min(1.0));
        }
        Ok(count)
    }
}
