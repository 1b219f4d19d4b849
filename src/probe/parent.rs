//! The probe's pipe to its parent. Any thread may write to it, but never from the timed loop.

use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::sync::{Mutex, PoisonError};

use super::wire::Packet;

static PIPE: Mutex<Option<BufWriter<File>>> = Mutex::new(None);

pub fn connect(pipe: File) {
    let pipe = BufWriter::with_capacity(1 << 16, pipe);
    *PIPE.lock().unwrap_or_else(PoisonError::into_inner) = Some(pipe);
}

pub fn send(packets: impl IntoIterator<Item = Packet>) -> io::Result<()> {
    let mut pipe = PIPE.lock().unwrap_or_else(PoisonError::into_inner);
    let pipe = pipe.as_mut().ok_or(io::ErrorKind::NotConnected)?;
    packets.into_iter().try_for_each(|packet| packet.write(pipe))?;
    pipe.flush()
}

/// Says which step of the set-up begins, so that the parent can name one that hangs.
pub fn announce(step: &str) {
    // The main thread notices a broken pipe.
    let _ = send([Packet::Step(step.to_owned())]);
}
