//! The parts of the C library that the shim uses. They are alike on x86-64 and aarch64.

use core::ffi::{CStr, c_char, c_void};
use core::ptr::{NonNull, null, null_mut};

#[repr(C)]
#[derive(Default)]
struct Timespec {
    seconds: i64,
    nanos: i64,
}

#[repr(C)]
struct SocketAddress {
    family: u16,
    path: [u8; 108],
}

#[repr(C)]
struct Message {
    name: *const c_void,
    name_length: u32,
    pieces: *const [usize; 2],
    piece_count: usize,
    control: *const Rights,
    control_length: usize,
    flags: i32,
}

#[repr(C)]
struct Rights {
    length: usize,
    level: i32,
    kind: i32,
    file: i32,
    padding: i32,
}

#[link(name = "c")]
#[link(name = "dl")]
#[link(name = "pthread")]
unsafe extern "C" {
    safe fn clock_gettime(clock: i32, time: &mut Timespec) -> i32;
    safe fn nanosleep(time: &Timespec, left: Option<&mut Timespec>) -> i32;
    safe fn getrusage(who: i32, usage: &mut [i64; 18]) -> i32;
    safe fn getrlimit(resource: u32, limits: &mut [u64; 2]) -> i32;
    safe fn ftruncate(file: i32, length: i64) -> i32;
    safe fn socket(domain: i32, kind: i32, protocol: i32) -> i32;
    safe fn dlerror() -> *const c_char;
    safe fn pthread_getspecific(key: u32) -> *mut c_void;
    safe fn pthread_setspecific(key: u32, value: *const c_void) -> i32;
    safe fn pthread_key_create(key: &mut u32, on_exit: extern "C" fn(*mut c_void)) -> i32;
    safe fn pthread_atfork(before: usize, parent: usize, child: extern "C" fn()) -> i32;
    safe static program_invocation_short_name: *const c_char;
    fn syscall(number: i64, ...) -> i64;
    fn prctl(option: i32, ...) -> i32;
    fn close(file: i32) -> i32;
    fn connect(socket: i32, address: &SocketAddress, length: u32) -> i32;
    fn sendmsg(socket: i32, message: &Message, flags: i32) -> isize;
    fn memfd_create(name: *const c_char, flags: u32) -> i32;
    fn mmap(at: *mut c_void, size: usize, access: i32, flags: i32, file: i32, from: i64) -> isize;
    fn munmap(at: *mut c_void, size: usize) -> i32;
    fn dlopen(path: *const c_char, flags: i32) -> *mut c_void;
    fn dlsym(library: *mut c_void, name: *const c_char) -> usize;
}

pub const MICROSECOND: i64 = 1_000;
pub const MILLISECOND: i64 = 1_000_000;
pub const SECOND: i64 = 1_000_000_000;

#[inline]
fn read_clock(clock: i32) -> i64 {
    let mut time = Timespec::default();
    clock_gettime(clock, &mut time);
    time.seconds * SECOND + time.nanos
}

#[inline]
pub fn now() -> i64 {
    const MONOTONIC_RAW: i32 = 4;
    read_clock(MONOTONIC_RAW)
}

pub fn sleep(nanos: i64) {
    nanosleep(&Timespec { seconds: 0, nanos }, None);
}

pub fn thread_cpu_time() -> i64 {
    const THREAD_CPU_TIME: i32 = 3;
    read_clock(THREAD_CPU_TIME)
}

/// This thread's involuntary and voluntary context switches.
pub fn thread_switches() -> Option<(u32, u32)> {
    const THIS_THREAD: i32 = 1;
    let mut usage = [0; 18];
    let known = getrusage(THIS_THREAD, &mut usage) == 0;
    let [.., voluntary, involuntary] = usage;
    known.then_some((involuntary as u32, voluntary as u32))
}

/// How long this thread has waited for a core in total. Not every Linux kernel counts it.
pub fn thread_queue_time() -> Option<i64> {
    // glibc's own functions for these would let `pthread_cancel` end the thread here.
    const CALLS: [i64; 3] = if cfg!(target_arch = "x86_64") { [257, 0, 3] } else { [56, 63, 57] };
    const READ_ONLY_CLOEXEC: i64 = 0o2000000;
    let ([open_at, read, close], mut text) = (CALLS, [0_u8; 64]);
    // SAFETY: the path is a C string, the buffer has the stated size, and the descriptor is ours.
    unsafe {
        let file =
            syscall(open_at, -1_i64, c"/proc/thread-self/schedstat".as_ptr(), READ_ONLY_CLOEXEC);
        (file >= 0).then_some(())?;
        syscall(read, file, text.as_mut_ptr(), text.len());
        syscall(close, file);
    }
    let digits = text.split(|&byte| byte == b' ').nth(1)?;
    Some(
        digits
            .iter()
            .fold(0, |sum: i64, digit| sum.wrapping_mul(10).wrapping_add((digit & 15).into())),
    )
}

pub fn thread_name() -> [u8; 16] {
    const GET_NAME: i32 = 16;
    let mut name = [0; 16];
    // SAFETY: this option writes 16 bytes at most.
    unsafe { prctl(GET_NAME, name.as_mut_ptr()) };
    name
}

