//! Pairs the loops of a watched program across two runs. Process ids differ, and a change may
//! alter a loop's launches or its rate, so loops go by their names and then by the nearest rate.

use itertools::Itertools;

use crate::report::SegmentReport;

/// The place in `others` of the loop that is at `place` in `own`.
pub fn counterpart(
    own: &[&SegmentReport],
    place: usize,
    others: &[&SegmentReport],
) -> Option<usize> {
    let same_name = |a: &SegmentReport, b: &SegmentReport| {
        a.program.as_ref().map(|it| &it.name) == b.program.as_ref().map(|it| &it.name)
    };
    let any_name_in_common = own.iter().any(|a| others.iter().any(|b| same_name(a, b)));
    let pairs = (0..own.len()).cartesian_product(0..others.len());
    let possible = pairs.filter(|&(a, b)| same_name(own[a], others[b]) || !any_name_in_common);
    let mut taken: Vec<(usize, usize)> = Vec::new();
    for (a, b) in possible.sorted_by_key(|&(a, b)| distance(own[a], others[b])) {
        if taken.iter().all(|pair| pair.0 != a && pair.1 != b) {
            taken.push((a, b));
        }
    }
    taken.into_iter().find(|pair| pair.0 == place).map(|pair| pair.1)
}

fn distance(a: &SegmentReport, b: &SegmentReport) -> impl Ord {
    let names = a.program.as_ref().zip(b.program.as_ref());
    let rates = a.rate_hz.zip(b.rate_hz).map_or(0.0, |(a, b)| (a / b).ln().abs());
    let launches = |one: &SegmentReport| one.usual_cycle.map_or(0, |cycle| cycle.launches);
    let differs = names.map(|(a, b)| (a.thread != b.thread, a.label != b.label));
    (differs, (rates * 10.0) as u64, launches(a).abs_diff(launches(b)))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::LoopName;
    use crate::model::Nanos;
    use crate::model::text::hertz;

    fn watched(pid: u32, loops: &[(&str, i64)]) -> Vec<SegmentReport> {
        let segment = |&(name, rate): &(&str, i64)| {
            let label = hertz(Nanos::secs(1) / rate);
            let program = Some(LoopName { pid, name: name.into(), label, thread: None });
            SegmentReport { program, rate_hz: Some(rate as f64), ..Default::default() }
        };
        loops.iter().map(segment).collect()
    }

    fn paired(a: &[(&str, i64)], b: &[(&str, i64)]) -> Vec<Option<usize>> {
        let (a, b) = (watched(1, a), watched(2, b));
        let (a, b) = (a.iter().collect_vec(), b.iter().collect_vec());
        (0..a.len()).map(|place| counterpart(&a, place, &b)).collect()
    }

    #[test]
    fn loops_are_paired_by_name_and_then_by_rate() {
        let a = [("mapper", 2), ("detector", 100), ("detector", 10)];
        let b = [("detector", 9), ("planner", 2), ("detector", 80)];
        assert_eq!(paired(&a, &b), [None, Some(2), Some(0)]);
    }

    #[test]
    fn single_loops_are_compared_even_if_their_name_and_rate_changed() {
        assert_eq!(paired(&[("before.py", 30)], &[("after.py", 60)]), [Some(0)]);
    }
}
