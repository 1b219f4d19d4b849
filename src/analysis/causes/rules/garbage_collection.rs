//! Python's collector ran. The code that happened to allocate just then is not to blame.

use crate::analysis::causes::case::Case;
use crate::analysis::causes::culprits::Charge;
use crate::analysis::code::Suspect;
use crate::model::stacks::Activity;
use crate::report::code::Code;
use crate::report::diagnosis::Explanation;
use crate::report::remedy::Remedy;

const FREEZE: &str = "Call `gc.collect(); gc.freeze()` just before the loop, so that collections \
    skip all that start-up made. If the loop itself keeps many objects, hold them in arrays, or \
    call `gc.disable()`. Take any `gc.collect()` out of the loop";

pub fn check(case: &Case) -> Option<Explanation> {
    case.explain_code(|culprit| {
        let Suspect::Collecting = culprit.suspect else { return None };
        let collector = culprit.pool.heaviest(|state| match &state.activity {
            Activity::Locked { holder, .. } => Some((holder.as_ref()?.thread.name.clone(), true)),
            _ => Some((state.thread.name.clone(), false)),
        });
        let (thread, is_another) = collector.map(|(collector, _)| collector).unzip();
        let code = Code { thread, ..Code::default() };
        let mut how = " in Python's garbage collector".to_owned();
        if is_another == Some(true) {
            how += &format!(", which held the GIL in {}", code.thread_in_words());
        }
        let remedy = Remedy::new(FREEZE)
            .costs("Objects that refer to each other are no longer freed, once frozen or with the collector off")
            .undone_by("`gc.unfreeze()` and `gc.enable()`");
        Some(Charge { code, how, remedy })
    })
}
