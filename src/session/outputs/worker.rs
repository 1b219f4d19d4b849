//! A thread that does an output's slow work, so that the pipeline never waits for a disk.

use std::time::Duration;

use crossbeam_channel::{Receiver, Sender, bounded};

/// How long the end of a run waits for a disk that hangs.
const GIVE_UP: Duration = Duration::from_secs(15);

pub struct Worker<Job> {
    jobs: Sender<Job>,
    /// Disconnects when the thread ends.
    alive: Receiver<()>,
}

impl<Job: Send + 'static> Worker<Job> {
    /// Without a thread, as under a low `ulimit -u`, every job is refused.
    pub fn spawn(name: &str, backlog: usize, work: impl FnMut(Job) + Send + 'static) -> Self {
        let (jobs, inbox) = bounded(backlog);
        let (token, alive) = bounded::<()>(0);
        let _ = std::thread::Builder::new().name(name.to_owned()).spawn(move || {
            inbox.iter().for_each(work);
            drop(token);
        });
        Self { jobs, alive }
    }

    /// Never waits. Returns whether the job was taken.
    pub fn offer(&self, job: Job) -> bool {
        self.jobs.try_send(job).is_ok()
    }

    /// Waits for a place in the backlog. Returns whether the job was taken.
    pub fn submit(&self, job: Job) -> bool {
        self.jobs.send_timeout(job, GIVE_UP).is_ok()
    }

    /// Waits for the backlog. Returns whether all of it was done.
    pub fn finish(self) -> bool {
        drop(self.jobs);
        self.alive.recv_timeout(GIVE_UP).is_err_and(|error| error.is_disconnected())
    }
}
