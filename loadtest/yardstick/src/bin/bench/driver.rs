//! Runs `stampede` for each scenario, and refuses a figure unless the work behind it was done.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
    process::Stdio,
};

use anyhow::{Context, ensure};
use serde::Deserialize;
use tokio::process::Command;

use crate::table::{Figure, Side, Table};

const HAMMER_SECONDS: &str = "3";
/// Keeps a small crowd under the default limit of 50 result polls in 5 s.
const POLL_ROUNDS: &str = "30";
const ARRIVALS_PER_S: &str = "5000";
const RUSH_ANSWERS: [&str; 3] = ["buy 202", "buy 409 sold_out", "path 409 sold_out"];

/// A server under test.
pub struct Target<'a> {
    pub side: Side,
    pub port: u16,
    /// The CPU seconds that each of its processes has used so far.
    pub cpu_seconds: &'a dyn Fn() -> Vec<f64>,
}

/// A sale, and the file with the tokens of the buyers who want it.
pub struct Sale {
    pub id: u64,
    /// How many sales share the crowd and the stock. Their ids follow this one's.
    pub count: u64,
    pub stock: u64,
    pub tokens: PathBuf,
}

#[derive(Debug, Deserialize)]
pub struct Report {
    answers: BTreeMap<String, u64>,
    results: BTreeMap<String, u64>,
    orders: u64,
    pub orders_per_s: f64,
    pub accepted_per_s: f64,
    answered_per_s: f64,
    p50_ms: f64,
    p99_ms: f64,
    #[serde(skip)]
    pub cpu_seconds: Vec<f64>,
}

impl Target<'_> {
    pub async fn scarce(&self, sale: &Sale, table: &mut Table) -> anyhow::Result<()> {
        table.add(Figure::ScarceAnswers, self.side, self.rush(sale).await?.answered_per_s);
        Ok(())
    }

    /// Returns each process's CPU microseconds per order.
    pub async fn plenty(&self, sale: &Sale, table: &mut Table) -> anyhow::Result<Vec<f64>> {
        let report = self.rush(sale).await?;
        let micros: Vec<f64> = report.cpu_seconds.iter().map(|seconds| seconds * 1e6 / sale.stock as f64).collect();
        table.add(Figure::Orders, self.side, report.orders_per_s);
        table.add(Figure::Accepted, self.side, report.accepted_per_s);
        table.add(Figure::P99, self.side, report.p99_ms);
        table.add(Figure::OrderCpu, self.side, micros.iter().sum());
        Ok(micros)
    }

    pub async fn steady(&self, sale: &Sale, table: &mut Table) -> anyhow::Result<()> {
        let report = self.rush_with(sale, &["--rate", ARRIVALS_PER_S]).await?;
        table.add(Figure::SteadyP50, self.side, report.p50_ms);
        table.add(Figure::SteadyP99, self.side, report.p99_ms);
        Ok(())
    }

    pub async fn poll(&self, sale: &Sale, table: &mut Table) -> anyhow::Result<()> {
        let target = format!("/api/sales/{}/result", sale.id);
        let report = self.hammer(&sale.tokens, &[&target, "--rounds", POLL_ROUNDS], "get 200").await?;
        table.add(Figure::Polls, self.side, report.answered_per_s);
        Ok(())
    }

    pub async fn sold_out(&self, sale: &Sale, table: &mut Table) -> anyhow::Result<()> {
        let report = self.hammer(&sale.tokens, &[&format!("/api/sales/{}/path", sale.id)], "get 409 sold_out").await?;
        let answers: u64 = report.answers.values().sum();
        table.add(Figure::SoldOutAnswers, self.side, report.answered_per_s);
        table.add(Figure::SoldOutCpu, self.side, report.cpu_seconds.iter().sum::<f64>() * 1e6 / answers as f64);
        Ok(())
    }

    pub async fn read(&self, figure: Figure, target: &str, tokens: &Path, table: &mut Table) -> anyhow::Result<()> {
        table.add(figure, self.side, self.hammer(tokens, &[target], "get 200").await?.answered_per_s);
        Ok(())
    }

    /// Entries a second, with each buyer entering once.
    pub async fn enter(&self, draw: u64, tokens: &Path) -> anyhow::Result<f64> {
        let report = self
            .stampede(tokens, &["hammer", &format!("/api/sales/{draw}/entry"), "--method", "POST", "--rounds", "1"])
            .await?;
        ensure!(report.answers.keys().eq(["get 200"]), "entries were refused: {report:?}");
        Ok(report.answered_per_s)
    }

    pub async fn rush(&self, sale: &Sale) -> anyhow::Result<Report> {
        self.rush_with(sale, &[]).await
    }

    pub async fn rush_with(&self, sale: &Sale, options: &[&str]) -> anyhow::Result<Report> {
        // The deadline leaves room for a commit per order on a slow disk.
        let words = ["--seconds", "1800", "rush", &sale.id.to_string(), "--sales", &sale.count.to_string()];
        let report = self.stampede(&sale.tokens, &[&words, options].concat()).await?;
        let sold = report.orders == sale.stock && report.results == [("accepted ordered".into(), sale.stock)].into();
        let usual = report.answers.keys().all(|answer| RUSH_ANSWERS.contains(&answer.as_str()));
        ensure!(sold && usual, "{} gave wrong answers for {} units: {report:?}", self.side.name(), sale.stock);
        Ok(report)
    }

    async fn hammer(&self, tokens: &Path, words: &[&str], answer: &str) -> anyhow::Result<Report> {
        let report = self.stampede(tokens, &[&["--seconds", HAMMER_SECONDS, "hammer"], words].concat()).await?;
        ensure!(report.answers.keys().eq([answer]), "{} should answer only {answer}: {report:?}", self.side.name());
        Ok(report)
    }

    async fn stampede(&self, tokens: &Path, words: &[&str]) -> anyhow::Result<Report> {
        let mut command = Command::new(sibling("stampede")?);
        command.args(["--addr", &format!("127.0.0.1:{}", self.port), "--tokens"]).arg(tokens).args(words);
        let before = (self.cpu_seconds)();
        let mut report: Report = serde_json::from_str(&output_of(&mut command).await?)?;
        report.cpu_seconds = (self.cpu_seconds)().iter().zip(before).map(|(after, before)| after - before).collect();
        Ok(report)
    }
}

/// A program that was built together with this one.
pub fn sibling(name: &str) -> anyhow::Result<PathBuf> {
    let program = std::env::current_exe()?.with_file_name(name);
    ensure!(program.exists(), "{} is not built: run scripts/bench", program.display());
    Ok(program)
}

/// Runs a command that must succeed, and returns what it printed.
pub async fn output_of(command: &mut Command) -> anyhow::Result<String> {
    // Not the command's `Debug` form, which shows the passwords in its environment.
    let words = std::iter::once(command.as_std().get_program()).chain(command.as_std().get_args());
    let name = words.map(|word| word.to_string_lossy()).collect::<Vec<_>>().join(" ");
    let child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).kill_on_drop(true).spawn();
    let output = child.with_context(|| format!("cannot run {name}"))?.wait_with_output().await?;
    let (stdout, stderr) = (String::from_utf8(output.stdout)?, String::from_utf8_lossy(&output.stderr));
    ensure!(output.status.success(), "{name} failed ({}):\n{stdout}{stderr}", output.status);
    Ok(stdout)
}
