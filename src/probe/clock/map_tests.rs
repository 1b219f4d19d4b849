use super::*;

/// A GPU whose timer runs at `rate` of real time, in steps of `tick`.
struct Timer {
    rate: f64,
    tick: u64,
    origin: u64,
    random: fastrand::Rng,
}

impl Timer {
    fn new(rate: f64, tick: u64) -> Self {
        Self { rate, tick, origin: 1_700_000_000_000_000_000, random: fastrand::Rng::with_seed(1) }
    }

    fn read(&self, at: i64) -> DeviceTime {
        DeviceTime((self.origin + (at as f64 * self.rate) as u64) / self.tick * self.tick)
    }

    /// Each direction takes `one_way` at the least.
    fn round(&mut self, mut at: i64, one_way: i64) -> Vec<Exchange> {
        let exchange = |_| {
            let (sent, read) = (at, at + one_way + self.random.i64(0..900));
            at = read + one_way + self.random.i64(0..300);
            Exchange { sent: Moment(sent), read: self.read(read), answered: Moment(at) }
        };
        (0..100).map(exchange).collect()
    }

    /// Calibrates on the probe's schedule until `end`, and returns the last round's time.
    fn calibrated(&mut self, map: &mut ClockMap, end: i64) -> i64 {
        let mut at = 0;
        loop {
            assert_eq!(map.calibrate(&self.round(at, 900)), None, "a false jump at {at}");
            let next = at + (at / 10).clamp(5_000_000, 1_000_000_000);
            if next > end {
                return at;
            }
            at = next;
        }
    }

    /// The error and its bound, for a stamp taken at `at`.
    fn error(&self, map: &ClockMap, at: i64) -> Option<(i64, i64)> {
        let placed = map.place(self.read(at), Moment(at - 50_000), Moment(at + 50_000))?;
        Some(((placed.at.0 - at).abs(), placed.error_bound.0))
    }
}

#[test]
fn follows_drift_within_a_tight_bound() {
    let (mut timer, mut map) = (Timer::new(1.0 - 2.4e-6, 32), ClockMap::new(32));
    let last = timer.calibrated(&mut map, 120_000_000_000);
    let (error, bound) = timer.error(&map, last + 1_400_000_000).unwrap();
    assert!(error < 100 && bound < 1_500, "{error} within {bound}");
    assert!((map.fit().unwrap().drift_ppm.unwrap() + 2.4).abs() < 0.05);
}

#[test]
fn copes_with_a_coarse_tick_and_a_slope_far_from_one() {
    let (mut timer, mut map) = (Timer::new(0.6144, 1_000), ClockMap::new(1_000));
    let last = timer.calibrated(&mut map, 10_000_000_000);
    for step in 0..1_000 {
        let (error, bound) = timer.error(&map, last + step * 999_983).unwrap();
        assert!(error <= bound && bound < 2_500, "{error} within {bound}");
    }
    assert_eq!(map.fit().unwrap().tick, Nanos(1_628));
}

#[test]
fn a_preempted_round_keeps_the_old_fit() {
    let (mut timer, mut map) = (Timer::new(1.0, 32), ClockMap::new(32));
    let at = timer.calibrated(&mut map, 30_000_000_000) + 1_000_000_000;
    let before = map.fit().unwrap().error_bound;
    let late = Exchange {
        sent: Moment(at),
        read: timer.read(at + 2_000_000),
        answered: Moment(at + 2_001_000),
    };
    assert_eq!(map.calibrate(&[late]), None);
    let (error, bound) = timer.error(&map, at + 3_000_000).unwrap();
    assert!(error < 100 && bound > before.0 && bound < 1_500, "{error} within {bound}");
}

#[test]
fn a_jump_is_noticed_and_then_forgotten() {
    let (mut timer, mut map) = (Timer::new(1.0, 32), ClockMap::new(32));
    let at = timer.calibrated(&mut map, 30_000_000_000) + 500_000_000;
    timer.origin -= 300_000_000;
    assert_eq!(timer.error(&map, at), None);
    let jump = map.calibrate(&timer.round(at, 900)).unwrap();
    assert!((jump.0 + 300_000_000).abs() < 1_000, "{jump}");
    assert!(timer.error(&map, at + 1_000_000_000).unwrap().0 < 100);
}

#[test]
fn recovers_from_a_jump_between_the_first_two_rounds() {
    let (mut timer, mut map) = (Timer::new(1.0, 32), ClockMap::new(32));
    map.calibrate(&timer.round(0, 900));
    timer.origin += 3_000_000;
    for round in 1..30 {
        map.calibrate(&timer.round(round * 10_000_000, 900));
    }
    assert!(timer.error(&map, 300_000_000).unwrap().0 < 200);
}

#[test]
fn torn_reads_are_repaired_in_stamps_and_ignored_in_rounds() {
    let (mut timer, mut map) = (Timer::new(1.0, 32), ClockMap::new(32));
    let at = timer.calibrated(&mut map, 5_000_000_000) + 100_000_000;
    let mut round = timer.round(at, 900);
    round[7].read.0 -= TEAR;
    assert_eq!(map.calibrate(&round), None);
    let torn = DeviceTime(timer.read(at).0 - TEAR);
    let placed = map.place(torn, Moment(at - 9_000), Moment(at + 9_000)).unwrap();
    assert!((placed.at.0 - at).abs() < 100);
}
