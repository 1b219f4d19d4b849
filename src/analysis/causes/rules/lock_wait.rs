//! The loop waited for the GIL or a mutex. The code to blame is the holder's.

use crate::analysis::causes::case::Case;
use crate::analysis::causes::culprits::Charge;
use crate::analysis::code::{Culprit, Suspect};
use crate::model::stacks::Lock;
use crate::report::code::Code;
use crate::report::diagnosis::Explanation;
use crate::report::remedy::Remedy;

const FREE_THE_GIL: &str = "Move that thread's work to another process (`multiprocessing`), or cut \
    it into short calls: a call into C keeps the GIL until it returns. If it is plain Python, \
    `sys.setswitchinterval(0.0005)` makes it give way sooner";
const SHORTEN_THE_HOLD: &str = "Hold the mutex only to copy or swap the shared data, and do that \
    thread's work after unlocking. Or let the loop use `try_lock`, and go on with the data that it \
    has";
const DO_NOT_WAIT: &str = "Do not let the loop wait there: use a call that cannot block, such as \
    `put_nowait` or `try_lock`, or speed up the thread that it waits for";

pub fn check(case: &Case) -> Option<Explanation> {
    case.explain_code(|Culprit { suspect, pool, .. }| {
        let waiter = pool.own_code(suspect);
        let (lock, fix) = match suspect {
            Suspect::Lock(Lock::Gil, _) => ("the GIL".to_owned(), FREE_THE_GIL),
            Suspect::Lock(Lock::Mutex, _) => {
                let without_call = Code { call: None, ..waiter };
                (format!("a mutex{}", without_call.within()), SHORTEN_THE_HOLD)
            }
            Suspect::OtherThread(_) => {
                let how = format!(" waiting for another thread{}", waiter.within());
                return Some(Charge {
                    code: Code::default(),
                    how,
                    remedy: Remedy::new(DO_NOT_WAIT),
                });
            }
            _ => return None,
        };
        let code = pool.holders_code();
        let how =
            format!(" waiting for {lock}, which {} held{}", code.thread_in_words(), code.within());
        Some(Charge { code, how, remedy: Remedy::new(fix) })
    })
}
