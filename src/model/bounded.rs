//! Queues that stay within a size.

use std::collections::VecDeque;

/// Drops the oldest value when the queue is full, so that memory stays flat.
pub fn push_bounded<T>(queue: &mut VecDeque<T>, value: T, capacity: usize) {
    if queue.len() >= capacity {
        queue.pop_front();
    }
    queue.push_back(value);
}

/// Like [`push_bounded`], but the `spared` largest values stay, however old they are.
pub fn push_sparing_largest<T, K: Ord>(
    queue: &mut VecDeque<T>,
    value: T,
    (capacity, spared): (usize, usize),
    size: impl Fn(&T) -> K,
) {
    if queue.len() >= capacity {
        let is_spared =
            |value: &T| queue.iter().filter(|it| size(it) >= size(value)).count() <= spared;
        queue.remove(queue.iter().position(|value| !is_spared(value)).unwrap_or(0));
    }
    queue.push_back(value);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_largest_outlive_the_others() {
        let mut queue = VecDeque::new();
        for value in [9, 1, 8, 2, 3, 4, 5] {
            push_sparing_largest(&mut queue, value, (4, 2), |&value| value);
        }
        assert_eq!(queue, [9, 8, 4, 5]);
    }
}
