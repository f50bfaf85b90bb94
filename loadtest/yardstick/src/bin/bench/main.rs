//! Measures seckill beside the baselines and the HTTP floor. `docs/performance.md` has the method.

mod baseline;
mod chart;
mod draw;
mod driver;
mod product;
mod scale;
mod shops;
mod table;

use std::{
    fs::Permissions,
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
};

use clap::{Parser, ValueEnum, value_parser};
use devstack::Server;
use tempfile::TempDir;
use tokio::signal::unix::{SignalKind, signal};

use crate::table::Table;

const SCARCE_STOCK: u64 = 1_000;

/// Measures seckill beside the baselines and the HTTP floor, and prints the medians.
#[derive(Parser)]
#[command(name = "scripts/bench", bin_name = "scripts/bench")]
struct Args {
    /// Buyers in each scenario.
    #[arg(long, default_value_t = 100_000, value_parser = value_parser!(u64).range(2 * SCARCE_STOCK..=1_000_000))]
    buyers: u64,
    /// How often to measure everything, each time on new servers.
    #[arg(long, default_value_t = 3, value_parser = value_parser!(u32).range(1..=25))]
    runs: u32,
    /// Measure one side only. The floor is always measured.
    #[arg(long)]
    only: Option<Only>,
    /// Also draw the headline figures into this SVG file.
    #[arg(long, value_name = "FILE")]
    chart: Option<PathBuf>,
    /// Instead, time each kind of request and command on a small shop and a large one.
    #[arg(long, exclusive = true)]
    shops: bool,
    /// Instead, measure seckill alone with up to 1,000,000 buyers and 1,000 sales.
    #[arg(long, exclusive = true)]
    scale: bool,
    /// Instead, measure a draw.
    #[arg(long, exclusive = true)]
    draw: bool,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Only {
    Product,
    Baseline,
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> anyhow::Result<()> {
    let args = Args::parse();
    let (mut interrupt, mut terminate) = (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
    // Dropping the measurement stops its servers and removes their data.
    tokio::select! {
        biased;
        _ = interrupt.recv() => anyhow::bail!("interrupted"),
        _ = terminate.recv() => anyhow::bail!("terminated"),
        done = args.run() => done,
    }
}

impl Args {
    async fn run(&self) -> anyhow::Result<()> {
        let table = match self {
            Self { shops: true, .. } => return shops::measure().await,
            Self { scale: true, .. } => return scale::measure().await,
            Self { draw: true, .. } => return draw::measure().await,
            _ => measure(self).await?,
        };
        let cores = std::thread::available_parallelism()?;
        println!("\nBuyers: {}. Runs: {}. Cores: {cores}. Each figure is a median.\n\n{table}", self.buyers, self.runs);
        self.chart.iter().try_for_each(|file| Ok(std::fs::write(file, chart::draw(&table))?))
    }
}

/// The sides take turns, so that a machine whose speed drifts treats them alike.
async fn measure(args: &Args) -> anyhow::Result<Table> {
    let mut table = Table::default();
    for run in 1..=args.runs {
        eprintln!("Run {run} of {}", args.runs);
        if args.only != Some(Only::Product) {
            baseline::measure(private_folder()?.path(), args.buyers, &mut table).await?;
        }
        baseline::measure_floor(private_folder()?.path(), &mut table).await?;
        if args.only != Some(Only::Baseline) {
            product::measure(private_folder()?.path(), args.buyers, &mut table).await?;
        }
    }
    Ok(table)
}

/// It will hold tokens and passwords.
fn private_folder() -> std::io::Result<TempDir> {
    tempfile::Builder::new().prefix("seckill-bench-").permissions(Permissions::from_mode(0o700)).tempdir()
}

/// The database of both sides.
fn start_mysql(dir: &Path) -> anyhow::Result<Server> {
    Server::mysql_with(dir, &["--innodb-buffer-pool-size=1G"])
}
