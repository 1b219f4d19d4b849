//! The last minutes of a run, compressed in memory: for incidents, for `gpulat attach`, and for
//! saving the last minute without `--record`.

use std::collections::VecDeque;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use super::destination;
use super::pipeline::Sink;
use super::replacement::write_new;
use crate::formats::recording::{BlockWriter, Packed, Packer};
use crate::model::{Event, Failure, Moment, Nanos};

const KEEP: Nanos = Nanos::secs(300);
/// The memory limit, which holds a full minute up to about 25,000 launches a second.
pub const KEEP_BYTES: usize = 12 << 20;
/// An excerpt starts with a whole block, so this is how exactly it starts.
const BLOCK_LENGTH: Nanos = Nanos::secs(1);

/// Only newer samples push old ones out, so a halt loses nothing.
#[derive(Default)]
pub struct History {
    packer: Packer,
    /// Each with the time at which it was sealed.
    blocks: VecDeque<(Moment, Packed)>,
    /// How many blocks have been pushed out.
    forgotten: u64,
    bytes: usize,
    now: Moment,
    last_sample: Option<Moment>,
}

/// Some blocks that make a recording of their own. Cheap to copy and to send to a thread.
#[derive(Clone)]
pub struct Excerpt(pub Vec<Packed>);

impl History {
    /// Makes a block of the latest events.
    pub fn seal(&mut self) {
        if let Some(packed) = self.packer.seal() {
            self.keep(packed);
        }
    }

    pub fn since(&mut self, from: Moment) -> Excerpt {
        self.seal();
        let blocks = self.sealed_since(from);
        let begins = blocks.clone().find_map(|packed| packed.span).map_or(from, |span| span.0);
        let preface = blocks.clone().next().and_then(|first| first.preface(begins));
        Excerpt(preface.into_iter().chain(blocks.cloned()).collect())
    }

    /// `None` before the first sample.
    pub fn last_minute(&mut self) -> Option<Excerpt> {
        self.seal();
        Some(self.since(self.last_sample? - Nanos::secs(60)))
    }

    pub fn bytes_since(&self, from: Moment) -> usize {
        self.sealed_since(from).map(Packed::bytes).sum()
    }

    /// The number that the next block will have.
    pub fn next_number(&self) -> u64 {
        self.forgotten + self.blocks.len() as u64
    }

    pub fn blocks_from(&self, number: u64) -> impl Iterator<Item = &Packed> {
        let skipped = number.saturating_sub(self.forgotten) as usize;
        self.blocks.iter().skip(skipped).map(|(_, packed)| packed)
    }

    fn sealed_since(&self, from: Moment) -> impl Iterator<Item = &Packed> + Clone {
        let first = self.blocks.partition_point(|(sealed, _)| *sealed < from);
        self.blocks.range(first..).map(|(_, packed)| packed)
    }

    fn keep(&mut self, packed: Packed) {
        self.last_sample = self.last_sample.max(packed.span.map(|(_, last)| last));
        let stale = self.last_sample.unwrap_or(self.now) - KEEP;
        self.bytes += packed.bytes();
        self.blocks.push_back((self.now, packed));
        while let Some((sealed, oldest)) = self.blocks.front()
            && (*sealed < stale || self.bytes > KEEP_BYTES)
        {
            self.bytes -= oldest.bytes();
            self.blocks.pop_front();
            self.forgotten += 1;
        }
    }
}

impl Sink for History {
    fn ingest(&mut self, event: &Event) {
        self.now = event.time().map_or(self.now, |time| time.max(self.now));
        let mut full = Vec::new();
        self.packer.push(event, |packed| full.push(packed));
        full.into_iter().for_each(|packed| self.keep(packed));
        let sealed = self.blocks.back().map_or(Moment::START, |(sealed, _)| *sealed);
        // Small blocks take more memory than they count for, so they are rare without samples.
        let length = if self.packer.span().is_some() { BLOCK_LENGTH } else { BLOCK_LENGTH * 10 };
        if self.now - sealed >= length {
            self.seal();
        }
    }
}

impl Excerpt {
    pub fn bytes(&self) -> usize {
        self.0.iter().map(Packed::bytes).sum()
    }

    /// The bytes of its file.
    pub fn encode(&self) -> Vec<u8> {
        let (mut encoder, mut bytes) = (BlockWriter::default(), Vec::new());
        self.0.iter().for_each(|packed| encoder.events(packed, &mut bytes));
        encoder.end(None, &mut bytes);
        bytes
    }

    /// Writes it under a name that is not taken. The file appears whole or not at all.
    pub fn save(&self, folder: &Path) -> Result<PathBuf, Failure> {
        let unwritable = |error| destination::unwritable(folder, &error);
        std::fs::create_dir_all(folder).map_err(unwritable)?;
        let bytes = self.encode();
        let stem = jiff::Zoned::now().strftime("gpulat-%Y%m%d-%H%M%S").to_string();
        let (mut path, mut copy) = (folder.join(format!("{stem}.gpulat")), 1);
        loop {
            match write_new(&path, &bytes) {
                Err(error) if error.kind() == ErrorKind::AlreadyExists => {}
                written => return written.map(|()| path).map_err(unwritable),
            }
            copy += 1;
            path = folder.join(format!("{stem}-{copy}.gpulat"));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::formats::testing::{joined, launches, read_recording, run, samples_of, start};
    use crate::model::Sample;

    fn saved(history: &mut History, folder: &Path) -> Vec<Event> {
        let path = history.last_minute().unwrap().save(folder).unwrap();
        read_recording(&std::fs::read(path).unwrap()).unwrap()
    }

    #[test]
    fn a_flood_of_launches_keeps_to_the_limit() {
        let (mut packer, mut history) = (Packer::default(), History::default());
        packer.push(&launches(0, 0..5_000), drop);
        let packed = packer.seal().unwrap();
        (0..1_000).for_each(|_| history.keep(packed.clone()));
        assert_eq!(history.blocks.len(), KEEP_BYTES / packed.bytes());
    }

    #[test]
    fn the_last_minute_is_all_of_a_short_run_and_never_overwrites() {
        let (folder, mut history) = (tempfile::tempdir().unwrap(), History::default());
        assert!(history.last_minute().is_none());
        let events = [run(), start(0, 0), launches(0, 0..1_500), launches(0, 1_500..1_600)];
        events.iter().for_each(|event| history.ingest(event));
        for _ in 0..3 {
            assert!(saved(&mut history, folder.path()) == joined(events.clone()));
        }
        assert_eq!(folder.path().read_dir().unwrap().count(), 3);
    }

    #[test]
    fn the_last_minute_of_a_long_run_starts_where_its_launches_do() {
        let (folder, mut history) = (tempfile::tempdir().unwrap(), History::default());
        history.ingest(&run());
        history.ingest(&start(0, 0));
        (0..600).for_each(|half| history.ingest(&launches(0, half * 500..half * 500 + 2)));
        let events = saved(&mut history, folder.path());
        let Moment(first) = samples_of(&events).first().and_then(Sample::begins).unwrap();
        assert!((238_000_000_000..=239_600_000_000).contains(&first), "{first}");
        assert_eq!(events[..2], [run(), start(0, first)]);
        assert_eq!(events.len(), 3);
    }
}
