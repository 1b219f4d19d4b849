//! The folder of incidents: writing one with its reports, and keeping to the size limit.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use jiff::Timestamp;

use super::triggers::Trigger;
use crate::analysis::Options;
use crate::formats::recording::Reader;
use crate::model::text::counted;
use crate::model::{Failure, Nanos};
use crate::report::document::Document;
use crate::report::sections;
use crate::session::history::Excerpt;
use crate::session::outputs::notices::Notifier;
use crate::session::replacement::write_new;
use crate::session::{destination, pipeline};

const RECORDING: &str = "gpulat";
const REPORT: &str = "txt";
const PAGE: &str = "html";
const TIME_IN_A_NAME: &str = "%Y%m%dT%H%M%SZ";

pub struct Incident {
    pub worst: Trigger,
    /// How long ago the worst trigger was.
    pub age: Nanos,
    /// How many incidents before it were left out.
    pub skipped: u64,
    pub excerpt: Excerpt,
}

pub struct Folder {
    path: PathBuf,
    max_bytes: u64,
    options: Options,
    notifier: Notifier,
}

/// What the name of an incident's files says. They are ordered by number and not by time, because
/// a robot's clock may start from 1970 at each boot.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Name {
    pub number: u64,
    time: String,
    pub micros: u64,
}

impl Folder {
    pub fn new(path: PathBuf, max_bytes: u64, options: &Options, notifier: Notifier) -> Self {
        Self { path, max_bytes, options: Options { stop_on: None, ..options.clone() }, notifier }
    }

    /// Creates the folder, and tries whether it can be written to.
    pub fn check(&mut self) -> Result<(), Failure> {
        let tried = fs::create_dir_all(&self.path).and_then(|()| destination::draft_in(&self.path));
        let checked = tried.map(drop).map_err(|error| destination::unwritable(&self.path, &error));
        checked.inspect_err(|failure| self.notifier.trouble(failure.message.clone()))
    }

    pub fn save(&mut self, incident: Incident) {
        match self.write(&incident) {
            Ok(path) => {
                self.notifier.end_trouble();
                self.notifier.news(format!("incident: {}, in {}", incident.worst, path.display()));
            }
            Err(error) => {
                let failure = destination::unwritable(&self.path, &error);
                self.notifier.trouble(format!("an incident was lost: {failure}"));
            }
        }
    }

    fn write(&self, incident: &Incident) -> io::Result<PathBuf> {
        fs::create_dir_all(&self.path)?;
        self.make_space(incident.excerpt.bytes() as u64)?;
        let time = Timestamp::now().saturating_sub(incident.age.to_duration()).unwrap_or_default();
        let name = Name {
            number: own_files(&self.path)?
                .keys()
                .last()
                .map_or(1, |last| last.number.saturating_add(1)),
            time: time.strftime(TIME_IN_A_NAME).to_string(),
            micros: (incident.worst.length.0 / 1_000).unsigned_abs(),
        };
        let recording = incident.excerpt.encode();
        let [report, page] = self.reports(incident, time, &recording);
        // The reports come first, so that whoever waits for the recording finds all three.
        write_new(&self.path.join(name.file(REPORT)), report.text().as_bytes())?;
        write_new(&self.path.join(name.file(PAGE)), page.html().as_bytes())?;
        let path = self.path.join(name.file(RECORDING));
        write_new(&path, &recording)?;
        self.prune(&own_files(&self.path)?, self.max_bytes)?;
        Ok(path)
    }

    /// On a nearly full disk, old incidents give way to the new one, if that is enough.
    fn make_space(&self, bytes: u64) -> io::Result<()> {
        let disk = rustix::fs::statvfs(&self.path).ok();
        let lacking = disk.map_or(0, |disk| destination::lacking_bytes(&disk, bytes));
        if lacking == 0 {
            return Ok(());
        }
        let files = own_files(&self.path)?;
        let limit = limit_that_frees(&files, lacking).ok_or(ErrorKind::StorageFull)?;
        self.prune(&files, limit)
    }

