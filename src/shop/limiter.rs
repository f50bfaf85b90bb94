//! Counts requests in fixed windows, each beginning with its subject's first request.

use std::{
    collections::HashMap,
    fmt,
    hash::{BuildHasher, RandomState},
    net::{IpAddr, Ipv6Addr},
    sync::Arc,
    time::{Duration, Instant},
};

use parking_lot::Mutex;

use super::{Error, Result, batcher::Batcher};
use crate::{
    domain::{AccountId, Login, Rate},
    gate::Gate,
};

const SHARDS: usize = 16;

/// Whose requests are counted.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Subject {
    Account(AccountId),
    /// A digest of an address, or of an address and a login. People type passwords into the login field too.
    Digest(u64),
}

impl Subject {
    pub fn address(address: IpAddr, login: Option<&Login>) -> Self {
        // One subscriber has a whole /64.
        let network = match address.to_canonical() {
            IpAddr::V4(v4) => v4.to_ipv6_mapped(),
            IpAddr::V6(v6) => Ipv6Addr::from_bits(v6.to_bits() & !u128::from(u64::MAX)),
        };
        let digest = blake3::hash(&[&network.octets(), login.map_or("", Login::as_str).as_bytes()].concat());
        Self::Digest(u64::from_be_bytes(*digest.as_bytes().first_chunk().expect("a hash has 32 bytes")))
    }
}

impl fmt::Display for Subject {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Account(id) => id.fmt(f),
            Self::Digest(digest) => write!(f, "#{digest:x}"),
        }
    }
}

#[derive(Clone)]
pub struct Limiter(Counts);

#[derive(Clone)]
enum Counts {
    Shared(Batcher<bool, Subject, Option<Duration>>),
    PerNode(Arc<NodeCounts>),
}

struct NodeCounts {
    rate: Rate,
    hasher: RandomState,
    shards: [Mutex<Shard>; SHARDS],
}

#[derive(Default)]
struct Shard {
    /// When each subject's window ends, and its count so far.
    windows: HashMap<Subject, (Instant, u32)>,
    next_sweep: Option<Instant>,
}

impl Limiter {
    pub(super) fn shared(gate: Gate, name: &'static str, rate: Rate) -> Self {
        let count = async |(gate, name, rate): (Gate, &'static str, Rate), counting, subjects: Vec<Subject>| {
            Ok(gate.count(name, rate, &subjects, counting).await?)
        };
        Self(Counts::Shared(Batcher::new("limits", (gate, name, rate), count)))
    }

    /// Counts in this process, with no I/O.
    pub fn per_node(rate: Rate) -> Self {
        Self(Counts::PerNode(Arc::new(NodeCounts { rate, hasher: RandomState::new(), shards: Default::default() })))
    }

    /// Counts a request, and refuses it if it is one too many.
    pub async fn admit(&self, subject: Subject) -> Result<()> {
        self.ask(subject, true).await
    }

    /// Refuses if one more would be too many, and counts nothing.
    pub async fn check(&self, subject: Subject) -> Result<()> {
        self.ask(subject, false).await
    }

    async fn ask(&self, subject: Subject, counting: bool) -> Result<()> {
        let wait = match &self.0 {
            Counts::Shared(redis) => redis.call(counting, subject).await?,
            Counts::PerNode(counts) => counts.ask(subject, counting, Instant::now()),
        };
        wait.map_or(Ok(()), |retry_after| Err(Error::RateLimited { retry_after }))
    }
}

impl NodeCounts {
    fn ask(&self, subject: Subject, counting: bool, now: Instant) -> Option<Duration> {
        let mut shard = self.shards[self.hasher.hash_one(subject) as usize % SHARDS].lock();
        let new_window = (now + self.rate.window, 0);
        if shard.next_sweep.is_none_or(|due| now >= due) {
            shard.windows.retain(|_, (ends, _)| *ends > now);
            shard.next_sweep = Some(new_window.0);
        }
        let window = shard.windows.entry(subject).or_insert(new_window);
        if window.0 <= now {
            *window = new_window;
        }
        let over = window.1 >= self.rate.count;
        window.1 = window.1.saturating_add(counting.into());
        over.then(|| window.0 - now)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_window_admits_its_count_and_then_says_how_long_to_wait() {
        let rate = Rate { count: 2, window: Duration::from_secs(5) };
        let counts = NodeCounts { rate, hasher: RandomState::new(), shards: Default::default() };
        let start = Instant::now();
        for (account, at_s, wait_s) in [(1, 0, None), (1, 1, None), (1, 2, Some(3)), (2, 2, None), (1, 5, None)] {
            let wait = counts.ask(Subject::Account(AccountId(account)), true, start + Duration::from_secs(at_s));
            assert_eq!(wait, wait_s.map(Duration::from_secs));
        }
    }

    #[test]
    fn an_ipv6_network_is_one_subject_and_mapped_ipv4_addresses_are_not() {
        let subject = |address: &str| Subject::address(address.parse().unwrap(), None);
        assert!(subject("2001:db8::1") == subject("2001:db8::ffff:2"));
        assert!(subject("::ffff:192.0.2.1") == subject("192.0.2.1"));
        assert!(subject("::ffff:192.0.2.1") != subject("::ffff:192.0.2.2"));
    }
}
