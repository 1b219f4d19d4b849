//! Marks the launches that may have paid for loading code or setting something up.

use itertools::Itertools;
use rustc_hash::FxHashSet;

use super::launch::{Launch, LaunchGroup};
use crate::model::trace::Role;

/// Beyond this many launches, names that hardly repeat must carry a counter or a label.
const FEW_LAUNCHES: usize = 200;

pub fn mark(group: &mut LaunchGroup) {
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

/// A first use's wait is no evidence of a cold start if it comes again with the same kernel, or if
/// it passed after the call in a capture that began when the program was long running.
pub fn mark_cold(group: &mut LaunchGroup, began_mid_run: bool) {
    let key = |launch: &Launch| (launch.kernel, launch.waited_in_call());
    let later = group.late().filter(|launch| !launch.first_use);
    let later = later.map(|launch| (key(launch), launch.idle_wait())).into_grouping_map().max();
    for launch in group.launches.iter_mut().filter(|launch| launch.first_use) {
        let recurs = later.get(&key(launch)).is_some_and(|&wait| wait * 2 >= launch.idle_wait());
        // Code is loaded inside the call. Only a graph is also uploaded after it.
        let may_load = launch.waited_in_call() || launch.call.role == Role::GraphLaunch;
        launch.cold = !recurs && (may_load || !began_mid_run);
    }
}
