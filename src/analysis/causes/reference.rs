//! Sets the median beside the published or measured figure for the same GPU.

use std::sync::LazyLock;

use super::case::Case;
use crate::model::{Knobs, Metric, Nanos, Rate, Wait};
use crate::report::Cause;
use crate::report::diagnosis::{Explanation, Normality, ReferenceFigure, Standing};

/// The medians of two quiet runs on different hosts can differ by this factor.
pub const NORMAL: f64 = 1.5;
/// No two hosts that we measured differ by this factor.
const FAR: f64 = 3.0;

static REFERENCES: LazyLock<Vec<ReferenceFigure>> = LazyLock::new(|| {
    let table = include_str!("../../../assets/reference-figures.csv");
    csv::Reader::from_reader(table.as_bytes()).deserialize().filter_map(Result::ok).collect()
});

pub fn normality(case: &Case, explanations: &[(Cause, Explanation)]) -> Option<Normality> {
    let launch = case.figures(Metric::Launch)?.p50;
    let device = case.segment.device.as_ref().and_then(|device| device.name.as_deref());
    let graph = case.knobs().map_or(0, |knobs| knobs.graph);
    let Some(reference) = device.and_then(|name| find(name, graph).or_else(|| find(name, 0)))
    else {
        return Some(Normality::NoReference { device: device.map(str::to_owned), launch });
    };
    let median = case.figures(reference.metric)?.p50;
    let ratio = median.as_f64() / reference.high_ns.as_f64();
    let explained: Nanos = explanations.iter().filter_map(|(_, one)| one.time_lost).sum();
    let standing = match case.knobs() {
        None => Standing::OtherProgram,
        Some(knobs) if graph != reference.graph || !is_plain(knobs) => Standing::OtherKnobs,
        _ if reference.pinned_board.as_deref().is_some_and(|board| !is_pinned(case, board)) => {
            Standing::OtherBoard
        }
        _ if ratio >= FAR && explained < case.spent(median - reference.high_ns) / 2 => {
            Standing::Unexplained(ratio)
        }
        _ if ratio > NORMAL => Standing::Above(ratio),
        _ if case.segment.backed_off > Some(case.segment.measured / 10) => {
            Standing::NormalWhileFree
        }
        _ => Standing::Normal,
    };
    Some(Normality::Compared { median, reference, standing })
}

/// CUDA calls every Orin the same, although a Nano has a quarter of the cores of an AGX.
fn is_pinned(case: &Case, board: &str) -> bool {
    case.machine.is_some_and(|machine| {
        let same = machine.board.as_deref().is_some_and(|own| own.contains(board));
        same && machine.clocks_pinned == Some(true)
    })
}

fn find(name: &str, graph: u32) -> Option<&'static ReferenceFigure> {
    let words = format!(" {} ", name.replace(|c: char| !c.is_alphanumeric(), " "));
    let mut references = REFERENCES.iter().filter(|reference| reference.graph == graph);
    references.find(|reference| words.contains(&format!(" {} ", reference.device)))
}

/// One small kernel, launched often, with nothing beside it.
fn is_plain(knobs: &Knobs) -> bool {
    let usual = Knobs::default();
    let measured_alike = Knobs {
        rate: Rate::Auto,
        graph: 0,
        wait: if knobs.wait == Wait::Block { Wait::Block } else { usual.wait },
        connections: None,
        devices: usual.devices.clone(),
        cpus: Vec::new(),
        priority: None,
        ..knobs.clone()
    };
    measured_alike == usual && knobs.idle_gap() <= Nanos::millis(1)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_row_of_the_table_is_read() {
        let table = include_str!("../../../assets/reference-figures.csv");
        assert_eq!(REFERENCES.len(), table.lines().count() - 1);
    }

    #[test]
    fn devices_match_by_whole_words() {
        assert_eq!(find("NVIDIA H100 80GB HBM3", 0).unwrap().high_ns, Nanos(7_600));
        assert_eq!(find("Orin (nvgpu)", 701).unwrap().metric, Metric::Call);
        assert!(find("NVIDIA GH200 480GB", 0).is_none());
    }
}
