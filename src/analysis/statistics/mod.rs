//! The arithmetic and the bounded memory that the rest of analysis shares.

mod chance;
mod distribution;
mod order;

use std::collections::VecDeque;

pub use self::chance::{divergence, is_more_frequent, leads};
pub use self::distribution::Distribution;
pub use self::order::{median, partition_near, percentile, quantile, quantiles};

/// Drops the oldest value when the queue is full, so that memory stays flat.
pub fn push_bounded<T>(queue: &mut VecDeque<T>, value: T, capacity: usize) {
    if queue.len() >= capacity {
        queue.pop_front();
    }
    queue.push_back(value);
}
