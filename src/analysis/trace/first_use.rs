//! Marks the launches that may have paid for loading code or setting something up.

use rustc_hash::FxHashSet;

use super::launch::Group;

/// Beyond this many launches, names that hardly repeat must carry a counter or a label.
const FEW_LAUNCHES: usize = 200;

pub fn mark(group: &mut Group) {
    let kernels: FxHashSet<_> = group.launches.iter().map(|launch| launch.kernel).collect();
    let launches = group.launches.len();
    let names_repeat = launches <= FEW_LAUNCHES || kernels.len() * 2 <= launches;
    let (mut kernels, mut streams, mut threads) =
        (FxHashSet::default(), FxHashSet::default(), FxHashSet::default());
    for launch in &mut group.launches {
        // A graph is uploaded at its first launch, even if its kernels have run before.
        let new_kernel = kernels.insert((launch.kernel, launch.kernels, launch.call.name));
        let new_stream = streams.insert(launch.stream);
        let new_thread = threads.insert(launch.call.tid);
        launch.first_use = new_kernel && names_repeat || new_stream || new_thread;
    }
}
