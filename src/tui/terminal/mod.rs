//! The real terminal. Nothing here waits for it without a limit: an SSH link can stall or drop.

mod input;
pub(super) mod painter;
mod reader;
mod writer;

use std::io::{self, Write};
use std::sync::Once;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use crossbeam_channel::Receiver;
use crossterm::event::{DisableBracketedPaste, EnableBracketedPaste};
use crossterm::style::ResetColor;
use crossterm::terminal::{
    self, DisableLineWrap, EnableLineWrap, EnterAlternateScreen, LeaveAlternateScreen,
};
use crossterm::{cursor, queue};
use ratatui::buffer::Buffer;
use ratatui::layout::Rect;

pub use self::input::Input;
use self::reader::KeyReader;
use self::writer::Writer;
use super::look::Look;

/// How long we wait, when leaving, for a stalled terminal to accept the codes that restore it.
const WRITE_TIMEOUT: Duration = Duration::from_secs(1);
/// Some terminals report an absurd size, and each cell costs memory.
const LARGEST: (u16, u16) = (400, 200);

/// Whether the terminal is in raw mode. Static, since the panic hook cannot reach the `Terminal`.
static TAKEN_OVER: AtomicBool = AtomicBool::new(false);

pub struct Terminal {
    look: Look,
    writer: Writer,
    sender: crossbeam_channel::Sender<Input>,
    inputs: Receiver<Input>,
    /// Present while the terminal is ours.
    reader: Option<KeyReader>,
    shown: Buffer,
}

impl Terminal {
    pub fn open(look: Look) -> io::Result<Self> {
        static HOOK: Once = Once::new();
        HOOK.call_once(restore_on_panic);
        let (sender, inputs) = crossbeam_channel::unbounded();
        let writer = Writer::start(sender.clone())?;
        let shown = Buffer::default();
        let mut terminal = Self { look, writer, sender, inputs, reader: None, shown };
        terminal.enter()?;
        Ok(terminal)
    }

    pub fn enter(&mut self) -> io::Result<()> {
        terminal::enable_raw_mode()?;
        TAKEN_OVER.store(true, Ordering::SeqCst);
        self.reader = Some(KeyReader::start(self.sender.clone()));
        let mut bytes = Vec::new();
        // Pasted text arrives as one event, which is ignored: its letters must not turn knobs.
        queue!(bytes, EnterAlternateScreen, cursor::Hide, DisableLineWrap, EnableBracketedPaste)?;
        self.writer.send(bytes);
        self.forget_screen();
        Ok(())
    }

    /// Gives the terminal back as it was.
    pub fn leave(&mut self) {
        if self.reader.take().is_some() && TAKEN_OVER.swap(false, Ordering::SeqCst) {
            self.writer.send(restoring_codes());
            self.writer.wait(WRITE_TIMEOUT);
            // If this fails, there is no terminal left to restore.
            let _ = terminal::disable_raw_mode();
        }
    }

    /// Writes plain text, after `leave`, and waits until it is written or `give_up` says so.
    /// Says whether it was written.
    pub fn print(&mut self, text: &str, give_up: impl Fn() -> bool) -> bool {
        self.writer.send(self.look.fit_text(text).into_bytes());
        while !self.writer.wait(WRITE_TIMEOUT / 4) {
            if give_up() {
                return false;
            }
        }
        true
    }

    pub fn inputs(&self) -> &Receiver<Input> {
        &self.inputs
    }

    /// False once a panic in any thread has given the terminal back.
    pub fn is_ours(&self) -> bool {
        TAKEN_OVER.load(Ordering::SeqCst)
    }

    /// Frames are skipped, not queued, while the last one is still on its way.
    pub fn is_ready(&self) -> bool {
        self.writer.is_idle()
    }

    pub fn blank(&self) -> Buffer {
        // A serial console reports no size at all.
        let size =
            rustix::termios::tcgetwinsize(io::stdout()).map(|size| (size.ws_col, size.ws_row));
        let (width, height) = size.ok().filter(|&size| size != (0, 0)).unwrap_or((80, 24));
        Buffer::empty(Rect::new(0, 0, width.min(LARGEST.0), height.min(LARGEST.1)))
    }

    /// Sends what has changed, and says how many bytes that took.
    pub fn show(&mut self, mut frame: Buffer) -> usize {
        self.look.fit_characters(&mut frame);
        self.look.fit_colours(&mut frame);
        let bytes = painter::paint(&self.shown, &frame).into_bytes();
        self.shown = frame;
        let length = bytes.len();
        self.writer.send(bytes);
        length
    }

    /// The next frame is painted in full.
    pub fn forget_screen(&mut self) {
        self.shown = Buffer::default();
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        self.leave();
    }
}

fn restoring_codes() -> Vec<u8> {
    let mut bytes = Vec::new();
    // Writing to memory cannot fail.
    let _ = queue!(bytes, ResetColor, DisableBracketedPaste, EnableLineWrap);
    let _ = queue!(bytes, LeaveAlternateScreen, cursor::Show);
    bytes
}

/// Leaves the alternate screen before a panic prints its message, which would vanish with it.
fn restore_on_panic() {
    let report = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        if TAKEN_OVER.swap(false, Ordering::SeqCst) {
            let _ = terminal::disable_raw_mode();
            let _ = io::stdout().write_all(&restoring_codes()).and_then(|()| io::stdout().flush());
        }
        report(panic);
    }));
}

#[cfg(test)]
mod tests;
