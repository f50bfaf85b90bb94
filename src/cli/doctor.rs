//! `seckill doctor`: whether the three servers answer and take writes, and the settings that put data or a sale at risk.
//! It changes no table.

use std::time::Duration;

use anyhow::{Context, ensure};
use clap::Args;
use redis_link::Link;

use super::{connect, settings::Servers};
use crate::{domain::SaleId, gate::Gate, queue::Message, store};

const PATIENCE: Duration = Duration::from_secs(15);
/// No sale has this id, so trying things on it changes nothing.
const NO_SALE: SaleId = SaleId(0);

/// A setting, the values that are safe, and what another one risks. The first safe value is the one to advise.
type Rule = (&'static str, &'static [&'static str], &'static str);

const MYSQL_RULES: [Rule; 2] = [
    ("innodb_flush_log_at_trx_commit", &["1", "3"], "a crash can lose committed orders and payments"),
    ("read_only", &["OFF"], "no order can be written"),
];
const REDIS_RULES: [Rule; 2] = [
    ("appendonly", &["yes"], "after a restart every gate and session is read from MySQL again"),
    ("maxmemory-policy", &["noeviction"], "when memory is short, gates are dropped in the middle of a sale"),
];

#[derive(Args)]
pub struct Doctor {
    #[command(flatten)]
    servers: Servers,
}

impl Doctor {
    pub async fn run(self) -> anyhow::Result<()> {
        let mut namespace = None;
        let faults = report("MySQL", self.mysql(&mut namespace)).await
            + report("Redis", self.redis()).await
            + report("RabbitMQ", self.rabbitmq(namespace)).await;
        ensure!(faults == 0, "{faults} things need attention");
        Ok(())
    }

    async fn mysql(&self, namespace: &mut Option<String>) -> anyhow::Result<Vec<String>> {
        let database = &self.servers.stores.database;
        let pool = store::connect(&database.database_url, database.database_connections)?;
        *namespace = store::installed(&pool).await?.map(|installation| installation.namespace);
        let mut advice = Vec::new();
        if namespace.is_none() {
            advice.push("the database lacks this version's tables; check the URL, or run `seckill migrate`".into());
        }
        for rule in MYSQL_RULES {
            advice.extend(judge(rule, &store::server_setting(&pool, rule.0).await?));
        }
        if store::server_setting(&pool, "log_bin").await? == "ON" {
            let rule: Rule = ("sync_binlog", &["1"], "a crash can keep committed orders from the replicas");
            advice.extend(judge(rule, &store::server_setting(&pool, rule.0).await?));
        }
        Ok(advice)
    }

    async fn redis(&self) -> anyhow::Result<Vec<String>> {
        let (url, mut advice) = (&self.servers.stores.redis_url, Vec::new());
        let link = Link::new(url)?;
        for primary in link.to_each_primary().await? {
            let primary = Gate::new(primary, "doctor");
            for rule in REDIS_RULES {
                advice.extend(judge(rule, &primary.server_setting(rule.0).await?));
            }
            if primary.server_setting("cluster-enabled").await? == "yes" && !url.contains("+cluster://") {
                return Ok(vec!["it is a node of a cluster; begin the URL with redis+cluster://".into()]);
            }
        }
        advice.sort();
        advice.dedup();
        let gate = Gate::new(link, "doctor");
        if let Err(error) = gate.head(NO_SALE).await.map(drop).and(gate.try_writing().await) {
            advice.push(format!(
                "it refuses what a sale needs ({error}); check maxmemory, and that the user may run scripts and INFO"
            ));
        }
        Ok(advice)
    }

    async fn rabbitmq(&self, namespace: Option<String>) -> anyhow::Result<Vec<String>> {
        let queue = connect::queue(&self.servers, &namespace.context("the queue's name is kept in MySQL")?)?;
        // This one gives the reason if it cannot connect.
        queue.dead_letters().await?.close().await;
        let (publisher, mut advice) = (queue.publisher().await, Vec::new());
        if publisher.dead_letter_count().await.is_some_and(|count| count > 0) {
            advice.push("there are dead letters; see `seckill dead-letters list`".into());
        }
        if publisher.publish(&[Message::Rebuild { sale: NO_SALE, token: String::new() }]).await.is_err() {
            advice.push("it confirms no message; look for a memory or disk alarm, and for nodes that are down".into());
        }
        Ok(advice)
    }
}

/// Prints a server's findings, and returns how many there are.
async fn report(server: &str, check: impl Future<Output = anyhow::Result<Vec<String>>>) -> usize {
    let advice = tokio::time::timeout(PATIENCE, check).await.context("it does not answer").flatten();
    let advice = advice.unwrap_or_else(|error| {
        // Most errors repeat their cause, and a context does not.
        let (outer, cause) = (error.to_string(), error.root_cause().to_string());
        vec![format!("cannot be checked: {}", if outer.contains(&cause) { outer } else { format!("{outer}: {cause}") })]
    });
    if advice.is_empty() {
        println!("{server}: fine");
    }
    advice.iter().for_each(|advice| println!("{server}: {advice}"));
    advice.len()
}

fn judge((name, safe, risk): Rule, value: &str) -> Option<String> {
    (!safe.contains(&value)).then(|| format!("{name} is {value}, so {risk}; set it to {}", safe[0]))
}
