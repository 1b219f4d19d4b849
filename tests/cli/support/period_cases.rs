//! The families of generated traces that the period search is judged on.

use fastrand::Rng;
use serde_json::Value;

use super::generated::Effect::{Adds, Blocks, Switches};
use super::generated::{CALL, Pacing, QUEUE, Source, Trace, WAKE, periods};

pub struct Case {
    pub name: &'static str,
    /// The share of traces that must come out right.
    pub target: f64,
    /// A trace, and its periods in microseconds, shortest first.
    pub make: fn(u64) -> (Trace, Vec<f64>),
}

impl Case {
    /// Right is every period within 1%, and no other. Wrong answers say what was found.
    pub fn judge(&self, seed: u64) -> Result<(), String> {
        let (trace, expected) = (self.make)(seed);
        let counted = trace.every_launches;
        let segment = trace.analyze(&[]);
        let found = periods(&segment);
        let near = |(found, expected): (&f64, &f64)| (found / expected - 1.0).abs() <= 0.01;
        let counts = segment["periods"].as_array().unwrap().iter().map(|p| &p["every_launches"]);
        let counts: Vec<_> = counts.filter_map(Value::as_u64).collect();
        let right = match counted {
            Some(every) => found.len() == 1 && counts == [every],
            None => {
                let same = found.len() == expected.len() && found.iter().zip(&expected).all(near);
                same && counts.is_empty()
            }
        };
        let complaint = || format!("seed {seed}: {} for {expected:.0?} µs", segment["periods"]);
        if right { Ok(()) } else { Err(complaint()) }
    }
}

/// Evenly on a logarithmic scale. `salt` keeps one seed's choices apart.
fn between(low: f64, high: f64, seed: u64, salt: u64) -> f64 {
    low * (high / low).powf(Rng::with_seed(seed ^ salt << 32).f64())
}

/// Half of the traces have a fixed rate, and half a dithered one.
fn launches(seed: u64, length: f64, spacing: f64) -> Trace {
    let pacing = if seed.is_multiple_of(2) { Pacing::Fixed } else { Pacing::Dithered };
    Trace::new(seed, length, spacing, pacing)
}

/// A period of 10 to 500 ms, at 2 kHz or 200 launches a cycle, whichever is less.
fn cycles(seed: u64, count: f64) -> (Trace, Source) {
    let period = between(1e4, 5e5, seed, 1);
    let trace = launches(seed, count * period, (period / 200.0).max(500.0));
    (trace, Source::new(period, Adds(1_000.0)))
}

fn only(trace: Trace, source: Source) -> (Trace, Vec<f64>) {
    (trace.with(source), vec![source.period])
}

fn rivals(mut trace: Trace, periods: &[f64]) -> (Trace, Vec<f64>) {
    for &period in periods {
        trace =
            trace.with(Source { jitter: 30.0 / period, ..Source::new(period, Blocks(1_000.0)) });
    }
    (trace.host_noise(), periods.to_vec())
}

