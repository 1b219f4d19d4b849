//! The order of a sweep's trials.

use crate::model::Plan;

/// Indices into `plans`. Each pass has every plan once, in a new order, so that a drift of the
/// machine cannot pass for the effect of a setting, and a sweep cut short is still balanced.
/// Within a pass, plans that can share a process stay together.
pub fn order(plans: &[Plan], repeats: u32, seed: u64) -> Vec<usize> {
    let process = |index: usize| {
        let knobs = &plans[index].knobs;
        (knobs.connections, knobs.experiment.eager_loading)
    };
    let mut random = fastrand::Rng::with_seed(seed);
    let mut order = Vec::new();
    for _ in 0..repeats {
        let mut shuffled: Vec<_> = (0..plans.len()).collect();
        random.shuffle(&mut shuffled);
        let mut pass = shuffled.clone();
        pass.sort_by_key(|&own| shuffled.iter().position(|&other| process(other) == process(own)));
        order.append(&mut pass);
    }
    order
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::Knobs;

    #[test]
    fn passes_are_complete_shuffled_and_grouped_by_process() {
        let plan =
            |index: u8| Plan::endless(Knobs { connections: Some(index % 3), ..Knobs::default() });
        let plans: Vec<_> = (0..12).map(plan).collect();
        let order = order(&plans, 3, 1);
        for pass in order.chunks(12) {
            let mut sorted = pass.to_vec();
            sorted.sort_unstable();
            assert_eq!(sorted, Vec::from_iter(0..12));
            assert_eq!(pass.chunk_by(|a, b| a % 3 == b % 3).count(), 3);
        }
        assert_ne!(order[..12], order[12..24]);
    }
}
