//! The probe's two pipes to its parent.

use std::io::{self, BufRead};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread;
use std::time::{Duration, Instant};

use crossbeam_channel::{Receiver, unbounded};

use super::GRACE;
use crate::model::{Command, Event, FailureKind};
use crate::os::{self, signals::Interrupt};
use crate::probe::parent;
use crate::probe::wire::Packet;

/// How often to send something. The parent takes a long silence to mean that this process is not
/// being scheduled.
const HEARTBEAT: Duration = Duration::from_millis(100);

pub struct ParentLink {
    commands: Receiver<Command>,

    last_sent: Instant,
    hung_up: Arc<AtomicBool>,
    interrupt: Interrupt,
}

impl ParentLink {
    pub fn open() -> io::Result<Self> {
        parent::connect(os::take_stdout()?);
        let (sender, commands) = unbounded();
        let hung_up = Arc::new(AtomicBool::new(false));
        let flag = Arc::clone(&hung_up);
        thread::Builder::new().name("commands".to_owned()).spawn(move || {
            let lines = io::stdin().lock().lines().map_while(Result::ok);
            for command in lines.map_while(|line| serde_json::from_str(&line).ok()) {
                let _ = sender.send(command);
            }
            flag.store(true, Relaxed);
            // Exit by force: if the parent was killed, nobody else ends a probe that hangs in the
            // driver.
            thread::sleep(GRACE + Duration::from_secs(1));
            os::exit_at_once(FailureKind::Gpu as i32);
        })?;
        Ok(Self { commands, last_sent: Instant::now(), hung_up, interrupt: Interrupt::catch() })
    }

    pub fn must_end(&self) -> bool {
        self.hung_up.load(Relaxed) || self.was_signalled()
    }

    pub fn was_signalled(&self) -> bool {
        self.interrupt.raised()
    }

    pub fn next_command(&self, timeout: Duration) -> Option<Command> {
        self.commands.recv_timeout(timeout).ok()
    }

    pub fn send(&mut self, events: Vec<Event>) {
        if !events.is_empty() {
            self.send_packets(events.into_iter().map(Packet::Event));
        } else if self.last_sent.elapsed() > HEARTBEAT {
            self.send_packets([Packet::Alive]);
        }
    }

    pub fn send_packets(&mut self, packets: impl IntoIterator<Item = Packet>) {
        if parent::send(packets).is_err() {
            self.hung_up.store(true, Relaxed);
        }
        self.last_sent = Instant::now();
    }
}
