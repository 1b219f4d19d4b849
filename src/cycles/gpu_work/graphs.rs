//! Tells a loop's graphs apart by their part in a cycle, since their handles say little.
//!
//! Programs rotate several copies of one graph, and build it anew when a shape changes. So a new
//! graph takes the place of one that the cycle does not launch, and is a further graph otherwise.

use rustc_hash::FxHashMap;

use super::kernels::KernelId;

const MOST_HANDLES: usize = 1_024;

#[derive(Default)]
pub struct Graphs(FxHashMap<u64, KernelId>);

impl Graphs {
    /// `handles` are those of the graphs that one cycle launches.
    pub fn learn(&mut self, handles: impl Iterator<Item = u64> + Clone) {
        if self.0.len() > MOST_HANDLES {
            self.0.clear();
        }
        for handle in handles.clone() {
            if !self.0.contains_key(&handle) {
                let is_free = |id: &KernelId| handles.clone().all(|it| self.0.get(&it) != Some(id));
                let id = KernelId::graphs().find(is_free).or(KernelId::graphs().last());
                self.0.extend(id.map(|id| (handle, id)));
            }
        }
    }

    pub fn with_handle(&self, handle: u64) -> KernelId {
        self.0.get(&handle).copied().unwrap_or(KernelId::GRAPH)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn copies_of_a_graph_are_one_and_a_graph_beside_it_is_another() {
        let mut graphs = Graphs::default();
        for cycle in [&[10][..], &[11], &[12, 12], &[50, 10], &[51, 11]] {
            graphs.learn(cycle.iter().copied());
        }
        let ids = [10, 11, 12, 50, 51].map(|handle| graphs.with_handle(handle));
        assert_eq!(ids[..3], [KernelId::GRAPH; 3]);
        assert!(ids[3] == ids[4] && ids[3] != KernelId::GRAPH);
    }
}
