//! fitout beside kubectl, Helm, helmfile and ready-made requests, each on a fresh API server.
//! `cargo bench -- --help` lists the choices. Tables go to stdout as Markdown, progress to stderr.

mod charts;
mod comparison;
mod contender;
mod fleet;
mod growth;
mod load;
mod measure;
mod raw;
mod relay;
mod scale;
mod server;
#[path = "../../tests/e2e/support/mod.rs"]
pub mod support;
mod table;
mod tenants;
mod waiting;

use std::path::PathBuf;

use clap::{Parser, ValueEnum};

use contender::Tool;
use load::Load;

#[derive(Parser)]
#[command(bin_name = "cargo bench --bench install --")]
struct Arguments {
    /// What to measure [default: everything]
    #[arg(long, value_enum, value_delimiter = ',')]
    scenarios: Vec<Scenario>,
    /// Who takes part in `compare`
    #[arg(long, value_enum, value_delimiter = ',', default_value = "raw,kubectl,helm,fitout")]
    tools: Vec<Tool>,
    /// The loads of `compare`, `repeat` and `requests`
    #[arg(long, value_enum, value_delimiter = ',', default_value = "folder,tenants")]
    loads: Vec<LoadKind>,
    /// A folder of manifests to use as a load, less its APIServices; repeatable
    #[arg(long)]
    folder: Vec<PathBuf>,
    /// For `charts`, a folder with the charts that `benches/install/charts.yaml` names, each with its dependencies
    #[arg(long)]
    charts: Option<PathBuf>,
    /// How many tenants of ten objects; the other sizes follow from it
    #[arg(long, default_value_t = 100)]
    tenants: usize,
    /// In milliseconds, for `compare` and `repeat`
    #[arg(long, value_delimiter = ',', default_value = "0,50")]
    round_trips: Vec<u64>,
    /// Each figure is the median of this many
    #[arg(long, default_value_t = 3, value_parser = clap::value_parser!(u8).range(1..))]
    repetitions: u8,
    /// Cargo passes this.
    #[arg(long, hide = true)]
    bench: bool,
}

#[derive(Clone, Copy, ValueEnum)]
enum Scenario {
    /// Each tool's first install, and the same command again
    Compare,
    /// fitout's unchanged run, empty plan and one changed object, against raw's second run
    Repeat,
    /// How many requests and writes each of those takes
    Requests,
    /// A platform of charts until it is ready, unchanged, and with one value changed, beside helmfile
    Charts,
    /// Five and fifty times the tenants: time and peak memory
    Scale,
    /// Loads whose cost could grow with their square, at two sizes
    Growth,
    /// `status` of one installation, and of fifty by `--fleet`
    Fleet,
    /// The tenants beside 200 unrelated Secrets for each
    Secrets,
    /// From a Deployment becoming ready to its dependent's write
    Latency,
    /// Connections held while five Deployments for each tenant are awaited
    Connections,
}

#[derive(Clone, Copy, ValueEnum)]
enum LoadKind {
    Folder,
    Tenants,
}

impl Arguments {
    fn loads(&self) -> Vec<Load> {
        let of_kind = |kind: &LoadKind| match kind {
            LoadKind::Folder => self.folder.iter().map(|folder| Load::read(folder)).collect(),
            LoadKind::Tenants => vec![tenants::load(self.tenants)],
        };
        self.loads.iter().flat_map(of_kind).collect()
    }
}

fn main() {
    raw::prefer_quick_handshakes();
    let arguments = Arguments::parse();
    let loads = arguments.loads();
    let cores = std::thread::available_parallelism().unwrap();
    println!("Median of {}, on {cores} cores.", arguments.repetitions);
    let scenarios = if arguments.scenarios.is_empty() { Scenario::value_variants() } else { &arguments.scenarios };
    for scenario in scenarios {
        let table = match scenario {
            Scenario::Compare => comparison::compare(&arguments, &loads),
            Scenario::Repeat => comparison::repeat(&arguments, &loads),
            Scenario::Requests => comparison::requests(&loads),
            Scenario::Charts => {
                let Some(folder) = &arguments.charts else {
                    println!("\nLeft out: `charts`, which needs --charts.");
                    continue;
                };
                charts::compare(&arguments, folder)
            }
            Scenario::Growth => growth::measure(&arguments),
            Scenario::Fleet => fleet::status(&arguments),
            Scenario::Scale => scale::more_objects(&arguments),
            Scenario::Secrets => scale::unrelated_secrets(&arguments),
            Scenario::Latency => waiting::latency(&arguments),
            Scenario::Connections => waiting::connections(&arguments),
        };
        print!("\n{table}");
    }
}
