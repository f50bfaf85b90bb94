//! Redis: the gate in front of the ledger, and the counters of access limits. All their keys and Lua are here.

mod codec;
mod upkeep;

use std::{fmt::Display, sync::Arc, time::Duration};

use redis_link::{
    Event, Link,
    redis::{RedisResult, Script, ScriptInvocation, cmd},
};
use time::OffsetDateTime;
pub use upkeep::{Merge, Shutting};

use crate::domain::{AccountId, Batch, BatchId, BuyerState, Money, OrderId, Rate, Refusal, SaleId, Terms, Units};

const REFUSALS_LIFETIME_S: u32 = 7 * 86_400;

macro_rules! script {
    ($file:literal) => {{
        static SCRIPT: std::sync::LazyLock<redis_link::redis::Script> = std::sync::LazyLock::new(|| {
            let parts = [redis_link::LUA_PRELUDE, include_str!("common.lua"), include_str!($file)];
            redis_link::redis::Script::new(&parts.concat())
        });
        &*SCRIPT
    }};
}
use script;

/// Where a method returns `None`, the sale's gate is closed: missing, being rebuilt, or possibly out of date.
#[derive(Clone)]
pub struct Gate {
    link: Link,
    namespace: Arc<str>,
    channel: Arc<str>,
}

/// A gate without its buyers.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Head {
    pub now: OffsetDateTime,
    pub terms: Terms,
    pub held: Units,
    /// Batches that are reserved and not yet settled.
    pub batches: u64,
    pub seq: u64,
    /// Whether it was lowered or shut by a transaction that has not reported its commit.
    pub lowering: bool,
    /// Whether its free units are kept for a waitlist or a draw.
    pub is_shut: bool,
}

pub struct States {
    pub each: Vec<Option<BuyerState>>,
    /// Whether the sale has ever had a waitlist or is a draw, of which only the ledger knows.
    pub ledger_knows_more: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Verdict {
    Accepted,
    Refused(Refusal),
    OverMaxPerBuyer,
}

pub struct Reserved {
    pub verdicts: Vec<Verdict>,
    pub sold_out: bool,
    /// The accepted attempts, if there are any.
    pub batch: Option<Batch>,
}

pub enum News<'a> {
    /// These buyers have these orders, which spares their polls a read.
    Ordered(SaleId, Vec<(AccountId, OrderId)>),
    /// Some buyers' results changed.
    Settled(SaleId),
    /// So may have the terms, or whether units are left.
    Changed(SaleId),
    /// Sessions began. It has their names, separated by spaces.
    SignedIn(&'a str),
}

impl Gate {
    pub fn new(link: Link, namespace: &str) -> Self {
        Self { link, namespace: namespace.into(), channel: format!("{namespace}:news").into() }
    }

    pub async fn ping(&self) -> RedisResult<()> {
        self.link.ping().await
    }

    pub async fn server_setting(&self, name: &str) -> RedisResult<String> {
        self.link.query::<(String, String)>(cmd("CONFIG").arg("GET").arg(name)).await.map(|(_, value)| value)
    }

    pub async fn try_writing(&self) -> RedisResult<()> {
        self.link.query(cmd("SETEX").arg(format!("{}:probe", self.namespace)).arg(1).arg("")).await
    }

    /// The gate's key and the outbox's. They share a hash tag, so a cluster keeps them on one shard.
    fn keys(&self, sale: SaleId) -> [String; 2] {
        ["gate", "outbox"].map(|part| self.key(sale, part))
    }

    pub fn key(&self, sale: SaleId, part: &str) -> String {
        format!("{}:{{sale:{sale}}}:{part}", self.namespace)
    }

