//! Says why a program, or a part of it, could not be seen, and what to do.

use std::collections::BTreeSet;
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use super::Program;
use super::process::Process;
use crate::model::facts::Hints;
use crate::model::{Event, Moment, Nanos};
use crate::os::shim::{Folder, wire};
use crate::system::family::{self, Bypass};

pub const NO_DRIVER: &str = "Nothing is measured: there is no NVIDIA driver here (libcuda.so.1). \
    `gpulat doctor` says more. If the program finds the driver through a search path of its own, \
    give gpulat the same LD_LIBRARY_PATH.";

/// Programs load the driver soon after they start, so the searches become ever rarer.
const FIRST_SEARCH: Nanos = Nanos::millis(50);
const LONGEST_PAUSE: Nanos = Nanos::secs(30);
const MOST_NAMES: usize = 16;

pub fn no_folder(error: &io::Error) -> String {
    let advice = match error.kind() {
        io::ErrorKind::FileTooLarge => "Raise `ulimit -f` to 4 MiB or more",
        _ => "Set TMPDIR to a short path that you can write to and run programs from",
    };
    format!(
        "Nothing is measured: gpulat cannot write the library that it puts into the program \
         ({error}). {advice}."
    )
}

/// A warning about something that is not watched, and the doubt that follows from it.
pub fn events(text: String) -> [Event; 2] {
    let first_sentence = text.split_once(". ").map_or(&*text, |(first, _)| first).to_owned();
    [Event::Warning { text }, Event::Missing { what: first_sentence }]
}

pub struct Unseen {
    root: u32,
    name: String,
    privileged: bool,
    cycle: Option<String>,
    next_search: Moment,
    /// The names of the processes that have been explained.
    told: BTreeSet<String>,
    told_of_driver: bool,
    opened_driver: bool,
    launched: bool,
    ranges: BTreeSet<String>,
}

impl Unseen {
    pub fn new(program: &Program, hints: &Hints) -> Self {
        Self {
            root: program.pid(),
            name: program.name().to_string_lossy().into_owned(),
            privileged: locate(Path::new(program.name())).is_some_and(|file| is_privileged(&file)),
            cycle: hints.cycle.clone(),
            next_search: Moment::START + FIRST_SEARCH,
            told: BTreeSet::new(),
            told_of_driver: false,
            opened_driver: false,
            launched: false,
            ranges: BTreeSet::new(),
        }
    }

    /// Call it for each process that was watched, at its end.
    pub fn note(&mut self, process: &Process) {
        self.opened_driver = true;
        self.launched |= process.has_launched();
        let room = MOST_NAMES.saturating_sub(self.ranges.len());
        self.ranges.extend(process.other_ranges().iter().take(room).cloned());
    }

    /// Looks for processes that have gone past the shim, when that is due.
    pub fn search(&mut self, now: Moment, folder: &Folder, watched: &[Process]) -> Vec<String> {
        if now < self.next_search || self.told.len() >= MOST_NAMES {
            return Vec::new();
        }
        self.next_search = now + (now.since_start() / 2).clamp(FIRST_SEARCH, LONGEST_PAUSE);
        if !folder.library().exists() {
            self.next_search = Moment(i64::MAX);
            return vec![format!(
                "Processes that start from now on cannot be watched: {} has been removed, as a \
                 logout does. Run gpulat as a service, or without XDG_RUNTIME_DIR.",
                folder.path().display()
            )];
        }
        let mut family = family::descendants(self.root);
        family.retain(|&pid| watched.iter().all(|process| process.counts().pid != pid));
        let other_driver = family.iter().find_map(|&pid| self.driver_of(pid, folder));
        let found = family.into_iter().filter_map(|pid| family::bypass(pid, folder.path()));
        let news = found.filter(|(name, _)| self.told.insert(name.clone()));
        news.map(|(name, bypass)| explain(&name, bypass)).chain(other_driver).collect()
    }

    /// A warning for a process that runs on, or would have loaded, another driver than gpulat's.
    pub fn other_driver(&mut self, process: &Process, folder: &Folder) -> Option<String> {
        self.driver_of(process.counts().pid, folder)
    }

