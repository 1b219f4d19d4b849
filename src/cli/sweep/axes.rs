//! From flags to the values that a sweep tries.

use std::str::FromStr;

use strum::{Display, VariantArray, VariantNames};

use super::given::Given;
use crate::cli::flags::{one_of, positive_time, within};
use crate::model::{Failure, Knobs, Nanos, Pacing, Wait};
use crate::session::sweep::Axes;

#[derive(Clone, Copy, PartialEq, Eq, Display, clap::ValueEnum)]
#[strum(serialize_all = "lowercase")]
pub enum Name {
    /// Which memory and wait mode is best? --values device,pinned,pageable,mapped,managed
    Memory,
    /// What does a graph launch cost? --values 1,10,30,100,300,701,1000 (nodes)
    Graph,
    /// What does a pause cost the next launch? --values 1ms,10ms,100ms,300ms,1s,2s (gaps)
    Idle,
    /// When do streams wait for each other? --values inherited,1,2,4,8,32 (connections)
    Connections,
    /// Do threads hold each other up in the driver? --values 2,4,8,16,32,64,160 (threads)
    Threads,
    /// Where does a fresh process spend its time? --values lazy,eager (module loading)
    Cold,
    /// How does an urgent kernel get past bulk work? --values 50us,500us (the bulk's blocks)
    Sharing,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Values to try")]
pub struct AxisFlags {
    /// Instead of the usual ones, which --help lists beside each sweep
    #[arg(long, value_name = "LIST")]
    values: Option<String>,
    /// memory: the wait modes [default: all]
    #[arg(long, value_name = "LIST", value_delimiter = ',', value_parser = one_of::<Wait>())]
    #[arg(conflicts_with = "wait")]
    waits: Option<Vec<Wait>>,
    /// graph: the chains of the parallel graph (2 to 64)
    #[arg(long, value_name = "N", default_value_t = 4, value_parser = within(2..=64_u8))]
    chains: u8,
    /// idle: the time between keep-alive launches
    #[arg(long, value_name = "TIME", default_value = "1ms", value_parser = positive_time)]
    keep_alive: Nanos,
    /// connections: how many streams are busy (up to 63)
    #[arg(long, value_name = "LIST", value_delimiter = ',', value_parser = within(0..=63_u16))]
    #[arg(default_value = "1,2,4,8,16,32", conflicts_with = "streams")]
    busy_streams: Vec<u16>,
    /// threads: how many allocate and free (0 to 64) [default: half the cores, up to 4]
    #[arg(long, value_name = "N", value_parser = within(0..=64_u16))]
    alloc_threads: Option<u16>,
}

const OWN_FLAGS: [(&str, Name); 5] = [
    ("waits", Name::Memory),
    ("chains", Name::Graph),
    ("keep-alive", Name::Idle),
    ("busy-streams", Name::Connections),
    ("alloc-threads", Name::Threads),
];

impl Name {
    /// The knob that `--values` turns, and the usual values.
    fn axis(self) -> (Option<&'static str>, &'static str) {
        match self {
            Self::Memory => (Some("memory"), "device,pinned,pageable,mapped,managed"),
            Self::Graph => (Some("graph"), "1,10,30,100,300,701,1000"),
            Self::Idle => (None, "1ms,10ms,100ms,300ms,1s,2s"),
            Self::Connections => (Some("connections"), "inherited,1,2,4,8,32"),
            Self::Threads => (Some("threads"), "2,4,8,16,32,64,160"),
            Self::Cold => (None, "lazy,eager"),
            Self::Sharing => (None, "50us,500us"),
        }
    }

    /// Knobs that would spoil the experiment, and why.
    fn forbidden(self) -> &'static [(&'static str, &'static str)] {
        match self {
            Self::Idle => &[
                ("rate", "the gaps set the pace"),
                ("load", "the GPU would never idle"),
                ("threads", "the GPU would not idle for the whole gap"),
            ],
            Self::Connections | Self::Threads => &[("load", "it brings its own load")],
            Self::Sharing => &[
                ("load", "it brings its own load"),
                ("threads", "it measures one urgent kernel"),
                ("streams", "it measures one urgent kernel"),
                ("graph", "it measures one urgent kernel"),
                ("kernel", "it measures one urgent kernel"),
                ("memory", "a copy would wait for the bulk work once more"),
                ("wait", "waiting for the stream would include the next bulk kernel"),
            ],
            _ => &[],
        }
    }
}

