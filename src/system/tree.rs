//! The files of a system, live or copied. Whatever is missing, unreadable or odd is `None`.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, Read};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::str::FromStr;

const LONGEST_FILE: u64 = 256 << 10;
/// Linux gives up on a path after this many symbolic links.
const MOST_LINKS: usize = 40;

#[derive(Clone, Debug)]
pub struct Tree {
    /// Absent for the running system.
    copy: Option<PathBuf>,
}

impl Tree {
    pub const LIVE: Self = Self { copy: None };

    pub fn at(root: &Path) -> Self {
        let live = root.canonicalize().is_ok_and(|root| root == Path::new("/"));
        Self { copy: (!live).then(|| root.to_owned()) }
    }

    pub fn is_live(&self) -> bool {
        self.copy.is_none()
    }

    pub fn exists(&self, path: &str) -> bool {
        self.locate(path).is_ok_and(|path| path.exists())
    }

    /// Never blocks on a pipe or a device, and never tries again after EAGAIN.
    pub fn open(&self, path: &str) -> Option<File> {
        let path = self.locate(path).ok().filter(|path| path.is_file())?;
        File::options().read(true).custom_flags(libc::O_NONBLOCK).open(path).ok()
    }

    /// The file's text, without the white space and NULs around it.
    pub fn text(&self, path: &str) -> Option<String> {
        let mut bytes = Vec::with_capacity(4_096);
        self.open(path)?.take(LONGEST_FILE).read_to_end(&mut bytes).ok()?;
        let padding = |c: char| c.is_whitespace() || c == '\0' || c == '\u{feff}';
        Some(String::from_utf8_lossy(&bytes).trim_matches(padding).to_owned())
    }

    /// The file's first line, if it is short and valid UTF-8.
    pub fn line(&self, path: &str) -> Option<String> {
        let text = self.text(path)?;
        let line = text.lines().next()?.trim();
        (line.len() <= 256 && !line.contains(char::REPLACEMENT_CHARACTER)).then(|| line.to_owned())
    }

    pub fn number<T: FromStr>(&self, path: &str) -> Option<T> {
        self.text(path)?.parse().ok()
    }

    pub fn flag(&self, path: &str) -> Option<bool> {
        match self.text(path)?.as_str() {
            "1" | "yes" | "on" => Some(true),
            "0" | "no" | "off" => Some(false),
            _ => None,
        }
    }

    /// The entries of `folder` whose names begin with `prefix`, as paths, in order.
    pub fn entries(&self, folder: &str, prefix: &str) -> Vec<String> {
        let mut names: Vec<_> =
            self.names(folder).filter(|name| name.starts_with(prefix)).collect();
        names.sort_by(|a, b| (a.len(), a).cmp(&(b.len(), b)));
        names.iter().map(|name| format!("{folder}/{name}")).collect()
    }

    /// The entries of `folder` that are numbers: processes or threads.
    pub fn ids(&self, folder: &str) -> Vec<u32> {
        let mut ids: Vec<u32> = self.names(folder).filter_map(|name| name.parse().ok()).collect();
        ids.sort_unstable();
        ids
    }

    pub fn list(&self, folder: &str) -> io::Result<fs::ReadDir> {
        fs::read_dir(self.locate(folder)?)
    }

    fn names(&self, folder: &str) -> impl Iterator<Item = String> + use<> {
        let entries = self.list(folder).into_iter().flatten().map_while(Result::ok);
        entries.filter_map(|entry| entry.file_name().into_string().ok())
    }

    /// Resolves symbolic links within the copy, so that no file of this machine is read by mistake.
    fn locate(&self, path: &str) -> io::Result<PathBuf> {
        let Some(root) = &self.copy else { return Ok(path.into()) };
        let steps = |path: &Path| path.iter().rev().map(OsString::from).collect::<Vec<_>>();
        let (mut ahead, mut inside, mut links) = (steps(path.as_ref()), PathBuf::new(), 0);
        while let Some(step) = ahead.pop() {
            match step.to_str() {
                Some("/") => inside.clear(),
                Some(".") => {}
                Some("..") => drop(inside.pop()),
                _ => match fs::read_link(root.join(&inside).join(&step)) {
                    Ok(_) if links == MOST_LINKS => return Err(io::ErrorKind::InvalidData.into()),
                    Ok(target) => {
                        links += 1;
                        ahead.extend(steps(target.strip_prefix(root).map_or(&target, |within| {
                            inside.clear();
                            within
                        })));
                    }
                    Err(_) => inside.push(step),
                },
            }
        }
        Ok(root.join(inside))
    }
}

/// The rest of the line that begins with `key`, as in `status` and `cpu.stat`.
pub fn field<'a>(text: &'a str, key: &str) -> Option<&'a str> {
    text.lines().find_map(|line| line.strip_prefix(key)).map(str::trim)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_that_opens_but_fails_to_read_is_unknown() {
        assert!(Tree::LIVE.open("/proc/self/mem").is_some());
        assert_eq!(Tree::LIVE.text("/proc/self/mem"), None);
    }
}
