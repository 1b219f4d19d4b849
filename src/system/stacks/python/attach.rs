//! Finds the interpreter and the names of its threads with py-spy. That can take seconds, so it has
//! a thread of its own.

use std::collections::HashMap;
use std::sync::Arc;
use std::thread;
use std::time::Duration;

use crossbeam_channel::{Receiver, Sender, bounded, unbounded};
use py_spy::config::{LineNo, LockingStrategy};
use py_spy::{Config, PythonSpy};

use super::layout::{GIL_BYTES, Layout, THREADS_INTERPRETER};
use crate::model::stacks::Hidden;
use crate::os::memory::{Memory, int_at, word_at};

/// A read of a running interpreter fails now and then.
const TRIES: u64 = 8;
const BETWEEN_LOOKUPS: Duration = Duration::from_millis(500);

#[derive(Clone, Copy, Debug)]
pub struct Addresses {
    pub layout: Layout,
    pub interpreter: u64,
    /// Each is absent if it was not where it belongs.
    pub gil: Option<u64>,
    pub collecting: Option<u64>,
}

pub enum News {
    Found(Addresses),
    Unreadable(Hidden),
    /// By `pthread_self()`.
    Names(HashMap<u64, Arc<str>>),
}

/// A message on the first channel asks for the names again. Dropping it ends the thread.
pub fn start(pid: u32) -> (Sender<()>, Receiver<News>) {
    let ((ask, asked), (tell, news)) = (bounded(1), unbounded());
    // If the thread cannot start, the process just has no Python stacks.
    let _ = thread::Builder::new().name("python".to_owned()).spawn(move || run(pid, &asked, &tell));
    (ask, news)
}

fn run(pid: u32, asked: &Receiver<()>, tell: &Sender<News>) {
    let config = Config {
        blocking: LockingStrategy::NonBlocking,
        lineno: LineNo::NoLine,
        full_filenames: true,
        ..Config::default()
    };
    let Ok(mut spy) = PythonSpy::retry_new(pid.cast_signed(), &config, TRIES) else {
        let _ = tell.send(News::Unreadable(Hidden::Python { version: None }));
        return;
    };
    let Some(addresses) = locate(&spy, Memory::of(pid)) else {
        let _ =
            tell.send(News::Unreadable(Hidden::Python { version: Some(spy.version.to_string()) }));
        return;
    };
    let _ = tell.send(News::Found(addresses));
    while asked.recv().is_ok() {
        // A new thread may have the id of one that has ended.
        spy.python_thread_names.clear();
        // A failed read of some stack still leaves the names behind.
        let _ = (0..TRIES).find(|_| spy.get_stack_traces().is_ok());
        let names = spy.python_thread_names.iter();
        let names = names.filter_map(|(&id, name)| Some((id, name.as_deref()?.into())));
        let _ = tell.send(News::Names(names.collect()));
        thread::sleep(BETWEEN_LOOKUPS);
    }
}

fn locate(spy: &PythonSpy, memory: Memory) -> Option<Addresses> {
    let layout = Layout::of(spy.version.major, spy.version.minor)?;
    let interpreter = spy.addresses.interpreter_address as u64;
    let thread = memory.word(interpreter + layout.first_thread)?;
    if memory.word(thread.wrapping_add(THREADS_INTERPRETER as u64))? != interpreter {
        return None;
    }
    // Up to 3.11, py-spy gives the address of the running thread, which is two words past the GIL.
    let given = spy.addresses.threadstate_address as u64;
    let gil = if layout.minor >= 12 { Some(given) } else { given.checked_sub(GIL_BYTES + 8) };
    let gil = gil.filter(|&gil| is_a_gil(memory, gil));
    let collecting = match layout.minor {
        8 => gil.and_then(|gil| collector_flag(memory, gil.checked_sub(1_024)?)),
        _ => collector_flag(memory, interpreter),
    };
    Some(Addresses { layout, interpreter, gil, collecting })
}

/// It begins with the switch interval in microseconds, its last holder and whether it is locked.
fn is_a_gil(memory: Memory, address: u64) -> bool {
    memory.array::<24>(address).is_some_and(|header| {
        matches!(word_at(&header, 0), Some(1..=1_000_000_000))
            && matches!(int_at(&header, 16), Some(0 | 1))
    })
}

/// Builds differ in where the collector's state lies, so it is searched for. Its three generations
/// are followed by a pointer to the first, and the flag comes at a fixed distance after that.
fn collector_flag(memory: Memory, from: u64) -> Option<u64> {
    const GENERATIONS: u64 = 72;
    const TO_THE_FLAG: u64 = 104;
    let bytes = memory.up_to(from, 16 << 10);
    let mut words = (0..bytes.len()).step_by(8).map(|at| (from + at as u64, word_at(&bytes, at)));
    let (pointer, _) = words.find(|&(at, word)| word == at.checked_sub(GENERATIONS))?;
    Some(pointer + TO_THE_FLAG)
}
