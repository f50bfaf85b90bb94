//! `seckill doctor`: whether the three servers answer, and the settings that put data or a sale at risk.

use anyhow::ensure;
use clap::Args;
use redis_link::Link;

use super::{connect, settings::Servers};
use crate::{gate::Gate, store};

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
        let mysql = self.mysql(&mut namespace).await;
        let findings = [("MySQL", mysql), ("Redis", self.redis().await), ("RabbitMQ", self.rabbitmq(namespace).await)];
        let mut faults = 0;
        for (server, advice) in findings {
            let advice = advice.unwrap_or_else(|error| vec![format!("cannot be checked: {error}")]);
            faults += advice.len();
            if advice.is_empty() {
                println!("{server}: fine");
            }
            advice.iter().for_each(|advice| println!("{server}: {advice}"));
        }
        ensure!(faults == 0, "{faults} things need attention");
        Ok(())
    }

    async fn mysql(&self, namespace: &mut Option<String>) -> anyhow::Result<Vec<String>> {
        let database = &self.servers.stores.database;
        let pool = store::connect(&database.database_url, database.database_connections)?;
        *namespace = Some(store::prepare(&pool).await?.namespace);
        let mut advice = Vec::new();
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
        let link = Link::new(&self.servers.stores.redis_url)?;
        // It runs a script that calls INFO, which some access lists forbid.
        Gate::new(link.clone(), "doctor").head(Default::default()).await?;
        let mut advice = Vec::new();
        for primary in link.to_each_primary().await? {
            let primary = Gate::new(primary, "doctor");
            for rule in REDIS_RULES {
                advice.extend(judge(rule, &primary.server_setting(rule.0).await?));
            }
        }
        advice.sort();
        advice.dedup();
        Ok(advice)
    }

    async fn rabbitmq(&self, namespace: Option<String>) -> anyhow::Result<Vec<String>> {
        let namespace = namespace.ok_or_else(|| anyhow::anyhow!("the queue's name is kept in MySQL"))?;
        let mut letters = connect::queue(&self.servers, &namespace)?.dead_letters().await?;
        let has_dead_letters = letters.next().await?.is_some();
        letters.close().await;
        Ok(has_dead_letters
            .then(|| "there are dead letters; see `seckill dead-letters list`".into())
            .into_iter()
            .collect())
    }
}

fn judge((name, safe, risk): Rule, value: &str) -> Option<String> {
    (!safe.contains(&value)).then(|| format!("{name} is {value}, so {risk}; set it to {}", safe[0]))
}
