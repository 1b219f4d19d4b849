//! Why a cycle or a launch was late, as far as its source shows. The list is the same for all sources.

use serde::{Deserialize, Serialize};

use super::Side;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Reason {
    GpuWait,
    /// The thread allocated or freed.
    Allocation,
    /// The thread loaded a module or built a graph.
    Load,
    /// Another thread of the process did either of those.
    OtherAllocation,
    OtherLoad,
    /// The time went in driver calls, and nothing says why.
    SlowCall,
    /// Another thread took its core, or a CPU quota ran out.
    Preempted,
    /// The GPU was done, and the thread heard of it late.
    LateResult,
    /// The program's own code used that much more CPU time.
    Computing,
    /// The thread was off its core in the program's own code, and was not preempted.
    Sleeping,
    /// One of the last two.
    OwnCode,
    /// The cycle launched more than a usual one.
    MoreWork,
    /// Code was compiled, loaded or tried out.
    Compiling,
    /// The launch was the first of its kernel, stream or thread.
    FirstUse,
    /// Its call sat in an `ioctl`.
    Ioctl,
    Profiler,
    /// The call launched a graph whose nodes the profiler follows one by one.
    NodeTracing,
    /// Launches at this place in the program always follow a pause, and are always slow.
    AfterPause,
    /// Calls at this place in the program are always slow.
    RoutineCall,
    /// Kernels at this place in the program always start late.
    RoutineQueue,
}

impl Reason {
    /// Those that hold up a call from outside it, at times of their own.
    pub const HOLDING_THE_CALL: [Self; 5] =
        [Self::OtherAllocation, Self::OtherLoad, Self::Ioctl, Self::Profiler, Self::NodeTracing];

    /// The side that a stall belongs to. A cycle's `call` phase holds the program's own code too.
    pub fn side(self) -> Side {
        match self {
            Self::GpuWait | Self::RoutineQueue => Side::Gpu,
            Self::Preempted | Self::LateResult | Self::AfterPause => Side::Host,
            _ if self.is_own_code() => Side::Host,
            _ => Side::Call,
        }
    }

    pub fn explains_the_call(self) -> bool {
        matches!(self, Self::Allocation | Self::Load | Self::OtherAllocation | Self::OtherLoad)
    }

    /// Whether the cycle did something that a usual one does not, whichever side that loaded.
    pub fn is_added_work(self) -> bool {
        matches!(self, Self::MoreWork | Self::Compiling)
    }

    pub fn is_own_code(self) -> bool {
        matches!(self, Self::Computing | Self::Sleeping | Self::OwnCode)
    }

    /// Where the time goes, as the end of a sentence.
    pub fn in_words(self) -> &'static str {
        match self {
            Self::GpuWait => "waiting for the GPU",
            Self::Allocation => "allocating or freeing",
            Self::Load => "loading code",
            Self::OtherAllocation => "held up by another thread's allocation or free",
            Self::OtherLoad => "held up by another thread's loading of code",
            Self::SlowCall => "inside driver calls",
            Self::Preempted => "preempted or throttled",
            Self::LateResult => "waiting for the result",
            Self::Computing => "computing in the program's own code",
            Self::Sleeping => "asleep in the program's own code",
            Self::OwnCode => "in the program's own code",
            Self::MoreWork => "launching more work than usual",
            Self::Compiling => "compiling or tuning code",
            Self::FirstUse => "for a first use",
            Self::Ioctl => "in an ioctl of the launching thread",
            Self::Profiler => "while the profiler did its own work",
            Self::NodeTracing => "in the call of a graph that the profiler follows node by node",
            Self::AfterPause => "after a pause",
            Self::RoutineCall => "in the call, always at the same places in the program",
            Self::RoutineQueue => "for the GPU, always at the same places in the program",
        }
    }
}
