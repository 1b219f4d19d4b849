//! Reads a running CPython: its threads and their frames, the GIL and the collector.
//!
//! py-spy finds the interpreter. It then reads every thread and every name for each sample, which
//! takes ten times longer than the walk of one thread here.

mod attach;
mod code;
mod layout;
mod lines;
mod source;

use std::collections::HashMap;
use std::sync::Arc;

use crossbeam_channel::{Receiver, Sender};

use self::attach::{Addresses, News};
use self::code::Codes;
use self::layout::{GIL_BYTES, NEXT_THREAD, OWNED_BY_C, TID_IN_PTHREAD};
use crate::model::stacks::{Frame, Hidden, Stack};
use crate::os::memory::{Memory, int_at, word_at};

/// A torn read can make a list endless.
const MOST_THREADS: usize = 256;
const MOST_FRAMES: usize = 256;

pub struct Python {
    pid: u32,
    memory: Memory,
    ask_for_names: Sender<()>,
    news: Receiver<News>,
    found: Option<(Addresses, Codes)>,
    pub hidden: Option<Hidden>,
    names: HashMap<u64, Arc<str>>,
    /// The threads for which the names were last asked.
    asked: Vec<(u32, u64)>,
    /// As of the latest `refresh`.
    threads: Vec<ThreadState>,
    gil: Option<Gil>,
    gil_before: Option<Gil>,
}

#[derive(Clone, Copy)]
struct ThreadState {
    address: u64,
    pthread: u64,
    tid: u32,
}

/// The GIL while it is held.
#[derive(Clone, Copy, PartialEq)]
struct Gil {
    holder: u64,
    switches: u64,
}

/// From 3.11 on, a frame's callers lie just below it, so that one read gets many of them.
#[derive(Default)]
struct Window {
    start: u64,
    bytes: Vec<u8>,
}

impl Window {
    const FRAME_BYTES: u64 = 112;
    /// The rest of a frame's page is mapped for certain.
    const PAGE: u64 = 4_096;

    fn frame(&mut self, memory: Memory, address: u64) -> Option<&[u8]> {
        let end = address.checked_add(Self::FRAME_BYTES)?;
        if address < self.start || end > self.start + self.bytes.len() as u64 {
            self.start = address - address % Self::PAGE;
            self.bytes = memory.up_to(self.start, (end - self.start) as usize);
        }
        self.bytes.get((address - self.start) as usize..)
    }
}

impl Python {
    pub fn attach(pid: u32) -> Self {
        let (ask_for_names, news) = attach::start(pid);
        Self {
            pid,
            memory: Memory::of(pid),
            ask_for_names,
            news,
            found: None,
            hidden: None,
            names: HashMap::new(),
            asked: Vec::new(),
            threads: Vec::new(),
            gil: None,
            gil_before: None,
        }
    }

    pub fn is_attached(&self) -> bool {
        self.found.is_some()
    }

    /// Call it before each round of looks. Threads that C code started have a state only while
    /// they are in Python, so the list is read each time.
    pub fn refresh(&mut self) {
        for news in self.news.try_iter() {
            match news {
                News::Found(at) => self.found = Some((at, Codes::new(self.pid, at.layout))),
                News::Unreadable(why) => self.hidden = Some(why),
                News::Names(names) => self.names = names,
            }
        }
        let Some((addresses, _)) = self.found else { return };
        self.threads.clear();
        let mut next = self.memory.word(addresses.interpreter + addresses.layout.first_thread);
        while let Some(address) = next.filter(|&it| it != 0 && self.threads.len() < MOST_THREADS) {
            next = self.add_thread(address, &addresses);
        }
        let ids = self.threads.iter().map(|thread| (thread.tid, thread.pthread));
        let new: Vec<_> = ids.filter(|id| !self.asked.contains(id)).collect();
        if !new.is_empty() {
            self.asked.drain(..self.asked.len().saturating_sub(MOST_THREADS));
            self.asked.extend(new);
            let _ = self.ask_for_names.try_send(());
        }
        let header = addresses.gil.and_then(|gil| self.memory.array::<32>(gil));
        let held = header.filter(|header| int_at(header, 16) == Some(1));
        let gil =
            |it: [u8; 32]| Some(Gil { holder: word_at(&it, 8)?, switches: word_at(&it, 24)? });
        self.gil_before = std::mem::replace(&mut self.gil, held.and_then(gil));
    }

