//! The Redis level. A group is one hash, so evicting it is one delete and needs no index.

use std::{sync::LazyLock, time::Duration};

use redis_link::{
    LUA_PRELUDE, Link,
    redis::{self, RedisResult, Script},
};

use crate::Group;

static READ: LazyLock<Script> = LazyLock::new(|| Script::new(&[LUA_PRELUDE, include_str!("read.lua")].concat()));
static FILL: LazyLock<Script> = LazyLock::new(|| Script::new(&[LUA_PRELUDE, include_str!("fill.lua")].concat()));
static EVICT: LazyLock<Script> = LazyLock::new(|| Script::new(include_str!("evict.lua")));

/// One table's keys. They share a hash tag, so that a batch is one script on a cluster too.
pub(crate) struct Remote {
    link: Link,
    generation: String,
}

/// Where an entry lives.
pub(crate) struct Address {
    pub group: Group,
    pub field: String,
}

pub(crate) struct Reading {
    pub lease: Vec<u8>,
    /// The encoded value and how long it has left.
    pub entry: Option<(String, Duration)>,
}

pub(crate) struct Filling<'a> {
    pub address: &'a Address,
    pub lease: &'a [u8],
    pub lifetime: Duration,
    pub value: String,
}

impl Remote {
    pub fn new(link: Link, namespace: &str, prefix: &str) -> Self {
        Self { link, generation: format!("{namespace}:{{{prefix}}}") }
    }

    fn key(&self, group: &Group) -> String {
        [&self.generation, ":", &group.0].concat()
    }

    pub async fn read(&self, addresses: impl Iterator<Item = &Address>) -> RedisResult<Vec<Reading>> {
        let mut script = READ.key(&self.generation);
        script.arg(format!("{:012x}", rand::random::<u64>() >> 16));
        for address in addresses {
            script.key(self.key(&address.group)).arg(&address.field);
        }
        let mut reply = self.link.run::<Vec<redis::Value>>(&script).await?.into_iter();
        let now_ms: u64 = redis::from_redis_value(reply.next().unwrap_or(redis::Value::Nil))?;
        let mut readings = Vec::with_capacity(reply.len() / 2);
        while let (Some(lease), Some(entry)) = (reply.next(), reply.next()) {
            let entry = redis::from_redis_value(entry).ok().flatten().and_then(|entry| unwrap_entry(entry, now_ms));
            readings.push(Reading { lease: redis::from_redis_value(lease)?, entry });
        }
        Ok(readings)
    }

    /// Says of each filling whether it was stored.
    pub async fn fill(&self, fillings: &[Filling<'_>]) -> RedisResult<Vec<bool>> {
        let mut script = FILL.prepare_invoke();
        for Filling { address, lease, lifetime, value } in fillings {
            let lifetime_ms = lifetime.as_millis().max(1) as u64;
            script.key(self.key(&address.group)).arg(lease).arg(&address.field).arg(lifetime_ms).arg(value);
        }
        self.link.run(&script).await
    }

    /// `None` evicts every group.
    pub async fn evict(&self, groups: Option<&[Group]>, channel: &str, notice: &str) -> RedisResult<()> {
        let mut script = EVICT.prepare_invoke();
        match groups {
            Some(groups) => script.key(groups.iter().map(|group| self.key(group)).collect::<Vec<_>>()),
            None => script.key(&self.generation),
        };
        self.link.run(script.arg(channel).arg(notice)).await
    }
}

/// An entry is its expiry in milliseconds, a space and the value.
fn unwrap_entry(mut entry: String, now_ms: u64) -> Option<(String, Duration)> {
    let space = entry.find(' ')?;
    let left_ms = entry[..space].parse::<u64>().ok()?.checked_sub(now_ms)?;
    entry.drain(..=space);
    Some((entry, Duration::from_millis(left_ms)))
}
