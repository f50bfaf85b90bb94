//! Sessions: read from memory or Redis, written through to MySQL.

use std::{collections::HashMap, fmt, num::ParseIntError};

use dao_cache::dao;
use serde::{Deserialize, Serialize};
use sqlx::{AssertSqlSafe, FromRow, MySqlConnection};

use super::list;
use crate::domain::{AccountId, Identity, Role};

/// What is stored in place of a session's token.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct TokenHash([u8; 16]);

#[derive(Clone, Copy, Serialize, Deserialize, FromRow)]
pub struct SessionRow {
    #[sqlx(try_from = "String")]
    pub token_hash: TokenHash,
    pub account_id: AccountId,
    pub role: Role,
    pub expires_at_s: i64,
}

#[dao(table = "sessions", key = "token_hash", redis_ttl = "2days", local_ttl = "2days", local_capacity = 500_000)]
impl SessionDao {
    /// Anyone can make up tokens, so an unknown one is not remembered.
    #[select(by = token_hash, unless = Option::is_none)]
    pub async fn get(db: &mut MySqlConnection, token_hash: TokenHash) -> sqlx::Result<Option<SessionRow>> {
        sqlx::query_as("SELECT * FROM sessions WHERE token_hash = ?")
            .bind(token_hash.to_string())
            .fetch_optional(db)
            .await
    }

    #[select_many(of = get)]
    pub async fn get_many(
        db: &mut MySqlConnection,
        hashes: &[TokenHash],
    ) -> sqlx::Result<HashMap<TokenHash, SessionRow>> {
        let select = format!("SELECT * FROM sessions WHERE token_hash IN ({})", quoted(hashes));
        let rows: Vec<SessionRow> = sqlx::query_as(AssertSqlSafe(select)).persistent(false).fetch_all(db).await?;
        Ok(rows.into_iter().map(|row| (row.token_hash, row)).collect())
    }

    /// Needs no eviction: nobody can have asked for a token that was only just drawn.
    pub async fn insert(&self, sessions: &[SessionRow]) -> sqlx::Result<()> {
        let row =
            |s: &SessionRow| format!("('{}',{},'{}',{})", s.token_hash, s.account_id, s.role.word(), s.expires_at_s);
        let rows = list(sessions.iter().map(row));
        let insert = format!("INSERT INTO sessions (token_hash, account_id, role, expires_at_s) VALUES {rows}");
        sqlx::raw_sql(AssertSqlSafe(insert)).execute(self.table().pool()).await.map(drop)
    }

    /// Changes only sessions that exist, so it cannot undo a sign-out.
    #[update(by(token_hash = hashes))]
    pub async fn extend(db: &mut MySqlConnection, hashes: &[TokenHash], expires_at_s: i64) -> sqlx::Result<()> {
        let update =
            format!("UPDATE sessions SET expires_at_s = {expires_at_s} WHERE token_hash IN ({})", quoted(hashes));
        sqlx::raw_sql(AssertSqlSafe(update)).execute(db).await.map(drop)
    }

    #[delete(by = token_hash)]
    pub async fn delete(db: &mut MySqlConnection, token_hash: TokenHash) -> sqlx::Result<()> {
        sqlx::query("DELETE FROM sessions WHERE token_hash = ?")
            .bind(token_hash.to_string())
            .execute(db)
            .await
            .map(drop)
    }

    #[delete(by = account_id)]
    pub async fn delete_others(
        db: &mut MySqlConnection,
        account_id: AccountId,
        keep: Option<TokenHash>,
    ) -> sqlx::Result<()> {
        let delete = sqlx::query("DELETE FROM sessions WHERE account_id = ? AND NOT token_hash <=> ?");
        delete.bind(account_id).bind(keep.map(String::from)).execute(db).await.map(drop)
    }

    /// Needs no eviction, because a cached copy carries its expiry.
    pub async fn purge(&self, expired_before_s: i64) -> sqlx::Result<()> {
        let delete = sqlx::query("DELETE FROM sessions WHERE expires_at_s < ? ORDER BY expires_at_s LIMIT 5000");
        delete.bind(expired_before_s).execute(self.table().pool()).await.map(drop)
    }
}

fn quoted(hashes: &[TokenHash]) -> String {
    list(hashes.iter().map(|hash| format!("'{hash}'")))
}

impl SessionRow {
    pub fn identity(&self) -> Identity {
        Identity { account_id: self.account_id, role: self.role }
    }
}

impl TokenHash {
    pub fn of(token: &[u8]) -> Self {
        Self(*blake3::hash(token).as_bytes().first_chunk().expect("a hash has 32 bytes"))
    }
}

impl dao_cache::Column for TokenHash {
    fn cell(&self) -> dao_cache::Cell {
        dao_cache::Cell::Text(self.to_string())
    }
}

impl fmt::Display for TokenHash {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:032x}", u128::from_be_bytes(self.0))
    }
}

impl From<TokenHash> for String {
    fn from(hash: TokenHash) -> Self {
        hash.to_string()
    }
}

impl TryFrom<String> for TokenHash {
    type Error = ParseIntError;

    fn try_from(text: String) -> Result<Self, ParseIntError> {
        u128::from_str_radix(&text, 16).map(|number| Self(number.to_be_bytes()))
    }
}
