//! Seeded sample CSVs with stalls of known origin, for tests and for `benches/periods.rs`.
//!
//! Times are in microseconds.

use std::fmt::Write as _;
use std::io::Write as _;
use std::process::{Command, Stdio};

use fastrand::Rng;
use serde_json::Value;

pub const WAKE: usize = 0;
pub const CALL: usize = 1;
pub const QUEUE: usize = 2;
/// As on an H100.
const CONTEXT_SWITCH: f64 = 135.0;

#[derive(Clone, Copy)]
pub enum Pacing {
    Fixed,
    /// Each interval is off by up to half, like the probe's.
    Dithered,
    /// So many launches, then a pause until the next step.
    Steps {
        launches: u32,
        step: f64,
    },
}

#[derive(Clone, Copy)]
pub enum Effect {
    /// The next launch takes this much longer.
    Adds(f64),
    /// A launch in this time waits until it is over, as behind a rival.
    Blocks(f64),
    /// The same, and then the next launch pays for a context switch, whenever it comes.
    Switches(f64),
}

pub struct Trace {
    pub rng: Rng,
    pub length: f64,
    pub spacing: f64,
    pub pacing: Pacing,
    /// Multiplies the ordinary latency of about 9 µs.
    pub slowness: f64,
    /// Every so many launches, one takes a millisecond longer in its call.
    pub every_launches: Option<u64>,
    /// The share of launches that take a millisecond longer in the queue.
    pub unlucky: f64,
    disturbances: Vec<(f64, Effect, usize)>,
}

/// A repeating disturbance. Errors are standard deviations, as shares of the period.
#[derive(Clone, Copy)]
pub struct Source {
    pub period: f64,
    pub effect: Effect,
    pub phase: usize,
    pub jitter: f64,
    /// An error that stays, as in a loop with a sleep in it.
    pub drift: f64,
    pub missing: f64,
    /// The part of the trace in which it runs.
    pub during: (f64, f64),
}

impl Source {
    pub fn new(period: f64, effect: Effect) -> Self {
        let during = (0.0, 1.0);
        Self { period, effect, phase: QUEUE, jitter: 0.0, drift: 0.0, missing: 0.0, during }
    }
}

impl Trace {
    pub fn new(seed: u64, length: f64, spacing: f64, pacing: Pacing) -> Self {
        Self {
            rng: Rng::with_seed(seed),
            length,
            spacing,
            pacing,
            slowness: 1.0,
            every_launches: None,
            unlucky: 0.0,
            disturbances: Vec::new(),
        }
    }

    /// The probe at its usual rate.
    pub fn probe(seed: u64, seconds: f64) -> Self {
        Self::new(seed, seconds * 1e6, 500.0, Pacing::Dithered)
    }

    pub fn at(mut self, time: f64, effect: Effect, phase: usize) -> Self {
        self.disturbances.push((time, effect, phase));
        self
    }

    pub fn with(mut self, source: Source) -> Self {
        let mut at = source.during.0 * self.length + self.rng.f64() * source.period;
        while at < source.during.1 * self.length {
            let error = self.normal() * source.jitter * source.period;
            if self.rng.f64() >= source.missing {
                self.disturbances.push((at + error, source.effect, source.phase));
            }
            at += source.period * (1.0 + self.normal() * source.drift);
        }
        self
    }

    pub fn random(mut self, count: usize, effect: Effect, phase: usize) -> Self {
        for _ in 0..count {
            self.disturbances.push((self.rng.f64() * self.length, effect, phase));
        }
        self
    }

    /// Bursts at random times, of 2 to 15 stalls about `gap` apart.
    pub fn bursts(mut self, count: usize, gap: f64, effect: Effect) -> Self {
        for _ in 0..count {
            let mut at = self.rng.f64() * self.length;
            for _ in 0..self.rng.u32(2..=15) {
                self.disturbances.push((at, effect, QUEUE));
                at += gap * self.exponential();
            }
        }
        self
    }

