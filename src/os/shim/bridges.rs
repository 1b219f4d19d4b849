//! Leaves the choice of the driver to the program's own search path.
//!
//! A script may append a folder with another driver to `LD_LIBRARY_PATH`, behind the shim. The shim
//! cannot depend on `libcuda.so.1`, which is its own name, but a driver's file has a second one,
//! such as `libcuda.so.1.1`. The shim depends on that. Where the search path has no such file, the
//! loader goes on to a bridge: an empty library of that name, which depends on the next name, and
//! at last on the driver that gpulat found.

use std::ffi::OsString;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::{env, fs, io};

use itertools::Itertools;
use memchr::memmem;

use super::folder::DRIVER;

const COMPILED: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/bridge.so"));

/// Writes the bridges beside the shim, and returns the name that the shim must depend on.
pub fn build(folder: &Path, driver: &Path) -> io::Result<OsString> {
    // The shim's run path names this folder.
    let bridges = folder.join("bridges");
    fs::create_dir(&bridges)?;
    let mut next = driver.as_os_str().to_owned();
    for name in second_names(driver) {
        let image =
            leading_to(next.as_bytes()).ok_or_else(|| io::Error::other("a path is too long"))?;
        fs::write(bridges.join(&name), image)?;
        next = name;
    }
    Ok(next)
}

/// Of the usual driver, and of those in CUDA's compatibility packages. The last is tried first.
fn second_names(driver: &Path) -> Vec<OsString> {
    let search_path = env::var_os("LD_LIBRARY_PATH").unwrap_or_default();
    if env::split_paths(&search_path).any(|folder| folder.join(DRIVER).exists()) {
        // Whatever a script appends comes after this one.
        return Vec::new();
    }
    let toolkits = beginning_with(Path::new("/usr/local"), "cuda").into_iter();
    let toolkits = toolkits.chain(env::var_os("CUDA_HOME").map(PathBuf::from));
    let packages = toolkits.flat_map(|toolkit| beginning_with(&toolkit, "compat"));
    let folders = packages.flat_map(|package| [beginning_with(&package, "lib"), vec![package]]);
    let drivers =
        [driver.to_owned()].into_iter().chain(folders.flatten().map(|it| it.join(DRIVER)));
    let names = drivers.filter_map(|link| Some(link.canonicalize().ok()?.file_name()?.to_owned()));
    // `libcuda.so` and other names may belong to the toolkit's stub.
    names
        .filter(|name| name.as_bytes().starts_with(b"libcuda.so.") && name != DRIVER)
        .unique()
        .collect()
}

fn beginning_with(folder: &Path, prefix: &str) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let named = entries.filter(|entry| entry.file_name().as_bytes().starts_with(prefix.as_bytes()));
    named.map(|entry| entry.path()).sorted().collect()
}

fn leading_to(library: &[u8]) -> Option<Vec<u8>> {
    let placeholder = env!("SHIM_PLACEHOLDER").as_bytes();
    let mut image = COMPILED.to_vec();
    let place = &mut image[memmem::find(COMPILED, placeholder)?..][..placeholder.len()];
    place.fill(0);
    place.get_mut(..library.len())?.copy_from_slice(library);
    Some(image)
}
