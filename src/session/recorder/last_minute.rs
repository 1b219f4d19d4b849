//! The last minute of a run, kept in memory so that it can be saved without `--record`.

use std::collections::VecDeque;
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};

use crate::formats::recording::{BlockWriter, Packed, Packer};
use crate::model::{Event, Failure, Nanos};
use crate::session::destination;

const KEEP: Nanos = Nanos::secs(60);
/// The memory limit, which holds a full minute up to about 25,000 launches a second.
const KEEP_BYTES: usize = 12 << 20;
const BLOCK_SPAN: Nanos = Nanos::secs(1);

/// Compressed blocks. Only newer samples push old ones out, so a halt loses nothing.
#[derive(Clone, Default)]
pub struct LastMinute {
    packer: Packer,
    blocks: VecDeque<Packed>,
    bytes: usize,
}

impl LastMinute {
    pub fn record(&mut self, event: &Event) {
        let mut sealed = Vec::new();
        self.packer.push(event, |packed| sealed.push(packed));
        if self.packer.span().is_some_and(|(first, last)| last - first >= BLOCK_SPAN) {
            sealed.extend(self.packer.seal());
        }
        sealed.into_iter().for_each(|packed| self.keep(packed));
    }

    /// Writes a recording under a new name in `folder`. Call it on a clone, which is cheap.
    pub fn save(mut self, folder: &Path) -> Result<PathBuf, Failure> {
        self.blocks.extend(self.packer.seal());
        let Some((from, _)) = self.blocks.iter().find_map(|packed| packed.span) else {
            return Err(Failure::output("nothing has been measured yet"));
        };
        let preface = self.blocks.front().and_then(|first| first.preface(from));
        let blocks = preface.iter().chain(&self.blocks);
        write_new(folder, blocks).map_err(|error| destination::unwritable(folder, &error))
    }

    fn keep(&mut self, packed: Packed) {
        let stale = packed.span.map(|(_, latest)| latest - KEEP);
        self.bytes += packed.bytes();
        self.blocks.push_back(packed);
        while let Some(oldest) = self.blocks.front() {
            let is_stale = stale.is_some_and(|stale| oldest.span.is_none_or(|span| span.1 < stale));
            if !is_stale && self.bytes <= KEEP_BYTES {
                break;
            }
            self.bytes -= oldest.bytes();
            self.blocks.pop_front();
        }
    }
}

/// Writes the blocks under a name that is not taken. The file appears whole or not at all.
fn write_new<'a>(folder: &Path, blocks: impl Iterator<Item = &'a Packed>) -> io::Result<PathBuf> {
    std::fs::create_dir_all(folder)?;
    let mut file = destination::draft_in(folder)?;
    let (mut encoder, mut bytes) = (BlockWriter::default(), Vec::new());
    for packed in blocks {
        encoder.events(packed, &mut bytes);
        file.write_all(&std::mem::take(&mut bytes))?;
    }
    encoder.end(None, &mut bytes);
    file.write_all(&bytes)?;
    file.as_file().sync_all()?;

    let stem = jiff::Zoned::now().strftime("gpulat-%Y%m%d-%H%M%S").to_string();
    let mut path = folder.join(format!("{stem}.gpulat"));
    for copy in 2.. {
        match file.persist_noclobber(&path) {
            Ok(_) => break,
            Err(taken) if taken.error.kind() == ErrorKind::AlreadyExists => file = taken.file,
            Err(other) => return Err(other.error),
        }
        path = folder.join(format!("{stem}-{copy}.gpulat"));
    }
    Ok(path)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::formats::testing::launches;

    #[test]
    fn a_flood_of_launches_keeps_to_the_limit() {
        let (mut packer, mut last_minute) = (Packer::default(), LastMinute::default());
        packer.push(&launches(0, 0..5_000), drop);
        let packed = packer.seal().unwrap();
        (0..1_000).for_each(|_| last_minute.keep(packed.clone()));
        assert_eq!(last_minute.blocks.len(), KEEP_BYTES / packed.bytes());
    }
}
