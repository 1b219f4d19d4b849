//! The file for node_exporter's textfile collector.

use std::fs::File;
use std::io::{Read, Write};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rustix::process::geteuid;

use crate::model::Failure;
use crate::session::destination;
use crate::session::outputs::notices::Notifier;
use crate::session::outputs::worker::Worker;
use crate::session::replacement::Replacement;

const OWN_BEGINNING: &[u8] = b"# HELP gpulat_";

/// The worker replaces the file with each text that it gets. An error is what is wrong at present.
pub fn open(path: PathBuf, mut notifier: Notifier) -> (Worker<Arc<str>>, Result<(), Failure>) {
    let checked = begin(&path).map(drop);
    if let Err(failure) = &checked {
        notifier.trouble(failure.message.clone());
    }
    let worker =
        Worker::spawn("metrics-file", 1, move |text: Arc<str>| match write(&path, &text) {
            Ok(()) if notifier.end_trouble() => {
                notifier.news(format!("{} is being written again", path.display()));
            }
            Ok(()) => {}
            Err(failure) => notifier.trouble(failure.message),
        });
    (worker, checked)
}

/// A reader sees the old file or the new one, never a part.
fn write(path: &Path, text: &str) -> Result<(), Failure> {
    let mut file = begin(path)?;
    let written = file.writer().write_all(text.as_bytes()).and_then(|()| file.commit());
    written.map_err(|error| destination::unwritable(path, &error))
}

fn begin(path: &Path) -> Result<Replacement, Failure> {
    // As root in a folder that a user can write to, following a link could replace any file.
    let own = |owner| [0, geteuid().as_raw()].contains(&owner);
    let entry = path.symlink_metadata().ok();
    let is_link = entry.as_ref().is_some_and(|entry| entry.is_symlink());
    if is_link && entry.is_some_and(|link| !own(link.uid())) {
        return Err(Failure::input(format!(
            "{} is another user's link, and is not followed. Give --metrics-file a folder that \
             only you can write to",
            path.display()
        )));
    }
    if path.exists() && !holds_metrics(path) {
        return Err(Failure::input(format!(
            "{} is not a metrics file, and is left alone. Give --metrics-file a name that ends in \
             .prom",
            path.display()
        )));
    }
    if is_link { Replacement::begin(path, true) } else { Replacement::of_name(path) }
}

/// The file of an earlier run is replaced without `--force`, so a slip must not destroy another.
fn holds_metrics(path: &Path) -> bool {
    let begins_as_ours = || {
        let mut head = Vec::new();
        let limit = OWN_BEGINNING.len() as u64;
        let read = File::open(path).and_then(|file| file.take(limit).read_to_end(&mut head));
        read.is_ok() && OWN_BEGINNING.starts_with(&head)
    };
    path.is_file() && (path.extension().is_some_and(|it| it == "prom") || begins_as_ours())
}
