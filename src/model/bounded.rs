//! Queues that stay within a size.

use std::collections::VecDeque;

/// Drops the oldest value when the queue is full, so that memory stays flat.
pub fn push_bounded<T>(queue: &mut VecDeque<T>, value: T, capacity: usize) {
    if queue.len() >= capacity {
        queue.pop_front();
    }
    queue.push_back(value);
}
