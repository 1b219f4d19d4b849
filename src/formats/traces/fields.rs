//! Fields that several formats write alike.

use rustc_hash::FxHashMap;

use crate::model::trace::{Name, Names, Role};

/// The CUDA functions that a trace has named so far.
#[derive(Default)]
pub struct Functions(FxHashMap<Box<[u8]>, (Name, Option<Role>)>);

impl Functions {
    pub fn look_up(&mut self, raw: &[u8], names: &mut Names) -> (Name, Option<Role>) {
        if let Some(&known) = self.0.get(raw) {
            return known;
        }
        let text = String::from_utf8_lossy(raw);
        let function = (names.intern(without_version(&text)), Role::of(&text));
        self.0.insert(raw.into(), function);
        function
    }
}

/// "cudaLaunchKernel_v7000" is the user's `cudaLaunchKernel`.
fn without_version(function: &str) -> &str {
    match function.rsplit_once("_v") {
        Some((name, version)) if version.parse::<u32>().is_ok() => name,
        _ => function,
    }
}

/// The product of the numbers in "[50, 2, 1]" or "50 2 1", or 0 if there are none.
pub fn blocks_in(grid: &[u8]) -> u32 {
    let digit = |sum: u32, byte: &u8| sum.saturating_mul(10).saturating_add(u32::from(byte - b'0'));
    let numbers = grid.split(|&byte| !byte.is_ascii_digit() && byte != b'.');
    let size = |number: &[u8]| number.iter().take_while(|&&byte| byte != b'.').fold(0, digit);
    numbers.filter(|number| !number.is_empty()).map(size).reduce(u32::saturating_mul).unwrap_or(0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn grids_are_read_however_they_are_written() {
        let grids = ["[50, 2, 1]", "  50    2    1", "[50.0,2.0,1.0]", "", "[99999, 99999, 1]"];
        assert_eq!(grids.map(|grid| blocks_in(grid.as_bytes())), [100, 100, 100, 0, u32::MAX]);
    }
}
