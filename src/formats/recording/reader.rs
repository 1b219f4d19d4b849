//! Reads a recording back as the events that went in, and warns of what is lost.

use std::collections::VecDeque;
use std::io::Read;

use super::block::{self, BlockType, Header, MAGIC, MARKER, VERSION};
use super::block_writer::REMIND_EVERY;
use super::context::Context;
use super::payload;
use super::recovery::Recovery;
use super::scanner::{Block, Scanner};
use crate::model::text::{counted, grouped};
use crate::model::{Event, Failure};

/// So many losses get a warning each. The rest are only counted.
const LOSSES_LISTED: u64 = 5;
const MAX_AHEAD_BYTES: usize = 8 << 20;

/// One intact block identifies a recording too, since the magic bytes may be damaged.
pub fn recognise(head: &[u8]) -> bool {
    head.starts_with(MAGIC)
        || memchr::memmem::find_iter(head, MARKER).any(|at| Header::parse(&head[at..]).is_some())
}

/// A clone continues from the same position, provided that a clone of `R` does.
#[derive(Clone)]
pub struct Reader<R> {
    scanner: Scanner<R>,
    /// Blocks that were read ahead in search of a reminder.
    ahead: VecDeque<Block>,
    recovery: Recovery,
    next_number: u32,
    awaits_reminder: bool,
    any_events: bool,
    losses: u64,
    unreadable: u64,
    ended: bool,
    cut_short: bool,
}

impl<R: Read> Reader<R> {
    /// `head` is how `file` starts.
    pub fn new(file: R, head: &[u8]) -> Result<Self, Failure> {
        let version = block::word(head, MAGIC.len()).filter(|_| head.starts_with(MAGIC));
        if let Some(version) = version.filter(|&version| version > VERSION) {
            return Err(Failure::input(format!(
                "the recording has format version {version}, which is newer than the version \
                 {VERSION} that this gpulat reads. Update gpulat"
            )));
        }
        Ok(Self {
            scanner: Scanner::new(file),
            ahead: VecDeque::new(),
            recovery: Recovery::default(),
            next_number: 0,
            awaits_reminder: false,
            any_events: false,
            losses: 0,
            unreadable: 0,
            ended: false,
            cut_short: false,
        })
    }

    /// Whether the bytes have run out before the recording's end.
    pub fn is_cut_short(&self) -> bool {
        self.cut_short
    }

    /// A copy that holds only the bytes read ahead. There is none while decoded events wait.
    pub fn small_copy(&self) -> Option<Self>
    where
        R: Clone,
    {
        let mut copy = self.recovery.ready.is_empty().then(|| self.clone())?;
        copy.scanner.shrink();
        Some(copy)
    }

    fn advance(&mut self) -> Result<(), Failure> {
        let block = match self.ahead.pop_front() {
            Some(block) => block,
            None => match self.scanner.next_block()? {
                Some(block) => block,
                None => return self.finish(false),
            },
        };
        let expected = std::mem::replace(&mut self.next_number, block.info.number.wrapping_add(1));
        if block.info.number != expected {
            self.lose(
                &block,
                &match block.skipped {
                    0 => format!("lacks data before byte {}", grouped(block.offset)),
                    bytes => format!(
                        "is damaged: {} before byte {} could not be read",
                        counted(bytes, "byte", "bytes"),
                        grouped(block.offset)
                    ),
                },
            )?;
        }
        match block.info.block_type {
            BlockType::EVENTS => self.events(&block)?,
            BlockType::REMINDER if self.awaits_reminder => {
                if let Some(context) = reminder(&block) {
                    self.awaits_reminder = false;
                    self.recovery.catch_up(context);
                }
            }
            BlockType::END => self.finish(true)?,
            _ => {}
        }
        Ok(())
    }

    fn events(&mut self, block: &Block) -> Result<(), Failure> {
        let Some(contents) = payload::decode(&block.payload) else {
            let what =
                format!("is damaged: the block at byte {} is invalid", grouped(block.offset));
            return self.lose(block, &what);
        };
        let opens_with_run = matches!(contents.events.first(), Some(Event::Run(_)));
        self.unreadable += contents.unreadable;
        if self.losses == 0 && (contents.unreadable > 0 || !(self.any_events || opens_with_run)) {
            let run = contents.events.iter().find_map(|event| match event {
                Event::Run(run) => Some(run.clone()),
                _ => None,
            });
            self.recovery
                .prepare_for_loss(Context { run, ..Context::default() }, block.info.source);
        }
        self.any_events = true;
        contents.events.into_iter().for_each(|event| self.recovery.pass(event));
        Ok(())
    }

    fn lose(&mut self, next: &Block, what: &str) -> Result<(), Failure> {
        let context = match reminder(next) {
            Some(context) => context,
            None => self.find_reminder()?.unwrap_or_default(),
        };
        self.recovery.prepare_for_loss(context, next.info.source);
        self.recovery.interrupt();
        self.awaits_reminder = true;
        self.losses += 1;
        if self.losses <= LOSSES_LISTED {
            self.warn(format!("The recording {what}. Any launches there are left out."));
        }
        Ok(())
    }

    fn find_reminder(&mut self) -> Result<Option<Context>, Failure> {
        let is_reminder = |block: &Block| block.info.block_type == BlockType::REMINDER;
        while !self.ahead.iter().any(is_reminder)
            && self.ahead.len() <= REMIND_EVERY as usize
            && self.ahead.iter().map(|block| block.payload.len()).sum::<usize>() < MAX_AHEAD_BYTES
            && let Some(block) = self.scanner.next_block()?
        {
            self.ahead.push_back(block);
        }
        Ok(self.ahead.iter().find_map(reminder))
    }

    fn finish(&mut self, properly: bool) -> Result<(), Failure> {
        (self.ended, self.cut_short) = (true, !properly);
        if !self.any_events {
            return Err(Failure::input(
                "the recording has no intact data: it is cut short or damaged. Copy it again",
            ));
        }
        if self.losses > LOSSES_LISTED {
            self.warn(format!("The recording is damaged in {} places in all.", self.losses));
        }
        if self.unreadable > 0 {
            let events = counted(self.unreadable, "event", "events");
            self.warn(format!("{events} could not be read. A newer gpulat may read them."));
        }
        if !properly {
            self.warn(
                "The recording is cut short, or still being written. What it holds is reported."
                    .to_owned(),
            );
        } else if !self.ahead.is_empty() || self.scanner.has_more()? {
            self.warn("The file goes on after the recording's end. That part is left out.".into());
        }
        Ok(())
    }

    /// Each of these warnings is about data that is left out.
    fn warn(&mut self, text: String) {
        self.recovery.pass(Event::Warning { text });
        self.recovery
            .pass(Event::Missing { what: "a part of the recording cannot be read".into() });
    }
}

fn reminder(block: &Block) -> Option<Context> {
    let payload = (block.info.block_type == BlockType::REMINDER).then_some(&block.payload)?;
    Some(Context::of(&payload::decode(payload)?.events))
}

impl<R: Read> Iterator for Reader<R> {
    type Item = Result<Event, Failure>;

    fn next(&mut self) -> Option<Self::Item> {
        while self.recovery.ready.is_empty() && !self.ended {
            if let Err(failure) = self.advance() {
                self.ended = true;
                self.recovery.ready.clear();
                return Some(Err(failure));
            }
        }
        self.recovery.ready.pop_front().map(Ok)
    }
}
