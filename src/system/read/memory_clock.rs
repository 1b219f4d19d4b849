//! The memory clock of a Jetson (EMC). Before JetPack 7 only root can read it.

use crate::system::tree::Tree;

const DEVFREQ: &str = "/sys/class/devfreq/bwmgr";
/// Each read here is a request to the power firmware, as a temperature's is.
const DEBUGFS: &str = "/sys/kernel/debug/bpmp/debug/clk/emc";

pub fn megahertz(tree: &Tree) -> Option<u32> {
    let hertz = |path: String| tree.number::<u64>(&path);
    let hertz =
        hertz(format!("{DEVFREQ}/cur_freq")).or_else(|| hertz(format!("{DEBUGFS}/rate")))?;
    u32::try_from(hertz / 1_000_000).ok().filter(|mhz| (1..100_000).contains(mhz))
}

pub fn is_pinned(tree: &Tree) -> Option<bool> {
    let bound = |end| tree.number::<u64>(&format!("{DEVFREQ}/{end}_freq")).filter(|&hz| hz > 0);
    let bounds = bound("min").zip(bound("max"));
    bounds.map(|(min, max)| min == max).or_else(|| tree.flag(&format!("{DEBUGFS}/mrq_rate_locked")))
}
