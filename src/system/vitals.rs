//! What the threads of a silent loop are doing, as far as procfs shows it.

use super::read::stat_fields;
use super::tree::{Tree, field};
use crate::model::Nanos;
use crate::model::stop::Whereabouts;

/// The unit of the CPU times in `stat`, on every Linux that has CUDA.
const TICK: Nanos = Nanos::millis(10);

/// Totals, of which only the growth means anything.
#[derive(Clone, Copy, Debug, Default)]
pub struct Effort {
    pub thread_cpu: Nanos,
    pub process_cpu: Nanos,
    pub written_bytes: u64,
    /// The thread waits for a child process at this moment, which may be saving for it.
    pub awaits_work: bool,
    /// It is sending on a socket at this moment. Linux counts no bytes for that.
    pub is_sending: bool,
    pub sleeps: u64,
}

pub fn effort(pid: u32, tid: u32) -> Effort {
    let cpu = |path: String| {
        let stat = Tree::LIVE.text(&path)?;
        let ticks = stat_fields(&stat)
            .get(11..13)?
            .iter()
            .filter_map(|it| it.parse::<i64>().ok())
            .sum::<i64>();
        Some(TICK * ticks)
    };
    let io = Tree::LIVE.text(&format!("/proc/{pid}/io")).unwrap_or_default();
    let of_thread =
        |file: &str| Tree::LIVE.text(&format!("/proc/{pid}/task/{tid}/{file}")).unwrap_or_default();
    let call = of_thread("syscall").split(' ').next().and_then(|number| number.parse().ok());
    Effort {
        thread_cpu: cpu(format!("/proc/{pid}/task/{tid}/stat")).unwrap_or_default(),
        process_cpu: cpu(format!("/proc/{pid}/stat")).unwrap_or_default(),
        written_bytes: field(&io, "wchar:").and_then(|bytes| bytes.parse().ok()).unwrap_or(0),
        awaits_work: of_thread("wchan") == "do_wait",
        is_sending: matches!(call, Some(libc::SYS_sendto | libc::SYS_sendmsg)),
        sleeps: field(&of_thread("status"), "voluntary_ctxt_switches:")
            .and_then(|count| count.parse().ok())
            .unwrap_or(0),
    }
}

pub fn whereabouts(pid: u32, tid: u32) -> Whereabouts {
    let text = |file: &str| Tree::LIVE.text(&format!("/proc/{pid}/task/{tid}/{file}"));
    let Some(stat) = text("stat") else {
        // In another namespace of processes, the thread goes by another id.
        let status = Tree::LIVE.text(&format!("/proc/{pid}/status")).unwrap_or_default();
        let ids = status.lines().find_map(|line| line.strip_prefix("NSpid:"));
        let is_foreign = ids.is_some_and(|ids| ids.split_whitespace().count() > 1);
        return if is_foreign { Whereabouts::Unknown } else { Whereabouts::Ended };
    };
    match stat_fields(&stat).first().copied() {
        Some("R") => Whereabouts::Computing,
        Some("S" | "D") => {
            Whereabouts::Asleep { call: text("wchan").filter(|name| name.len() > 1) }
        }
        Some("T" | "t") => Whereabouts::Frozen,
        Some("Z" | "X") => Whereabouts::Ended,
        _ => Whereabouts::Unknown,
    }
}