impl AxisFlags {
    /// Also gives `knobs` the defaults that this sweep needs.
    pub fn resolve(&self, name: Name, given: &Given, knobs: &mut Knobs) -> Result<Axes, Failure> {
        check(name, given)?;
        let (knob, usual) = name.axis();
        let held = knob.is_some_and(|knob| given.has(knob));
        let values = Values(self.values.as_deref().unwrap_or(usual));
        Ok(match name {
            Name::Memory => Axes::Memory {
                modes: if held { vec![knobs.memory] } else { values.parse(named)? },
                waits: self.waits.clone().unwrap_or(narrowed(given.has("wait"), knobs.wait)),
            },
            Name::Graph if held && knobs.graph == 0 => {
                return Err(Failure::input("a graph needs nodes: give --graph 1 or more"));
            }
            Name::Graph => {
                let count = within(1..=*Knobs::GRAPH.end());
                let nodes = if held { vec![knobs.graph] } else { values.parse(count)? };
                Axes::Graph { nodes, chains: self.chains }
            }
            Name::Idle => Axes::Idle {
                gaps: values.parse(Nanos::from_str)?,
                pacings: narrowed(given.has("pacing"), knobs.pacing),
                keep_alive: self.keep_alive,
            },
            Name::Connections => Axes::Connections {
                values: if held { vec![knobs.connections] } else { values.parse(connections)? },
                busy: match given.has("streams") {
                    true => vec![knobs.streams - 1],
                    false => self.busy_streams.clone(),
                },
            },
            Name::Threads => {
                // Threads that spin would fight over the cores, and that would look like a lock.
                if !given.has("wait") {
                    knobs.wait = Wait::Block;
                }
                if !given.has("pacing") {
                    knobs.pacing = Pacing::Sleep;
                }
                let count = within(Knobs::THREADS);
                let counts = if held { vec![knobs.threads] } else { values.parse(count)? };
                Axes::Threads { counts, alloc_threads: self.alloc_threads }
            }
            Name::Cold => Axes::Cold { loadings: values.parse(named)? },
            Name::Sharing => Axes::Sharing { blocks: values.parse(block_length)? },
        })
    }
}

fn check(name: Name, given: &Given) -> Result<(), Failure> {
    let stray = OWN_FLAGS.iter().find(|&&(flag, owner)| owner != name && given.has(flag));
    let message = if let Some((flag, owner)) = stray {
        format!("--{flag} belongs to `gpulat sweep {owner}`. Leave it out")
    } else if let Some((flag, why)) = name.forbidden().iter().find(|(flag, _)| given.has(flag)) {
        format!("the {name} sweep cannot use --{flag}: {why}. Leave it out")
    } else if let Some(knob) = name.axis().0.filter(|knob| given.has(knob) && given.has("values")) {
        format!("--{knob} and --values both say what to try. Give one of them")
    } else {
        return Ok(());
    };
    Err(Failure::input(message))
}

struct Values<'a>(&'a str);

impl Values<'_> {
    fn parse<T>(&self, one: impl Fn(&str) -> Result<T, String>) -> Result<Vec<T>, Failure> {
        let parse = |text: &str| {
            one(text.trim()).map_err(|advice| {
                Failure::input(format!("invalid value '{text}' in --values: {advice}"))
            })
        };
        self.0.split(',').map(parse).collect()
    }
}

fn named<T: FromStr + VariantNames>(text: &str) -> Result<T, String> {
    text.to_lowercase().parse().map_err(|_| format!("give one of {}", T::VARIANTS.join(", ")))
}

fn connections(text: &str) -> Result<Option<u8>, String> {
    if text == "inherited" {
        return Ok(None);
    }
    within(Knobs::CONNECTIONS)(text).map(Some).map_err(|advice| advice + ", or inherited")
}

/// A longer block could trip the watchdog of a GPU that also drives a display.
fn block_length(text: &str) -> Result<Nanos, String> {
    let length =
        Some(text.parse()?).filter(|own| (Nanos::micros(5)..=Nanos::millis(100)).contains(own));
    length.ok_or_else(|| "give a time from 5us to 100ms".to_owned())
}

fn narrowed<T: VariantArray + Copy>(held: bool, value: T) -> Vec<T> {
    if held { vec![value] } else { T::VARIANTS.to_vec() }
}

#[cfg(test)]
mod tests {
    use clap::ValueEnum;

    use super::*;

    #[test]
    fn help_lists_the_values_that_are_used() {
        for name in Name::value_variants() {
            let help = name.to_possible_value().unwrap().get_help().unwrap().to_string();
            assert!(help.split(' ').any(|word| word == name.axis().1), "{help}");
        }
    }
}
