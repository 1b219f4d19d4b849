//! Every stall of a file. A night can have millions, so they are kept in pages on disk.

use std::io::{self, Read, Seek, SeekFrom, Write};

use tempfile::SpooledTempFile;

use crate::model::{Moment, SegmentId};
use crate::report::Stall;

const STALLS_IN_A_PAGE: usize = 256;
/// Up to this many bytes need no temporary file.
const IN_MEMORY: usize = 4 << 20;

pub type Entry = (SegmentId, Stall);

pub struct StallIndex {
    file: SpooledTempFile,
    pages: Vec<Page>,
    /// The entries that fill no page yet.
    open: Vec<Entry>,
}

/// Pages follow one another in time, but overlap where several segments run at once.
#[derive(Clone, Copy)]
struct Page {
    earliest: Moment,
    latest: Moment,
    offset: u64,
    bytes: usize,
}

impl StallIndex {
    pub fn new() -> Self {
        Self { file: SpooledTempFile::new(IN_MEMORY), pages: Vec::new(), open: Vec::new() }
    }

    pub fn add(&mut self, entries: &[Entry]) -> io::Result<()> {
        self.open.extend(entries);
        if self.open.len() >= STALLS_IN_A_PAGE { self.close_page() } else { Ok(()) }
    }

    /// Call it after the last entry too.
    pub fn close_page(&mut self) -> io::Result<()> {
        let times = || self.open.iter().map(|(_, stall)| stall.at);
        let Some((earliest, latest)) = times().min().zip(times().max()) else { return Ok(()) };
        let bytes = serde_json::to_vec(&std::mem::take(&mut self.open))?;
        let offset = self.file.seek(SeekFrom::End(0))?;
        self.pages.push(Page { earliest, latest, offset, bytes: bytes.len() });
        self.file.write_all(&bytes)
    }

    pub fn first_after(&mut self, moment: Moment) -> io::Result<Option<Entry>> {
        let mut found: Option<Entry> = None;
        for page in self.pages.clone().into_iter().filter(|page| page.latest > moment) {
            if found.is_none_or(|(_, stall)| page.earliest < stall.at) {
                let later = self.read(page)?.into_iter().filter(|(_, stall)| stall.at > moment);
                found = later.chain(found).min_by_key(|(_, stall)| stall.at);
            }
        }
        Ok(found)
    }

    /// At least a page's worth of the last stalls before `moment`, oldest first.
    pub fn before(&mut self, moment: Moment) -> io::Result<Vec<Entry>> {
        let mut pages = self.pages.clone();
        pages.retain(|page| page.earliest < moment);
        pages.sort_by_key(|page| page.latest);
        let mut found = Vec::new();
        while let Some(page) = pages.pop()
            && (found.len() < STALLS_IN_A_PAGE || page.latest >= moment)
        {
            found.extend(self.read(page)?.into_iter().filter(|(_, stall)| stall.at < moment));
        }
        found.sort_by_key(|(_, stall)| stall.at);
        Ok(found)
    }

    fn read(&mut self, page: Page) -> io::Result<Vec<Entry>> {
        let mut bytes = vec![0; page.bytes];
        self.file.seek(SeekFrom::Start(page.offset))?;
        self.file.read_exact(&mut bytes)?;
        Ok(serde_json::from_slice(&bytes)?)
    }
}
