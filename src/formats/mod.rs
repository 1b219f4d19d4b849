//! Files: our recordings, what we import and what we export.

pub mod samples;
pub mod text;
pub mod traces;

/// Property tests that try the same cases on every run.
#[cfg(test)]
pub fn seeded(cases: u32) -> proptest::test_runner::Config {
    use proptest::test_runner::{Config, RngSeed};
    Config { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}
