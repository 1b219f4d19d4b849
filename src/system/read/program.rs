//! The limits and settings of one process.

use std::collections::BTreeMap;

use super::cgroup::{Limit, lacks_real_time_budget};
use super::{folder, stat_fields};
use crate::model::system::Program;
use crate::system::tree::{Tree, field};

/// Where `stat` has the scheduling policy, counted from the state.
const POLICY: usize = 38;
const MOST_THREADS: usize = 512;

/// Reads process `pid`, or gpulat itself.
pub fn read(tree: &Tree, pid: Option<u32>) -> Program {
    let folder = folder(pid);
    let limit = Limit::of(tree, pid);
    let status = tree.text(&format!("{folder}/status")).unwrap_or_default();
    let threads = tree.entries(&format!("{folder}/task"), "");
    let is_real_time = |thread: &String| {
        let policy: i32 =
            stat_fields(&tree.text(&format!("{thread}/stat"))?).get(POLICY)?.parse().ok()?;
        Some([libc::SCHED_FIFO, libc::SCHED_RR].contains(&policy))
    };
    Program {
        pid,
        name: tree.line(&format!("{folder}/comm")),
        limited: (limit != Limit::Unknown).then(|| limit.quota().is_some()),
        quota: limit.quota(),
        quota_set_by: limit.owner(tree),
        no_real_time_budget: lacks_real_time_budget(tree, pid),
        affinity: field(&status, "Cpus_allowed_list:").map(str::to_owned),
        real_time: threads
            .iter()
            .take(MOST_THREADS)
            .chain([&folder])
            .filter_map(is_real_time)
            .max(),
        cuda_variables: tree.text(&format!("{folder}/environ")).as_deref().map(cuda_variables),
    }
}

/// Reports get pasted into forums, so only short plain values stay: a path can name a user.
fn cuda_variables(environment: &str) -> BTreeMap<String, String> {
    let pairs = environment.split('\0').filter_map(|entry| entry.split_once('='));
    let shown = |(name, value): (&str, &str)| {
        let numbers =
            value.len() <= 32 && value.chars().all(|c| c.is_ascii_digit() || ",.-x=".contains(c));
        let known_word = ["LAZY", "EAGER", "PCI_BUS_ID", "FASTEST_FIRST"].contains(&value);
        (name.to_owned(), if numbers || known_word { value } else { "(set)" }.to_owned())
    };
    pairs.filter(|(name, _)| name.starts_with("CUDA_")).map(shown).collect()
}
