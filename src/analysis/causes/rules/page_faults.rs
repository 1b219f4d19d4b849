//! The loop touched memory that had to be read from a disk or from swap.

use bytesize::ByteSize;

use crate::analysis::causes::case::Case;
use crate::analysis::causes::culprits::Charge;
use crate::analysis::code::{Culprit, Suspect};
use crate::model::text::counted;
use crate::report::diagnosis::Explanation;
use crate::report::remedy::Remedy;

const STOP_SWAPPING: &str = "Free memory, so that the program is not swapped: end the desktop and \
    other programs, or use a smaller model. `mlockall(MCL_CURRENT | MCL_FUTURE)` at start-up keeps \
    it in memory";
const LOAD_BEFORE: &str = "Read the mapped file into memory before the loop, or map it with \
    `MAP_POPULATE` and lock it with `mlock`, so that its pages are not dropped again";

pub fn check(case: &Case) -> Option<Explanation> {
    let memory = case.evidence.code.memory.unwrap_or_default();
    let swapped = memory.swapped_bytes.filter(|&bytes| bytes > 0);
    let explanation = case.explain_code(|Culprit { suspect, pool, .. }| {
        let Suspect::Faults = suspect else { return None };
        let code = pool.own_code(suspect);
        let faults =
            counted(pool.extra.major_faults as u64, "major page fault", "major page faults");
        let remedy = Remedy::new(if swapped.is_some() { STOP_SWAPPING } else { LOAD_BEFORE })
            .costs("Locked memory is lost to all other programs");
        Some(Charge { how: format!("{}, with {faults} in all", code.within()), code, remedy })
    })?;
    let swapped = swapped.map(|bytes| format!("{} of the process is in swap", ByteSize(bytes)));
    let pressure = memory.pressure_percent.filter(|&percent| percent >= 1.0).map(|percent| {
        format!("Some task of this machine waited for memory {percent:.0}% of the time")
    });
    Some(explanation.facts(swapped).facts(pressure))
}
