//! The screen as files: plain text, and a coloured picture.

mod shapes;
mod svg;

use std::fs::{self, File};
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};

use ratatui::buffer::{Buffer, Cell};
use unicode_width::UnicodeWidthStr;

use super::Look;

pub struct Snapshot {
    pub text: String,
    pub svg: String,
}

impl Snapshot {
    /// The picture has its colours whatever the terminal has.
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

/// Each row's cells with their columns, less those that a wide character covers.
fn rows(frame: &Buffer) -> impl Iterator<Item = Vec<(usize, &Cell)>> {
    frame.content.chunks(usize::from(frame.area.width).max(1)).map(|row| {
        let mut free_from = 0;
        let visible = row.iter().enumerate().filter(|&(x, cell)| {
            let visible = x >= free_from;
            if visible {
                free_from = x + cell.symbol().width();
            }
            visible
        });
        visible.collect()
    })
}
