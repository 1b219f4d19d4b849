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
    let numbers = grid.split(|byte| !byte.is_ascii_digit()).filter(|digits| !digits.is_empty());
    numbers.map(|digits| digits.iter().fold(0, digit)).reduce(u32::saturating_mul).unwrap_or(0)
}
