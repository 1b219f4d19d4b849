//! Queues that keep only their latest entries, so that memory stays flat.

use std::collections::VecDeque;

pub fn push_bounded<T>(ring: &mut VecDeque<T>, value: T, capacity: usize) {
    if ring.len() >= capacity {
        ring.pop_front();
    }
    ring.push_back(value);
}
