//! The file that takes a watched program's output while the dashboard has the terminal.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::model::Failure;

/// About 800 lines. The file has the rest.
const TAIL_BYTES: u64 = 64 << 10;

pub struct OutputFile {
    pub path: PathBuf,
    file: File,
    /// The file's length when `tail` was read.
    length: u64,
    tail: Arc<[String]>,
}

impl OutputFile {
    /// In `folder`, or else in the temporary one. Gives the program's handle too.
    pub fn create(folder: &Path) -> Result<(Self, File), Failure> {
        let prefix = jiff::Zoned::now().strftime("gpulat-%Y%m%d-%H%M%S-").to_string();
        let create = |folder: &Path| -> io::Result<_> {
            std::fs::create_dir_all(folder)?;
            let mut builder = tempfile::Builder::new();
            let named = builder.prefix(&prefix).rand_bytes(3).suffix(".log").append(true);
            let (file, path) = named.tempfile_in(folder)?.keep()?;
            let path = folder.join(path.file_name().unwrap_or_default());
            Ok((Self { path, file: file.try_clone()?, length: 0, tail: Arc::default() }, file))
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

    /// Says whether it is gone.
    pub fn remove_if_empty(&self) -> bool {
        let is_empty = self.file.metadata().is_ok_and(|file| file.len() == 0);
        is_empty && std::fs::remove_file(&self.path).is_ok()
    }

    /// The last lines. If they cannot be read, the earlier ones stay.
    pub fn tail(&mut self) -> Arc<[String]> {
        let length = self.file.metadata().map_or(self.length, |file| file.len());
        if length == self.length {
            return Arc::clone(&self.tail);
        }
        let from = length.saturating_sub(TAIL_BYTES);
        let mut bytes = vec![0; (length - from) as usize];
        if self.file.read_exact_at(&mut bytes, from).is_ok() {
            let text = String::from_utf8_lossy(&bytes);
            let whole_lines =
                text.split_once('\n').filter(|(_, rest)| from > 0 && !rest.is_empty());
            let text = whole_lines.map_or(&*text, |(_, rest)| rest);
            (self.length, self.tail) = (length, text.lines().map(as_shown).collect());
        }
        Arc::clone(&self.tail)
    }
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
    use std::io::Write;

    use super::*;

    #[test]
    fn the_tail_has_whole_lines_without_colours_or_old_progress() {
        let folder = tempfile::tempdir().unwrap();
        let (mut output, mut program) = OutputFile::create(folder.path()).unwrap();
        program.write_all(b"\x1b[1;33mwarn\x1b[0m\r\n10%\r50%\r\n\xff\x1b[2J").unwrap();
        assert_eq!(*output.tail(), ["warn", "50%", "\u{fffd}\x1b[2J"]);

        (0..20_000).for_each(|line| write!(program, "\nline {line}").unwrap());
        let tail = output.tail();
        assert!(tail.len() < 7_000 && tail.iter().all(|line| line.starts_with("line ")));
        assert_eq!(tail.last().unwrap(), "line 19999");
    }
}
