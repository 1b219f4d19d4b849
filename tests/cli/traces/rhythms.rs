//! The program's own rhythm, against a rival's.

use super::program::{CALL, Program, QUEUE};
use super::*;

/// A training or inference loop.
#[derive(Clone, Copy)]
struct Loop {
    kernels: &'static [i64],
    /// It waits for each step, and then pauses this long.
    pause: Option<i64>,
    /// The host's time between two launches.
    think: i64,
    /// The first call of each step takes this long.
    first_call: i64,
    /// Every so many steps, the first kernel has 1 ms more to do.
    heavy_every: Option<usize>,
    rival: bool,
}

const PLAIN: Loop = Loop {
    kernels: &[700 * US, 40 * US, 300 * US],
    pause: None,
    think: 20 * US,
    first_call: CALL,
    heavy_every: None,
    rival: false,
};

impl Loop {
    /// When `work` that is ready at `from` is done. The rival has the GPU for 1 ms in every 100.
    fn after(self, from: i64, work: i64) -> i64 {
        let (turn, taken) = (100 * MS, if self.rival { MS } else { 0 });
        let start = from.max(from / turn * turn + taken);
        start + work + if start / turn < (start + work) / turn { taken } else { 0 }
    }

    fn segment(self) -> Value {
        let (mut program, mut random) = (Program::new(), fastrand::Rng::with_seed(3));
        let (mut host, mut gpu) = (10 * MS, 0);
        for step in 0.. {
            for (index, &work) in self.kernels.iter().enumerate() {
                let call =
                    (if index == 0 { self.first_call } else { CALL }) * random.i64(90..120) / 100;
                let heavy = index == 0 && self.heavy_every.is_some_and(|every| step % every == 1);
                let start = self.after((host + call + QUEUE).max(gpu + US), 0);
                gpu = self.after(start, work * random.i64(97..104) / 100 + i64::from(heavy) * MS);
                program.call("cudaLaunchKernel", host, call).kernel(
                    &format!("layer{index}"),
                    start,
                    gpu - start,
                );
                host += call + self.think * random.i64(50..150) / 100;
            }
            host = self
                .pause
                .map_or(host, |pause| host.max(gpu) + pause + random.i64(0..30 * US + pause / 4));
            if gpu > 2_500 * MS {
                break;
            }
        }
        only(segments(&mut analyze(writers::file(program.pytorch()).path())))
    }
}

#[track_caller]
fn assert_rival_found(program: Loop) {
    let segment = Loop { rival: true, ..program }.segment();
    assert_eq!(periods(&segment), [100]);
    assert!(causes(&segment).contains(&"gpu-contention"));
    let alone = program.segment();
    assert_eq!(periods(&alone), [0; 0]);
    assert!(!causes(&alone).contains(&"gpu-contention"));
}

#[test]
fn a_rival_is_found_beside_a_loop_that_the_host_limits() {
    let small = Loop { kernels: &[5 * US, 8 * US], think: 300 * US, ..PLAIN };
    assert_rival_found(small);
    assert_rival_found(Loop { pause: Some(50 * US), ..small });
}

#[test]
fn a_rival_is_found_beside_a_loop_that_waits_for_each_step() {
    assert_rival_found(Loop { pause: Some(100 * US), ..PLAIN });
}

/// The host is done launching long before the GPU is, so the calls' times show no period.
#[test]
fn a_rival_is_found_beside_a_loop_that_never_waits() {
    assert_rival_found(PLAIN);
}

#[test]
fn a_rival_is_found_when_it_only_ever_suspends_a_kernel() {
    assert_rival_found(Loop { kernels: &[3_300 * US], pause: Some(0), ..PLAIN });
}

#[test]
fn a_slow_start_of_each_step_is_no_period() {
    let segment = Loop { pause: Some(30 * MS), first_call: 300 * US, ..PLAIN }.segment();
    assert_eq!((periods(&segment), &segment["stalls"]["count"]), (vec![], &0.into()));
    assert_eq!(causes(&segment)[0], "idle-wakeup");
}

#[test]
fn a_rival_is_found_among_slow_starts_of_steps() {
    assert_rival_found(Loop {
        pause: Some(1_500 * US),
        first_call: 400 * US,
        kernels: &[900 * US, 800 * US, 900 * US],
        ..PLAIN
    });
}

#[test]
fn more_work_every_so_many_steps_is_no_rival() {
    let segment = Loop { heavy_every: Some(95), ..PLAIN }.segment();
    assert_eq!((periods(&segment), causes(&segment)), (vec![], vec!["backlog"]));
}
