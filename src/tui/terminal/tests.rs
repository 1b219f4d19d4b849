use std::io::Read;

use portable_pty::{CommandBuilder, PtySize, native_pty_system};

use super::*;

const INSIDE: &str = "GPULAT_TEST_INSIDE_A_TERMINAL";

/// The test starts itself again in a pseudo-terminal, and panics there.
#[test]
fn a_panic_in_any_thread_restores_the_terminal_before_it_speaks() {
    if std::env::var_os(INSIDE).is_some() {
        let terminal = Terminal::open(Look::from_environment()).unwrap();
        while !terminal.writer.wait(WRITE_TIMEOUT) {}
        let _ = std::thread::spawn(|| panic!("on purpose")).join();
        // Without unwinding, so that only the hook can have restored anything.
        std::process::exit(if terminal.is_ours() { 1 } else { 42 });
    }
    let pair = native_pty_system().openpty(PtySize::default()).unwrap();
    let modes = || pair.master.get_termios().unwrap().local_flags;
    let before = modes();
    let mut command = CommandBuilder::new(std::env::current_exe().unwrap());
    command.args(["--nocapture", "a_panic_in_any_thread_restores_the_terminal"]);
    command.env(INSIDE, "1");
    command.env("RUST_BACKTRACE", "0");
    let mut child = pair.slave.spawn_command(command).unwrap();
    drop(pair.slave);
    let mut output = Vec::new();
    let _ = pair.master.try_clone_reader().unwrap().read_to_end(&mut output);
    assert_eq!(child.wait().unwrap().exit_code(), 42);

    let mut emulator = vt100::Parser::default();
    emulator.process(&output);
    let screen = emulator.screen();
    assert!(screen.contents().contains("on purpose"));
    assert!(!screen.alternate_screen() && !screen.hide_cursor());
    assert_eq!(modes(), before);
}
