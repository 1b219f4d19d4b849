//! A function computes for longer in the late cycles, or runs only in them.

use crate::analysis::causes::case::Case;
use crate::analysis::causes::culprits::Charge;
use crate::analysis::code::Suspect;
use crate::report::diagnosis::Explanation;
use crate::report::remedy::Remedy;

pub fn check(case: &Case) -> Option<Explanation> {
    case.explain_code(|culprit| {
        let Suspect::Computing(_) = culprit.suspect else { return None };
        let code = culprit.pool.own_code(&culprit.suspect);
        let is_python = code.place.file.as_ref().is_some_and(|file| file.ends_with(".py"));
        let elsewhere = match is_python {
            true => "another process, or to a thread if it releases the GIL as NumPy and OpenCV do",
            false => "another thread",
        };
        let fix = format!(
            "Take the work in {} out of the loop: hand it to {elsewhere}. If the cycle needs its \
             result, spread it over several cycles",
            code.place
        );
        Some(Charge { how: code.within(), code, remedy: Remedy::new(fix) })
    })
}
