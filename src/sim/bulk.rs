//! What simulated bulk work and the measured kernel cost each other.

use super::Platform;
use super::noise::Noise;
use crate::model::{Bulk, Nanos, Sharing};

/// How long a launch waits for the bulk work.
pub fn wait(bulk: Bulk, platform: &Platform, noise: &mut Noise) -> Nanos {
    let rest_of = |length: Nanos, noise: &mut Noise| length.scaled(noise.between(0.0, 1.0));
    let kernel = bulk.block * bulk.waves().into();
    match bulk.sharing {
        Sharing::SameStream | Sharing::OwnStream | Sharing::Mps => rest_of(kernel, noise),
        Sharing::Priority => rest_of(bulk.block, noise),
        Sharing::GreenContexts => noise.cost(Nanos::micros(4)),
        Sharing::Process => {
            rest_of(kernel, noise).min(platform.time_slice) + noise.cost(platform.context_switch)
        }
    }
}

/// How many bulk kernels finish in `time`, beside so many measured `launches`.
pub fn kernels(bulk: Bulk, platform: &Platform, time: Nanos, launches: u64) -> u64 {
    let (all, smallest) = platform.multiprocessors;
    let (waves, lost) = match bulk.sharing {
        Sharing::GreenContexts => ((bulk.waves() * all).div_ceil(all - smallest), Nanos::ZERO),
        Sharing::Process => (bulk.waves(), platform.context_switch * launches as i64),
        _ => (bulk.waves(), Nanos::ZERO),
    };
    ((time - lost).0 / (bulk.block * waves.into()).0.max(1)).max(0).unsigned_abs()
}
