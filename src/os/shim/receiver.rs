//! Takes each watched process's buffer from the socket, and reads it.

use std::io::{self, IoSliceMut};
use std::mem::MaybeUninit;
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::Path;
use std::ptr::NonNull;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use rustix::io::Errno;
use rustix::net::{RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, recvmsg, sockopt};

use super::wire::{Buffer, Record, WORDS};
use crate::model::facts::{Action, Function};

pub struct Receiver {
    listener: UnixListener,
    /// Connected, and yet to send their buffers.
    silent: Vec<UnixStream>,
}

impl Receiver {
    pub fn bind(path: &Path) -> io::Result<Self> {
        let listener = UnixListener::bind(path)?;
        listener.set_nonblocking(true)?;
        Ok(Self { listener, silent: Vec::new() })
    }

    pub fn accept(&mut self) -> Vec<Connection> {
        self.silent.extend(self.listener.incoming().map_while(Result::ok));
        let mut connections = Vec::new();
        self.silent.retain(|stream| match Connection::receive(stream) {
            Ok(connection) => {
                connections.extend(connection);
                false
            }
            Err(error) => error == Errno::AGAIN,
        });
        connections
    }
}

/// One watched process's buffer.
pub struct Connection {
    pub pid: u32,
    pub name: String,
    buffer: NonNull<Buffer>,
    read: u64,
}

// SAFETY: the mapping belongs to no thread.
unsafe impl Send for Connection {}

impl Connection {
    fn receive(stream: &UnixStream) -> Result<Option<Self>, Errno> {
        let mut name = [0; 64];
        let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
        let mut control = RecvAncillaryBuffer::new(&mut space);
        let flags = RecvFlags::DONTWAIT | RecvFlags::CMSG_CLOEXEC;
        recvmsg(stream, &mut [IoSliceMut::new(&mut name)], &mut control, flags)?;
        let file = control.drain().find_map(|message| match message {
            RecvAncillaryMessage::ScmRights(mut files) => files.next(),
            _ => None,
        });
        let pid = sockopt::socket_peercred(stream)?.pid.as_raw_nonzero().get().unsigned_abs();
        let name = super::text(&name);
        Ok(file.and_then(map).map(|buffer| Self { pid, name, buffer, read: 0 }))
    }

    fn buffer(&self) -> &Buffer {
        // SAFETY: it is mapped until this is dropped, and any bits are a valid buffer.
        unsafe { self.buffer.as_ref() }
    }

    /// Hands over the records that are complete, and returns how many words they took.
    pub fn drain(&mut self, mut take: impl FnMut(Record)) -> usize {
        let buffer = self.buffer();
        let mut count = 0;
        while count < WORDS {
            let word = |offset: usize| &buffer.words[(self.read as usize + count + offset) % WORDS];
            let read = Record::read(word(0).load(Acquire), |index| word(index + 1).load(Relaxed));
            let Some((record, length)) = read else { break };
            (0..=length).for_each(|offset| word(offset).store(0, Relaxed));
            take(record);
            count += length + 1;
        }
        buffer.tail.0.store(self.read + count as u64, Release);
        self.read += count as u64;
        count
    }

    /// Has the shim mark the GPU's start of every cycle that follows a pause, or of only a share.
    pub fn mark_all(&self, wanted: bool) {
        self.buffer().mark_all.0.store(wanted.into(), Relaxed);
    }

    /// Has the shim time the first few of these kernels whenever it can afford to, and no others.
    pub fn time_kernels(&self, handles: impl Iterator<Item = u64>) {
        let wanted = self.buffer().suspects.0.iter().zip(handles.chain(std::iter::repeat(0)));
        // Even writing the same value would take the line out of the program's cache.
        let changed = wanted.filter(|(place, handle)| place.load(Relaxed) != *handle);
        changed.for_each(|(place, handle)| place.store(handle, Relaxed));
    }

    /// Kernel launches and graph launches so far.
    pub fn launches(&self) -> (u64, u64) {
        let threads = self.buffer().threads.iter().chain([&self.buffer().overflow]);
        threads.fold((0, 0), |(kernels, graphs): (u64, u64), thread| {
            let more = (thread.launches.load(Relaxed), thread.graph_launches.load(Relaxed));
            (kernels.saturating_add(more.0), graphs.saturating_add(more.1))
        })
    }

    /// The threads that have called the driver.
    pub fn threads(&self) -> impl Iterator<Item = u32> {
        self.buffer().threads.iter().map(|thread| thread.tid.load(Relaxed)).filter(|&tid| tid != 0)
    }

    /// Each thread whose latest calls found the ring full, and how many they are.
    pub fn lost_calls(&self) -> impl Iterator<Item = (u32, u64)> {
        let threads = self.buffer().threads.iter();
        let lost = threads.map(|thread| (thread.tid.load(Relaxed), thread.lost.load(Relaxed)));
        lost.filter(|&(_, calls)| calls > 0)
    }

    /// Each thread that is inside a timed call, what that does, and when it began.
    pub fn calls_in_progress(&self) -> impl Iterator<Item = (u32, Action, i64)> {
        self.buffer().threads.iter().filter_map(|thread| {
            let since = Some(thread.inside_since.load(Relaxed)).filter(|&since| since != 0)?;
            let action = Action::from_number(thread.inside.load(Relaxed) as u8)?;
            Some((thread.tid.load(Relaxed), action, since))
        })
    }

    /// The call that a thread is inside, or with which it last polled in vain, and when that began.
    pub fn call_of(&self, tid: u32) -> Option<(Function, Action, i64)> {
        let thread = self.buffer().threads.iter().find(|thread| thread.tid.load(Relaxed) == tid)?;
        let [action, function, ..] = thread.inside.load(Relaxed).to_le_bytes();
        let (function, action) = (Function::from_number(function)?, Action::from_number(action)?);
        let polled = function.is_poll().then(|| thread.polled_in_vain.load(Relaxed));
        let began = thread.inside_since.load(Relaxed).max(polled.unwrap_or(0));
        (began != 0).then_some((function, action, began))
    }

    /// Whether some thread has launched without a place of its own, so that only the count is known.
    pub fn has_untracked_threads(&self) -> bool {
        let overflow = &self.buffer().overflow;
        overflow.launches.load(Relaxed) > 0 || overflow.graph_launches.load(Relaxed) > 0
    }
}

fn map(file: OwnedFd) -> Option<NonNull<Buffer>> {
    let size = size_of::<Buffer>();
    rustix::fs::fstat(&file).ok().filter(|status| status.st_size == size as i64)?;
    let (access, file) = (libc::PROT_READ | libc::PROT_WRITE, file.as_raw_fd());
    // SAFETY: it is a new mapping, of a file that has this size.
    let memory =
        unsafe { libc::mmap(std::ptr::null_mut(), size, access, libc::MAP_SHARED, file, 0) };
    NonNull::new(memory.cast()).filter(|_| memory != libc::MAP_FAILED)
}

impl Drop for Connection {
    /// From now on the process passes its calls straight through.
    fn drop(&mut self) {
        self.buffer().closed.0.store(1, Relaxed);
        // SAFETY: the mapping is ours, and no reference into it outlives this.
        unsafe { libc::munmap(self.buffer.as_ptr().cast(), size_of::<Buffer>()) };
    }
}
