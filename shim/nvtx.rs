//! Finds the NVTX range that `--cycle` names. NVTX loads the shim as a tool, and calls it for every
//! range.

use core::ffi::c_void;
use core::sync::atomic::Ordering::Relaxed;
use core::sync::atomic::{AtomicBool, AtomicU64};

use crate::calls::{Action, Function};
use crate::wire::RangeName;
use crate::{link, threads};

/// What pushing and popping return when no tool counts the levels.
const NO_TRACKING: i32 = -2;
/// The handle that we give NVTX for the cycle's name, for its range, and for every domain. Other
/// names and ranges get `OTHER`.
const OURS: usize = 1;
const OTHER: usize = 2;

static FOUND: AtomicBool = AtomicBool::new(false);
/// A bit for each hash of a name that has been sent.
static NAMES_SENT: AtomicU64 = AtomicU64::new(0);

/// Whether a thread is inside the cycle's range.
#[derive(Default)]
pub struct OpenRange {
    is_open: bool,
    /// How many ranges are pushed and not yet popped, counting from the cycle's own. It is 0 if the
    /// cycle was opened with `nvtxRangeStart`, which does not nest.
    depth: u32,
}

#[repr(C)]
struct Attributes {
    unused: [u32; 8],
    message_type: i32,
    message: *const c_void,
}

/// The characters of a C string. NVTX's callers promise that it is one, or null.
fn characters<T: Copy + Into<u32>>(text: *const T) -> impl Iterator<Item = u32> + Clone {
    // SAFETY: reading stops at the first zero.
    let at = move |index| if text.is_null() { 0 } else { unsafe { *text.add(index) }.into() };
    (0..).map(at).take_while(|&character| character != 0)
}

fn is_cycle(name: impl Iterator<Item = u8> + Clone) -> bool {
    let wanted = link::settings().cycle.iter().copied().take_while(|&byte| byte != 0);
    if name.clone().eq(wanted) {
        FOUND.store(true, Relaxed);
        return true;
    }
    // Until the cycle has been found, gpulat hears of other names, so that it can suggest them.
    if !FOUND.load(Relaxed) {
        let bit = 1
            << (name.clone().fold(0_u32, |hash, byte| hash.wrapping_mul(31) ^ u32::from(byte))
                % 64);
        if NAMES_SENT.fetch_or(bit, Relaxed) & bit == 0 {
            link::send(RangeName { text: link::text(name) });
        }
    }
    false
}

/// One of the three ways to give a range's name.
trait Message: Copy {
    fn is_cycle(self) -> bool;
}

impl Message for *const u8 {
    fn is_cycle(self) -> bool {
        is_cycle(characters(self).map(|byte| byte as u8))
    }
}

/// A wide string. Only ASCII names match.
impl Message for *const u32 {
    fn is_cycle(self) -> bool {
        is_cycle(characters(self).map(|wide| wide.min(0xff) as u8))
    }
}

impl Message for Option<&Attributes> {
    fn is_cycle(self) -> bool {
        match self {
            Some(Attributes { message_type: 1, message, .. }) => message.cast::<u8>().is_cycle(),
            Some(Attributes { message_type: 2, message, .. }) => message.cast::<u32>().is_cycle(),
            Some(Attributes { message_type: 3, message, .. }) => *message as usize == OURS,
            _ => false,
        }
    }
}

fn begin(thread: &mut threads::Entered, depth: u32) {
    thread.range = OpenRange { is_open: true, depth };
    thread.range_edge(Action::BeginRange);
}

fn end(thread: &mut threads::Entered) {
    thread.range = OpenRange::default();
    thread.range_edge(Action::EndRange);
}

extern "C" fn push<M: Message>(message: M) -> i32 {
    if let Some(mut thread) = threads::enter(Function::Range, Action::BeginRange) {
        if thread.range.depth > 0 {
            thread.range.depth += 1;
        } else if !thread.range.is_open && message.is_cycle() {
            begin(&mut thread, 1);
        }
    }
    NO_TRACKING
}

extern "C" fn pop() -> i32 {
    if let Some(mut thread) =
        threads::enter(Function::Range, Action::BeginRange).filter(|thread| thread.range.depth > 0)
    {
        thread.range.depth -= 1;
        if thread.range.depth == 0 {
            end(&mut thread);
        }
    }
    NO_TRACKING
}

extern "C" fn start<M: Message>(message: M) -> usize {
    let thread = threads::enter(Function::Range, Action::BeginRange)
        .filter(|it| !it.range.is_open && message.is_cycle());
    thread.map_or(OTHER, |mut thread| {
        begin(&mut thread, 0);
        OURS
    })
}

extern "C" fn stop(id: usize) {
    let started = |thread: &threads::Entered| thread.range.is_open && thread.range.depth == 0;
    if let Some(mut thread) =
        threads::enter(Function::Range, Action::BeginRange).filter(|it| id == OURS && started(it))
    {
        end(&mut thread);
    }
}

extern "C" fn push_in(_domain: usize, attributes: Option<&Attributes>) -> i32 {
    push(attributes)
}

extern "C" fn start_in(_domain: usize, attributes: Option<&Attributes>) -> usize {
    start(attributes)
}

extern "C" fn stop_in(_domain: usize, id: usize) {
    stop(id);
}

extern "C" fn register<M: Message>(_domain: usize, name: M) -> usize {
    if name.is_cycle() { OURS } else { OTHER }
}

extern "C" fn create_domain() -> usize {
    OURS
}

#[repr(C)]
struct Callbacks {
    size: usize,
    table_of: extern "C" fn(module: u32, table: &mut *const *mut *const (), size: &mut u32) -> i32,
}

/// NVTX calls this once for each module that includes it. The numbers are its callback ids.
#[unsafe(no_mangle)]
extern "C" fn InitializeInjectionNvtx2(export: extern "C" fn(u32) -> *const c_void) -> i32 {
    type Described<'a> = Option<&'a Attributes>;
    let core: &[(u32, *const ())] = &[
        (4, start::<Described> as _),
        (5, start::<*const u8> as _),
        (6, start::<*const u32> as _),
        (7, stop as _),
        (8, push::<Described> as _),
        (9, push::<*const u8> as _),
        (10, push::<*const u32> as _),
        (11, pop as _),
    ];
    let domains: &[(u32, *const ())] = &[
        (2, start_in as _),
        (3, stop_in as _),
        (4, push_in as _),
        (5, pop as _),
        (10, register::<*const u8> as _),
        (11, register::<*const u32> as _),
        (12, create_domain as _),
        (13, create_domain as _),
    ];
    // SAFETY: table 1 is NVTX's table of callbacks, or null.
    let Some(callbacks) = (unsafe { export(1).cast::<Callbacks>().as_ref() }) else { return 0 };
    for (module, functions) in [(1, core), (5, domains)] {
        let (mut table, mut size) = (core::ptr::null(), 0);
        if (callbacks.table_of)(module, &mut table, &mut size) == 0 || table.is_null() {
            continue;
        }
        for &(id, function) in functions.iter().filter(|(id, _)| *id < size) {
            // SAFETY: the table has `size` entries, each null or the address of a function pointer.
            if let Some(entry) = unsafe { (*table.add(id as usize)).as_mut() } {
                *entry = function;
            }
        }
    }
    1
}
