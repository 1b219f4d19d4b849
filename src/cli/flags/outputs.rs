//! Flags for what `run` and `watch` write and serve while they measure.

use std::net::{Ipv4Addr, SocketAddr};
use std::path::{Path, PathBuf};

use super::record::size;
use super::{RecordFlags, positive_time};
use crate::analysis::Options;
use crate::cli::output;
use crate::model::{Failure, Nanos};
use crate::session::Tempo;
use crate::session::outputs::{IncidentRules, MetricsTargets, Outputs};

#[derive(clap::Args)]
#[command(next_help_heading = "Monitoring")]
pub struct OutputFlags {
    /// Keep Prometheus metrics in this file, for node_exporter's textfile collector
    #[arg(long, value_name = "PATH")]
    metrics_file: Option<PathBuf>,
    /// Serve Prometheus metrics at /metrics: a port on loopback, or an address such as 0.0.0.0:9464
    #[arg(long, value_name = "ADDRESS", value_parser = address)]
    metrics_listen: Option<SocketAddr>,
    /// Save the time around each missed deadline, long stall or blocked call in this folder
    #[arg(long, value_name = "DIR")]
    incidents: Option<PathBuf>,
    /// A stall longer than this is an incident
    ///
    /// The default is --stall-threshold. With neither that nor --deadline, a stall is an incident
    /// when it loses more than 500us.
    #[arg(long, value_name = "TIME", requires = "incidents", value_parser = positive_time)]
    incident_over: Option<Nanos>,
    /// Delete incidents beyond this size, keeping the worst and the newest
    #[arg(long, value_name = "SIZE", requires = "incidents", value_parser = size)]
    #[arg(default_value = "200MB")]
    incidents_max_size: u64,
    #[command(flatten)]
    record: RecordFlags,
}

impl OutputFlags {
    pub fn paths(&self) -> impl Iterator<Item = &Path> {
        [self.record.path(), self.metrics_file.as_deref(), self.incidents.as_deref()]
            .into_iter()
            .flatten()
    }

    /// Whether someone outside follows the run, so that even a simulation must keep to the clock.
    pub fn needs_real_time(&self) -> bool {
        self.metrics_listen.is_some()
    }

    /// Only `--record` can fail here. The others keep trying, and say so on standard error;
    /// `Outputs::check` tells whether they all work.
    pub fn open(&self, tempo: Tempo, options: &Options) -> Result<Outputs, Failure> {
        let mut outputs = Outputs::new(self.record.recorder(tempo)?);
        outputs.log_with(Some(Box::new(output::tell)));
        let (file, listen) = (self.metrics_file.clone(), self.metrics_listen);
        if file.is_some() || listen.is_some() {
            outputs.add_metrics(MetricsTargets { file, listen }, options);
        }
        if let Some(folder) = self.incidents.clone() {
            let (stall_over, max_bytes) = (self.incident_over, self.incidents_max_size);
            outputs.add_incidents(IncidentRules { folder, stall_over, max_bytes }, options, tempo);
        }
        if tempo == Tempo::RealTime {
            outputs.add_viewers(options);
        }
        Ok(outputs)
    }
}

fn address(text: &str) -> Result<SocketAddr, String> {
    if let Ok(port) = text.strip_prefix(':').unwrap_or(text).parse() {
        return Ok((Ipv4Addr::LOCALHOST, port).into());
    }
    // No other name is taken: one that did not resolve at boot would keep `watch` from starting.
    let numeric = text.replacen("localhost:", "127.0.0.1:", 1).parse();
    numeric
        .map_err(|_| "give a port such as 9464, or an IP address such as 0.0.0.0:9464".to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_port_alone_is_on_loopback() {
        let read = |text| address(text).map(|address| address.to_string());
        assert_eq!(read("9464").unwrap(), "127.0.0.1:9464");
        assert_eq!(read(":9464").unwrap(), "127.0.0.1:9464");
        assert_eq!(read("localhost:80").unwrap(), "127.0.0.1:80");
        assert_eq!(read("0.0.0.0:80").unwrap(), "0.0.0.0:80");
        assert_eq!(read("[::1]:80").unwrap(), "[::1]:80");
        for bad in ["", "70000", "127.0.0.1", "127.0.0.1:", "robot.invalid:80"] {
            assert!(read(bad).is_err(), "{bad}");
        }
    }
}
