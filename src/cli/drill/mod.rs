//! `seckill drill`: a crowd on a private stack, one fault after another, and a judge.

mod client;
mod crowd;
mod fairness;
mod faults;
mod judge;
mod rig;

use std::time::{Duration, Instant};

use anyhow::ensure;
use clap::{Args, ValueEnum};
use futures_util::future::join_all;
use rand::{SeedableRng, rngs::StdRng};
use tokio::time::sleep;

use self::{client::Client, crowd::Plan, fairness::Kind, faults::Fault, judge::Verdict, rig::Rig};
use super::serve::stop_signal;
use crate::domain::SaleId;

const BUYERS: usize = 300;
const PAY_WITHIN_S: u32 = 3;
const PROBES: usize = 200;
/// The crowd is buying for this long before the fault.
const LEAD: Duration = Duration::from_secs(1);
const PATIENCE: Duration = Duration::from_secs(40);
const SHORT: [Fault; 3] = [Fault::KillWorker, Fault::EmptyRedis, Fault::CutMysql];

#[derive(Args)]
pub struct Drill {
    /// Decides when each buyer comes and what they do
    #[arg(long, default_value_t = 1)]
    seed: u64,
    /// Only three quick faults
    #[arg(long, conflicts_with = "faults")]
    short: bool,
    /// What kind of sale the crowd comes to
    #[arg(long, value_name = "KIND", default_value = "race")]
    sale: Kind,
    /// The faults to inject; all if none is named
    faults: Vec<Fault>,
    /// Damage the ledger before each judgement, to see the judge fail
    #[arg(long, value_name = "HOW")]
    sabotage: Option<Sabotage>,
}

#[derive(Clone, Copy, ValueEnum)]
enum Sabotage {
    /// Give an order more units than the sale has
    Tamper,
    /// Remove the order of an accepted reservation
    Remove,
}

impl Drill {
    pub async fn run(self) -> anyhow::Result<()> {
        let stopping = stop_signal()?;
        // Dropping the drill stops its processes and removes their data.
        stopping.run_until_cancelled(self.drill()).await.unwrap_or_else(|| Err(anyhow::anyhow!("interrupted")))
    }

    async fn drill(&self) -> anyhow::Result<()> {
        let mut faults = match (self.short, &self.faults[..]) {
            (true, _) => SHORT.to_vec(),
            (false, []) => Fault::value_variants().to_vec(),
            (false, named) => named.to_vec(),
        };
        faults.sort();
        let mut rig = Rig::start().await?;
        let (client, tokens) = (rig.client().await?, rig.buyers(BUYERS + PROBES)?);
        let (mut rng, mut breaches) = (StdRng::seed_from_u64(self.seed), 0);
        println!(
            "{:<20} {:>8} {:>5} {:>8} {:>8} {:>10}",
            "fault", "accepted", "lost", "oversold", "stranded", "recovery s"
        );
        for &fault in &faults {
            fault.prepare(&mut rig)?;
            let plans: Vec<Plan> =
                tokens[..BUYERS].iter().map(|token| Plan::draw(token, self.sale, &mut rng)).collect();
            let verdict = self.round(&mut rig, &client, fault, &plans, &tokens[BUYERS..]).await?;
            let Verdict { accepted, lost, oversold, stranded, recovery, other } = &verdict;
            let (name, recovery) = (fault.name(), recovery.as_secs_f64());
            println!("{name:<20} {accepted:>8} {lost:>5} {oversold:>8} {stranded:>8} {recovery:>10.1}");
            other.iter().for_each(|(breach, count)| println!("  BREACH: {breach} ({count})"));
            breaches += usize::from(!verdict.holds());
        }
        if breaches > 0 {
            eprintln!("The logs are in {}", rig.keep_logs()?.display());
        }
        ensure!(
            breaches == 0,
            "a promise was broken under {breaches} of {} faults, with seed {}",
            faults.len(),
            self.seed
        );
        println!("every promise held");
        Ok(())
    }

    async fn round(
        &self,
        rig: &mut Rig,
        client: &Client,
        fault: Fault,
        plans: &[Plan],
        probes: &[String],
    ) -> anyhow::Result<Verdict> {
        let (stock, draw_in) = (self.sale.stock(), (self.sale == Kind::Draw).then(|| self.sale.span()));
        let sale = client.open_sale(stock, Some(PAY_WITHIN_S), draw_in).await?;
        let probe_sale = loop {
            let other = client.open_sale(PROBES as u32, None, None).await?;
            if rig.are_on_one_shard(SaleId(sale), SaleId(other))? {
                break other;
            }
        };
        // In a task of its own, because stopping and starting a process blocks this one.
        let crowd: Vec<_> = plans.iter().map(|plan| tokio::spawn(plan.clone().act(client.clone(), sale))).collect();
        sleep(LEAD).await;
        fault.inject_and_heal(rig, client, sale).await?;
        let recovery = time_to_sell(client, probe_sale, probes).await;
        let records = join_all(crowd).await.into_iter().collect::<Result<Vec<_>, _>>()?;

        let deadline = Instant::now() + PATIENCE;
        let evidence = loop {
            let is_drawn = self.sale != Kind::Draw || fairness::record(client, sale).await.is_some();
            let evidence = rig.evidence(client, sale).await;
            if (is_drawn && evidence.as_ref().is_ok_and(|evidence| evidence.is_at_rest(stock)))
                || Instant::now() > deadline
            {
                break evidence?;
            }
            sleep(Duration::from_millis(250)).await;
        };
        let evidence = match self.sabotage {
            Some(sabotage) => rig.sabotage(sale, sabotage).await.map(|()| rig.evidence(client, sale))?.await?,
            None => evidence,
        };
        let mut verdict = judge::judge(fault.allowances(), stock, &records, &evidence, recovery);
        for breach in fairness::breaches(client, sale, self.sale, &records, evidence.held() < stock).await {
            *verdict.other.entry(breach).or_default() += 1;
        }
        Ok(verdict)
    }
}

/// How long until each web node has taken a new buyer all the way to an order.
async fn time_to_sell(client: &Client, sale: u64, tokens: &[String]) -> Duration {
    let healed = Instant::now();
    let through = async |(node, tokens): (usize, &[String])| {
        for token in tokens.iter().cycle().take_while(|_| healed.elapsed() < PATIENCE) {
            if client.only(node).wins(sale, token).await {
                return;
            }
            sleep(Duration::from_millis(200)).await;
        }
    };
    join_all(tokens.chunks(tokens.len() / 2).enumerate().map(through)).await;
    healed.elapsed()
}
