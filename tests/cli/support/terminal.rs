//! A program in a real pseudo-terminal, with an emulator that shows what a user would see.

use std::ffi::OsStr;
use std::io::{Read, Write};
use std::num::NonZeroU16;
use std::os::fd::BorrowedFd;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use portable_pty::{Child, CommandBuilder, ExitStatus, MasterPty, PtySize, native_pty_system};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::process::{Pid, Signal, kill_process};

/// Only a failing test waits this long.
const PATIENCE: Duration = Duration::from_secs(60);
const GLANCE: Timespec = Timespec { tv_sec: 0, tv_nsec: 10_000_000 };

/// Output is read only while a method waits, so a test that does not call one is a stalled link.
pub struct Terminal {
    child: Box<dyn Child + Send + Sync>,
    /// Gone after `hang_up`.
    line: Option<Line>,
    emulator: vt100::Parser,
    /// Every byte that the program has written.
    pub output: Vec<u8>,
}

struct Line {
    master: Box<dyn MasterPty + Send>,
    reader: Box<dyn Read + Send>,
    writer: Box<dyn Write + Send>,
    modes_before: String,
}

/// For a 256-colour UTF-8 terminal. Add variables with `env`.
pub fn command(program: impl AsRef<OsStr>, arguments: &[&str]) -> CommandBuilder {
    let mut command = CommandBuilder::new(program);
    command.args(arguments);
    command.cwd(env!("CARGO_TARGET_TMPDIR"));
    command.env("TERM", "xterm-256color");
    command.env("LC_ALL", "C.UTF-8");
    ["NO_COLOR", "COLORTERM", "COLORFGBG"].iter().for_each(|name| command.env_remove(name));
    command
}

pub fn gpulat(arguments: &[&str]) -> CommandBuilder {
    command(env!("CARGO_BIN_EXE_gpulat"), arguments)
}

impl Terminal {
    /// gpulat at 120x40.
    pub fn open(arguments: &[&str]) -> Self {
        Self::run(gpulat(arguments), 120, 40)
    }

    pub fn run(command: CommandBuilder, cols: u16, rows: u16) -> Self {
        let pair =
            native_pty_system().openpty(PtySize { rows, cols, ..PtySize::default() }).unwrap();
        let master = pair.master;
        let line = Line {
            reader: master.try_clone_reader().unwrap(),
            writer: master.take_writer().unwrap(),
            modes_before: modes(master.as_ref()),
            master,
        };
        let child = pair.slave.spawn_command(command).unwrap();
        let emulator = vt100::Parser::new(side(rows), side(cols), 0);
        Self { child, line: Some(line), emulator, output: Vec::new() }
    }

    pub fn press(&mut self, keys: &str) {
        self.line.as_mut().unwrap().writer.write_all(keys.as_bytes()).unwrap();
    }

    pub fn resize(&mut self, cols: u16, rows: u16) {
        self.emulator.set_size(side(rows), side(cols));
        let size = PtySize { rows, cols, ..PtySize::default() };
        self.line.as_ref().unwrap().master.resize(size).unwrap();
    }

    pub fn pid(&self) -> u32 {
        self.child.process_id().unwrap()
    }

    pub fn signal(&self, signal: Signal) {
        kill_process(Pid::from_raw(self.pid() as i32).unwrap(), signal).unwrap();
    }

    /// The program's end of the line.
    pub fn device(&self) -> PathBuf {
        self.line.as_ref().unwrap().master.tty_name().unwrap()
    }

    /// As when an SSH connection drops.
    pub fn hang_up(&mut self) {
        self.line = None;
    }

    pub fn screen(&self) -> &vt100::Screen {
        self.emulator.screen()
    }

    pub fn text(&self) -> String {
        self.screen().rows(0, u16::MAX).map(|row| row + "\n").collect()
    }

    /// Gives the screen that shows the text.
    #[track_caller]
    pub fn wait_for(&mut self, text: &str) -> String {
        self.wait_until(text, |screen| screen.contains(text))
    }

    #[track_caller]
    pub fn wait_until(&mut self, what: &str, done: impl Fn(&str) -> bool) -> String {
        let start = Instant::now();
        while !done(&self.text()) {
            assert!(start.elapsed() < PATIENCE, "never saw {what:?} in:\n{}", self.text());
            self.read();
        }
        self.text()
    }

    /// Takes what the program has written, waiting a moment for it. Says whether there was any.
    pub fn read(&mut self) -> bool {
        let mut bytes = [0; 1 << 16];
        let Some(line) = self.line.as_mut().filter(|line| line.is_readable()) else { return false };
        let count = line.reader.read(&mut bytes).unwrap_or(0);
        if count == 0 {
            std::thread::sleep(Duration::from_millis(5));
        }
        self.emulator.process(&bytes[..count]);
        self.output.extend(&bytes[..count]);
        count > 0
    }

    /// Reads to the end, and gives the exit status.
    #[track_caller]
    pub fn finish(&mut self) -> u32 {
        let status = self.wait_for_exit(|terminal| _ = terminal.read());
        while self.read() {}
        status
    }

    /// Gives the exit status without reading anything.
    #[track_caller]
    pub fn finish_unread(&mut self) -> u32 {
        self.wait_for_exit(|_| std::thread::sleep(Duration::from_millis(10)))
    }

    /// Whether echo, line editing and the like are as they were at the start.
    pub fn modes_are_restored(&self) -> bool {
        self.line.as_ref().is_some_and(|line| modes(line.master.as_ref()) == line.modes_before)
    }

    /// Whether it reads whole lines and does not show them, as for a password.
    pub fn hides_lines(&self) -> bool {
        let flags = self.line.as_ref().unwrap().master.get_termios().unwrap().local_flags.bits();
        flags & (libc::ICANON | libc::ECHO) == libc::ICANON
    }

    #[track_caller]
    pub fn assert_restored(&self) {
        let screen = self.screen();
        assert!(!screen.alternate_screen(), "still on the alternate screen");
        assert!(!screen.hide_cursor() && !screen.bracketed_paste(), "a mode was left on");
        assert!(self.modes_are_restored(), "still in raw mode");
    }

    #[track_caller]
    fn wait_for_exit(&mut self, meanwhile: impl Fn(&mut Self)) -> u32 {
        let start = Instant::now();
        loop {
            if let Some(status) = self.child.try_wait().unwrap() {
                assert_eq!(ExitStatus::signal(&status), None, "killed by a signal");
                return status.exit_code();
            }
            assert!(start.elapsed() < PATIENCE, "still running:\n{}", self.text());
            meanwhile(self);
        }
    }
}

impl Line {
    #[allow(unsafe_code)]
    fn is_readable(&self) -> bool {
        // SAFETY: `master` keeps the descriptor open for longer than this borrow.
        let master = unsafe { BorrowedFd::borrow_raw(self.master.as_raw_fd().unwrap()) };
        poll(&mut [PollFd::new(&master, PollFlags::IN)], Some(&GLANCE)).is_ok_and(|ready| ready > 0)
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        if let Ok(None) = self.child.try_wait() {
            let _ = self.child.kill();
            let _ = self.child.wait();
        }
    }
}

fn side(cells: u16) -> NonZeroU16 {
    NonZeroU16::new(cells).unwrap()
}

fn modes(master: &dyn MasterPty) -> String {
    let modes = master.get_termios().unwrap();
    format!("{:?}", (modes.input_flags, modes.output_flags, modes.local_flags))
}
