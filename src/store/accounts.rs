//! Accounts. Not cached: they are read only at sign-in and by operators, and password hashes belong in one place.

use std::collections::HashSet;

use dao_cache::Tx;
use sqlx::{AssertSqlSafe, FromRow, MySqlPool};
use time::OffsetDateTime;

use super::{datetime, is_duplicate, list};
use crate::domain::{Account, AccountId, ExternalId, Identity, Login, Role};

#[derive(Clone)]
pub struct Accounts(pub(super) MySqlPool);

#[derive(FromRow)]
pub struct Credentials {
    #[sqlx(flatten)]
    pub identity: Identity,
    pub password_hash: Option<String>,
    pub blocked: bool,
}

pub enum AccountChange {
    /// With `replacing`, only if the account still has that hash.
    PasswordHash {
        new: String,
        replacing: Option<String>,
    },
    Blocked(bool),
}

impl Accounts {
    pub async fn insert(&self, login: &Login, password_hash: &str, role: Role) -> sqlx::Result<AccountId> {
        let insert = sqlx::query("INSERT INTO accounts (login, password_hash, role) VALUES (?, ?, ?)");
        Ok(insert.bind(login.as_str()).bind(password_hash).bind(role).execute(&self.0).await?.last_insert_id().into())
    }

    pub async fn credentials(&self, login: &Login) -> sqlx::Result<Option<Credentials>> {
        let select = sqlx::query_as("SELECT *, id AS account_id FROM accounts WHERE login = ?");
        select.bind(login.as_str()).fetch_optional(&self.0).await
    }

    /// Waits for a change that is under way.
    pub async fn still_has(&self, credentials: &Credentials) -> sqlx::Result<bool> {
        let select =
            sqlx::query("SELECT 1 FROM accounts WHERE id = ? AND password_hash <=> ? AND NOT blocked FOR UPDATE");
        let select = select.bind(credentials.identity.account_id).bind(&credentials.password_hash);
        Ok(select.fetch_optional(&self.0).await?.is_some())
    }

    /// The account of a merchant's customer, made if new.
    pub async fn of_external(&self, external_id: &ExternalId) -> sqlx::Result<Credentials> {
        let name = external_id.as_str();
        let find = || sqlx::query_as("SELECT *, id AS account_id FROM accounts WHERE external_id = ?").bind(name);
        if let Some(found) = find().fetch_optional(&self.0).await? {
            return Ok(found);
        }
        match sqlx::query("INSERT INTO accounts (external_id) VALUES (?)").bind(name).execute(&self.0).await {
            Err(error) if !is_duplicate(&error) => Err(error),
            _ => find().fetch_one(&self.0).await,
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

    /// Returns whether it applied.
    pub async fn change_in(&self, tx: &mut Tx, id: AccountId, change: &AccountChange) -> sqlx::Result<bool> {
        let update = match change {
            AccountChange::PasswordHash { new, replacing } => {
                let update = "UPDATE accounts SET password_hash = ? WHERE password_hash <=> COALESCE(?, password_hash) AND id = ?";
                sqlx::query(update).bind(new).bind(replacing)
            }
            AccountChange::Blocked(blocked) => {
                sqlx::query("UPDATE accounts SET blocked = ? WHERE id = ?").bind(blocked)
            }
        };
        Ok(update.bind(id).execute(&mut **tx).await?.rows_affected() == 1)
    }

    /// `ids` is not empty.
    pub async fn made_before(&self, ids: &[AccountId], moment: OffsetDateTime) -> sqlx::Result<HashSet<AccountId>> {
        let select = AssertSqlSafe(format!("SELECT id FROM accounts WHERE created_at < ? AND id IN ({})", list(ids)));
        Ok(sqlx::query_scalar(select)
            .persistent(false)
            .bind(datetime(moment))
            .fetch_all(&self.0)
            .await?
            .into_iter()
            .collect())
    }

    pub async fn get(&self, id: AccountId) -> sqlx::Result<Option<Account>> {
        sqlx::query_as("SELECT * FROM accounts WHERE id = ?").bind(id).fetch_optional(&self.0).await
    }

    pub async fn named(
        &self,
        login: Option<&Login>,
        external_id: Option<&ExternalId>,
    ) -> sqlx::Result<Option<Account>> {
        let select = sqlx::query_as("SELECT * FROM accounts WHERE login = ? OR external_id = ?");
        select.bind(login.map(Login::as_str)).bind(external_id.map(ExternalId::as_str)).fetch_optional(&self.0).await
    }

    pub async fn search(&self, text: Option<&str>, before: u64, limit: u32) -> sqlx::Result<Vec<Account>> {
        let Some(text) = text else {
            let select = sqlx::query_as("SELECT * FROM accounts WHERE id < ? ORDER BY id DESC LIMIT ?");
            return select.bind(before).bind(limit).fetch_all(&self.0).await;
        };
        // A beginning that many accounts share finds the first thousands of them, and does not sort them all.
        let select = sqlx::query_as(
            "SELECT * FROM accounts JOIN ((SELECT id FROM accounts WHERE login LIKE ? ESCAPE '|' ORDER BY login LIMIT 5000) \
             UNION (SELECT id FROM accounts WHERE external_id LIKE ? ESCAPE '|' ORDER BY external_id LIMIT 5000) \
             UNION (SELECT id FROM accounts WHERE id = ?)) found USING (id) WHERE id < ? ORDER BY id DESC LIMIT ?",
        );
        let beginning = |text: &str| text.replace('|', "||").replace('%', "|%").replace('_', "|_") + "%";
        let select =
            select.bind(Login::new(text).ok().map(|login| beginning(login.as_str()))).bind(beginning(text.trim()));
        select.bind(text.trim().parse::<u64>().ok()).bind(before).bind(limit).fetch_all(&self.0).await
    }
}
