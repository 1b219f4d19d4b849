//! Where CPython keeps what we read. The offsets come from `offsetof` on each version's headers,
//! and are the same on x86-64 and aarch64.

/// Offsets in the interpreter, a thread state, a frame and a code object, in that order.
#[derive(Clone, Copy, Debug)]
pub struct Layout {
    pub minor: u64,
    pub first_thread: u64,

    pub pthread: usize,
    /// The kernel's id of the thread, from 3.11 on.
    pub tid: Option<usize>,
    pub frame: usize,
    /// In 3.11 and 3.12, `frame` leads to a structure that holds the frame at this offset.
    pub frame_within: Option<u64>,

    pub caller: usize,
    pub code: usize,
    /// An index up to 3.10, and then a pointer.
    pub instruction: usize,
    /// From 3.12 on, this byte marks the frames that only stand for a call from C.
    pub owner: Option<usize>,

    pub name: usize,
    pub file: usize,
    pub first_line: usize,
    pub lines: usize,
    /// A pointer to the bytecode up to 3.10, and then the bytecode itself.
    pub bytecode: usize,

    /// The size of the header of an ASCII string, and of any other.
    pub string_headers: (u64, u64),
}

pub const NEXT_THREAD: usize = 8;
pub const THREADS_INTERPRETER: usize = 16;
pub const OWNED_BY_C: u8 = 3;

/// The GIL is a header of four words, and two pairs of a condition and a mutex.
pub const GIL_BYTES: u64 =
    32 + 2 * (size_of::<libc::pthread_cond_t>() + size_of::<libc::pthread_mutex_t>()) as u64;

/// Where glibc keeps the kernel's id of a thread, counted from `pthread_self()`.
pub const TID_IN_PTHREAD: u64 = if cfg!(target_arch = "aarch64") { 208 } else { 720 };

const V3_8: Layout = Layout {
    minor: 8,
    first_thread: 8,
    pthread: 176,
    tid: None,
    frame: 24,
    frame_within: None,
    caller: 24,
    code: 32,
    instruction: 104,
    owner: None,
    name: 112,
    file: 104,
    first_line: 40,
    lines: 120,
    bytecode: 48,
    string_headers: (48, 72),
};

const V3_11: Layout = Layout {
    minor: 11,
    first_thread: 16,
    pthread: 152,
    tid: Some(160),
    frame: 56,
    frame_within: Some(8),
    caller: 48,
    instruction: 56,
    name: 128,
    file: 112,
    first_line: 72,
    lines: 136,
    bytecode: 184,
    ..V3_8
};

const V3_12: Layout = Layout {
    minor: 12,
    first_thread: 72,
    pthread: 136,
    tid: Some(144),
    frame_within: Some(0),
    caller: 8,
    code: 0,
    owner: Some(70),
    first_line: 68,
    bytecode: 192,
    string_headers: (40, 56),
    ..V3_11
};

const V3_13: Layout = Layout {
    minor: 13,
    first_thread: 7_344,
    pthread: 152,
    tid: Some(160),
    frame: 72,
    frame_within: None,
    bytecode: 200,
    ..V3_12
};

impl Layout {
    pub fn of(major: u64, minor: u64) -> Option<Self> {
        match (major, minor) {
            (3, 8 | 9) => Some(Self { minor, ..V3_8 }),
            (3, 10) => Some(Self { minor, instruction: 96, ..V3_8 }),
            (3, 11) => Some(V3_11),
            (3, 12) => Some(V3_12),
            (3, 13) => Some(V3_13),
            _ => None,
        }
    }
}
