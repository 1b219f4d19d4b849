//! Frames that a log may have lost, where it does not show how many.

use crate::formats::testing::{doubts_of, lines_of, read_csv, start_of};
use crate::model::plausibility::Flaw;

/// The flaws of a table. `rows` gives the first cells of the rows of each of 3,000 frames.
fn flaws(header: &str, rows: impl Fn(usize) -> Vec<String>) -> Vec<Flaw> {
    let rows: String = (0..3_000).flat_map(rows).map(|row| row + ",20.5\n").collect();
    let events = read_csv(format!("{header},latency_ms\n{rows}")).unwrap();
    doubts_of(&events).into_iter().map(|(flaw, _)| flaw).collect()
}

#[test]
fn a_stride_that_holds_for_only_a_part_of_the_log_may_be_a_loss() {
    let of = |came: fn(usize) -> bool| {
        flaws("frame", |n| Vec::from_iter(came(n).then(|| n.to_string())))
    };
    assert_eq!(of(|n| n % 2 == 0 || n > 2_000), [Flaw::Gap]);
    assert_eq!(of(|n| n % 2 == 0 || n < 100), [Flaw::Gap]);
    assert_eq!(of(|n| n % 2 == 0), []);
    assert_eq!(of(|n| n % 3 != 0), []);
    assert_eq!(of(|n| n % 10 == 0 || n < 50), []);
}

#[test]
fn whole_seconds_still_show_an_outage_unless_it_is_planned() {
    let stamp = |n: usize| format!("09:{:02}:{:02}", n / 1_800, n / 30 % 60);
    let came = |n: usize| !(900..1_200).contains(&n);
    assert_eq!(flaws("time", |n| vec![stamp(n)]), []);
    assert_eq!(flaws("time", |n| Vec::from_iter(came(n).then(|| stamp(n)))), [Flaw::Gap]);
    let episodes = |n| came(n).then(|| format!("{},{}", stamp(n), n % 1_200));
    assert_eq!(flaws("time,frame", |n| Vec::from_iter(episodes(n))), []);
}

#[test]
fn times_that_cannot_be_read_are_named() {
    let stamp = |n: usize| vec![format!("{:02}:{:02}.{}", n / 600, n / 10 % 60, n % 10)];
    assert_eq!(flaws("time", stamp), [Flaw::Unreadable]);
    let days = lines_of(40, |_| "2026-03-04,20.5".into());
    let events = read_csv(format!("date,latency_ms\n{days}")).unwrap();
    assert!(start_of(&events).notes.concat().contains("`date` has times that cannot be read"));
    assert_eq!(doubts_of(&events), []);
}

#[test]
fn one_cameras_outage_shows_beside_another() {
    let of = |came: fn(usize) -> bool| {
        flaws("camera", |n| {
            ["front"].into_iter().chain(came(n).then_some("rear")).map(String::from).collect()
        })
    };
    assert_eq!(of(|n| !(900..1_200).contains(&n)), [Flaw::Gap]);
    assert_eq!(of(|n| n % 1_000 < 800 || n > 2_000), [Flaw::Gap]);
    assert_eq!(of(|n| n < 3), [Flaw::EndsEarly]);
    assert_eq!(of(|n| n % 100 == 0), []);
    assert_eq!(of(|n| fastrand::Rng::with_seed(n as u64).f64() < 0.3), []);
}
