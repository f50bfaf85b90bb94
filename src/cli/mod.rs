//! The command line: a file for each subcommand, and the settings.

mod accounts;
mod audit;
mod cache;
mod connect;
mod dev;
mod serve;
mod settings;

use std::{io::IsTerminal, process::ExitCode};

use clap::{Parser, Subcommand};
use tracing_subscriber::{EnvFilter, filter::LevelFilter};

use self::connect::Patience;

/// A flash-sale server: exactly the stock, one order a buyer, nothing lost in a crash.
#[derive(Parser)]
#[command(version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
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
    /// Manage operators' accounts
    #[command(subcommand)]
    Admin(accounts::Admin),
    /// Manage load-test accounts
    #[command(subcommand)]
    Buyers(accounts::Buyers),
    /// Check every sale's books; exits with 0 only if they balance
    Audit(audit::Audit),
    /// Manage the cache
    #[command(subcommand)]
    Cache(cache::Cache),
}

#[tokio::main]
pub async fn main() -> ExitCode {
    let command = Cli::parse().command;
    start_logging(if matches!(command, Command::Dev(_) | Command::Serve(_) | Command::Worker(_)) {
        "info"
    } else {
        "warn"
    });
    let outcome = match command {
        Command::Dev(dev) => dev.run().await,
        Command::Serve(serve) => serve.run().await,
        Command::Worker(worker) => worker.run().await,
        Command::Migrate(database) => connect::database(&database, Patience::None).await.map(drop),
        Command::Admin(admin) => admin.run().await,
        Command::Buyers(buyers) => buyers.run().await,
        Command::Audit(audit) => audit.run().await,
        Command::Cache(cache) => cache.run().await,
    };
    outcome.map_or_else(
        |error| {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        },
        |()| ExitCode::SUCCESS,
    )
}

fn start_logging(level: &str) {
    let wanted = EnvFilter::try_from_default_env().unwrap_or_else(|_| EnvFilter::new(level));
    // lapin reports each failed attempt to connect, and at its finer levels prints frames with the password.
    let quiet = ["lapin", "amq_protocol", "amq_protocol_tcp"].map(|target| format!("{target}={}", LevelFilter::OFF));
    let filter = quiet.iter().flat_map(|directive| directive.parse()).fold(wanted, EnvFilter::add_directive);
    let terminal = std::io::stderr().is_terminal();
    tracing_subscriber::fmt().with_env_filter(filter).with_writer(std::io::stderr).with_ansi(terminal).init();
}
