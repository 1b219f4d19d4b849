//! Flags that choose between the GPU and the simulator.

use std::path::Path;

use clap::builder::{PossibleValue, PossibleValuesParser, TypedValueParser};
use strum::VariantNames;

use super::positive_time;
use crate::model::{Failure, Nanos};
use crate::session::Origin;
use crate::sim::Scenario;

#[derive(clap::Args)]
#[command(next_help_heading = "Source")]
pub struct SourceFlags {
    /// Use the simulator instead of a GPU
    #[arg(long, value_name = "SCENARIO", value_parser = scenarios())]
    #[arg(num_args = 0..=1, require_equals = true, default_missing_value = "desktop")]
    demo: Option<Scenario>,
    /// The simulator's seed
    #[arg(long, value_name = "N", default_value_t = 1, requires = "demo")]
    seed: u64,
    /// Your own program: it is never blamed, and its limits are the ones checked
    #[arg(long, value_name = "PID", conflicts_with = "demo")]
    app: Option<u32>,
    /// Give up, with status 3, when the driver and the probe take longer than this to start
    #[arg(long, value_name = "TIME", default_value = "60s", value_parser = positive_time)]
    start_timeout: Nanos,
}

impl SourceFlags {
    pub fn origin(&self) -> Result<Origin, Failure> {
        match (self.demo, self.app) {
            (Some(scenario), _) => Ok(Origin::Demo { scenario, seed: self.seed }),
            (None, Some(pid)) if !Path::new(&format!("/proc/{pid}")).exists() => Err(
                Failure::input(format!("no process has the id {pid}. `pgrep NAME` finds yours")),
            ),
            (None, app) => Ok(Origin::Gpu { app, start_timeout: self.start_timeout }),
        }
    }
}

fn scenarios() -> impl TypedValueParser<Value = Scenario> {
    let described = Scenario::VARIANTS.iter().filter_map(|&name| {
        Some(PossibleValue::new(name).help(name.parse::<Scenario>().ok()?.description()))
    });
    PossibleValuesParser::new(described).try_map(|name| name.parse::<Scenario>())
}