    /// The text and the page. Both are made from the recording, so that they are what
    /// `gpulat analyze` says of it anywhere else.
    fn reports(&self, incident: &Incident, time: Timestamp, recording: &[u8]) -> [Document; 2] {
        let mut head = Document::default();
        head.title(&format!(
            "Incident: {} at {time:.0}, {:.3} s into the run.",
            incident.worst,
            incident.worst.at.since_start().as_secs_f64()
        ));
        if incident.skipped > 0 {
            let skipped = counted(incident.skipped, "incident", "incidents");
            head.paragraph(&format!("Left out since the last one that was saved: {skipped}."));
        }
        head.paragraph("`gpulat analyze` and `gpulat replay` open the recording of the same name.");
        head.space();
        let analyzed = Reader::new(recording, &[])
            .and_then(|events| pipeline::analyze_and_chart(events, self.options.clone(), true));
        let mut both = [head.clone(), head];
        match analyzed {
            Ok((report, charts)) => {
                both[0].append(sections::short(&report, &[]));
                both[1].append(sections::page_body(&report, &[], &charts.unwrap_or_default()));
            }
            Err(failure) => {
                both.iter_mut()
                    .for_each(|it| it.paragraph(&format!("There is no report: {failure}")));
            }
        }
        both
    }

    fn prune(&self, files: &BTreeMap<Name, u64>, max_bytes: u64) -> io::Result<()> {
        let kept = survivors(files, max_bytes);
        for name in files.keys().filter(|name| !kept.contains(name)) {
            for extension in [RECORDING, REPORT, PAGE] {
                match fs::remove_file(self.path.join(name.file(extension))) {
                    Err(error) if error.kind() != ErrorKind::NotFound => return Err(error),
                    _ => {}
                }
            }
        }
        Ok(())
    }
}

/// The size limit under which `bytes` are freed, if the survivors leave that much to free.
pub fn limit_that_frees(files: &BTreeMap<Name, u64>, bytes: u64) -> Option<u64> {
    let limit = files.values().sum::<u64>().checked_sub(bytes)?;
    (survivors(files, limit).iter().map(|name| files[name]).sum::<u64>() <= limit).then_some(limit)
}

/// Takes the newest and the worst in turn, as long as they fit. The first of each always stays.
fn survivors(files: &BTreeMap<Name, u64>, max_bytes: u64) -> BTreeSet<&Name> {
    let mut by_size: Vec<_> = files.keys().collect();
    by_size.sort_by_key(|name| Reverse((name.micros, name.number)));
    let in_turn = files.keys().rev().zip(by_size).flat_map(|(newest, worst)| [newest, worst]);
    let (mut kept, mut bytes) = (BTreeSet::new(), 0);
    for (place, name) in in_turn.enumerate() {
        if (place < 2 || bytes + files[name] <= max_bytes) && kept.insert(name) {
            bytes += files[name];
        }
    }
    kept
}

/// The bytes of each incident. Only plain files whose names are exactly ours count.
pub fn own_files(folder: &Path) -> io::Result<BTreeMap<Name, u64>> {
    let mut files = BTreeMap::new();
    for entry in fs::read_dir(folder)?.flatten() {
        let name = entry.file_name().to_str().and_then(Name::parse);
        if let Some((name, file)) = name.zip(entry.metadata().ok().filter(fs::Metadata::is_file)) {
            *files.entry(name).or_default() += file.len();
        }
    }
    Ok(files)
}

impl Name {
    pub fn file(&self, extension: &str) -> String {
        format!("incident-{:06}-{}-{}us.{extension}", self.number, self.time, self.micros)
    }

    fn parse(file: &str) -> Option<Self> {
        let (number, rest) = file.strip_prefix("incident-")?.split_once('-')?;
        let (time, rest) = rest.split_once('-')?;
        jiff::civil::DateTime::strptime(TIME_IN_A_NAME, time).ok()?;
        let micros = rest.split_once("us.")?.0.parse().ok()?;
        let name = Self { number: number.parse().ok()?, time: time.to_owned(), micros };
        [RECORDING, REPORT, PAGE]
            .iter()
            .any(|extension| name.file(extension) == file)
            .then_some(name)
    }
}
