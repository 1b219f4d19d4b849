//! The screen as files: plain text, and a coloured picture.

mod cells;
mod shapes;
mod svg;

use std::fs::{self, File};
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};

use ratatui::buffer::Buffer;

use self::cells::rows;
use super::look::Look;

pub struct Snapshot {
    pub text: String,
    pub svg: String,
}

impl Snapshot {
    /// The picture is in full colour even when the terminal is not.
    pub fn of(mut frame: Buffer, look: Look) -> Self {
        look.fit_characters(&mut frame);
        let text = rows(&frame).map(|row| {
            let line: String = row.iter().map(|(_, cell)| cell.symbol()).collect();
            format!("{}\n", line.trim_end())
        });
        Self { text: text.collect(), svg: svg::picture(&frame, look.light) }
    }

    /// Writes both files or neither, never over another. Gives the path of the picture.
    pub fn save(&self, folder: &Path) -> io::Result<PathBuf> {
        fs::create_dir_all(folder)?;
        let stem = jiff::Zoned::now().strftime("gpulat-%Y%m%d-%H%M%S").to_string();
        let mut name = stem.clone();
        for attempt in 2.. {
            let [text, picture] = ["txt", "svg"].map(|kind| folder.join(format!("{name}.{kind}")));
            let written = write_new(&text, &self.text).and_then(|()| {
                write_new(&picture, &self.svg).inspect_err(|_| drop(fs::remove_file(&text)))
            });
            match written {
                Err(error) if error.kind() == ErrorKind::AlreadyExists => {}
                other => return other.map(|()| picture),
            }
            name = format!("{stem}-{attempt}");
        }
        Err(ErrorKind::AlreadyExists.into())
    }
}

fn write_new(path: &Path, contents: &str) -> io::Result<()> {
    let written = File::create_new(path)?.write_all(contents.as_bytes());
    written.inspect_err(|_| drop(fs::remove_file(path)))
}
