//! An input as a stream of events that can be copied at any point, and so read again from there.

use std::fs::File;
use std::io::{self, Read, Write};
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::sync::Arc;

use crate::formats::recording::{self, BlockWriter, Packer};
use crate::model::system::SystemEvent;
use crate::model::trace::TraceFilter;
use crate::model::{Event, Failure, Moment, Sample};
use crate::session::input::{self, Progress};

#[derive(Clone)]
pub enum Tape {
    /// The user's recording, or a nameless temporary one that other input was turned into.
    Recording(Box<recording::Reader<Place>>),
    /// A recording has no place for what only a profiler trace knows.
    Trace { events: Arc<[Event]>, next: usize },
}

/// The first and the last moment of a tape.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Extent {
    pub start: Moment,
    pub end: Moment,
}

impl Tape {
    pub fn load(
        path: &Path,
        filter: &TraceFilter,
        progress: Progress,
    ) -> Result<(Self, Extent), Failure> {
        let mut extent = None;
        let mut events = input::open(path, filter, progress)?
            .inspect(|event| event.iter().for_each(|event| widen(&mut extent, event)));
        let tape = match plain_recording(path).filter(|_| *filter == TraceFilter::default()) {
            Some(tape) => events.try_for_each(|event| event.map(drop)).map(|()| tape)?,
            None => Self::copy(&mut events)?,
        };
        let empty = || Failure::input(format!("{} holds no launches", input::name(path)));
        Ok((tape, extent.ok_or_else(empty)?))
    }

    fn copy(mut events: impl Iterator<Item = Result<Event, Failure>>) -> Result<Self, Failure> {
        let (opening, first) = input::until_first_sample(&mut events)?;
        let events = opening.into_iter().map(Ok).chain(events);
        if first.is_some_and(|sample| sample.trace.is_some()) {
            return Ok(Self::Trace { events: events.collect::<Result<_, _>>()?, next: 0 });
        }
        let no_room = |error: io::Error| {
            Failure::output(format!(
                "cannot keep a copy to replay from in {}: {error}. Set TMPDIR to another folder",
                std::env::temp_dir().display()
            ))
        };
        let mut file = tempfile::tempfile().map_err(no_room)?;
        let (mut packer, mut encoder, mut bytes) =
            (Packer::default(), BlockWriter::default(), Vec::new());
        for event in events {
            packer.push(&event?, |packed| encoder.events(&packed, &mut bytes));
            file.write_all(&std::mem::take(&mut bytes)).map_err(no_room)?;
        }
        packer.seal().inspect(|packed| encoder.events(packed, &mut bytes));
        encoder.end(None, &mut bytes);
        file.write_all(&bytes).map_err(no_room)?;
        recording::Reader::new(Place::start_of(file).map_err(no_room)?, &[])
            .map(|reader| Self::Recording(Box::new(reader)))
    }
}

impl Iterator for Tape {
    type Item = Result<Event, Failure>;

    fn next(&mut self) -> Option<Self::Item> {
        match self {
            Self::Recording(reader) => reader.next(),
            Self::Trace { events, next } => {
                *next += 1;
                events.get(*next - 1).cloned().map(Ok)
            }
        }
    }
}

fn plain_recording(path: &Path) -> Option<Tape> {
    if input::is_stdin(path) || !path.is_file() {
        return None;
    }
    let place = Place::start_of(File::open(path).ok()?).ok()?;
    let mut head = Vec::new();
    place.clone().take(64).read_to_end(&mut head).ok()?;
    let reader = recording::Reader::new(place, &head).ok().filter(|_| recording::recognise(&head));
    reader.map(|reader| Tape::Recording(Box::new(reader)))
}

/// When an event that is not a batch of samples became known.
pub fn time_of(event: &Event) -> Option<Moment> {
    match event {
        Event::SegmentStart(start) => Some(start.at),
        Event::System(SystemEvent::Reading(reading)) => Some(reading.at),
        Event::SegmentEnd { at, .. }
        | Event::Clock { at, .. }
        | Event::Blocked { at, .. }
        | Event::Halted { at }
        | Event::Gap { to: at, .. } => Some(*at),
        _ => None,
    }
}

/// Playing starts with the first segment: readings from before it have nothing to show.
fn widen(extent: &mut Option<Extent>, event: &Event) {
    let time = match event {
        Event::Samples { samples, .. } => samples.iter().filter_map(Sample::ends).max(),
        Event::System(_) if extent.is_none() => None,
        _ => time_of(event),
    };
    if let Some(time) = time {
        let Extent { start, end } = extent.unwrap_or(Extent { start: time, end: time });
        *extent = Some(Extent { start, end: end.max(time) });
    }
}

/// A place in a file that many readers share. What is appended later is not seen.
#[derive(Clone)]
pub struct Place {
    file: Arc<File>,
    offset: u64,
    length: u64,
}

impl Place {
    fn start_of(file: File) -> io::Result<Self> {
        Ok(Self { length: file.metadata()?.len(), file: Arc::new(file), offset: 0 })
    }
}

impl Read for Place {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let wanted = (self.length - self.offset).min(buffer.len() as u64) as usize;
        let count = self.file.read_at(&mut buffer[..wanted], self.offset)?;
        self.offset += count as u64;
        Ok(count)
    }
}
