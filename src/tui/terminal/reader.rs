//! The thread that reads keys.

use std::io;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::Duration;

use crossbeam_channel::Sender;
use crossterm::event::{self, Event, KeyEventKind};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::termios::{OptionalActions, tcgetattr, tcsetattr};

use super::input::Input;

/// A key ends the wait at once; a new window size is noticed this late. Its length varies, so
/// that these wake-ups keep to no period.
const WAIT_NS: Range<i64> = 20_000_000..60_000_000;

/// Reads keys until it is dropped. What is typed after that is left for the shell.
pub struct KeyReader(Arc<AtomicBool>);

impl KeyReader {
    pub fn start(inputs: Sender<Input>) -> Self {
        let dropped = Arc::new(AtomicBool::new(false));
        let reader = Self(Arc::clone(&dropped));
        thread::spawn(move || {
            if read_keys(&inputs, &dropped).is_err() {
                let _ = inputs.send(Input::Closed);
            }
        });
        reader
    }
}

impl Drop for KeyReader {
    fn drop(&mut self) {
        self.0.store(true, Ordering::SeqCst);
    }
}

fn read_keys(inputs: &Sender<Input>, dropped: &AtomicBool) -> io::Result<()> {
    let stdin = io::stdin();
    loop {
        // crossterm spins for ever on a terminal that has hung up, so that is looked for first.
        let mut watched = [PollFd::new(&stdin, PollFlags::IN)];
        let _ = poll(&mut watched, Some(&Timespec { tv_sec: 0, tv_nsec: fastrand::i64(WAIT_NS) }));
        let state = watched[0].revents();
        if dropped.load(Ordering::SeqCst) {
            return Ok(());
        }
        if state.intersects(PollFlags::HUP | PollFlags::ERR | PollFlags::NVAL) {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        let mut got_event = false;
        while event::poll(Duration::ZERO)? {
            got_event = true;
            let _ = match event::read()? {
                Event::Key(key) if key.kind != KeyEventKind::Release => {
                    inputs.send(Input::Key(key))
                }
                Event::Resize(..) => inputs.send(Input::Resized),
                _ => Ok(()),
            };
        }
        if state.contains(PollFlags::IN) && !got_event {
            // crossterm reads a kilobyte for each wake-up and leaves the rest of a burst waiting.
            // Setting the mode that the terminal already has wakes its readers again.
            tcsetattr(&stdin, OptionalActions::Now, &tcgetattr(&stdin)?)?;
            thread::sleep(Duration::from_millis(1));
        }
    }
}
