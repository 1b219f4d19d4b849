//! Names for kinds of burst.

use crate::model::program::Cycle;
use crate::model::text::{counted, grouped};

const LONGEST_NAME: usize = 40;

/// "103 launches, starting with conv2d".
pub fn of_kind(cycle: &Cycle, first: Option<&str>) -> String {
    let kernels = counted(cycle.launches.into(), "launch", "launches");
    let graphs = counted(cycle.graph_launches.into(), "graph", "graphs");
    match (cycle.launches, cycle.graph_launches, first) {
        (0, ..) => graphs,
        (1, 0, Some(name)) => format!("1 launch of {name}"),
        (_, 0, Some(name)) => format!("{kernels}, starting with {name}"),
        (_, 0, None) => kernels,
        _ => format!("{graphs} and {kernels}"),
    }
}

/// Bursts that are too varied for a kind each are grouped by their size, in powers of four.
pub fn size_class(cycle: &Cycle) -> u32 {
    (cycle.launches.saturating_add(cycle.graph_launches).max(1).ilog2() / 2).min(4)
}

pub fn of_size_class(class: u32) -> String {
    let least = 4_u64.pow(class);
    match class {
        4.. => format!("various, {} launches or more", grouped(least)),
        _ => format!("various, {least} to {} launches", 4 * least - 1),
    }
}

/// A C++ kernel's own name, without its namespaces, template arguments and parameters.
pub fn kernel_name(symbol: &str) -> String {
    let mut name = symbol;
    if let Some(mangled) = symbol.strip_prefix("_Z") {
        let nested = mangled.starts_with('N');
        let mut rest = mangled.trim_start_matches(['N', 'L', 'K']);
        while let Some((part, after)) = leading_part(rest) {
            (name, rest) = (part, if nested { after } else { "" });
        }
    }
    match name.char_indices().nth(LONGEST_NAME) {
        Some((end, _)) => format!("{}...", &name[..end]),
        None => name.to_owned(),
    }
}

/// A part of a mangled name is its length and then its letters. The name may have been cut short.
fn leading_part(mangled: &str) -> Option<(&str, &str)> {
    let (digits, rest) = mangled.split_at(mangled.find(|it: char| !it.is_ascii_digit())?);
    rest.split_at_checked(rest.len().min(digits.parse().ok()?))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn mangled_names_become_the_kernels_own() {
        for (symbol, name) in [
            ("_ZN2at6native12fill_kernel2ILi4EfEEvi", "fill_kernel2"),
            ("_Z4stepP5Stateii", "step"),
            ("_Z4step5State", "step"),
            ("_ZN5cudnn29implicit_conv", "implicit_conv"),
            ("triton_poi_fused_add_0", "triton_poi_fused_add_0"),
            ("_Z", "_Z"),
        ] {
            assert_eq!(kernel_name(symbol), name);
        }
        assert_eq!(kernel_name(&"é".repeat(50)), "é".repeat(40) + "...");
    }
}
