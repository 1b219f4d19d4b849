use super::control::Control;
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

fn measuring() -> Control {
    let mut control = Control::new(Some(streams(1)));
    assert_eq!(control.next_command(), measure(1));
    control.observe(&started());
    control
}

#[test]
fn only_the_latest_request_waits_for_an_answer() {
    let mut control = measuring();
    control.want(streams(2));
    assert_eq!(control.next_command(), measure(2));
    (3..=9).for_each(|count| control.want(streams(count)));
    assert_eq!((control.next_command(), control.pending()), (None, Some(streams(9))));
    control.observe(&refused());
    assert_eq!(control.next_command(), measure(9));
    control.observe(&started());
    assert_eq!((control.pending(), control.health()), (None, Health::Measuring));
}

#[test]
fn a_halt_overtakes_knobs_and_holds_them_back() {
    let mut control = measuring();
    control.want(streams(2));
    control.want_halt(true);
    assert_eq!([control.next_command(), control.next_command()], [Some(Command::Halt), None]);
    control.observe(&Event::Halted { at: Moment::START });
    assert_eq!(control.health(), Health::Halted);
    control.want_halt(false);
    assert_eq!(
        [control.next_command(), control.next_command()],
        [Some(Command::Resume), measure(2)]
    );
    let (segment, from, to) = Default::default();
    control.observe(&Event::Gap { segment, from, to, reason: GapReason::Halt });
    assert_eq!(control.health(), Health::Measuring);
}

#[test]
fn a_refusal_of_the_first_knobs_is_a_failure() {
    let mut control = Control::new(Some(streams(1)));
    control.next_command();
    control.observe(&refused());
    assert_eq!(control.failure(), Some(&Failure::input("too big")));
}

/// Sends what the test hands it, one batch for each poll, and ends when the test stops sending.
struct Scripted {
    script: Receiver<Result<Event, Failure>>,
    stopping: bool,
}

impl Source for Scripted {
    fn command(&mut self, command: Command) {
        self.stopping |= command == Command::Stop;
    }

    fn poll(&mut self, events: &mut Vec<Event>) -> Result<Flow, Failure> {
        let next = self.script.recv_timeout(Duration::from_millis(1));
        self.stopping |= next.as_ref().is_err_and(|error| error.is_disconnected());
        events.extend(next.ok().transpose()?);
        Ok(if self.stopping { Flow::Stopped } else { Flow::Open })
    }

    fn now(&self) -> Moment {
        Moment::START
    }
}

fn scripted(knobs: Option<Knobs>) -> (Sender<Result<Event, Failure>>, Session) {
    let (sender, script) = bounded(0);
    let frame_interval = Duration::from_millis(1);
    let measurement = Measurement::new(Default::default(), Default::default());
    let setup = Setup { knobs, measurement, frame_interval };
    (sender, Session::start(Ok(Box::new(Scripted { script, stopping: false })), setup))
}

fn wait_for(session: &Session, done: impl Fn(&Live) -> bool) -> Live {
    let deadline = Instant::now() + PATIENCE;
    let next = || session.open(session.updates().recv_deadline(deadline).unwrap());
    std::iter::repeat_with(next).find(done).unwrap()
}

#[test]
fn frames_that_nobody_takes_cost_no_samples_and_a_failure_keeps_them() {
    let (script, session) = scripted(Some(streams(1)));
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
    let (script, mut session) = scripted(Some(streams(1)));
    script.send(Ok(started())).unwrap();
    wait_for(&session, |live| live.pending.is_none());
    let stale = session.updates().recv().unwrap();
    session.request(Request::Measure(Box::new(streams(2))));
    assert_eq!(session.open(stale).pending, Some(streams(2)));

    while session.updates().recv().unwrap().requests == 0 {}
    script.send(Ok(refused())).unwrap();
    let answered = wait_for(&session, |live| live.pending.is_none());
    assert!(answered.notice.unwrap().1.contains("too big"));
    assert_eq!(session.finish(|| {}).failure, None);
}

#[test]
fn only_a_source_without_knobs_may_end_by_itself() {
    for knobs in [None, Some(streams(1))] {
        let (script, session) = scripted(knobs.clone());
        script.send(Ok(started())).unwrap();
        drop(script);
        let last =
            wait_for(&session, |live| matches!(live.health, Health::Ended | Health::Failed(_)));
        assert_eq!((last.report.segments.len(), last.pending), (1, None));
        assert_eq!(session.finish(|| {}).failure.is_some(), knobs.is_some());
    }
}