pub const CASES: &[Case] = &[
    Case {
        name: "30 cycles, 1% jitter, 20% missing, 15 random stalls",
        target: 0.98,
        make: |seed| {
            let (trace, source) = cycles(seed, 30.0);
            let source = Source { jitter: 0.01, missing: 0.2, ..source };
            only(trace.random(15, Adds(1_000.0), QUEUE), source)
        },
    },
    Case {
        name: "8 clean cycles",
        target: 0.98,
        make: |seed| {
            let (trace, source) = cycles(seed, 8.05);
            only(trace, source)
        },
    },
    Case {
        name: "no period: 10 to 1,000 random stalls",
        target: 0.99,
        make: |seed| {
            let count = between(10.0, 1_000.0, seed, 1) as usize;
            (launches(seed, 3e6, 500.0).random(count, Adds(1_000.0), QUEUE), vec![])
        },
    },
    Case {
        name: "no period: bursts of stalls",
        target: 0.99,
        make: |seed| {
            let (count, gap) = (between(2.0, 40.0, seed, 1), between(500.0, 2e4, seed, 2));
            (launches(seed, 4e6, 500.0).bursts(count as usize, gap, Adds(1_000.0)), vec![])
        },
    },
    Case {
        name: "no period: random stalls in a program's steps",
        target: 0.99,
        make: |seed| {
            let launches = between(5.0, 100.0, seed, 1) as u32;
            let pacing = Pacing::Steps { launches, step: between(3e4, 1e5, seed, 2) };
            let mut trace = Trace::new(seed, 4e6, 20.0, pacing);
            trace.unlucky = between(0.2, 1.0, seed, 3) / f64::from(launches);
            (trace, vec![])
        },
    },
    Case {
        name: "a loop that drifts by 2% a cycle",
        target: 0.95,
        make: |seed| {
            let (trace, source) = cycles(seed, 60.0);
            only(trace.random(15, Adds(1_000.0), QUEUE), Source { drift: 0.02, ..source })
        },
    },
    Case {
        name: "a source that starts, stops and starts again",
        target: 0.95,
        make: |seed| {
            let (trace, source) = cycles(seed, 150.0);
            let trace = trace.random(30, Adds(1_000.0), QUEUE);
            only(
                trace.with(Source { during: (0.1, 0.4), ..source }),
                Source { during: (0.7, 0.9), ..source },
            )
        },
    },
    Case {
        name: "rivals at 100 and 37 ms, 5 s",
        target: 0.98,
        make: |seed| rivals(Trace::probe(seed, 5.0), &[37e3, 1e5]),
    },
    Case {
        name: "three rivals of 10 to 400 ms, 8 s",
        target: 0.95,
        make: |seed| {
            let ranges = [(1e4, 3e4), (4e4, 1e5), (1.3e5, 4e5)];
            let periods = [0, 1, 2].map(|n| between(ranges[n].0, ranges[n].1, seed, n as u64 + 1));
            rivals(Trace::probe(seed, 8.0), &periods)
        },
    },
    Case {
        name: "a rival at 2 to 5 ms, 1 s",
        target: 0.95,
        make: |seed| rivals(Trace::probe(seed, 1.0), &[between(2e3, 5e3, seed, 1)]),
    },
    Case {
        name: "a short kernel every 1 to 4 ms, 2 s",
        target: 0.95,
        make: |seed| {
            let mut trace = Trace::probe(seed, 2.0);
            trace.slowness = between(1.0, 4.0, seed, 2);
            only(trace.host_noise(), Source::new(between(1e3, 4e3, seed, 1), Switches(190.0)))
        },
    },
    Case {
        name: "a 1 ms rival at 100 ms, probed at 200 Hz for 30 s",
        target: 0.95,
        make: |seed| rivals(Trace::new(seed, 3e7, 5e3, Pacing::Dithered), &[1e5]),
    },
    Case {
        name: "a rival at 100 ms beside a 1 ms tick",
        target: 0.98,
        make: |seed| {
            let tick = Source::new(1e3, Blocks(between(80.0, 200.0, seed, 1)));
            let tick = Source { phase: CALL, missing: between(0.1, 0.9, seed, 2), ..tick };
            rivals(Trace::probe(seed, 4.0).with(tick), &[1e5])
        },
    },
    Case {
        name: "60 s among small stalls, 12 cycles",
        target: 0.95,
        make: |seed| {
            let trace = launches(seed, 7.2e8, 5e4).random(1_000, Adds(200.0), WAKE);
            only(trace, Source { phase: WAKE, ..Source::new(6e7, Adds(2e4)) })
        },
    },
    Case {
        name: "a burst of stalls every 100 ms",
        target: 0.95,
        make: |seed| {
            let mut trace = Trace::probe(seed, 4.0);
            for stall in 0..200 {
                let at = f64::from(stall / 5) * 1e5 + trace.rng.f64() * 1e4;
                trace = trace.at(at, Adds(500.0), QUEUE);
            }
            (trace, vec![1e5])
        },
    },
    Case {
        name: "every 16 to 256 launches",
        target: 0.98,
        make: |seed| {
            let every = between(16.0, 256.0, seed, 1) as u64;
            let mut trace = Trace::new(seed, every as f64 * 15e3, 500.0, Pacing::Dithered);
            trace.every_launches = Some(every);
            (trace.host_noise(), vec![])
        },
    },
];
