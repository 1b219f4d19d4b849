//! Real C programs that are blocked in `read`, in a library that has frame pointers.

use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use super::Native;
use crate::model::Moment;
use crate::os::memory::Memory;
use crate::os::perf::{STACK_BYTES, Snapshot};
use crate::system::stacks::syscall::Line;
use crate::system::stacks::task::line_of;

/// `fetch` leaves the records of earlier calls in its unused room.
const LIBRARY: &str = r#"
#include <unistd.h>
__attribute__((noinline)) long fetch(int wait) {
    char room[600];
    return wait ? read(0, room + 599, 1) + 1 : 0;
}
long checked_fetch(int wait) { return fetch(wait); }
"#;

const PROGRAM: &str = r#"
#define APART __attribute__((noinline))
long fetch(int), checked_fetch(int);
long (*volatile through)(int) = fetch;
volatile long sink;
APART void earlier(void) { sink += fetch(0); }
APART void innocent(int depth) { if (depth) innocent(depth - 1); else (*(void (*volatile[1])(void)){earlier})(); sink++; }
APART void direct(void) { sink += fetch(1); }
APART void by_a_jump(void) { sink += checked_fetch(1); }
APART void by_a_pointer(void) { sink += through(1); }
int main(int count, char **words) {
    innocent(6);
    if (count == 1) direct(); else if (count == 2) by_a_jump(); else by_a_pointer();
    return sink;
}
"#;

fn compile(folder: &Path, source: &str, flags: &str) {
    std::fs::write(folder.join("source.c"), source).unwrap();
    let line = format!("source.c -g -fno-omit-frame-pointer {flags}");
    assert!(
        Command::new("cc").args(line.split(' ')).current_dir(folder).status().unwrap().success()
    );
}

fn built(level: &str) -> tempfile::TempDir {
    let folder = tempfile::tempdir().unwrap();
    compile(folder.path(), LIBRARY, "-O2 -shared -fPIC -o libfetch.so");
    compile(folder.path(), PROGRAM, &format!("{level} -o program -L. -lfetch -Wl,-rpath,$ORIGIN"));
    folder
}

/// The program ends when its child is dropped, since its input then closes.
fn blocked(folder: &Path, words: usize) -> (Child, Snapshot) {
    let mut command = Command::new(folder.join("program"));
    let child = command.args(vec!["-"; words]).stdin(Stdio::piped()).spawn().unwrap();
    let snapshot = once_in_read(child.id());
    (child, snapshot)
}

fn once_in_read(pid: u32) -> Snapshot {
    let began = Instant::now();
    loop {
        if let Some(Line::Blocked(it)) = line_of(pid, pid)
            && it.number == Some(libc::SYS_read)
        {
            let stack = Memory::of(pid).up_to(it.sp, STACK_BYTES);
            return Snapshot { pc: it.pc, sp: it.sp, stack, ..Snapshot::default() };
        }
        assert!(began.elapsed() < Duration::from_secs(20));
        std::thread::sleep(Duration::from_millis(1));
    }
}

fn own_functions(native: &mut Native, snapshot: &Snapshot) -> Vec<String> {
    let stack = native.stack(snapshot, Moment::START);
    stack.own().filter_map(|frame| Some(frame.function.as_deref()?.to_owned())).collect()
}

#[test]
fn a_blocked_thread_has_its_true_callers_however_it_got_there() {
    for folder in ["-O0", "-O2"].map(built) {
        for (words, caller) in ["direct", "by_a_jump", "by_a_pointer"].into_iter().enumerate() {
            let (child, snapshot) = blocked(folder.path(), words);
            let names = own_functions(&mut Native::new(child.id()), &snapshot);
            assert_eq!(names, ["fetch", caller, "main"]);
        }
    }
}

#[test]
fn a_library_that_is_rebuilt_or_written_over_gives_no_names() {
    let folder = built("-O2");
    let library = folder.path().join("libfetch.so");
    let (child, snapshot) = blocked(folder.path(), 0);
    let (mut early, mut late) = (Native::new(child.id()), Native::new(child.id()));
    assert_eq!(own_functions(&mut early, &snapshot)[0], "fetch");
    late.modules.refresh_if_lacking(Moment::START);

    let loaded = std::fs::File::options().write(true).open(&library).unwrap();
    std::fs::remove_file(&library).unwrap();
    compile(folder.path(), &LIBRARY.replace("fetch", "other"), "-O2 -shared -fPIC -o libfetch.so");
    assert_eq!(own_functions(&mut late, &snapshot), [] as [String; 0]);
    assert_eq!(own_functions(&mut early, &snapshot)[0], "fetch");

    loaded.set_len(0).unwrap();
    assert_eq!(own_functions(&mut early, &snapshot), [] as [String; 0]);
}