    fn on<'a>(&self, sale: SaleId, script: &'a Script) -> ScriptInvocation<'a> {
        script.key(&self.keys(sale))
    }

    pub async fn head(&self, sale: SaleId) -> RedisResult<Option<Head>> {
        let head: Option<[i64; 15]> = self.link.run(&self.on(sale, script!("head.lua"))).await?;
        head.map(codec::head).transpose()
    }

    /// Takes at most [`Batch::MAX_BUYERS`] attempts. With a `price`, it refuses them at any other.
    pub async fn reserve(
        &self,
        sale: SaleId,
        price: Option<Money>,
        attempts: &[(AccountId, Units)],
    ) -> RedisResult<Option<Reserved>> {
        let mut script = self.on(sale, script!("reserve.lua"));
        script.arg(&*self.channel).arg(sale.0).arg(BatchId(rand::random::<u64>() >> 11).0);
        script.arg(price.map(|price| price.to_string()).unwrap_or_default());
        for (buyer, quantity) in attempts {
            script.arg(buyer.0).arg(quantity.0);
        }
        let Some((letters, left, entry)) = self.link.run::<Option<(String, i64, Option<String>)>>(&script).await?
        else {
            return Ok(None);
        };
        let verdicts = letters.bytes().map(codec::verdict).collect::<RedisResult<_>>()?;
        Ok(Some(Reserved { verdicts, sold_out: left <= 0, batch: entry.as_deref().map(codec::batch).transpose()? }))
    }

    /// Takes at most [`Batch::MAX_BUYERS`] buyers.
    pub async fn states(&self, sale: SaleId, buyers: &[AccountId]) -> RedisResult<Option<States>> {
        let mut script = self.on(sale, script!("states.lua"));
        for buyer in buyers {
            script.arg(buyer.0);
        }
        let Some((ledger_knows_more, states)) = self.link.run::<Option<(bool, Vec<Option<String>>)>>(&script).await?
        else {
            return Ok(None);
        };
        let decode = |state: Option<String>| state.as_deref().map(codec::state).transpose();
        Ok(Some(States { each: states.into_iter().map(decode).collect::<RedisResult<_>>()?, ledger_knows_more }))
    }

    /// For each subject, how long it must wait if it is over `rate`. Without `counting` it only looks.
    pub async fn count(
        &self,
        limit: &str,
        rate: Rate,
        subjects: &[impl Display],
        counting: bool,
    ) -> RedisResult<Vec<Option<Duration>>> {
        let keys = ["newer", "older"].map(|part| format!("{}:{{limit:{limit}}}:{part}", self.namespace));
        let mut script = script!("count.lua").key(&keys);
        script.arg(rate.count).arg(rate.window.as_millis() as u64).arg(counting);
        for subject in subjects {
            script.arg(subject.to_string());
        }
        let waits_ms: Vec<u64> = self.link.run(&script).await?;
        Ok(waits_ms.into_iter().map(|ms| (ms > 0).then(|| Duration::from_millis(ms))).collect())
    }

    pub async fn add_refusals(&self, sale: SaleId, counts: &[(&str, u64)]) -> RedisResult<()> {
        self.link.run(script!("tally.lua").key(self.key(sale, "refusals")).arg(REFUSALS_LIFETIME_S).arg(counts)).await
    }

    pub async fn refusals(&self, sale: SaleId) -> RedisResult<Vec<(String, u64)>> {
        self.link.query(cmd("HGETALL").arg(self.key(sale, "refusals"))).await
    }

    pub async fn announce_sessions(&self, names: &[String]) -> RedisResult<()> {
        self.link.query(cmd("PUBLISH").arg(&*self.channel).arg(format!("signed-in {}", names.join(" ")))).await
    }

    /// Runs until dropped. News can be lost, so whoever relies on it also looks for itself now and then.
    pub async fn listen(&self, mut hear: impl FnMut(News<'_>)) {
        let on_event = |event: Event<'_>| {
            if let Event::Message(message) = event
                && let Some(news) = codec::news(message)
            {
                hear(news);
            }
        };
        self.link.listen(&self.channel, on_event).await;
    }
}