    /// Returns the address of the next.
    fn add_thread(&mut self, address: u64, Addresses { layout, .. }: &Addresses) -> Option<u64> {
        let state = self.memory.array::<184>(address)?;
        let pthread = word_at(&state, layout.pthread)?;
        let tid = match layout.tid {
            Some(offset) => int_at(&state, offset),
            None => self.memory.array(pthread.wrapping_add(TID_IN_PTHREAD)).map(i32::from_ne_bytes),
        };
        self.threads.push(ThreadState { address, pthread, tid: tid.unwrap_or(0).cast_unsigned() });
        word_at(&state, NEXT_THREAD)
    }

    pub fn tids(&self) -> impl Iterator<Item = u32> {
        self.threads.iter().map(|thread| thread.tid)
    }

    pub fn name(&self, tid: u32) -> Option<Arc<str>> {
        self.names.get(&self.thread(tid)?.pthread).cloned()
    }

    /// Whether a thread that sleeps on this address waits for the GIL.
    pub fn is_gil(&self, futex: u64) -> bool {
        let gil = self.found.as_ref().and_then(|(addresses, _)| addresses.gil);
        gil.is_some_and(|gil| (gil..gil + GIL_BYTES).contains(&futex))
    }

    pub fn gil_holder(&self) -> Option<u32> {
        let holder = self.gil?.holder;
        self.threads.iter().find(|thread| thread.address == holder).map(|thread| thread.tid)
    }

    /// Whether no other thread has had the GIL since the round before.
    pub fn gil_is_kept(&self) -> bool {
        self.gil.is_some() && self.gil == self.gil_before
    }

    pub fn is_collecting(&self, tid: u32) -> bool {
        let flag = self.found.as_ref().and_then(|(addresses, _)| addresses.collecting);
        self.gil_holder() == Some(tid)
            && flag.and_then(|at| self.memory.array(at)).map(i32::from_ne_bytes) == Some(1)
    }

    /// Absent for a thread that is not in Python. Empty if its frames changed under two reads.
    pub fn stack(&mut self, tid: u32) -> Option<Stack> {
        let state = self.thread(tid)?.address;
        match self.frames(state).or_else(|| self.frames(state)) {
            Some(frames) => (!frames.is_empty()).then(|| Stack::of(&frames)),
            None => Some(Stack::default()),
        }
    }

    fn thread(&self, tid: u32) -> Option<&ThreadState> {
        // Up to 3.10, a thread that is being started bears its parent's id. It comes first.
        self.threads.iter().rfind(|thread| thread.tid == tid)
    }

    fn frames(&mut self, state: u64) -> Option<Vec<Frame>> {
        let (Addresses { layout, .. }, codes) = self.found.as_mut()?;
        let mut address = self.memory.word(state + layout.frame as u64)?;
        if let Some(offset) = layout.frame_within {
            address = self.memory.word(address.wrapping_add(offset))?;
        }
        let (mut frames, mut in_own_code) = (Vec::<Frame>::new(), false);
        let mut window = Window::default();
        codes.begin_walk();
        for _ in 0..MOST_FRAMES {
            if address == 0 {
                break;
            }
            let frame = window.frame(self.memory, address)?;
            address = word_at(frame, layout.caller)?;
            if layout.owner.and_then(|owner| frame.get(owner)) == Some(&OWNED_BY_C) {
                continue;
            }
            let place =
                codes.place(word_at(frame, layout.code)?, word_at(frame, layout.instruction)?)?;
            if place.frame.own && !std::mem::replace(&mut in_own_code, true) {
                let callee =
                    place.callee.map(|name| Frame { function: Some(name), ..Frame::default() });
                frames.extend(callee);
            }
            frames.push(place.frame);
        }
        Some(frames)
    }
}
