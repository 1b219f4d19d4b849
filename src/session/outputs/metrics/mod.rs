//! Prometheus metrics, in a file for node_exporter and on an HTTP endpoint.

mod families;
mod file;
mod recent;
mod series;
mod server;
#[cfg(test)]
mod tests;

use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use self::families::Families;
use self::recent::RecentFindings;
use self::server::Server;
use super::Output;
use super::notices::Notifier;
use super::worker::Worker;
use crate::analysis::Options;
use crate::model::{Event, Failure, Moment};
use crate::report::Report;
use crate::session::history::History;
use crate::session::pipeline::Sink;

/// More often than anyone scrapes, and seldom enough to spare a memory card.
const WRITE_EVERY: Duration = Duration::from_secs(2);
/// A simulation reviews thousands of times a second, which no reader could follow.
const SHORTEST_INTERVAL: Duration = Duration::from_millis(500);

pub struct MetricsTargets {
    pub file: Option<PathBuf>,
    pub listen: Option<SocketAddr>,
}

pub struct Metrics {
    families: Families,
    recent: RecentFindings,
    file: Option<Worker<Arc<str>>>,
    server: Option<Server>,
    next_publish: Instant,
    next_write: Instant,
}

impl Metrics {
    pub fn open(
        to: MetricsTargets,
        options: &Options,
        notifier: &Notifier,
    ) -> (Self, Result<(), Failure>) {
        let (file, writable) = to.file.map(|path| file::open(path, notifier.clone())).unzip();
        let (server, bound) = to.listen.map(|on| Server::start(on, notifier.clone())).unzip();
        let metrics = Self {
            families: Families::new(),
            recent: RecentFindings::new(options),
            file,
            server,
            next_publish: Instant::now(),
            next_write: Instant::now(),
        };
        (metrics, [writable, bound].into_iter().flatten().collect())
    }

    fn text(&mut self) -> Arc<str> {
        self.families.set_findings(self.recent.findings());
        self.families.text().into()
    }
}

impl Sink for Metrics {
    fn ingest(&mut self, event: &Event) {
        self.families.ingest(event);
        self.recent.ingest(event);
    }
}

impl Output for Metrics {
    fn review(&mut self, now: Moment, report: &Report, _history: &mut History) {
        self.families.count(now, report);
        self.recent.advance(now);
        let wall_time = Instant::now();
        if wall_time < self.next_publish {
            return;
        }
        self.next_publish = wall_time + SHORTEST_INTERVAL;
        let text = self.text();
        self.server.iter().for_each(|server| server.publish(Arc::clone(&text)));
        if wall_time >= self.next_write && self.file.as_ref().is_some_and(|file| file.offer(text)) {
            self.next_write = wall_time + WRITE_EVERY;
        }
    }

    fn close(mut self: Box<Self>, _history: &mut History) {
        self.recent.finish();
        if let Some(file) = self.file.take()
            && file.submit(self.text())
        {
            file.finish();
        }
    }
}
