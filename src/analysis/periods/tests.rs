use std::collections::VecDeque;

use super::PeriodFinder;
use crate::model::{Moment, Nanos, Phase, Reason, Subject};
use crate::report::Stall;

/// A 100 Hz loop beside a rival that runs every 47 ms. The cycle after each of the rival's turns
/// pays for a context switch, and the two collide every 470 ms.
#[test]
fn collisions_are_a_beat_of_the_rival_whatever_phase_they_show_in() {
    for phase_of_collisions in [Some(Phase::Exec), Some(Phase::Call), None] {
        let mut finder = PeriodFinder::new(Subject::Program);
        for round in 1..1_000_u64 {
            let at = Moment::START + Nanos::millis(10) * round as i64;
            finder.launched(at, round, false, &VecDeque::new());
            let (excess, phase) = match round * 10 % 47 {
                0 => (Nanos::micros(1_200), phase_of_collisions),
                1..10 => (Nanos::micros(135), Some(Phase::Exec)),
                _ => continue,
            };
            let stall = Stall {
                at,
                length: Nanos::micros(700) + excess,
                excess,
                phase,
                difference: Some(Reason::GpuWait.into()),
                phases: [None; 5],
                stage: None,
                cycle: None,
            };
            finder.stalled(&stall, (round, round));
        }
        finder.flush(&VecDeque::new());
        let [source] = finder.found() else { panic!("{:?}", finder.found()) };
        let in_millis = |time: Nanos| (time.as_f64() / 1e6).round();
        assert_eq!((in_millis(source.period), source.beat.map(in_millis)), (47.0, Some(470.0)));
    }
}
