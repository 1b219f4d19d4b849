use super::steering::Steering;
use super::*;
use crate::model::{Command, Event, GapReason, Moment, Plan, Sample, SegmentId};
use crate::report::Health;
use crate::session::Flow;

const PATIENCE: Duration = Duration::from_secs(60);

fn streams(streams: u16) -> Knobs {
    Knobs { streams, ..Knobs::default() }
}

fn measure(count: u16) -> Option<Command> {
    Some(Plan::endless(streams(count)).into())
}

fn started() -> Event {
    Event::SegmentStart(Box::default())
}

fn refused() -> Event {
    Event::Refused { at: Moment::START, reason: "too big".into() }
}

fn measuring() -> Steering {
    let mut steering = Steering::new(streams(1));
    assert_eq!(steering.next_command(), measure(1));
    steering.observe(&started());
    steering
}

#[test]
fn only_the_latest_wish_waits_for_an_answer() {
    let mut steering = measuring();
    steering.want(streams(2));
    assert_eq!(steering.next_command(), measure(2));
    (3..=9).for_each(|count| steering.want(streams(count)));
    assert_eq!((steering.next_command(), steering.pending()), (None, Some(streams(9))));
    steering.observe(&refused());
    assert_eq!(steering.next_command(), measure(9));
    steering.observe(&started());
    assert_eq!((steering.pending(), steering.health()), (None, Health::Measuring));
}

#[test]
fn a_halt_overtakes_knobs_and_holds_them_back() {
    let mut steering = measuring();
    steering.want(streams(2));
    steering.want_halt(true);
    assert_eq!([steering.next_command(), steering.next_command()], [Some(Command::Halt), None]);
    steering.observe(&Event::Halted { at: Moment::START });
    assert_eq!(steering.health(), Health::Halted);
    steering.want_halt(false);
    assert_eq!(
        [steering.next_command(), steering.next_command()],
        [Some(Command::Resume), measure(2)]
    );
    let (segment, from, to) = Default::default();
    steering.observe(&Event::Gap { segment, from, to, reason: GapReason::Halt });
    assert_eq!(steering.health(), Health::Measuring);
}

#[test]
fn a_refusal_of_the_first_knobs_is_a_failure() {
    let mut steering = Steering::new(streams(1));
    steering.next_command();
    steering.observe(&refused());
    assert_eq!(steering.failure(), Some(&Failure::input("too big")));
}

/// Sends what the test hands it, one batch for each poll.
struct Scripted {
    script: Receiver<Result<Event, Failure>>,
    stopping: bool,
}

impl Source for Scripted {
    fn command(&mut self, command: Command) {
        self.stopping |= command == Command::Stop;
    }

    fn watch_closely(&mut self, _wanted: bool) {}

    fn poll(&mut self, events: &mut Vec<Event>) -> Result<Flow, Failure> {
        events.extend(self.script.recv_timeout(Duration::from_millis(1)).ok().transpose()?);
        Ok(if self.stopping { Flow::Stopped } else { Flow::Open })
    }

    fn now(&self) -> Moment {
        Moment::START
    }
}

fn scripted() -> (Sender<Result<Event, Failure>>, Session) {
    let (sender, script) = bounded(0);
    let frame_interval = Duration::from_millis(1);
    let setup =
        Setup { knobs: streams(1), options: Options::default(), recorder: None, frame_interval };
    (sender, Session::start(Ok(Box::new(Scripted { script, stopping: false })), setup))
}

fn wait_for(session: &Session, done: impl Fn(&Live) -> bool) -> Live {
    let deadline = Instant::now() + PATIENCE;
    let next = || session.open(session.frames().recv_deadline(deadline).unwrap());
    std::iter::repeat_with(next).find(done).unwrap()
}

#[test]
fn frames_that_nobody_takes_cost_no_samples_and_a_failure_keeps_them() {
    let (script, session) = scripted();
    let launch = |n: i64| Event::Samples {
        segment: SegmentId(0),
        samples: vec![Sample::complete([0, 1, 2, 3, 4, 5].map(|at| Moment(n * 1_000 + at)))],
    };
    let events = [started()].into_iter().chain((0..300).map(launch)).map(Ok);
    for step in events.chain([Err(Failure::gpu("it broke"))]) {
        script.send_timeout(step, PATIENCE).unwrap();
    }
    let last = wait_for(&session, |live| matches!(live.health, Health::Failed(_)));
    assert_eq!(last.report.segments[0].samples, 300);
    assert_eq!(session.finish(|| {}).failure, Some(Failure::gpu("it broke")));
}

#[test]
fn a_request_is_pending_in_every_frame_until_it_is_answered() {
    let (script, mut session) = scripted();
    script.send(Ok(started())).unwrap();
    wait_for(&session, |live| live.pending.is_none());
    let stale = session.frames().recv().unwrap();
    session.request(Request::Measure(Box::new(streams(2))));
    assert_eq!(session.open(stale).pending, Some(streams(2)));

    while session.frames().recv().unwrap().requests == 0 {}
    script.send(Ok(refused())).unwrap();
    let answered = wait_for(&session, |live| live.pending.is_none());
    assert!(answered.notice.unwrap().1.contains("too big"));
    assert_eq!(session.finish(|| {}).failure, None);
}
