//! The command line: a file for each subcommand, and the settings.

mod accounts;
mod after_restore;
mod audit;
mod cache;
mod connect;
mod dead_letters;
mod demo;
mod dev;
mod doctor;
mod draw;
mod drill;
mod feed;
mod merchant;
mod private_servers;
mod prometheus;
mod serve;
mod settings;

use std::{io::IsTerminal, num::NonZeroUsize, process::ExitCode};

use clap::{CommandFactory, Parser, Subcommand};
use clap_complete::{Generator, Shell};
use tracing_subscriber::{EnvFilter, filter::LevelFilter};

use self::connect::Patience;

/// A flash-sale server: exactly the stock, one order a buyer, nothing lost in a crash.
#[derive(Parser)]
#[command(version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    /// Threads for requests and orders [default: one less than the cores, and at least 1]
    #[arg(long, global = true, env = "SECKILL_THREADS", value_name = "COUNT", help_heading = "Process")]
    threads: Option<NonZeroUsize>,
}

#[derive(Subcommand)]
enum Command {
    /// Run a demo shop on private MySQL, Redis and RabbitMQ servers
    Dev(dev::Dev),
    /// Serve HTTP, and settle orders too unless told not to
    Serve(serve::Serve),
    /// Settle orders
    Worker(serve::Worker),
    /// Bring the database's tables up to date; the other commands do so too
    Migrate(settings::Database),
    /// Make a database that was put back to a backup safe to start on. Stop every node first
    AfterRestore(after_restore::AfterRestore),
    /// Manage operators' accounts
    #[command(subcommand)]
    Admin(accounts::Admin),
    /// Manage load-test accounts
    #[command(subcommand)]
    Buyers(accounts::Buyers),
    /// Check every sale's books; exits with 0 only if they balance
    Audit(audit::Audit),
    /// Check the three servers, and their settings that put data at risk
    Doctor(doctor::Doctor),
    /// List or replay the messages that no worker could use
    #[command(subcommand)]
    DeadLetters(dead_letters::DeadLetters),
    /// Break a private shop in many ways while a crowd buys, and check every promise
    Drill(drill::Drill),
    /// Check a draw
    #[command(subcommand)]
    Draw(draw::Draw),
    /// Bring tables in from other databases and from files
    #[command(subcommand)]
    Feed(feed::Feed),
    /// Manage the cache
    #[command(subcommand)]
    Cache(cache::Cache),
    /// Print a script that completes commands and flags in a shell
    Completions { shell: Shell },
}

pub fn main() -> ExitCode {
    let Cli { command, threads } = Cli::parse();
    let is_role = matches!(command, Command::Dev(_) | Command::Serve(_) | Command::Worker(_));
    // The drill's own connections suffer its faults too, which is no news.
    let is_drill = matches!(command, Command::Drill(_));
    start_logging(if is_role {
        "info"
    } else if is_drill {
        "error"
    } else {
        "warn"
    });
    match runtime(threads).and_then(|runtime| runtime.block_on(command.run())) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}

/// A core is left for the kernel, password hashing and neighbours: threads that compete for one cost more than they add.
fn runtime(threads: Option<NonZeroUsize>) -> anyhow::Result<tokio::runtime::Runtime> {
    let threads = threads.map_or((std::thread::available_parallelism()?.get() - 1).max(1), NonZeroUsize::get);
    Ok(tokio::runtime::Builder::new_multi_thread().worker_threads(threads).enable_all().build()?)
}

impl Command {
    async fn run(self) -> anyhow::Result<()> {
        match self {
            Self::Dev(dev) => dev.run().await,
            Self::Serve(serve) => serve.run().await,
            Self::Worker(worker) => worker.run().await,
            Self::Migrate(database) => connect::database(&database, Patience::None).await.map(drop),
            Self::AfterRestore(after) => after.run().await,
            Self::Admin(admin) => admin.run().await,
            Self::Buyers(buyers) => buyers.run().await,
            Self::Audit(audit) => audit.run().await,
            Self::Doctor(doctor) => doctor.run().await,
            Self::DeadLetters(letters) => letters.run().await,
            Self::Drill(drill) => drill.run().await,
            Self::Draw(draw) => draw.run(),
            Self::Feed(feed) => feed.run().await,
            Self::Cache(cache) => cache.run().await,
            Self::Completions { shell } => Ok(shell.try_generate(&completable(), &mut std::io::stdout())?),
        }
    }
}

fn completable() -> clap::Command {
    let mut command = Cli::command().bin_name("seckill");
    command.build();
    command
}

fn start_logging(level: &str) {
    let wanted = EnvFilter::try_from_default_env().unwrap_or_else(|_| EnvFilter::new(level));
    // lapin reports each failed attempt to connect, and at its finer levels prints frames with the password.
    let quiet = ["lapin", "amq_protocol", "amq_protocol_tcp"].map(|target| format!("{target}={}", LevelFilter::OFF));
    let filter = quiet.iter().flat_map(|directive| directive.parse()).fold(wanted, EnvFilter::add_directive);
    let terminal = std::io::stderr().is_terminal();
    tracing_subscriber::fmt().with_env_filter(filter).with_writer(std::io::stderr).with_ansi(terminal).init();
}
