//! What makes a local copy valid: its group has not been evicted, and the node would have heard if it had.

use std::{
    sync::atomic::{AtomicU32, AtomicU64, Ordering::SeqCst},
    time::Duration,
};

use crate::Group;

const STRIPES: usize = 1 << 16;

/// How long the local level is trusted after the subscription last proved complete.
const TRUST: Duration = Duration::from_millis(900);

/// A reading of a clock that is cheap to read and a few milliseconds coarse.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub(crate) struct Tick(u64);

impl Tick {
    #[inline]
    pub fn now() -> Self {
        Self(coarsetime::Instant::now_without_cache_update().as_ticks())
    }

    pub fn after(self, duration: Duration) -> Self {
        Self(self.0 + coarsetime::Duration::from(duration).as_ticks())
    }
}

#[derive(Default)]
pub(crate) struct Trust(AtomicU64);

impl Trust {
    pub fn renew(&self, caught_up: std::time::Instant) {
        self.0.store(Tick::now().after(TRUST.saturating_sub(caught_up.elapsed())).0, SeqCst);
    }

    pub fn withdraw(&self) {
        self.0.store(0, SeqCst);
    }

    #[inline]
    pub fn holds(&self, now: Tick) -> bool {
        now.0 < self.0.load(SeqCst)
    }
}

/// Eviction counters of one table. Groups share a fixed number of them, so no index grows with the groups.
pub(crate) struct Versions {
    clears: AtomicU32,
    stripes: Box<[AtomicU32]>,
}

/// A group's version, taken before a load. Whatever is stored under an outdated stamp is never served.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Stamp {
    stripe: u16,
    version: u32,
}

/// The same on every node, so that it can be published in place of the group.
pub(crate) fn stripe(group: &Group) -> u16 {
    crc32fast::hash(group.0.as_bytes()) as u16
}

impl Versions {
    pub fn new() -> Self {
        Self { clears: AtomicU32::new(0), stripes: (0..STRIPES).map(|_| AtomicU32::new(0)).collect() }
    }

    #[inline]
    pub fn stamp(&self, stripe: u16) -> Stamp {
        let version = self.clears.load(SeqCst).wrapping_add(self.stripes[usize::from(stripe)].load(SeqCst));
        Stamp { stripe, version }
    }

    #[inline]
    pub fn is_current(&self, stamp: Stamp) -> bool {
        self.stamp(stamp.stripe) == stamp
    }

    /// `None` evicts every group.
    pub fn evict(&self, stripes: Option<&[u16]>) {
        let Some(stripes) = stripes else {
            self.clears.fetch_add(1, SeqCst);
            return;
        };
        for &stripe in stripes {
            self.stripes[usize::from(stripe)].fetch_add(1, SeqCst);
        }
    }
}
