//! A rival among the watched processes. Its launches are known, so nothing needs to be guessed.

use crate::analysis::causes::case::Case;
use crate::analysis::causes::culprits::losses;
use crate::report::Process;
use crate::report::diagnosis::Explanation;
use crate::report::kernels::in_words;
use crate::report::remedy::Remedy;

pub fn check(case: &Case) -> Option<Explanation> {
    let work = &case.evidence.gpu_work;
    let (met, confidence) = work.behind(|pid| Some(pid) != case.pid())?;
    if case.waits().next().is_none() || met.totals.lost * 2 < work.waits.lost {
        return None;
    }
    let (pid, kernel) = (met.user.pid, in_words(&met.kernels().first()?.0));
    let loops = case.on_this_device().filter_map(|other| other.program.as_ref());
    let its_loop = loops.filter(|name| name.pid == pid).last();
    let symptom = format!("{} behind {kernel} of another process", losses(&met.totals));
    let found = Explanation::new(confidence, symptom, Remedy::against_a_node(case.machine, pid));
    let processes = vec![Process { pid, name: met.user.process.clone() }];
    let found = Explanation { processes, ..found }
        .facts(its_loop.map(|name| format!("That process runs the loop \"{name}\"")));
    Some(case.blaming(found, met))
}
