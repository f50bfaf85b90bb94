//! Accounts. Not cached: they are read only at sign-in, and password hashes belong in one place.

use sqlx::{AssertSqlSafe, FromRow, MySqlPool};

use super::{is_duplicate, list};
use crate::domain::{AccountId, ExternalId, Identity, Login, Role};

#[derive(Clone)]
pub struct Accounts(pub(super) MySqlPool);

#[derive(FromRow)]
pub struct Credentials {
    #[sqlx(flatten)]
    pub identity: Identity,
    pub password_hash: Option<String>,
}

impl Accounts {
    pub async fn insert(&self, login: &Login, password_hash: &str, role: Role) -> sqlx::Result<AccountId> {
        let insert = sqlx::query("INSERT INTO accounts (login, password_hash, role) VALUES (?, ?, ?)");
        Ok(insert.bind(login.as_str()).bind(password_hash).bind(role).execute(&self.0).await?.last_insert_id().into())
    }

    pub async fn credentials(&self, login: &Login) -> sqlx::Result<Option<Credentials>> {
        let select = sqlx::query_as("SELECT id AS account_id, role, password_hash FROM accounts WHERE login = ?");
        select.bind(login.as_str()).fetch_optional(&self.0).await
    }

    /// The account of a merchant's customer, made if new.
    pub async fn of_external(&self, external_id: &ExternalId) -> sqlx::Result<AccountId> {
        let find = || sqlx::query_scalar("SELECT id FROM accounts WHERE external_id = ?").bind(external_id.as_str());
        if let Some(id) = find().fetch_optional(&self.0).await? {
            return Ok(id);
        }
        let insert = sqlx::query("INSERT INTO accounts (external_id) VALUES (?)").bind(external_id.as_str());
        match insert.execute(&self.0).await {
            Err(error) if is_duplicate(&error) => find().fetch_one(&self.0).await,
            inserted => Ok(inserted?.last_insert_id().into()),
        }
    }

    /// Accounts with no login or password, marked by external ids that begin with `load-test-`.
    pub async fn insert_for_load_test(&self, count: usize) -> sqlx::Result<Vec<AccountId>> {
        let prefix = format!("load-test-{:016x}-", rand::random::<u64>());
        let rows = list((0..count).map(|number| format!("('{prefix}{number:05}')")));
        let insert = format!("INSERT INTO accounts (external_id) VALUES {rows}");
        sqlx::raw_sql(AssertSqlSafe(insert)).execute(&self.0).await?;
        let select = sqlx::query_scalar("SELECT id FROM accounts WHERE external_id LIKE ? ORDER BY id");
        select.bind(prefix + "%").fetch_all(&self.0).await
    }
}
