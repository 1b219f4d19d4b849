//! The late cycles launch more than the usual ones.

use crate::analysis::causes::case::Case;
use crate::analysis::causes::culprits::losses;
use crate::analysis::evidence::Pooled;
use crate::model::gpu_work::{Launches, MoreOfAKernel};
use crate::model::text::grouped;
use crate::model::{Nanos, Reason};
use crate::report::Confidence;
use crate::report::diagnosis::Explanation;
use crate::report::kernels::in_words;
use crate::report::remedy::Remedy;

const BOUND_IT: &str = "Put a limit on what one cycle takes on, such as its tokens, iterations or \
    objects, or spread the rest over the next cycles. Otherwise, the deadline must allow for the \
    longest case";
const MOVE_IT: &str = "Take the work that only some cycles do out of the loop, into a thread with a \
    stream of a lower priority, or spread it over several cycles";

pub fn check(case: &Case) -> Option<Explanation> {
    let Pooled { totals, worst, tid } = case.evidence.gpu_work.more.as_ref()?;
    let main = worst.kernels.first().filter(|_| case.is_notable(*totals))?;
    let code = case.code_during(Reason::MoreWork);
    let (lost, kernel) = (losses(totals), in_words(&main.name));
    let all = against_the_usual(worst.all, "launches");
    let symptom = match main.launches.usual {
        0 => format!("{lost} by launching {kernel}, which a usual cycle does not: {all}"),
        _ => format!("{lost} by launching more: {all}, most of all {kernel}"),
    };
    let confidence = if totals.count >= 3 { Confidence::Confirmed } else { Confidence::Likely };
    let remedy = Remedy::new(if main.launches.usual > 0 { BOUND_IT } else { MOVE_IT });
    let of_one = |MoreOfAKernel { name, launches, .. }: &MoreOfAKernel| {
        format!(
            "The worst cycle launched {} {}",
            in_words(name),
            against_the_usual(*launches, "times")
        )
    };
    let share = |worth: Nanos| worth.as_f64() / worst.worth.max(worth).as_f64().max(1.0);
    let kernels = worst.kernels.iter().map(|it| case.own_kernel(&it.name, *tid, share(it.worth)));
    let found = Explanation::new(confidence, symptom, remedy)
        .facts(code.iter().map(|code| format!("Those cycles spent the time{}", code.within())))
        .facts(worst.kernels.iter().map(of_one));
    let found =
        Explanation { kernels: kernels.collect(), code: code.into_iter().collect(), ..found };
    Some(case.covering_added_work(found, *totals))
}

fn against_the_usual(Launches { here, usual }: Launches, unit: &str) -> String {
    format!("{} {unit} against the usual {}", grouped(here.into()), grouped(usual.into()))
}
