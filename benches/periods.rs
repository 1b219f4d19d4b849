//! Judges the period search on seeded traces: `cargo bench --bench periods [TRACES [WORD]]`.
//!
//! `WORD` picks the cases with it in their name. The exit status says whether all met their target.
#![allow(clippy::unwrap_used)]

#[path = "../tests/cli/support/generated.rs"]
mod generated;
#[path = "../tests/cli/support/period_cases.rs"]
mod period_cases;

use std::process::ExitCode;

fn main() -> ExitCode {
    let mut arguments = std::env::args().skip(1).filter(|argument| !argument.starts_with('-'));
    let traces: u64 = arguments.next().map_or(1_000, |count| count.parse().unwrap());
    let word = arguments.next().unwrap_or_default();
    let mut status = ExitCode::SUCCESS;
    for case in period_cases::CASES.iter().filter(|case| case.name.contains(&word)) {
        let wrong: Vec<String> = (0..traces).filter_map(|seed| case.judge(seed).err()).collect();
        let right = 1.0 - wrong.len() as f64 / traces as f64;
        let (percent, target) = (100.0 * right, 100.0 * case.target);
        println!("{percent:5.1}% right (target {target:.0}%)  {}", case.name);
        wrong.iter().take(3).for_each(|complaint| println!("         {complaint}"));
        if right < case.target {
            status = ExitCode::FAILURE;
        }
    }
    status
}
