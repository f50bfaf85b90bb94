//! Sessions: a tower-sessions store over the cached DAO, and the quick way to learn whose a token is.

use std::{
    collections::{HashMap, HashSet},
    fmt,
    sync::Arc,
    time::Duration,
};

use async_trait::async_trait;
use parking_lot::Mutex;
use time::OffsetDateTime;
pub use tower_sessions::session::Id as Token;
use tower_sessions::{Session, SessionStore, session::Record, session_store};

use super::{Error, Result, batcher::Batcher};
use crate::{
    domain::{Batch, Identity},
    gate::Gate,
    store::{SessionDao, SessionRow, TokenHash},
};

const IDENTITY: &str = "identity";
const RENEWAL_INTERVAL: Duration = Duration::from_secs(1);
const RENEWAL_TIMEOUT: Duration = Duration::from_secs(60);
const RENEWALS_BETWEEN_PURGES: u64 = 10;

#[derive(Clone)]
pub struct Sessions(Arc<Inner>);

struct Inner {
    dao: SessionDao,
    gate: Gate,
    lifetime_s: i64,
    reads: Batcher<(), TokenHash, Option<SessionRow>>,
    to_renew: Mutex<HashSet<TokenHash>>,
}

impl Sessions {
    pub fn new(dao: SessionDao, gate: Gate, lifetime: Duration) -> Self {
        let reads = Batcher::new("sessions", dao.clone(), async |dao: SessionDao, (), hashes: Vec<TokenHash>| {
            let rows: HashMap<TokenHash, SessionRow> = dao.get_many(&hashes).await?;
            Ok(hashes.iter().map(|hash| rows.get(hash).copied()).collect())
        });
        let inner =
            Arc::new(Inner { dao, gate, lifetime_s: lifetime.as_secs() as i64, reads, to_renew: Mutex::default() });
        let weak = Arc::downgrade(&inner);
        tokio::spawn(async move {
            for round in 1.. {
                tokio::time::sleep(RENEWAL_INTERVAL).await;
                let Some(inner) = weak.upgrade() else { return };
                // A renewal that fails is asked for again by the session's next use.
                let _ =
                    tokio::time::timeout(RENEWAL_TIMEOUT, inner.maintain(round % RENEWALS_BETWEEN_PURGES == 0)).await;
            }
        });
        Self(inner)
    }

    /// Whose the token is. Usually answered from memory.
    pub async fn identify(&self, token: Token) -> Result<Identity> {
        Ok(self.0.find(token).await?.ok_or(Error::Unauthenticated)?.identity())
    }

    /// Brings sessions that began elsewhere into this node's memory, so that the crowd's first second need not.
    pub(super) fn preheat(&self, names: &str) {
        for hash in names.split(' ').filter_map(|name| TokenHash::try_from(name.to_owned()).ok()) {
            drop(self.0.reads.submit((), hash));
        }
    }

    /// Always a new token, so one planted before the sign-in is worth nothing.
    pub(super) async fn start(&self, identity: Identity) -> Result<Token> {
        let session = Session::new(None, self.0.clone(), None);
        session.insert(IDENTITY, identity).await?;
        session.save().await?;
        session.id().ok_or(Error::Unavailable)
    }

    pub(super) async fn insert(&self, sessions: &[(Token, Identity)]) -> Result<()> {
        self.0.insert(sessions).await
    }

    pub async fn end(&self, token: Token) -> Result<()> {
        Ok(Session::new(Some(token), self.0.clone(), None).delete().await?)
    }
}

impl Inner {
    /// A session is given a little more than its lifetime, and renewed when that extra is used up: once an hour for
    /// two days.
    fn new_expiry_s(&self) -> i64 {
        now_s() + self.lifetime_s + (self.lifetime_s / 48).max(2)
    }

    async fn find(&self, token: Token) -> Result<Option<SessionRow>> {
        let hash = hash(token);
        let row = match self.dao.get_entry(hash).peek() {
            Some(row) => row,
            None => self.reads.call((), hash).await?,
        };
        let left_s = row.map_or(0, |row| row.expires_at_s - now_s());
        if (1..=self.lifetime_s).contains(&left_s) {
            self.to_renew.lock().insert(hash);
        }
        Ok(row.filter(|_| left_s > 0))
    }

    async fn insert(&self, sessions: &[(Token, Identity)]) -> Result<()> {
        let expires_at_s = self.new_expiry_s();
        let row = |&(token, Identity { account_id, role }): &(Token, Identity)| SessionRow {
            token_hash: hash(token),
            account_id,
            role,
            expires_at_s,
        };
        let rows: Vec<SessionRow> = sessions.iter().map(row).collect();
        self.dao.insert(&rows).await?;
        let hashes: Vec<TokenHash> = rows.iter().map(|row| row.token_hash).collect();
        self.warm(&hashes).await?;
        // A node that misses this reads the session at its first use.
        let _ = self.gate.announce_sessions(&hashes.iter().map(TokenHash::to_string).collect::<Vec<String>>()).await;
        Ok(())
    }

    /// Reading puts sessions into Redis, so that a crowd does not find them in MySQL alone.
    async fn warm(&self, hashes: &[TokenHash]) -> Result<()> {
        self.dao.get_many(hashes).await?;
        Ok(())
    }

    async fn maintain(&self, purge: bool) -> Result<()> {
        let due: Vec<TokenHash> = std::mem::take(&mut *self.to_renew.lock()).into_iter().collect();
        for hashes in due.chunks(Batch::MAX_BUYERS) {
            self.dao.extend(hashes, self.new_expiry_s()).await?;
            self.warm(hashes).await?;
        }
        if purge {
            // Not those that have only just expired: their last use may be waiting for its renewal.
            self.dao.purge(now_s() - 60).await?;
        }
        Ok(())
    }
}

#[async_trait]
impl SessionStore for Inner {
    async fn create(&self, record: &mut Record) -> session_store::Result<()> {
        let identity = serde_json::from_value(record.data.get(IDENTITY).cloned().unwrap_or_default());
        self.insert(&[(record.id, identity.map_err(backend)?)]).await.map_err(backend)
    }

    /// A session's identity never changes, so saving is renewing.
    async fn save(&self, record: &Record) -> session_store::Result<()> {
        self.dao.extend(&[hash(record.id)], self.new_expiry_s()).await.map_err(backend)
    }

    async fn load(&self, token: &Token) -> session_store::Result<Option<Record>> {
        let Some(row) = self.find(*token).await.map_err(backend)? else { return Ok(None) };
        let identity = serde_json::to_value(row.identity()).map_err(backend)?;
        let expiry_date = OffsetDateTime::from_unix_timestamp(row.expires_at_s).map_err(backend)?;
        Ok(Some(Record { id: *token, data: HashMap::from([(IDENTITY.into(), identity)]), expiry_date }))
    }

    async fn delete(&self, token: &Token) -> session_store::Result<()> {
        self.dao.delete(hash(*token)).await.map_err(backend)
    }
}

impl fmt::Debug for Inner {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Sessions")
    }
}

fn backend(error: impl fmt::Display) -> session_store::Error {
    session_store::Error::Backend(error.to_string())
}

pub(super) fn hash(token: Token) -> TokenHash {
    TokenHash::of(&token.0.to_le_bytes())
}

fn now_s() -> i64 {
    std::time::UNIX_EPOCH.elapsed().map_or(0, |since| since.as_secs() as i64)
}
