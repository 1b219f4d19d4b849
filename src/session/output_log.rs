//! Writes a watched program's output into a file of limited size. It runs as a process of its own,
//! so that the program can outlive gpulat, and it never makes the program wait for the disk.

use std::fs::File;
use std::io::{self, Read, Write};
use std::os::unix::fs::FileExt;
use std::sync::{Condvar, Mutex, PoisonError};

/// The hidden command that runs [`keep`] from its input to its output.
pub const COMMAND: &str = "__log";

#[derive(Clone, Copy)]
pub struct Limits {
    /// The file's largest size, in bytes. At this size its middle is cut out.
    file: u64,
    /// What may wait in memory for a slow disk.
    backlog: usize,
}

pub const LIMITS: Limits = Limits { file: 16 << 20, backlog: 4 << 20 };

#[derive(Default)]
struct Backlog {
    bytes: Vec<u8>,
    /// More came than could wait, so the oldest were dropped.
    overflowed: bool,
    ended: bool,
}

/// Runs until the input ends. `file` must append. `tell` hears of the first error in writing it.
pub fn keep(
    mut input: impl Read + Send,
    file: &File,
    limits: Limits,
    tell: impl FnOnce(io::Error),
) {
    let (backlog, changed) = (Mutex::new(Backlog::default()), Condvar::new());
    let lock = || backlog.lock().unwrap_or_else(PoisonError::into_inner);
    std::thread::scope(|scope| {
        scope.spawn(|| {
            let mut piece = vec![0; 1 << 16];
            while let Ok(length @ 1..) = input.read(&mut piece) {
                let mut backlog = lock();
                if backlog.bytes.len() > limits.backlog {
                    backlog.bytes.drain(..limits.backlog / 2);
                    backlog.overflowed = true;
                }
                backlog.bytes.extend_from_slice(&piece[..length]);
                changed.notify_one();
            }
            lock().ended = true;
            changed.notify_one();
        });
        let (mut tell, mut lost) = (Some(tell), false);
        loop {
            let waited = changed.wait_while(lock(), |it| it.bytes.is_empty() && !it.ended);
            let next = std::mem::take(&mut *waited.unwrap_or_else(PoisonError::into_inner));
            let written = append(file, &next.bytes, lost || next.overflowed, limits.file);
            lost = written.is_err();
            if let Some((error, tell)) = written.err().and_then(|error| Some((error, tell.take()?)))
            {
                tell(error);
            }
            if next.ended {
                return;
            }
        }
    });
}

/// The start of the output stays, since it says how the program was set up.
fn append(mut file: &File, bytes: &[u8], after_loss: bool, limit: u64) -> io::Result<()> {
    const GAP: &[u8] = b"\n[gpulat left out some output here]\n";
    let (head, tail) = (limit / 16, limit / 4);
    if after_loss {
        file.write_all(GAP)?;
    }
    for piece in bytes.chunks(tail as usize) {
        let length = file.metadata()?.len();
        if length + (piece.len() + GAP.len()) as u64 > limit {
            let mut latest = vec![0; tail as usize];
            file.read_exact_at(&mut latest, length - tail)?;
            file.set_len(head)?;
            file.write_all(&[GAP, &latest].concat())?;
        }
        file.write_all(piece)?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_output_keeps_its_start_and_its_end_within_the_limit() {
        let file = tempfile::Builder::new().append(true).tempfile().unwrap();
        let output: String = (0..50_000).map(|line| format!("line {line}\n")).collect();
        let limits = Limits { file: 20_000, ..LIMITS };
        keep(output.as_bytes(), file.as_file(), limits, |error| panic!("{error}"));
        let kept = std::fs::read_to_string(file.path()).unwrap();
        let (start, end) = kept.split_once("\n[gpulat left out some output here]\n").unwrap();
        assert!(output.starts_with(start) && output.ends_with(end));
        assert!(start.len() > 1_000 && end.len() > 5_000 && kept.len() <= 20_000);
    }

    #[test]
    fn a_full_disk_is_told_and_the_input_is_still_read_to_its_end() {
        let full = File::options().append(true).open("/dev/full").unwrap();
        let (mut input, mut told) = (io::repeat(b'x').take(1 << 20), None);
        keep(&mut input, &full, LIMITS, |error| told = Some(error.kind()));
        assert_eq!((input.limit(), told), (0, Some(io::ErrorKind::StorageFull)));
    }
}
