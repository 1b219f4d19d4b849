//! A watched program's code in the user's terms: their own function and line, then the call there.

use std::fmt::{self, Display, Formatter};
use std::sync::Arc;

use serde::Serialize;

use crate::model::stacks::{Activity, Awaited, Frame, Hidden, Lock, State};
use crate::model::text::printable;
use crate::model::{Moment, Nanos};

#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Place {
    pub function: Option<Arc<str>>,
    /// The source file, or else the binary.
    pub file: Option<Arc<str>>,
    pub line: Option<u32>,
    /// The address within the binary, where the line is unknown.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub offset: Option<u64>,
}

/// Code that a finding blames.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Code {
    #[serde(flatten)]
    pub place: Place,
    pub thread: Option<Arc<str>>,
    /// Its part of the finding's lost time.
    pub share: f64,
    /// What that line was calling.
    pub call: Option<Arc<str>>,
    /// The file or device that it waited for.
    pub target: Option<Arc<str>>,
}

/// One of the user's functions in a usual cycle, with the libraries that it calls. The line is the
/// one that takes longest.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct UsualCode {
    #[serde(flatten)]
    pub place: Place,
    #[serde(rename = "time_ns")]
    pub time: Nanos,
    pub share: f64,
}

/// What was seen most often in the excess of one stall.
#[derive(Clone, Debug, PartialEq)]
pub struct LateCode {
    pub stall_at: Moment,
    pub stall_length: Nanos,
    pub state: Arc<State>,
    pub looks: usize,
}

/// Where the time of one cycle went. The host's three parts are sums, and the GPU works alongside.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct CycleParts {
    /// How long after it was due the host set to work.
    pub begins: Nanos,
    pub own_code: Nanos,
    pub driver: Nanos,
    pub waiting: Nanos,
    /// How long after it was due the GPU began, and how long that took.
    pub gpu: Option<(Nanos, Nanos)>,
}

impl CycleParts {
    pub fn end(self) -> Nanos {
        let on_gpu = self.gpu.map(|(begins, takes)| begins + takes);
        (self.begins + self.own_code + self.driver + self.waiting).max(on_gpu.unwrap_or_default())
    }
}

impl From<&Frame> for Place {
    fn from(frame: &Frame) -> Self {
        let Frame { function, file, line, offset, .. } = frame.clone();
        Self { function, file, line, offset }
    }
}

impl Place {
    /// "detect.py:101", "detector+0x1f3a" or "libz.so.1".
    pub fn source(&self) -> Option<String> {
        let name = printable(self.file.as_ref()?.rsplit('/').next()?);
        Some(match (self.line, self.offset) {
            (Some(line), _) => format!("{name}:{line}"),
            (None, Some(offset)) => format!("{name}+{offset:#x}"),
            (None, None) => name,
        })
    }
}

/// "`save` (detect.py:101)".
impl Display for Place {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        match (self.function.as_deref().map(printable), self.source()) {
            (Some(function), Some(source)) => write!(f, "`{function}` ({source})"),
            (Some(function), None) => write!(f, "`{function}`"),
            (None, Some(source)) => f.write_str(&source),
            (None, None) => f.write_str("code without a name"),
        }
    }
}

impl Code {
    /// " in `save` (detect.py:101), in `cv2.imwrite`", or nothing where the place is unknown.
    pub fn within(&self) -> String {
        let call = self.call.as_deref().map(|call| format!(", in `{}`", printable(call)));
        match self.place == Place::default() {
            true => String::new(),
            false => format!(" in {}{}", self.place, call.unwrap_or_default()),
        }
    }

    /// "the thread `telemetry`".
    pub fn thread_in_words(&self) -> String {
        let named = self.thread.as_deref().map(|name| format!("the thread `{}`", printable(name)));
        named.unwrap_or("another thread".to_owned())
    }
}

/// It follows a thread's name.
pub fn doing(activity: &Activity) -> String {
    match activity {
        Activity::Running => "was running or ready to run".to_owned(),
        Activity::Behind(rival) => format!("shared its core with {}", printable(&rival.process)),
        Activity::Collecting => "was collecting garbage".to_owned(),
        Activity::Faulting => "was in a page fault".to_owned(),
        Activity::Locked { lock, holder } => {
            let lock = if *lock == Lock::Gil { "the GIL" } else { "a mutex" };
            let holder = holder.as_ref().map(|holder| {
                let why = if holder.collecting { " to collect garbage" } else { "" };
                format!(", held by {}{why}", printable(&holder.thread.name))
            });
            format!("waited for {lock}{}", holder.unwrap_or_default())
        }
        Activity::Blocked { on: Awaited::Timer, .. } => "was asleep".to_owned(),
        Activity::Blocked { on: Awaited::Thread, .. } => "waited for another thread".to_owned(),
        Activity::Blocked { call, target, .. } => {
            let on = target.as_deref().map(|target| format!(" on {}", printable(target)));
            format!("was blocked in {}{}", printable(call), on.unwrap_or_default())
        }
        Activity::Unknown => "was not running".to_owned(),
    }
}

/// What cannot be seen, and how to allow it.
pub fn why_hidden(hidden: &Hidden) -> String {
    match hidden {
        Hidden::ByChoice => "No code is named, because of `--no-stacks`.".to_owned(),
        Hidden::Memory => "No code is named, because the kernel does not let gpulat read this \
            process. Run both as the same user, with `kernel.yama.ptrace_scope` at 0 or 1, or give \
            gpulat CAP_SYS_PTRACE."
            .to_owned(),
        Hidden::SystemCalls => "Waits are not told apart, because this kernel has no \
            `/proc/PID/syscall`. A sandbox such as gVisor leaves it out."
            .to_owned(),
        Hidden::Perf { paranoid } => {
            let allow = match paranoid {
                Some(3..) => "`sudo sysctl kernel.perf_event_paranoid=2` allows it",
                _ => "In Docker, `--cap-add PERFMON` allows it",
            };
            format!(
                "Native code is named only where it waits, not where it computes, because \
                 `perf_event_open` failed. {allow}."
            )
        }
        Hidden::Python { version } => {
            let which = version.as_deref().map(|it| format!(" ({})", printable(it)));
            format!(
                "No code is named, because gpulat cannot read this Python{}. It reads CPython 3.8 \
                 to 3.13.",
                which.unwrap_or_default()
            )
        }
        Hidden::Symbols { binary } => format!(
            "{} is stripped, so its code has only addresses. Build it with `-g`, and do not strip \
             it.",
            printable(binary)
        ),
        Hidden::Lines { binary } => format!(
            "{} has no line numbers. `-g` adds them, and does not slow it down.",
            printable(binary)
        ),
    }
}
