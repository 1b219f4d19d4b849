//! The thread that takes blocks from the queue to the disk.

use std::io::{self, ErrorKind};
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::disk::Disk;
use super::queue::{End, Item, Queue};
use crate::formats::recording::BlockWriter;
use crate::model::Failure;

/// Half a second leaves time to write and sync, so that a crash costs one second at most.
const WRITE_EVERY: Duration = Duration::from_millis(500);
/// Kept free for the blocks that end the file.
const ENDING_BYTES: u64 = 256;

pub fn spawn(disk: impl Disk, queue: Arc<Queue>, max_bytes: Option<u64>) -> Result<(), Failure> {
    let writer = Writer { disk, encoder: BlockWriter::default(), written: 0, max_bytes };
    let thread = std::thread::Builder::new().name("recorder".to_owned());
    match thread.spawn(move || writer.run(&queue)) {
        Ok(_) => Ok(()),
        Err(error) => Err(Failure::output(format!("cannot start recording: {error}"))),
    }
}

struct Writer<D> {
    disk: D,
    encoder: BlockWriter,
    written: u64,
    max_bytes: Option<u64>,
}

impl<D: Disk> Writer<D> {
    fn run(mut self, queue: &Queue) {
        let mut taken = Instant::now();
        loop {
            let (items, last) = queue.take(WRITE_EVERY.saturating_sub(taken.elapsed()));
            taken = Instant::now();
            if let Some(end) = self.write(items, last) {
                // The file's lock has to be gone when the recorder says that it is done.
                drop(self.disk);
                return queue.wrote(self.written, Some(end));
            }
            queue.wrote(self.written, None);
        }
    }

    fn write(&mut self, items: Vec<Item>, last: bool) -> Option<End> {
        if items.is_empty() && (!last || self.written == 0) {
            return last.then_some(End::Finished);
        }
        let mut bytes = Vec::new();
        let end = self.frame(items, &mut bytes).or(last.then_some(End::Finished));
        match &end {
            Some(End::Finished) => self.encoder.end(None, &mut bytes),
            Some(_) if self.written == 0 && bytes.is_empty() => return end,
            Some(End::Limit(_)) => self.encoder.end(Some(ENDED_AT_LIMIT), &mut bytes),
            Some(End::Fault(_)) => self.encoder.end(Some(ENDED_FOR_SPACE), &mut bytes),
            None => {}
        }
        if let Err(error) = self.disk.append(&bytes) {
            return Some(End::Fault(self.explain(&error)));
        }
        self.written += bytes.len() as u64;
        end
    }

    fn explain(&self, error: &io::Error) -> String {
        let advice = match error.kind() {
            ErrorKind::NotFound => {
                return "the file was deleted during the run, so there is no recording".to_owned();
            }
            ErrorKind::FileTooLarge => "Raise `ulimit -f`, or record to another disk",
            ErrorKind::BrokenPipe => "Keep the pipe's reader running",
            _ => "Free some space, or record to another disk",
        };
        let kept = if self.written > 0 { ", and what came before is kept" } else { "" };
        format!("the recording stopped{kept}: {error}. {advice}")
    }

    /// Appends the blocks that fit to `bytes`. Returns the limit that stopped it, if one did.
    fn frame(&mut self, items: Vec<Item>, bytes: &mut Vec<u8>) -> Option<End> {
        let allowed = self.max_bytes.map(|max| max.saturating_sub(self.written));
        let free = self.disk.free_bytes();
        for item in items {
            let Item::Block(packed) = item else {
                self.encoder.skip();
                continue;
            };
            let (encoder, length) = (self.encoder.clone(), bytes.len());
            self.encoder.events(&packed, bytes);
            let beyond = |limit: Option<u64>| {
                limit.is_some_and(|limit| bytes.len() as u64 + ENDING_BYTES > limit)
            };
            let end = if beyond(allowed) {
                End::Limit("the recording reached --max-size and has stopped".to_owned())
            } else if beyond(free) {
                let why = "the recording stopped, because the disk is nearly full. \
                           Free some space, or record to another disk";
                End::Fault(why.to_owned())
            } else {
                continue;
            };
            self.encoder = encoder;
            bytes.truncate(length);
            return Some(end);
        }
        None
    }
}

const ENDED_AT_LIMIT: &str = "The recording reached --max-size here, before the run ended.";
const ENDED_FOR_SPACE: &str = "The disk was nearly full, so the recording ends before the run did.";
