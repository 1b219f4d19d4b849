//! Writes payloads as numbered blocks. Reminder blocks between them repeat the [`Context`].

use std::sync::Arc;

use super::Packed;
use super::block::{BlockInfo, BlockType, MAGIC, VERSION};
use super::context::Context;
use super::payload::PayloadBuilder;
use crate::model::{Event, SourceKind};

/// After the context changes, a reminder precedes these blocks and then every `REMIND_EVERY`th.
/// The spacing lets one survive a burst of damage, at little cost in a long file.
const REMIND_FIRST: [u32; 3] = [1, 4, 16];
pub(super) const REMIND_EVERY: u32 = 64;

#[derive(Clone)]
pub struct BlockWriter {
    /// The number of the next block.
    number: u32,
    started: bool,
    source: SourceKind,
    context: Arc<Context>,
    blocks_since_change: u32,
}

impl Default for BlockWriter {
    fn default() -> Self {
        Self {
            number: 0,
            started: false,
            source: SourceKind::Imported,
            context: Arc::default(),
            blocks_since_change: 0,
        }
    }
}

impl BlockWriter {
    pub fn events(&mut self, packed: &Packed, file: &mut Vec<u8>) {
        self.source = packed.source;
        if !Arc::ptr_eq(&self.context, &packed.before) {
            self.context = Arc::clone(&packed.before);
            self.blocks_since_change = 0;
        }
        self.blocks_since_change += 1;
        let age = self.blocks_since_change;
        let is_due = REMIND_FIRST.contains(&age) || age.is_multiple_of(REMIND_EVERY);
        if is_due && self.context.run.is_some() {
            let reminder = PayloadBuilder::of(Context::clone(&self.context).into_events());
            self.block(BlockType::REMINDER, &reminder.deflate(), file);
        }
        self.block(BlockType::EVENTS, &packed.payload, file);
    }

    /// Leaves out a block's number, which tells the reader that something is missing here.
    pub fn skip(&mut self) {
        self.number = self.number.wrapping_add(1);
        self.blocks_since_change = 0;
    }

    /// `early` tells whoever reads the file why it ends before the run did.
    pub fn end(&mut self, early: Option<&str>, file: &mut Vec<u8>) {
        if let Some(text) = early {
            let missing = Event::Missing { what: "the recording ends before the run did".into() };
            let warning = PayloadBuilder::of([Event::Warning { text: text.to_owned() }, missing]);
            self.block(BlockType::EVENTS, &warning.deflate(), file);
        }
        self.block(BlockType::END, &[], file);
    }

    pub(super) fn block(&mut self, block_type: BlockType, payload: &[u8], file: &mut Vec<u8>) {
        if !std::mem::replace(&mut self.started, true) {
            file.extend(MAGIC);
            file.extend(VERSION.to_le_bytes());
        }
        BlockInfo { block_type, source: self.source, number: self.number }.write(payload, file);
        self.number = self.number.wrapping_add(1);
    }
}