pub fn thread_id() -> u32 {
    // glibc has a function for this only from 2.30.
    const GETTID: i64 = if cfg!(target_arch = "x86_64") { 186 } else { 178 };
    // SAFETY: this call takes no arguments and changes nothing.
    unsafe { syscall(GETTID) as u32 }
}

pub fn after_fork_in_child(handler: extern "C" fn()) {
    pthread_atfork(0, 0, handler);
}

/// A pthread key, which holds one pointer for each thread.
#[derive(Clone, Copy)]
pub struct ThreadKey(pub u32);

impl ThreadKey {
    pub fn new(on_thread_exit: extern "C" fn(*mut c_void)) -> Option<Self> {
        let mut key = 0;
        (pthread_key_create(&mut key, on_thread_exit) == 0).then_some(Self(key))
    }

    #[inline]
    pub fn get(self) -> usize {
        pthread_getspecific(self.0) as usize
    }

    pub fn set(self, value: usize) -> bool {
        pthread_setspecific(self.0, value as *const c_void) == 0
    }
}

pub struct Library(NonNull<c_void>);

impl Library {
    /// Finds a library that the process has already loaded.
    pub fn loaded(path: &[u8]) -> Option<Self> {
        const LAZY_AND_NO_LOAD: i32 = 1 | 4;
        let path = CStr::from_bytes_until_nul(path).ok()?;
        // SAFETY: the path is a C string, and nothing new is loaded.
        NonNull::new(unsafe { dlopen(path.as_ptr(), LAZY_AND_NO_LOAD) }).map(Self)
    }

    /// `name` ends in a zero byte. The address is 0 when the library lacks the function.
    pub fn address(&self, name: &str) -> usize {
        // SAFETY: the handle is open, and the name is a C string.
        let address = unsafe { dlsym(self.0.as_ptr(), name.as_ptr().cast()) };
        // Clear the error, so that the program's next `dlerror` does not return ours.
        dlerror();
        address
    }
}

struct File(i32);

impl File {
    fn new(number: i32) -> Option<Self> {
        if number < 0 { None } else { Some(Self(number)) }
    }
}

impl Drop for File {
    fn drop(&mut self) {
        // SAFETY: the descriptor is ours alone.
        unsafe { close(self.0) };
    }
}

/// Maps `size` bytes of zeros, and hands them to whoever listens at `path`. It never waits.
pub fn share_memory(path: [u8; 108], size: usize) -> Option<NonNull<c_void>> {
    const UNIX: i32 = 1;
    const STREAM_NONBLOCK_CLOEXEC: i32 = 1 | 0o4000 | 0o2000000;
    const FILE_SIZE_LIMIT: u32 = 1;
    const READ_WRITE: i32 = 1 | 2;
    const SHARED_POPULATE: i32 = 1 | 0x8000;
    const NO_SIGPIPE: i32 = 0x4000;

    // Growing a file beyond this limit would raise SIGXFSZ.
    let mut limits = [0; 2];
    if getrlimit(FILE_SIZE_LIMIT, &mut limits) != 0 || limits[0] < size as u64 {
        return None;
    }
    let socket = File::new(socket(UNIX, STREAM_NONBLOCK_CLOEXEC, 0))?;
    let address = SocketAddress { family: UNIX as u16, path };
    // SAFETY: every pointer is to a live value of the stated size, and the mapping is new.
    unsafe {
        if connect(socket.0, &address, size_of::<SocketAddress>() as u32) != 0 {
            return None;
        }
        let file = File::new(memfd_create(c"gpulat".as_ptr(), 1))?;
        if ftruncate(file.0, size as i64) != 0 {
            return None;
        }
        let memory = mmap(null_mut(), size, READ_WRITE, SHARED_POPULATE, file.0, 0);
        let memory = NonNull::new(memory as *mut c_void).filter(|_| memory != -1)?;
        // The name is sent too, since a short-lived process may be gone before gpulat can look it
        // up.
        let name = program_invocation_short_name;
        let name = if name.is_null() { c"" } else { CStr::from_ptr(name) }.to_bytes_with_nul();
        let message = Message {
            name: null(),
            name_length: 0,
            pieces: &[name.as_ptr() as usize, name.len().min(64)],
            piece_count: 1,
            control: &Rights { length: 20, level: 1, kind: 1, file: file.0, padding: 0 },
            control_length: size_of::<Rights>(),
            flags: 0,
        };
        if sendmsg(socket.0, &message, NO_SIGPIPE) < 1 {
            unmap(memory, size);
            return None;
        }
        Some(memory)
    }
}

/// Maps zeroed memory that stays for the life of the process.
pub fn map_zeros(size: usize) -> Option<NonNull<c_void>> {
    const READ_WRITE: i32 = 1 | 2;
    const PRIVATE_ANONYMOUS: i32 = 2 | 0x20;
    // SAFETY: the mapping is new.
    let memory = unsafe { mmap(null_mut(), size, READ_WRITE, PRIVATE_ANONYMOUS, -1, 0) };
    NonNull::new(memory as *mut c_void).filter(|_| memory != -1)
}

/// # Safety
///
/// The memory came from `share_memory`, and nothing uses it any more.
pub unsafe fn unmap(memory: NonNull<c_void>, size: usize) {
    // SAFETY: as the caller promises.
    unsafe { munmap(memory.as_ptr(), size) };
}
