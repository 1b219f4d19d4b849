//! The measuring side of `gpulat attach`. Each viewer has a thread that writes to it, and one that
//! falls behind is dropped, so none can slow the measurement.

use std::io::{self, Write};
use std::os::unix::net::UnixStream;
use std::thread;
use std::time::{Duration, Instant};

use crossbeam_channel::{Receiver, Sender, bounded};

use super::Output;
use super::notices::Notifier;
use crate::analysis::Options;
use crate::formats::recording::{BlockWriter, Packed};
use crate::model::{Event, Moment, Nanos};
use crate::session::attach::{Greeting, Socket};
use crate::session::history::{Excerpt, History};
use crate::session::pipeline::Sink;

const MOST_VIEWERS: usize = 8;
/// How often viewers are admitted and get the latest events. It is the dashboard's frame rate.
const SEND_EVERY: Nanos = Nanos::millis(200);
/// The blocks of about half a minute.
const BACKLOG: usize = 150;
/// A viewer that reads nothing for this long is dropped.
const WRITE_LIMIT: Duration = Duration::from_secs(30);
/// How long the end of a run waits for its viewers to hear of it.
const FAREWELL_WAIT: Duration = Duration::from_millis(500);
const REBIND_EVERY: Nanos = Nanos::secs(10);
const LONGEST_COMMAND: usize = 200;

pub struct Viewers {
    socket: Option<Socket>,
    greeting: Greeting,
    viewers: Vec<Viewer>,
    /// The number of the first block in the history that the viewers lack.
    next_block: u64,
    next_send: Moment,
    next_rebind: Moment,
    notifier: Notifier,
}

struct Viewer {
    /// `None` says that the run has ended in order.
    blocks: Sender<Option<Packed>>,
    /// Disconnects when its thread ends.
    alive: Receiver<()>,
}

impl Viewers {
    pub fn open(options: &Options, notifier: Notifier) -> Self {
        let words = std::env::args_os().skip(1).map(|word| word.to_string_lossy().into_owned());
        let greeting = Greeting {
            version: env!("CARGO_PKG_VERSION").to_owned(),
            command: words.collect::<Vec<_>>().join(" ").chars().take(LONGEST_COMMAND).collect(),
            stall_threshold: options.stall_threshold,
            deadline: options.deadline,
            ..Greeting::default()
        };
        // Few runs are ever attached to, so this is no trouble for the report.
        let socket = Socket::bind().inspect_err(|advice| notifier.news(advice.clone())).ok();
        let (next_send, next_rebind) = (Moment::START, Moment::START + REBIND_EVERY);
        Self {
            socket,
            greeting,
            viewers: Vec::new(),
            next_block: 0,
            next_send,
            next_rebind,
            notifier,
        }
    }

    fn send_new_blocks(&mut self, history: &mut History) {
        if self.viewers.is_empty() {
            return;
        }
        history.seal();
        for packed in history.blocks_from(self.next_block) {
            self.viewers.retain(|viewer| viewer.blocks.try_send(Some(packed.clone())).is_ok());
        }
    }

    fn admit(&mut self, stream: UnixStream, now: Moment, history: &mut History) {
        let full = self.viewers.len() >= MOST_VIEWERS;
        let greeting = Greeting { now, full, ..self.greeting.clone() };
        let past = history.since(Moment::START);
        let ((blocks, inbox), (token, alive)) = (bounded(BACKLOG), bounded(0));
        let spawned = thread::Builder::new().name("viewer".to_owned()).spawn(move || {
            // An error means that the viewer has left, which needs no report.
            let _ = write_to(stream, &greeting, past, &inbox);
            drop::<Sender<()>>(token);
        });
        match spawned {
            Ok(_) if !full => self.viewers.push(Viewer { blocks, alive }),
            Ok(_) => {}
            Err(error) => self.notifier.news(format!("a viewer could not attach: {error}")),
        }
    }
}

fn write_to(
    mut stream: UnixStream,
    greeting: &Greeting,
    past: Excerpt,
    inbox: &Receiver<Option<Packed>>,
) -> io::Result<()> {
    stream.set_write_timeout(Some(WRITE_LIMIT))?;
    stream.write_all((serde_json::to_string(greeting)? + "\n").as_bytes())?;
    if greeting.full {
        return Ok(());
    }
    let (mut encoder, mut bytes) = (BlockWriter::default(), Vec::new());
    for block in past.0.into_iter().map(Some).chain(inbox) {
        match block {
            Some(packed) => encoder.events(&packed, &mut bytes),
            None => encoder.end(None, &mut bytes),
        }
        stream.write_all(&std::mem::take(&mut bytes))?;
    }
    Ok(())
}

impl Sink for Viewers {
    /// The events reach the viewers through the history, already compressed.
    fn ingest(&mut self, _event: &Event) {}
}

impl Output for Viewers {
    fn tick(&mut self, now: Moment, history: &mut History) {
        if now < self.next_send {
            return;
        }
        // The interval is dithered, so that this work cannot show up as a period of its own.
        self.next_send = now + SEND_EVERY.scaled(0.75 + fastrand::f64() / 2.0);
        self.send_new_blocks(history);
        if let Some((stream, _)) = self.socket.as_ref().and_then(|it| it.listener.accept().ok()) {
            self.admit(stream, now, history);
        }
        self.next_block = history.next_number();
        if now >= self.next_rebind {
            self.next_rebind = now + REBIND_EVERY;
            self.socket =
                self.socket.take().filter(Socket::is_reachable).or_else(|| Socket::bind().ok());
        }
    }

    fn close(mut self: Box<Self>, history: &mut History) {
        self.send_new_blocks(history);
        let deadline = Instant::now() + FAREWELL_WAIT;
        for Viewer { blocks, alive } in self.viewers {
            let _ = blocks.try_send(None);
            drop(blocks);
            let _ = alive.recv_deadline(deadline);
        }
    }
}
