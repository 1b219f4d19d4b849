//! What the threads that read and write the terminal have to report.

use crossterm::event::KeyEvent;

pub enum Input {
    Key(KeyEvent),
    Resized,
    /// The terminal has taken all that was written.
    Drained,
    /// The terminal is gone.
    Closed,
}