    fn driver_of(&mut self, pid: u32, folder: &Folder) -> Option<String> {
        let drivers = family::drivers_on_path(pid);
        let wanted = drivers.iter().find(|driver| !driver.starts_with(folder.path()))?;
        let real = wanted.canonicalize().ok()?;
        if self.told_of_driver || real == folder.driver().canonicalize().ok()? {
            return None;
        }
        let (name, loaded) = family::driver_behind_shim(pid, folder.path())?;
        let (wanted, ours) = (wanted.display(), folder.driver().display());
        let trouble = match loaded == real {
            true => format!("runs on {wanted}, and gpulat sees only the calls that {ours} has too"),
            false => format!("runs on {}, and alone it would run on {wanted}", loaded.display()),
        };
        self.told_of_driver = true;
        Some(format!("{name} {trouble}. Put that folder on gpulat's own LD_LIBRARY_PATH."))
    }

    /// A warning for a process in which some threads' launches were only counted.
    pub fn threads_beyond_the_limit(&self, process: &Process) -> Option<String> {
        process.has_untracked_threads().then(|| {
            format!(
                "{} has more than {} threads that call the driver, and the further ones are not \
                 timed. Launch from fewer threads.",
                process.counts().name,
                wire::THREADS
            )
        })
    }

    /// A warning for a process that is still running when the program has ended.
    pub fn outlived_by(&mut self, process: &Process) -> String {
        let (program, name) = (&self.name, &process.counts().name);
        self.told.insert(name.clone());
        format!(
            "Watching ended with {program}, while {name} was still running. A script that starts \
             it in the background should end with `wait`."
        )
    }

    /// What is left to say at the end.
    pub fn conclude(&self, measured: bool) -> Option<String> {
        let name = &self.name;
        match &self.cycle {
            _ if measured || !self.told.is_empty() || self.told_of_driver => None,
            Some(cycle) if self.opened_driver => {
                let others: Vec<_> = self.ranges.iter().map(|name| format!("`{name}`")).collect();
                let advice = match others.is_empty() {
                    true => "It has no ranges at all: add one, or leave out --cycle".to_owned(),
                    false => format!("Give --cycle one of its own, such as {}", others.join(", ")),
                };
                Some(format!(
                    "Nothing was measured: {name} ended no NVTX range `{cycle}`. {advice}."
                ))
            }
            // `cycles` has said that it found no loop, unless all the launches went into graphs.
            _ if self.launched => Some(format!(
                "Nothing was measured in {name}. Let it run its loop for a few seconds."
            )),
            _ if self.opened_driver => Some(format!(
                "Nothing was measured: {name} opened the CUDA driver, but launched no kernel. \
                 Check that it computes on the GPU, and \
                 that it gets through its start-up to its loop."
            )),
            _ if self.privileged => Some(explain(name, Bypass::Privileged)),
            _ => Some(format!(
                "Nothing was measured: {name} did not use CUDA, as far as gpulat could see. It \
                 cannot see into a container, through sudo, or when a program resets \
                 LD_LIBRARY_PATH or opens libcuda by its path. Start gpulat after those, directly \
                 before the program."
            )),
        }
    }
}

fn explain(name: &str, bypass: Bypass) -> String {
    let reason = match bypass {
        Bypass::Privileged => {
            "it is setuid or has capabilities (setcap), so the loader keeps gpulat's library out. \
             Watch a copy of it, which has neither, or start gpulat as root. `ulimit -r` allows \
             real-time priority without setcap"
        }
        Bypass::OtherUser => "it runs as another user. Start gpulat as that user",
        Bypass::SearchPath => {
            "its LD_LIBRARY_PATH was changed, and leads to the driver without passing gpulat's \
             library. Set that variable before gpulat starts, and after that only add to its end"
        }
        Bypass::OwnPath => {
            "it opens the driver by its path, or through an RPATH. Have it open libcuda.so.1 by \
             that name alone, or link it with -Wl,--enable-new-dtags"
        }
    };
    format!("{name} cannot be watched: {reason}.")
}

fn locate(program: &Path) -> Option<PathBuf> {
    if program.components().count() > 1 {
        return Some(program.to_owned());
    }
    let path = std::env::var_os("PATH")?;
    std::env::split_paths(&path).map(|folder| folder.join(program)).find(|file| file.is_file())
}

fn is_privileged(file: &Path) -> bool {
    const SET_USER_OR_GROUP: u32 = 0o6000;
    file.metadata().is_ok_and(|metadata| metadata.mode() & SET_USER_OR_GROUP != 0)
        || rustix::fs::getxattr(file, "security.capability", &mut [0_u8; 64]).is_ok()
}
