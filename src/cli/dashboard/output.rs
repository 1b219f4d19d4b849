//! The file that takes a watched program's output while the dashboard has the terminal.

use std::fs::File;
use std::io::{self, Read, Write};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::fs::FileExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Stdio};
use std::sync::Arc;
use std::time::{Duration, Instant};

use rustix::fs::{OFlags, fcntl_setfl};

use crate::model::Failure;
use crate::os::{helper, name_process};
use crate::probe::own_program;
use crate::session::output_log;

/// The program would die of a pipe that nobody reads, so `cat` takes over if the writer is killed.
const WRITER: &str = r#"trap '' HUP INT TERM; "$@"; exec cat >/dev/null"#;
/// How long the writer gets to finish. Something that the program has started may hold the pipe.
const LAST_WRITE: Duration = Duration::from_secs(2);

/// About 800 lines. The file has the rest.
const TAIL_BYTES: u64 = 64 << 10;

pub struct OutputFile {
    pub path: PathBuf,
    file: File,
    writer: Option<Child>,
    /// Why the writer cannot write.
    trouble: String,
    /// The file's length when `tail` was read.
    length: u64,
    tail: Arc<[String]>,
}

impl OutputFile {
    /// In `folder`, or else in the temporary one. Gives the pipe for the program too.
    pub fn create(folder: &Path) -> Result<(Self, File), Failure> {
        let prefix = jiff::Zoned::now().strftime("gpulat-%Y%m%d-%H%M%S-").to_string();
        let create = |folder: &Path| -> io::Result<_> {
            std::fs::create_dir_all(folder)?;
            let mut builder = tempfile::Builder::new();
            let named = builder.prefix(&prefix).rand_bytes(3).suffix(".log").append(true);
            let (file, path) = named.tempfile_in(folder)?.keep()?;
            let path = folder.join(path.file_name().unwrap_or_default());
            let mut output = Self::of(path, file);
            let pipe = output.start_writer()?;
            Ok((output, pipe))
        };
        create(folder).or_else(|error| {
            create(&std::env::temp_dir()).map_err(|_| {
                Failure::output(format!(
                    "cannot keep the program's output in {}: {error}. Choose a folder with \
                     --snapshot-dir, or use --no-screen",
                    folder.display()
                ))
            })
        })
    }

    fn of(path: PathBuf, file: File) -> Self {
        Self { path, file, writer: None, trouble: String::new(), length: 0, tail: Arc::default() }
    }

    fn start_writer(&mut self) -> io::Result<File> {
        let (output, pipe) = io::pipe()?;
        let writer = helper::shell(WRITER)
            .arg(own_program())
            .arg(output_log::COMMAND)
            .stdin(output)
            .stdout(self.file.try_clone()?)
            .stderr(Stdio::piped())
            .process_group(0)
            .spawn()?;
        if let Some(messages) = &self.writer.insert(writer).stderr {
            fcntl_setfl(messages, OFlags::NONBLOCK)?;
        }
        Ok(OwnedFd::from(pipe).into())
    }

    /// Call it when the program has ended. Says whether the file is gone.
    pub fn remove_if_empty(&mut self) -> bool {
        let deadline = Instant::now() + LAST_WRITE;
        let mut writes =
            || self.writer.as_mut().is_some_and(|it| matches!(it.try_wait(), Ok(None)));
        while writes() && Instant::now() < deadline {
            std::thread::sleep(Duration::from_millis(10));
        }
        let is_empty = !writes() && self.file.metadata().is_ok_and(|file| file.len() == 0);
        is_empty && std::fs::remove_file(&self.path).is_ok()
    }

    /// The last lines. If they cannot be read, the earlier ones stay.
    pub fn tail(&mut self) -> Arc<[String]> {
        let length = self.file.metadata().map_or(self.length, |file| file.len());
        let told = self.trouble.len();
        if let Some(messages) = self.writer.as_mut().and_then(|writer| writer.stderr.as_mut()) {
            // It fails when there is no more to read, and keeps what it has read.
            let _ = messages.read_to_string(&mut self.trouble);
        }
        if length == self.length && told == self.trouble.len() {
            return Arc::clone(&self.tail);
        }
        let from = length.saturating_sub(TAIL_BYTES);
        let mut bytes = vec![0; (length - from) as usize];
        if self.file.read_exact_at(&mut bytes, from).is_ok() {
            let text = String::from_utf8_lossy(&bytes);
            let whole_lines =
                text.split_once('\n').filter(|(_, rest)| from > 0 && !rest.is_empty());
            let text = whole_lines.map_or(&*text, |(_, rest)| rest);
            (self.length, self.tail) =
                (length, text.lines().chain(self.trouble.lines()).map(as_shown).collect());
        }
        Arc::clone(&self.tail)
    }
}

/// The process that writes the file. Its standard error leads to the dashboard.
pub fn keep_output() -> Result<(), Failure> {
    name_process(c"output-log");
    let file = io::stdout().as_fd().try_clone_to_owned();
    let file = file.map_err(|error| Failure::output(format!("cannot keep the output: {error}")))?;
    output_log::keep(io::stdin(), &file.into(), output_log::LIMITS, |error| {
        let advice = "The program runs on. Choose another folder with --snapshot-dir";
        let _ = writeln!(io::stderr(), "[gpulat could not save some output: {error}. {advice}]");
    });
    Ok(())
}

/// A line as a terminal would leave it: a progress bar's last state, without colours. Any other
/// escape sequence stays, and is shown as text.
fn as_shown(line: &str) -> String {
    let last = line.rsplit('\r').find(|part| !part.is_empty()).unwrap_or_default();
    let mut parts = last.split("\x1b[");
    let mut shown = parts.next().unwrap_or_default().to_owned();
    for part in parts {
        match part.trim_start_matches(|it: char| it.is_ascii_digit() || it == ';').strip_prefix('m')
        {
            Some(text) => shown.push_str(text),
            None => shown.extend(["\x1b[", part]),
        }
    }
    shown.replace('\t', "    ")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_tail_has_whole_lines_without_colours_or_old_progress() {
        let mut program = tempfile::tempfile().unwrap();
        let mut output = OutputFile::of(PathBuf::new(), program.try_clone().unwrap());
        program.write_all(b"\x1b[1;33mwarn\x1b[0m\r\n10%\r50%\r\n\xff\x1b[2J").unwrap();
        assert_eq!(*output.tail(), ["warn", "50%", "\u{fffd}\x1b[2J"]);

        (0..20_000).for_each(|line| write!(program, "\nline {line}").unwrap());
        let tail = output.tail();
        assert!(tail.len() < 7_000 && tail.iter().all(|line| line.starts_with("line ")));
        assert_eq!(tail.last().unwrap(), "line 19999");
    }
}