    /// What a virtual machine adds: ten stalls a second of 20 to 200 µs in the call.
    pub fn host_noise(mut self) -> Self {
        for _ in 0..(self.length / 1e5) as usize {
            let size = 20.0 * 10_f64.powf(self.rng.f64());
            self = self.random(1, Effect::Adds(size), CALL);
        }
        self
    }

    pub fn csv(mut self) -> String {
        self.disturbances.sort_by(|one, other| one.0.total_cmp(&other.0));
        let mut pending = std::mem::take(&mut self.disturbances).into_iter().peekable();
        let mut text = "due_ns,submit_ns,return_ns,start_ns,end_ns,done_ns\n".to_owned();
        let (mut due, mut number) = (0.0, 0);
        while due < self.length {
            number += 1;
            let call = 3.5 + 1.2 * self.exponential();
            let mut spans = [0.1, call, 2.0 + self.rng.f64(), 0.5, 1.3].map(|s| s * self.slowness);
            let mut held = [0.0_f64; 5];
            while let Some((at, effect, phase)) = pending.next_if(|next| next.0 <= due) {
                held[phase] = held[phase].max(match effect {
                    Effect::Adds(size) => size * (0.95 + 0.1 * self.rng.f64()),
                    Effect::Blocks(size) => at + size - due,
                    Effect::Switches(size) => (at + size - due).max(0.0) + CONTEXT_SWITCH,
                });
            }
            if self.every_launches.is_some_and(|every| number % every == 0) {
                held[CALL] += 1_000.0;
            }
            if self.rng.f64() < self.unlucky {
                held[QUEUE] += 1_000.0;
            }
            spans.iter_mut().zip(held).for_each(|(span, held)| *span += held);
            let mut at = due;
            let _ = write!(text, "{}", (at * 1e3) as i64);
            for span in spans {
                at += span;
                let _ = write!(text, ",{}", (at * 1e3) as i64);
            }
            text.push('\n');
            due = self.next_due(due, at, number);
        }
        text
    }

    /// The report's only segment.
    pub fn analyze(self, flags: &[&str]) -> Value {
        let mut child = Command::new(env!("CARGO_BIN_EXE_gpulat"))
            .args(["analyze", "-", "--json"])
            .args(flags)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        child.stdin.take().unwrap().write_all(self.csv().as_bytes()).unwrap();
        let output = child.wait_with_output().unwrap();
        assert!(output.status.success());
        serde_json::from_slice::<Value>(&output.stdout).unwrap()["segments"][0].take()
    }

    /// Launches that fall due during a stall are left out.
    fn next_due(&mut self, mut due: f64, done: f64, number: u64) -> f64 {
        loop {
            due = match self.pacing {
                Pacing::Fixed => due + self.spacing,
                Pacing::Dithered => due + self.spacing * (0.5 + self.rng.f64()),
                Pacing::Steps { launches, step } if number.is_multiple_of(launches.into()) => {
                    (done / step).ceil() * step
                }
                Pacing::Steps { .. } => done + self.spacing,
            };
            if due >= done {
                return due;
            }
        }
    }

    fn exponential(&mut self) -> f64 {
        -(1.0 - self.rng.f64()).ln()
    }

    fn normal(&mut self) -> f64 {
        (2.0 * self.exponential()).sqrt() * (std::f64::consts::TAU * self.rng.f64()).cos()
    }
}

/// The periods of a segment that are not harmless, in microseconds and shortest first.
pub fn periods(segment: &Value) -> Vec<f64> {
    let all = segment["periods"].as_array().unwrap().iter();
    let harmful = all.filter(|period| period["harmless"] == false);
    let mut periods: Vec<f64> = harmful.map(|p| p["period_ns"].as_f64().unwrap() / 1e3).collect();
    periods.sort_by(f64::total_cmp);
    periods
}
