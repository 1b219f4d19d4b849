//! The thread that writes to the terminal, and the only one that a stalled terminal holds up.

use std::fs::File;
use std::io::{self, ErrorKind, Write};
use std::os::fd::AsFd;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;
use std::time::{Duration, Instant};

use crossbeam_channel::Sender;
use rustix::event::{PollFd, PollFlags, poll};

use super::input::Input;

pub struct Writer {
    chunks: Sender<Vec<u8>>,
    unwritten: Arc<AtomicUsize>,
}

impl Writer {
    pub fn start(inputs: Sender<Input>) -> io::Result<Self> {
        // A descriptor of its own, so that it never sits on the lock of standard output.
        let mut terminal = File::from(io::stdout().as_fd().try_clone_to_owned()?);
        let (chunks, inbox) = crossbeam_channel::unbounded::<Vec<u8>>();
        let unwritten = Arc::new(AtomicUsize::new(0));
        let count = Arc::clone(&unwritten);
        thread::spawn(move || {
            for chunk in inbox {
                let written = write_all(&mut terminal, &chunk);
                count.fetch_sub(1, Ordering::SeqCst);
                let _ = inputs.send(if written.is_ok() { Input::Drained } else { Input::Closed });
            }
        });
        Ok(Self { chunks, unwritten })
    }

    pub fn send(&self, chunk: Vec<u8>) {
        if !chunk.is_empty() {
            self.unwritten.fetch_add(1, Ordering::SeqCst);
            let _ = self.chunks.send(chunk);
        }
    }

    pub fn is_idle(&self) -> bool {
        self.unwritten.load(Ordering::SeqCst) == 0
    }

    /// Says whether everything was written in time.
    pub fn wait(&self, limit: Duration) -> bool {
        let start = Instant::now();
        while !self.is_idle() && start.elapsed() < limit {
            thread::sleep(Duration::from_millis(2));
        }
        self.is_idle()
    }
}

/// An earlier program may have left the terminal non-blocking.
fn write_all(terminal: &mut File, mut bytes: &[u8]) -> io::Result<()> {
    while !bytes.is_empty() {
        match terminal.write(bytes) {
            Ok(0) => return Err(ErrorKind::WriteZero.into()),
            Ok(written) => bytes = &bytes[written..],
            Err(error)
                if matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted) =>
            {
                let _ = poll(&mut [PollFd::new(terminal, PollFlags::OUT)], None);
            }
            Err(error) => return Err(error),
        }
    }
    Ok(())
}
